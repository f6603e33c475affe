package daemon_test

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/daemon"
)

// TestOpenAPI calls every route with the description's own example, and holds each reply to its schema, unknown keys included.
func TestOpenAPI(t *testing.T) {
	t.Parallel()
	spec, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.WithoutAdditionalProperties()
		}
	}
	embedded, _ := sandbox.Start(sandbox.Options{})
	defer embedded.Close()
	s := newStores(t, embedded.FirestoreAddr, strings.TrimPrefix(embedded.RedisURL, "redis://"))
	r := s.start(quick, func(o *daemon.Options) { o.Sandbox = embedded })
	defer r.stop()
	s.write("u", "language", "en")
	pastTolerance(s.write("u", "language", "de"))
	r.send(hit("u", "en"))
	r.awaitFindings(1)

	var described []string
	for _, path := range slices.Sorted(maps.Keys(spec.Paths.Map())) {
		for method, operation := range spec.Paths.Value(path).Operations() {
			described = append(described, method+" "+cmp.Or(map[string]string{"/": "/{$}"}[path], path))
			var body io.Reader
			if operation.RequestBody != nil {
				for _, content := range operation.RequestBody.Value.Content {
					text, isText := content.Example.(string)
					body = strings.NewReader(map[bool]string{true: text, false: jsonOf(content.Example)}[isText])
				}
			}
			status, text := r.request(method, strings.NewReplacer("{stage}", "language", "{namespace}", "lang").Replace(path), body)
			response := operation.Responses.Status(status)
			if response == nil || (status >= 300 && status != http.StatusPreconditionFailed) {
				t.Errorf("%s %s: got %d %s", method, path, status, text)
			} else if content := response.Value.Content.Get("application/json"); content != nil {
				if err := content.Schema.Value.VisitJSON(decode[any](t, text)); err != nil {
					t.Errorf("%s %s: %.400v", method, path, err)
				}
			}
		}
	}
	if served := r.Patterns(); !slices.Equal(slices.Sorted(slices.Values(served)), slices.Sorted(slices.Values(described))) {
		t.Errorf("served %q\ndescribed %q", served, described)
	}
}
