package reports

import (
	"fmt"
	"html"
	"io"
	"strings"
	"unicode"

	"github.com/shadowd/shadowd/shadow/api"
)

var verdictMarks = map[api.Decision]string{api.Pass: "✅ pass", api.Fail: "❌ fail", api.Inconclusive: "⏳ inconclusive"}

// Markdown writes the page in GitHub's dialect, with each chart as a table of its numbers.
func (p *Page) Markdown(w io.Writer) error {
	var m markdown
	m.paragraph("# " + escapeMarkdown(p.head.Title))
	m.paragraph(marked(p.head.Verdict, "**"+proseMarkdown(p.head.Decision)+"**"))
	var facts []string
	for _, f := range p.head.Figures {
		facts = append(facts, escapeMarkdown(fmt.Sprintf("%s: %s (%s)", f.Label, f.Value, f.Note)))
	}
	if !p.head.At.IsZero() {
		facts = append(facts, "As of "+timestamp(p.head.At))
	}
	m.list(facts)
	for _, s := range p.sections {
		m.paragraph("## " + escapeMarkdown(s.Title))
		m.blocks(s.Blocks)
	}
	_, err := io.WriteString(w, strings.TrimSuffix(m.String(), "\n"))
	return err
}

func marked(verdict api.Decision, text string) string {
	if mark := verdictMarks[verdict]; mark != "" {
		return mark + " · " + text
	}
	return text
}

type markdown struct{ strings.Builder }

func (m *markdown) paragraph(text string) { m.WriteString(text + "\n\n") }

func (m *markdown) list(items []string) {
	if len(items) > 0 {
		m.paragraph("- " + strings.Join(items, "\n- "))
	}
}

func (m *markdown) blocks(blocks []block) {
	for _, b := range blocks {
		switch {
		case b.Heading != "":
			m.paragraph("**" + escapeMarkdown(b.Heading) + "**")
		case b.Prose != "":
			m.paragraph(proseMarkdown(b.Prose))
		case b.Table != nil:
			m.table(b.Table)
		case b.Fold != nil:
			m.fold(b.Fold)
		}
		m.list(each(b.List, proseMarkdown))
		for _, c := range b.Charts {
			m.chart(c)
		}
	}
}

func (m *markdown) fold(f *fold) {
	title := f.Title
	if f.Note != "" {
		title += ": " + f.Note
	}
	if f.Open {
		m.paragraph("### " + marked(f.Verdict, escapeMarkdown(title)))
		m.blocks(f.Blocks)
		return
	}
	// Markdown isn't read inside this tag, so the title is escaped as HTML, on one line.
	m.paragraph("<details><summary>" + marked(f.Verdict, html.EscapeString(oneLine(title))) + "</summary>")
	m.blocks(f.Blocks)
	m.paragraph("</details>")
}

func (m *markdown) chart(c chart) {
	m.paragraph("**" + escapeMarkdown(c.Title) + ".** " + escapeMarkdown(c.Note))
	if len(c.Labels) > 0 {
		m.fold(&fold{Title: "The numbers", Blocks: []block{{Table: c.table()}}})
	}
}

func (m *markdown) table(t *table) {
	line := func(cells []string) { m.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	line(each(t.Columns, func(c column) string { return escapeMarkdown(c.Name) }))
	line(each(t.Columns, func(c column) string {
		if c.Kind == numberColumn {
			return "--:"
		}
		return "---"
	}))
	for _, r := range t.Rows {
		cells := make([]string, len(r.Cells))
		for i, text := range r.Cells {
			switch t.Columns[i].Kind {
			case proseColumn:
				cells[i] = proseMarkdown(text)
			case verdictColumn:
				cells[i] = verdictMarks[api.Decision(text)]
			default:
				cells[i] = escapeMarkdown(text)
			}
			if r.Chosen && text != "" {
				cells[i] = "**" + cells[i] + "**"
			}
		}
		line(cells)
	}
	m.WriteString("\n")
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func proseMarkdown(prose string) string { return withCode(prose, escapeMarkdown, "`", "`") }

// escapeMarkdown leaves alone the punctuation that can't be markup where it stands, so that the source stays readable.
func escapeMarkdown(text string) string {
	runes := []rune(oneLine(text))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		before := func(suffix string) bool { return strings.EqualFold(string(runes[max(0, i-len(suffix)):i]), suffix) }
		switch {
		case strings.ContainsRune("\\`*[]<>&|~#$@", r),
			r == '_' && (!inWord(i-1) || !inWord(i+1)),
			i == 0 && strings.ContainsRune("-+=", r),
			r == '/' && before(":"), r == '.' && before("www"): // a bare link
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
