package reports

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the template, the style and the script
	"encoding/base64"
	"html"
	"html/template"
	"io"
	"math"
	"strings"
)

var (
	//go:embed assets/page.html
	pageTemplate string
	//go:embed assets/page.css
	pageStyle string
	//go:embed assets/refresh.js
	refreshScript string
)

// ContentSecurityPolicy is the header to serve a page with. It allows the page's
// own styles, the script that keeps it current, and nothing else.
var ContentSecurityPolicy = sourcePolicy + "; frame-ancestors 'none'"

// sourcePolicy is the part that a file can carry itself.
var sourcePolicy = func() string {
	sum := sha256.Sum256([]byte(refreshScript))
	return "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; " +
		"script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

var htmlPage = template.Must(template.New("page").Funcs(template.FuncMap{
	"prose":     proseHTML,
	"rows":      rowsHTML,
	"timestamp": timestamp,
	"svg":       chart.svg,
	"policy":    func() string { return sourcePolicy },
	"style":     func() template.CSS { return template.CSS(pageStyle) },
	"script":    func() template.JS { return template.JS(refreshScript) },
}).Parse(pageTemplate))

// HTML writes the page as one file that loads nothing else.
func (p *Page) HTML(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	if err := htmlPage.Execute(buffered, struct {
		head
		Sections       []section
		RefreshSeconds int
	}{p.head, p.sections, int(math.Ceil(p.Refresh.Seconds()))}); err != nil {
		return err
	}
	return buffered.Flush()
}

func proseHTML(prose string) template.HTML {
	return template.HTML(withCode(prose, html.EscapeString, "<code>", "</code>"))
}

// rowsHTML is not a template, since cells are most of a page and a template spends several calls by reflection on each.
func rowsHTML(t *table) template.HTML {
	var out strings.Builder
	for _, r := range t.Rows {
		if r.Chosen {
			out.WriteString(`<tr class="chosen">`)
		} else {
			out.WriteString("<tr>")
		}
		for i, text := range r.Cells {
			column := t.Columns[i]
			class := string(column.Kind)
			if text == "" || text == noValue {
				class += " empty"
			}
			out.WriteString(`<td class="` + class + `" data-label="` + html.EscapeString(column.Name) + `">` + cellHTML(column.Kind, text, r.Link) + "</td>")
		}
		out.WriteString("</tr>\n")
	}
	return template.HTML(out.String())
}

func cellHTML(kind columnKind, text, link string) string {
	escaped := html.EscapeString(text)
	switch {
	case kind == proseColumn:
		return string(proseHTML(text))
	case kind == verdictColumn && text != "":
		return `<span class="badge ` + escaped + `">` + escaped + "</span>"
	case kind == intervalColumn:
		value, interval, _ := strings.Cut(escaped, " (")
		return value + ` <span class="note">(` + interval + "</span>"
	case kind == nameColumn && link != "":
		return `<a href="#` + html.EscapeString(link) + `">` + escaped + "</a>"
	}
	return escaped
}
