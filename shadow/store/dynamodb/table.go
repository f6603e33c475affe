package dynamodb

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/shadowd/shadowd/shadow/store/internal/document"
	"github.com/shadowd/shadowd/shadow/store/internal/origin"
)

var (
	typeNames  = document.TypeNames{String: "S", Integer: "N", Bytes: "B"}
	kindLabels = [...]string{document.Value: "c#", document.BlobMetadata: "b#", document.Chunk: "bc#"}
	// Error types, and the reasons that a transaction gives for its cancellation.
	transientCodes = []string{
		"ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded", "TransactionConflictException",
		"ProvisionedThroughputExceeded", "ThrottlingError", "TransactionConflict",
	}
)

type object = map[string]any

type table struct {
	origin.API
	endpoint, name string
}

func (*table) Name(kind document.Kind, parts ...string) string {
	return kindLabels[kind] + strings.Join(parts, "#")
}

func keyOf(name string) document.Typed { return document.Typed{"pk": {"S": name}} }

func itemOf(doc document.Document) document.Typed {
	item := typeNames.Encode(doc.Fields)
	item["pk"] = object{"S": doc.Name}
	item["ttl"] = object{"N": strconv.FormatInt((doc.ExpiresAt+999)/1000, 10)}
	return item
}

func (t *table) Read(ctx context.Context, names []string) (map[string]document.Fields, error) {
	items, err := t.readItems(ctx, names)
	found := make(map[string]document.Fields, len(items))
	for _, item := range items {
		if name, ok := item["pk"]["S"].(string); ok {
			found[name] = typeNames.Decode(item)
		}
	}
	return found, err
}

func (t *table) readItems(ctx context.Context, names []string) (items []document.Typed, err error) {
	if len(names) == 1 {
		var reply struct{ Item document.Typed }
		err := t.call(ctx, "GetItem", object{"TableName": t.name, "Key": keyOf(names[0]), "ConsistentRead": true}, &reply)
		return []document.Typed{reply.Item}, err
	}
	pending := make([]document.Typed, len(names))
	for i, name := range names {
		pending[i] = keyOf(name)
	}
	err = origin.Retry(ctx, func(ctx context.Context) error {
		var reply struct {
			Responses       map[string][]document.Typed
			UnprocessedKeys map[string]struct{ Keys []document.Typed }
		}
		request := object{"RequestItems": object{t.name: object{"Keys": pending, "ConsistentRead": true}}}
		if err := t.attempt(ctx, "BatchGetItem", request, &reply); err != nil {
			return err
		}
		items, pending = append(items, reply.Responses[t.name]...), reply.UnprocessedKeys[t.name].Keys
		return unfinishedIfAny(pending)
	})
	return items, err
}

func (t *table) Write(ctx context.Context, documents []document.Document) error {
	if len(documents) == 1 {
		return t.call(ctx, "PutItem", object{"TableName": t.name, "Item": itemOf(documents[0])}, nil)
	}
	puts := make([]object, len(documents))
	for i, doc := range documents {
		puts[i] = object{"PutRequest": object{"Item": itemOf(doc)}}
	}
	return t.writeBatch(ctx, puts)
}

func (t *table) WriteAtomically(ctx context.Context, documents []document.Document) error {
	puts := make([]object, len(documents))
	for i, doc := range documents {
		puts[i] = object{"Put": object{"TableName": t.name, "Item": itemOf(doc)}}
	}
	return t.call(ctx, "TransactWriteItems", object{"TransactItems": puts}, nil)
}

func (t *table) Delete(ctx context.Context, names []string) error {
	deletes := make([]object, len(names))
	for i, name := range names {
		deletes[i] = object{"DeleteRequest": object{"Key": keyOf(name)}}
	}
	return t.writeBatch(ctx, deletes)
}

func (t *table) writeBatch(ctx context.Context, pending []object) error {
	return origin.Retry(ctx, func(ctx context.Context) error {
		var reply struct{ UnprocessedItems map[string][]object }
		if err := t.attempt(ctx, "BatchWriteItem", object{"RequestItems": object{t.name: pending}}, &reply); err != nil {
			return err
		}
		pending = reply.UnprocessedItems[t.name]
		return unfinishedIfAny(pending)
	})
}

func unfinishedIfAny[T any](pending []T) error {
	if len(pending) > 0 {
		return origin.ErrUnfinished
	}
	return nil
}

func (t *table) call(ctx context.Context, action string, payload, reply any) error {
	return origin.Retry(ctx, func(ctx context.Context) error { return t.attempt(ctx, action, payload, reply) })
}

func (t *table) attempt(ctx context.Context, action string, payload, reply any) error {
	header := http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"DynamoDB_20120810." + action}}
	if err := t.Post(ctx, t.endpoint, header, payload, reply); err != nil {
		return fmt.Errorf("dynamodb %s: %w", action, err)
	}
	return nil
}

func explain(body []byte) (code string, transient bool) {
	var refusal struct {
		Type                string `json:"__type"`
		CancellationReasons []struct{ Code string }
	}
	_ = json.Unmarshal(body, &refusal) // a body of another shape has no code
	code = refusal.Type[strings.LastIndexByte(refusal.Type, '#')+1:]
	transient = slices.Contains(transientCodes, code)
	for _, reason := range refusal.CancellationReasons {
		transient = transient || slices.Contains(transientCodes, reason.Code)
	}
	return code, transient
}
