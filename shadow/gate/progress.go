package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shadowd/shadowd/shadow"
)

// progress is how far the owner of one partition has come.
type progress struct {
	Owner string `json:"owner"`
	// Counted lists the batches that are in the evidence but may yet be delivered again.
	Counted []string         `json:"counted,omitempty"`
	Pending []shadow.Pending `json:"pending,omitempty"`
}

func progressPage(partition int) string { return fmt.Sprint("progress/", partition) }

// Claim makes owner the only one whose tallies of a partition count. It returns
// the receipts that are counted already. Partitions from count on no longer exist.
func (b *Book) Claim(partition, count int, owner string) []string {
	for _, name := range b.names("progress/") {
		var number int
		if _, err := fmt.Sscanf(name, "progress/%d", &number); err == nil && number >= count {
			b.remove(name)
		}
	}
	p := edit[progress](b, progressPage(partition))
	p.Owner = owner
	return slices.Clone(p.Counted)
}

// ErrNotOwner means that another process has claimed the partition since.
var ErrNotOwner = errors.New("another daemon has taken over")

// Advance notes a partition's progress, beside the tally that it made.
func (b *Book) Advance(partition int, owner string, counted []string, pending []shadow.Pending) error {
	name := progressPage(partition)
	slices.SortFunc(pending, func(a, b shadow.Pending) int { return cmp.Compare(a.Namespace+"/"+a.Run, b.Namespace+"/"+b.Run) })
	switch p := view[progress](b, name); {
	case p.Owner != owner && p.Owner != "":
		return ErrNotOwner
	case p.Owner == "" || !slices.Equal(p.Counted, counted) || !slices.Equal(p.Pending, pending):
		*edit[progress](b, name) = progress{owner, slices.Clone(counted), slices.Clone(pending)}
	}
	return nil
}

func (b *Book) pending(namespace, run string) (total shadow.Pending) {
	for _, name := range b.names("progress/") {
		for _, pending := range view[progress](b, name).Pending {
			if pending.Namespace == namespace && pending.Run == run {
				total.Reads, total.Suspects = total.Reads+pending.Reads, total.Suspects+pending.Suspects
			}
		}
	}
	return total
}
