package api

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// DefaultTestPrefix marks test entities: loadtest-RUN-N belongs to the test run RUN.
const DefaultTestPrefix = "loadtest-"

const (
	maxIDBytes  = 1500
	maxRunBytes = 64
	unnamedRun  = "unnamed"
)

// CheckID says why Firestore would refuse id as one path segment, without quoting it.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("id is empty")
	case len(id) > maxIDBytes:
		return errors.New("id is longer than 1,500 bytes")
	case strings.IndexByte(id, '/') >= 0:
		return errors.New("id holds a slash; it must be one path segment")
	case id == "." || id == "..":
		return errors.New("id is a dot segment, which Firestore refuses")
	case len(id) >= 4 && strings.HasPrefix(id, "__") && strings.HasSuffix(id, "__"):
		return errors.New("id has the form __x__, which Firestore reserves")
	case !utf8.ValidString(id):
		return errors.New("id is not valid UTF-8")
	}
	return nil
}

// TestRun names the test run that id belongs to. It is empty for a real entity.
func TestRun(prefix, id string) string {
	rest, isTest := strings.CutPrefix(id, prefix)
	if !isTest {
		return ""
	}
	if end := strings.LastIndexByte(rest, '-'); end > 0 && end <= maxRunBytes {
		return rest[:end]
	}
	return unnamedRun
}
