// Package reports draws a rollout, a load test, a store comparison or a TTL
// plan as one self-contained HTML file, or as Markdown.
//
// Each subject becomes a [Page] of plain text, tables and charts. Only the two
// renderers write markup, so no subject can let a name or a reason become any.
package reports

import (
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// Page is a report, ready to be written.
type Page struct {
	// Refresh, if set, makes the HTML fetch itself again this often.
	Refresh time.Duration

	head     head
	sections []section
}

// Decision is the sentence that the page begins with.
func (p *Page) Decision() string { return p.head.Decision }

// head is what a reader sees first.
type head struct {
	Title   string
	At      time.Time
	Verdict api.Decision // empty where there is nothing to pass
	// Decision is one sentence.
	Decision string
	Figures  []figure
}

type figure struct{ Label, Value, Note string }

type section struct {
	Title  string
	Blocks []block
}

// block has one of its fields set.
type block struct {
	Heading string
	Prose   string
	List    []string
	Table   *table
	Charts  []chart
	Fold    *fold
}

// fold is a titled group of blocks that a reader can open.
type fold struct {
	ID, Title, Note string
	Verdict         api.Decision
	Open            bool
	Blocks          []block
}

type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	Name string
	Kind columnKind
}

type columnKind string

const (
	nameColumn   columnKind = "name"
	numberColumn columnKind = "number"
	// An interval column holds "value (low to high)".
	intervalColumn columnKind = "interval"
	// A prose column holds our own sentences, in which `x` is code. Text that a user wrote goes in a text column.
	proseColumn   columnKind = "prose"
	textColumn    columnKind = "text"
	verdictColumn columnKind = "verdict"
)

type row struct {
	Cells []string
	// Link is the ID of the fold that the row's name leads to.
	Link   string
	Chosen bool
}

// newTable begins a table with a column of names, and then columns of numbers.
func newTable(name string, numbers ...string) *table {
	return new(table).with(nameColumn, name).with(numberColumn, numbers...)
}

func (t *table) with(kind columnKind, names ...string) *table {
	for _, name := range names {
		t.Columns = append(t.Columns, column{name, kind})
	}
	return t
}

func (t *table) add(cells ...string) *row {
	t.Rows = append(t.Rows, row{Cells: cells})
	return &t.Rows[len(t.Rows)-1]
}

// under puts a heading over the table. An empty table gives no blocks.
func (t *table) under(heading string) []block {
	if len(t.Rows) == 0 {
		return nil
	}
	return []block{{Heading: heading}, {Table: t}}
}

// add leaves out a section with nothing in it.
func (p *Page) add(title string, blocks ...block) {
	if len(blocks) > 0 {
		p.sections = append(p.sections, section{title, blocks})
	}
}

// failed makes the first failure the page's decision, and lists them all if there are more.
func (p *Page) failed(subject string, failures []string) {
	p.head.Verdict, p.head.Decision = api.Fail, subject+" fails: "+failures[0]+"."
	if len(failures) > 1 {
		p.add("Why it fails", block{List: failures})
	}
}
