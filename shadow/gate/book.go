package gate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Book is all the evidence, findings and records of a rollout, as named pages
// that a store keeps. It is not safe for concurrent use.
type Book struct {
	stored map[string][]byte // nil for a page that the store has lost
	opened map[string]any
	edited map[string]bool
}

// NewBook returns an empty Book.
func NewBook() *Book {
	return &Book{stored: map[string][]byte{}, opened: map[string]any{}, edited: map[string]bool{}}
}

var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(64<<20))
)

// Load takes a page from the store. Nil marks one that should be there and isn't.
func (b *Book) Load(name string, page []byte) {
	b.stored[name] = page
	delete(b.opened, name)
}

// Unload forgets a page that another process removed.
func (b *Book) Unload(name string) {
	delete(b.stored, name)
	delete(b.opened, name)
}

// Stored returns every page as it was last loaded or saved.
func (b *Book) Stored() map[string][]byte { return maps.Clone(b.stored) }

// Edits returns the pages that have changed since Saved or Discard, with nil for a removed one.
func (b *Book) Edits() (map[string][]byte, error) {
	edits := map[string][]byte{}
	for name := range b.edited {
		if edits[name] = nil; b.opened[name] != nil {
			text, err := json.Marshal(b.opened[name])
			if err != nil {
				return nil, err
			}
			edits[name] = compressor.EncodeAll(text, nil)
		}
	}
	return edits, nil
}

// Saved notes that the store has taken edits.
func (b *Book) Saved(edits map[string][]byte) {
	for name, page := range edits {
		if b.stored[name] = page; page == nil {
			b.Unload(name)
		}
	}
	clear(b.edited)
}

// Discard undoes the edits.
func (b *Book) Discard() {
	for name := range b.edited {
		delete(b.opened, name)
	}
	clear(b.edited)
}

// view opens a page for reading. One that is lost or damaged opens empty, and the loss is put on record.
func view[T any](b *Book, name string) *T {
	if page, ok := b.opened[name].(*T); ok {
		return page
	}
	page := new(T)
	stored, exists := b.stored[name]
	if !exists || b.edited[name] {
		return page
	}
	b.opened[name] = page
	text, err := decompressor.DecodeAll(stored, nil)
	if err != nil || json.Unmarshal(text, page) != nil {
		*page = *new(T)
		b.edited[name] = true
		b.NoteLoss(name)
	}
	return page
}

func edit[T any](b *Book, name string) *T {
	page := view[T](b, name)
	b.opened[name], b.edited[name] = page, true
	return page
}

func (b *Book) remove(name string) {
	delete(b.opened, name)
	b.edited[name] = true
}

func (b *Book) names(prefix string) (names []string) {
	for name := range b.stored {
		if strings.HasPrefix(name, prefix) && !b.edited[name] {
			names = append(names, name)
		}
	}
	for name := range b.edited {
		if strings.HasPrefix(name, prefix) && b.opened[name] != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
