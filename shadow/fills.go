package shadow

import (
	"container/heap"
	"slices"
)

// fillQueue holds the fills in flight. Each lands when its read ends, whatever
// happened meanwhile, which is how the app's cache comes by its fill race.
type fillQueue[E any] []pendingFill[E]

type pendingFill[E any] struct {
	entity E
	fill   fill
	bytes  int
}

type shadowFill = pendingFill[*entity]

func (q fillQueue[E]) Len() int           { return len(q) }
func (q fillQueue[E]) Less(i, j int) bool { return q[i].fill.end < q[j].fill.end }
func (q fillQueue[E]) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

// Push and Pop leave the element to their callers, which saves boxing it.
func (q *fillQueue[E]) Push(any) {}
func (q *fillQueue[E]) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *fillQueue[E]) start(f pendingFill[E]) {
	*q = append(*q, f)
	heap.Push(q, nil)
}

// land hands over the fills that end by the time at.
func (q *fillQueue[E]) land(at Micros, landed func(pendingFill[E])) {
	for len(*q) > 0 && (*q)[0].fill.end <= at {
		f := (*q)[0]
		heap.Pop(q)
		landed(f)
	}
}

// latestOnly leaves each entity's latest fill, since a store may take a batch in any order.
func latestOnly(fills []shadowFill) []shadowFill {
	return slices.DeleteFunc(fills, func(f shadowFill) bool { return f.entity.fill != f.fill })
}
