package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type kind int

const (
	graph kind = iota
	number
	listing
)

// Grafana's ids of units.
const (
	count     = "short"
	share     = "percentunit"
	seconds   = "s"
	perSecond = "ops"
	dollars   = "currencyUSD"
	bytes     = "bytes"
	plain     = "none"
)

type panel struct {
	kind         kind
	width        uint32
	title, about string
	unit         string
	queries      []query
	// words replace the values that they map.
	words map[string]dashboard.ValueMappingResult
	// alarming turns a number red once it is above zero.
	alarming bool
}

// query's legend names its series, or in a listing its column.
type query struct {
	legend, expr string
	exemplars    bool
}

func one(legend, expr string) []query { return []query{{legend: legend, expr: expr}} }

func word(text, color string) dashboard.ValueMappingResult {
	return dashboard.ValueMappingResult{Text: &text, Color: &color}
}

func (p panel) builder(id uint32) cog.Builder[dashboard.Panel] {
	switch p.kind {
	case number:
		return p.number(id)
	case listing:
		return p.listing(id)
	default:
		return describe(timeseries.NewPanelBuilder(), p, id).Height(8).Min(0).FillOpacity(10).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
			Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	}
}

func (p panel) number(id uint32) *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "text"}}
	if p.alarming {
		steps = []dashboard.Threshold{{Color: "green"}, {Value: new(1e-12), Color: "red"}}
	}
	b := describe(stat.NewPanelBuilder(), p, id).Height(5).GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		Orientation(common.VizOrientationAuto).ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))
	if p.words != nil {
		b.ColorMode(common.BigValueColorModeBackground).TextMode(common.BigValueTextModeValueAndName)
	}
	return b
}

// listing merges its queries into one table, with a row for each set of labels.
func (p panel) listing(id uint32) *table.PanelBuilder {
	// Grafana names a lone query's column "Value", and the others after their query.
	columns := map[string]string{"Value": p.queries[0].legend}
	for i, q := range p.queries {
		columns["Value #"+refID(i)] = q.legend
	}
	return describe(table.NewPanelBuilder(), p, id).Height(9).Filterable(true).
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{"excludeByName": map[string]bool{"Time": true}, "renameByName": columns}})
}

func refID(i int) string { return string(rune('A' + i)) }

// panelBuilder is what the SDK's builders have in common, though they share no type.
type panelBuilder[B any] interface {
	Id(uint32) B
	Title(string) B
	Description(string) B
	Span(uint32) B
	Unit(string) B
	Datasource(common.DataSourceRef) B
	Mappings([]dashboard.ValueMapping) B
	WithTarget(cog.Builder[variants.Dataquery]) B
}

func describe[B panelBuilder[B]](b B, p panel, id uint32) B {
	b.Id(id).Title(p.title).Description(p.about).Span(p.width).Unit(p.unit).Datasource(datasource)
	if p.words != nil {
		b.Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: p.words}}})
	}
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(refID(i)).Datasource(datasource).Expr(q.expr).Exemplar(q.exemplars)
		switch p.kind {
		case graph:
			target.Range().LegendFormat(q.legend)
		case number:
			target.Instant().LegendFormat(q.legend)
		case listing:
			target.Instant().Format(prometheus.PromQueryFormatTable)
		}
		b.WithTarget(target)
	}
	return b
}
