package shadow

import "slices"

func last[T any](items []T) T { return items[len(items)-1] }

func dropLast[T any](items []T) []T { return slices.Delete(items, len(items)-1, len(items)) }

// emptied keeps a slice's memory, and lets go of what it pointed to.
func emptied[T any](items []T) []T { return slices.Delete(items, 0, len(items)) }
