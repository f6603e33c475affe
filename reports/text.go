package reports

import (
	"regexp"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
)

// noValue fills a cell that has no number.
const noValue = "–"

func timestamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }

func share(part, whole int64) string {
	if whole == 0 {
		return noValue
	}
	return human.Share(human.Ratio(part, whole))
}

func risk(critical bool) string {
	if critical {
		return "critical"
	}
	return "low"
}

// codeSpan takes no character that could end a span or a table's cell in either format.
var codeSpan = regexp.MustCompile("`([\\w .,:/=…-]+)`")

// withCode escapes prose, and writes its code spans between open and end.
func withCode(prose string, escape func(string) string, open, end string) string {
	var out strings.Builder
	done := 0
	for _, span := range codeSpan.FindAllStringSubmatchIndex(prose, -1) {
		out.WriteString(escape(prose[done:span[0]]) + open + prose[span[2]:span[3]] + end)
		done = span[1]
	}
	return out.String() + escape(prose[done:])
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
