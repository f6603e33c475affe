package firestore

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/store/internal/document"
	"github.com/shadowd/shadowd/shadow/store/internal/origin"
)

var (
	typeNames   = document.TypeNames{String: "stringValue", Integer: "integerValue", Bytes: "bytesValue"}
	collections = [...]string{document.Value: "_cache", document.BlobMetadata: "_blobs", document.Chunk: "_blob_chunks"}
)

type database struct {
	origin.API
	endpoint, root, prefix string
}

type wireDocument struct {
	Name   string         `json:"name"`
	Fields document.Typed `json:"fields"`
}

type write struct {
	Update *wireDocument `json:"update,omitempty"`
	Delete string        `json:"delete,omitempty"`
}

func (d *database) Name(kind document.Kind, parts ...string) string {
	return d.root + "/" + d.prefix + collections[kind] + "/" + strings.Join(parts, ".")
}

func (d *database) Read(ctx context.Context, names []string) (map[string]document.Fields, error) {
	var replies []struct{ Found *wireDocument }
	if err := d.call(ctx, "batchGet", map[string]any{"documents": names}, &replies); err != nil {
		return nil, err
	}
	found := make(map[string]document.Fields, len(replies))
	for _, reply := range replies {
		if reply.Found != nil {
			found[reply.Found.Name] = typeNames.Decode(reply.Found.Fields)
		}
	}
	return found, nil
}

func (d *database) Write(ctx context.Context, documents []document.Document) error {
	writes := make([]write, len(documents))
	for i, doc := range documents {
		fields := typeNames.Encode(doc.Fields)
		fields["expireAt"] = map[string]any{"timestampValue": time.UnixMilli(doc.ExpiresAt).UTC().Format("2006-01-02T15:04:05.000Z")}
		writes[i].Update = &wireDocument{doc.Name, fields}
	}
	return d.call(ctx, "commit", map[string]any{"writes": writes}, nil)
}

// WriteAtomically is Write, since every commit is atomic.
func (d *database) WriteAtomically(ctx context.Context, documents []document.Document) error {
	return d.Write(ctx, documents)
}

func (d *database) Delete(ctx context.Context, names []string) error {
	writes := make([]write, len(names))
	for i, name := range names {
		writes[i].Delete = name
	}
	return d.call(ctx, "commit", map[string]any{"writes": writes}, nil)
}

func (d *database) call(ctx context.Context, method string, payload, reply any) error {
	if err := d.Call(ctx, d.endpoint+"/v1/"+d.root+":"+method, payload, reply); err != nil {
		return fmt.Errorf("firestore %s: %w", method, err)
	}
	return nil
}

func explain(body []byte) (code string, transient bool) {
	var refusal struct{ Error struct{ Status string } }
	// A streaming method, such as batchGet, puts its error in a list.
	_ = json.Unmarshal(bytes.Trim(body, "[] \n"), &refusal)
	return refusal.Error.Status, refusal.Error.Status == "ABORTED"
}
