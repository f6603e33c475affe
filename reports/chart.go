package reports

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-analyze/charts"
)

const (
	chartWidth, chartHeight = 440, 215
	barHeight               = 30
	axisRunes               = 50 // how much text fits along the bottom
	maxLabelRunes           = 22
	seriesColors            = 8
)

type chartKind int

const (
	lineChart chartKind = iota
	columnChart
	// A barChart lies on its side, with room for names, and stacks its series.
	barChart
)

// chart without Labels has nothing to draw, and its Note says why.
type chart struct {
	Title, Note string
	Labels      []string
	Series      []series

	kind   chartKind
	axis   string // what the labels are
	format func(float64) string
}

// series has a value for each label. NaN leaves a gap.
type series struct {
	Name   string
	Values []float64
}

// comparison draws one bar for each of items.
func comparison[T any](title, note string, format func(float64) string, items []T, bar func(T) (string, float64)) chart {
	c := chart{Title: title, Note: note, kind: barChart, axis: "Of", format: format, Series: []series{{Name: title}}}
	for _, item := range items {
		label, value := bar(item)
		c.Labels, c.Series[0].Values = append(c.Labels, label), append(c.Series[0].Values, value)
	}
	return c
}

// The library draws in placeholder colours, which become the page's variables. So one drawing suits light and dark.
var chartTheme, useVariables = func() (charts.ColorPalette, *strings.Replacer) {
	var replacements []string
	variable := func(name string) charts.Color {
		color := charts.Color{R: 1, G: 2, B: uint8(len(replacements)), A: 255}
		replacements = append(replacements, ":"+color.String(), ":var(--"+name+")")
		return color
	}
	rule := variable("rule")
	theme := charts.ThemeOption{AxisStrokeColor: rule, AxisSplitLineColor: rule, BackgroundColor: variable("card"), TextColor: variable("muted")}
	for i := range seriesColors {
		theme.SeriesColors = append(theme.SeriesColors, variable(fmt.Sprint("series-", i)))
	}
	return charts.MakeTheme(theme), strings.NewReplacer(replacements...)
}()

func (c chart) svg() (template.HTML, error) {
	font := charts.FontStyle{FontSize: 9.75}
	padding := charts.NewBox(4, 12, 16, 4)
	values, unit := c.valueAxis()
	values.LabelFontStyle = font
	labels := charts.CategoryAxisOption{Labels: c.axisLabels(), LabelCount: len(c.Labels), LabelFontStyle: font, BoundaryGap: new(true)}
	height := chartHeight
	if c.kind == barChart {
		height, labels.LabelOffset = barHeight*(len(c.Labels)+2), charts.OffsetInt{Left: -8}
		padding.Left += 8
	}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: chartWidth, Height: height, Theme: chartTheme})
	var err error
	if c.kind == lineChart {
		option := charts.NewLineChartOptionWithData(c.data(unit))
		option.Theme, option.Padding, option.XAxis, option.YAxis, option.LineStrokeWidth = chartTheme, padding, labels, []charts.YAxisOption{values}, 2
		option.Symbol = charts.Symbol{Shape: charts.SymbolDot, Size: min(3, 80/float64(len(c.Labels)))}
		err = painter.LineChart(option)
	} else {
		option := charts.NewBarChartOptionWithData(c.data(unit))
		option.Theme, option.Padding, option.CategoryAxis, option.ValueAxis = chartTheme, padding, labels, []charts.ValueAxisOption{values}
		option.Horizontal, option.StackSeries = c.kind == barChart, new(c.kind == barChart)
		if c.kind == barChart { // the library begins at the bottom
			slices.Reverse(labels.Labels)
			for _, s := range option.SeriesList {
				slices.Reverse(s.Values)
			}
		}
		err = painter.BarChart(option)
	}
	if err != nil {
		return "", fmt.Errorf("drawing %q: %w", c.Title, err)
	}
	drawing, err := painter.Bytes()
	return template.HTML(useVariables.Replace(string(drawing))), err
}

func (c chart) data(unit float64) [][]float64 {
	return each(c.Series, func(s series) []float64 {
		return each(s.Values, func(value float64) float64 {
			if math.IsNaN(value) || (value == 0 && c.kind != lineChart) { // the library gives an empty bar a sliver
				return charts.GetNullValue()
			}
			return math.Round(value / unit)
		})
	})
}

// valueAxis always includes zero, and has round steps. It counts in a small
// unit, since the library moves the ends of an axis whose values are below 1.
func (c chart) valueAxis() (axis charts.ValueAxisOption, unit float64) {
	const unitsPerStep = 1000
	var least, most float64
	for _, s := range c.Series {
		for _, value := range s.Values {
			if !math.IsNaN(value) {
				least, most = min(least, value), max(most, value)
			}
		}
	}
	if least == most {
		most = 1
	}
	rough := (most - least) / 4
	if c.kind == barChart { // its numbers stand side by side
		rough *= 2
	}
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	factors := []float64{1, 2, 2.5, 5, 10, 20}
	step *= factors[slices.IndexFunc(factors, func(factor float64) bool { return factor*step >= rough })]
	bottom, top := math.Floor(least/step), math.Ceil(most/step)
	unit = step / unitsPerStep
	return charts.ValueAxisOption{
		Min: new(bottom * unitsPerStep), Max: new(top * unitsPerStep), LabelCount: int(top-bottom) + 1,
		ValueFormatter: func(units float64) string {
			return strings.TrimSuffix(c.format(math.Round(units/unitsPerStep)*step), ".00")
		},
	}, unit
}

// axisLabels keeps as many labels as fit, evenly spaced.
func (c chart) axisLabels() []string {
	labels := each(c.Labels, shorten)
	if c.kind == barChart {
		return labels
	}
	room := 2 + slices.Max(each(labels, utf8.RuneCountInString))
	every := (len(labels)*room + axisRunes - 1) / axisRunes
	for i := range labels {
		if i%every != (every-1)/2 {
			labels[i] = ""
		}
	}
	return labels
}

func shorten(label string) string {
	if runes := []rune(label); len(runes) > maxLabelRunes {
		return string(runes[:maxLabelRunes-1]) + "…"
	}
	return label
}

func (c chart) table() *table {
	t := newTable(c.axis, each(c.Series, func(s series) string { return s.Name })...)
	for i, label := range c.Labels {
		t.add(append([]string{label}, each(c.Series, func(s series) string {
			if math.IsNaN(s.Values[i]) {
				return noValue
			}
			return c.format(s.Values[i])
		})...)...)
	}
	return t
}

func gaps(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }
