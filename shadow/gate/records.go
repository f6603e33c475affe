package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// RecordsPage holds the passes and resets. Losing it leaves every gate inconclusive.
	RecordsPage    = "records"
	maxReasonRunes = 500
)

type records struct {
	Passes map[string]pass `json:"passes,omitempty"`
	Resets []reset         `json:"resets,omitempty"`
	// Lost names the pages that went missing, until a reset gives them up.
	Lost []string             `json:"lost,omitempty"`
	Runs map[string]time.Time `json:"runs,omitempty"`
}

type pass struct {
	At         time.Time `json:"at"`
	Definition string    `json:"definition"`
}

type reset struct {
	api.Reset
	Side       api.Mode `json:"side"`
	Namespaces []string `json:"namespaces"`
}

// NoteLoss records that a page went missing, which leaves the gates that read it inconclusive.
func (b *Book) NoteLoss(page string) {
	if r := edit[records](b, RecordsPage); !slices.Contains(r.Lost, page) {
		r.Lost = append(r.Lost, page)
	}
}

var errBadReason = fmt.Errorf("a reset needs a reason, of at most %d characters: every later report shows it", maxReasonRunes)

// Reset discards the evidence that a stage reads, and the passes that rested on it.
func (p *Plan) Reset(b *Book, stage *Stage, reason string, now time.Time) error {
	if reason = strings.Join(strings.Fields(reason), " "); reason == "" || utf8.RuneCountInString(reason) > maxReasonRunes {
		return errBadReason
	}
	done := reset{api.Reset{At: now.UTC(), Stage: stage.Name, Reason: reason}, sideOf(stage.Mode), stage.Namespaces}
	r := edit[records](b, RecordsPage)
	r.Resets = append(r.Resets, done)
	for _, name := range p.pagesOf(stage, "", allRuns) {
		if r.Lost = slices.DeleteFunc(r.Lost, func(lost string) bool { return lost == name }); name != RecordsPage {
			b.remove(name)
		}
	}
	for i := range p.Stages {
		if other := &p.Stages[i]; other.Name == stage.Name || (other.Mode == stage.Mode && done.touches(other)) {
			delete(r.Passes, other.Name)
		}
	}
	return nil
}

func (r reset) touches(stage *Stage) bool {
	return r.Stage == stage.Name ||
		(r.Side == sideOf(stage.Mode) && slices.ContainsFunc(stage.Namespaces, func(name string) bool { return slices.Contains(r.Namespaces, name) }))
}

// record returns when the stage passed, if that still holds.
func (p *Plan) record(b *Book, stage *Stage, verdict api.Decision, now time.Time) time.Time {
	definition := p.definition(stage)
	recorded, exists := view[records](b, RecordsPage).Passes[stage.Name]
	switch holds := exists && recorded.Definition == definition; {
	case verdict == api.Fail && exists:
		delete(edit[records](b, RecordsPage).Passes, stage.Name)
	case holds && len(p.lostPages(b, stage, "")) == 0:
		return recorded.At
	case verdict == api.Pass:
		r := edit[records](b, RecordsPage)
		if r.Passes == nil {
			r.Passes = map[string]pass{}
		}
		r.Passes[stage.Name] = pass{now.UTC(), definition}
		return now.UTC()
	}
	return time.Time{}
}

func (p *Plan) lostPages(b *Book, stage *Stage, run string) []string {
	runs := []string{run}
	if run == "" && stage.Drills {
		runs = append(runs, allRuns)
	}
	return slices.DeleteFunc(p.pagesOf(stage, runs...), func(name string) bool {
		page, expected := b.stored[name]
		return (!expected || page != nil || b.edited[name]) && !slices.Contains(view[records](b, RecordsPage).Lost, name)
	})
}
