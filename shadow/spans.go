package shadow

import (
	"slices"
	"sort"
)

// spans is a set of integers, as sorted inclusive ranges that don't touch.
type spans []span

type span struct{ from, to int64 }

// add includes a range. Past limit ranges, the two lowest are joined.
func (s *spans) add(from, to int64, limit int) {
	first := sort.Search(len(*s), func(i int) bool { return (*s)[i].to+1 >= from })
	end := first
	for ; end < len(*s) && (*s)[end].from <= to+1; end++ {
		from, to = min(from, (*s)[end].from), max(to, (*s)[end].to)
	}
	*s = slices.Replace(*s, first, end, span{from, to})
	if len(*s) > limit {
		(*s)[1].from = (*s)[0].from
		*s = (*s)[1:]
	}
}

func (s spans) overlaps(from, to int64) bool {
	first := sort.Search(len(s), func(i int) bool { return s[i].to >= from })
	return first < len(s) && s[first].from <= to
}
