package dashboards_test

import (
	"bytes"
	"encoding/json"
	"image"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/shadowd/shadowd/dashboards"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type target struct {
	Expr              string
	Instant, Exemplar bool
}

type panel struct {
	Type, Title, Description string
	GridPos                  struct{ X, Y, W, H int }
	FieldConfig              struct{ Defaults struct{ Unit string } }
	Targets                  []target
}

type board struct {
	Panels     []panel
	Templating struct {
		List []struct {
			Name, Type, Query, AllValue string
			Current                     struct{ Value string }
		}
	}
}

func committedFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, path := range must(filepath.Glob("json/*")) {
		files[filepath.Base(path)] = must(os.ReadFile(path))
	}
	return files
}

func committedBoards(t *testing.T) map[string]board {
	boards := map[string]board{}
	for name, text := range committedFiles() {
		var b board
		if err := json.Unmarshal(text, &b); err != nil {
			t.Fatal(err)
		}
		boards[name] = b
	}
	return boards
}

func TestCommittedFilesAreCurrent(t *testing.T) {
	if !maps.EqualFunc(committedFiles(), must(dashboards.Files()), bytes.Equal) {
		t.Error("the folder json is out of date: run go generate ./dashboards")
	}
}

func TestPanelsAreDescribedAndDoNotOverlap(t *testing.T) {
	for name, b := range committedBoards(t) {
		var placed []image.Rectangle
		for _, p := range b.Panels {
			if p.Type != "row" && (p.Description == "" || p.FieldConfig.Defaults.Unit == "" || len(p.Targets) == 0) {
				t.Errorf("%s, %s: it lacks a description, a unit or a query", name, p.Title)
			}
			at := image.Rect(p.GridPos.X, p.GridPos.Y, p.GridPos.X+p.GridPos.W, p.GridPos.Y+p.GridPos.H)
			for _, other := range placed {
				if at.Overlaps(other) || at.Empty() || at.Max.X > 24 {
					t.Errorf("%s, %s: %v is off the grid, or overlaps %v", name, p.Title, at, other)
				}
			}
			placed = append(placed, at)
		}
	}
}
