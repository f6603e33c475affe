package reports_test

import (
	"bytes"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"

	"github.com/shadowd/shadowd/reports"
)

// markup begins with a tag that is short enough to survive in a chart's label.
const markup = `<u id=x>"'</svg></summary><img src=x onerror=alert(1)><script>alert(2)</script> _a_ *b* ~~c~~ [d](e) \| | &amp; https://example.invalid www.example.invalid`

// markedUpPages have markup wherever a user's text can stand.
func markedUpPages(t *testing.T) map[string]*reports.Page {
	rollout := twoDays(t, markup)
	rollout.Namespaces[0].Name = markup
	failing := &rollout.Gates.Gates[1]
	failing.Namespaces[0], failing.Coverage[0].Namespace, failing.Checks[0].Message = markup, markup, markup+"\n\n# heading `<i>`"
	rollout.Gates.Gates[0].Namespaces[0] = markup + "\n\n*b*"
	run := rollout
	run.Run = markup
	return map[string]*reports.Page{
		"rollout": rollout.Page(), "run": run.Page(), "plan": reports.PlanPage(planOf(markup)),
		"load": loadTestOf(markup).Page(), "stores": reports.StoresPage(storesOf(markup)),
	}
}

func TestMarkupStaysTextInMarkdown(t *testing.T) {
	github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(renderer.WithUnsafe()))
	tags := regexp.MustCompile(`</?(\w+)[^>]*>`)
	ours := regexp.MustCompile(`^(h[123]|p|strong|code|ul|li|table|thead|tbody|tr|th|td|details|summary)$`)
	for name, page := range markedUpPages(t) {
		var rendered bytes.Buffer
		if err := github.Convert([]byte(written(t, page.Markdown)), &rendered); err != nil {
			t.Fatal(err)
		}
		for _, tag := range tags.FindAllStringSubmatch(rendered.String(), -1) {
			if !ours.MatchString(tag[1]) {
				t.Errorf("%s: text became %s", name, tag[0])
			}
		}
		text := html.UnescapeString(rendered.String())
		if whole, begun := strings.Count(text, markup), strings.Count(text, "<u id=x>"); whole == 0 || whole != begun || strings.Count(text, "<h1>") != 1 {
			t.Errorf("%s: the text stands whole in %d of %d places:\n%s", name, whole, begun, text)
		}
	}
}
