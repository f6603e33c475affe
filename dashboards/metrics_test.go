package dashboards_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

var (
	metricRow = regexp.MustCompile("(?m)^\\| `(shadowd_\\w+)` \\| (\\w+) \\|([^|]*)\\|")
	labelRow  = regexp.MustCompile("(?m)^\\| `([a-z]+)` \\|(.*)\\|$")
	quoted    = regexp.MustCompile("`(\\w+)`")
)

func TestMetricsPageMatchesAScrape(t *testing.T) {
	page := string(must(os.ReadFile("../docs/metrics.md")))
	documented, values := map[string]string{}, map[string]string{}
	for _, row := range metricRow.FindAllStringSubmatch(page, -1) {
		var labels []string
		for _, label := range quoted.FindAllStringSubmatch(row[3], -1) {
			labels = append(labels, label[1])
		}
		documented[row[1]] = row[2] + " " + strings.Join(slices.Sorted(slices.Values(labels)), ",")
	}
	for _, row := range labelRow.FindAllStringSubmatch(page, -1) {
		values[row[1]] = row[2]
	}

	daemon := serve(t)
	daemon.Get("/v1/gates", new(any)) // which sets their gauges
	parser := expfmt.NewTextParser(model.UTF8Validation)
	chosenByUser, problems := []string{"namespace", "stage", "version"}, map[string]bool{}
	for name, family := range must(parser.TextToMetricFamilies(strings.NewReader(daemon.Metrics()))) {
		if !strings.HasPrefix(name, "shadowd_") {
			continue
		}
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName())
				if !slices.Contains(chosenByUser, label.GetName()) && !strings.Contains(values[label.GetName()], "`"+label.GetValue()+"`") {
					problems["lacks the value "+label.GetValue()+" of "+label.GetName()] = true
				}
			}
			if want := strings.ToLower(family.GetType().String()) + " " + strings.Join(labels, ","); documented[name] != want {
				problems["should give "+name+" as "+want] = true
			}
		}
		delete(documented, name)
	}
	for name := range documented {
		problems["lists "+name+", which the daemon doesn't export"] = true
	}
	for _, problem := range slices.Sorted(maps.Keys(problems)) {
		t.Error("docs/metrics.md", problem)
	}
}
