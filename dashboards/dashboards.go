// Package dashboards generates shadowd's four Grafana dashboards. The folder json holds its output.
package dashboards

//go:generate go run ./generate

import (
	"encoding/json"
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/shadowd/shadowd/shadow/api"
)

// board is a dashboard whose first row answers its question.
type board struct {
	name, title, question string
	// variables come after the data source and the namespace.
	variables []*dashboard.QueryVariableBuilder
	rows      []row
}

// row's panels wrap at Grafana's 24 columns.
type row struct {
	title  string
	panels []panel
}

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// Files returns each dashboard's JSON by file name.
func Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, b := range []board{rollout(), mismatches(), cacheAndCost(), daemon()} {
		text, err := b.encode()
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.name, err)
		}
		files[b.name+".json"] = append(text, '\n')
	}
	return files, nil
}

func (b board) encode() ([]byte, error) {
	tags := []string{"shadowd"}
	builder := dashboard.NewDashboardBuilder("shadowd: " + b.title) //nolint:staticcheck // only recent Grafanas read its successor's schema
	builder.Uid("shadowd-"+b.name).Description(b.question).Tags(tags).
		Time("now-6h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("shadowd").Type(dashboard.DashboardLinkTypeDashboards).Tags(tags).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(anyOf("namespace", "Namespace", api.MetricNamespace))
	for _, variable := range b.variables {
		builder.WithVariable(variable)
	}
	var id uint32
	for _, r := range b.rows {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, p := range r.panels {
			id++
			builder.WithPanel(p.builder(id))
		}
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(built, "", "  ")
}

// oneOf is a variable that holds a value of a metric's label.
func oneOf(label, title, metric, initial string) *dashboard.QueryVariableBuilder {
	current := dashboard.StringOrArrayOfString{String: &initial}
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", metric, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Current(dashboard.VariableOption{Text: current, Value: current})
}

// anyOf is a variable that holds several values, and at first all.
func anyOf(label, title, metric string) *dashboard.QueryVariableBuilder {
	return oneOf(label, title, metric, "$__all").Multi(true).IncludeAll(true).AllValue(".*")
}

// trafficVariable switches a dashboard between real traffic and test runs.
func trafficVariable() *dashboard.QueryVariableBuilder {
	return oneOf("traffic", "Traffic", api.MetricVerdicts, api.TrafficReal)
}
