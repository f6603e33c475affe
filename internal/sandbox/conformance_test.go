package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"testing"
	"time"

	"cloud.google.com/go/firestore"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
)

const (
	database  = "projects/" + sandbox.Project + "/databases/(default)"
	documents = database + "/documents/"
)

type object = map[string]any

var current time.Time // as a read time

func TestSandboxConforms(t *testing.T) { conform(t, start(t, sandbox.Options{}).FirestoreAddr) }

func TestEmulatorConforms(t *testing.T) { conform(t, testenv.FirestoreEmulator(t)) }

func conform(t *testing.T, addr string) {
	for name, test := range map[string]func(endpoint){
		"history":           historyToTheMicrosecond,
		"no-op write":       noOpKeepsUpdateTime,
		"commit order":      commitsFollowReads,
		"masks":             readMasks,
		"update masks":      updateMasks,
		"batches":           batchesDropRepeats,
		"refusals":          refusals,
		"official client":   officialClient,
		"values round trip": valuesRoundTrip,
	} {
		t.Run(name, func(t *testing.T) { test(connect(t, addr)) })
	}
}

func historyToTheMicrosecond(e endpoint) {
	created := e.set("history/a", object{"n": 1})
	changed := e.must(e.writer.Update(e.Context(), "history/a", object{"n": 2}))
	deleted := e.must(e.writer.Delete(e.Context(), "history/a"))
	recreated := e.set("history/a", object{"n": 3})
	for i, want := range []struct {
		at               time.Time
		n                int64
		created, updated time.Time
	}{
		{at: created.Add(-time.Microsecond)},
		{created, 1, created, created},
		{changed.Add(-time.Microsecond), 1, created, created},
		{changed, 2, created, changed},
		{deleted.Add(-time.Microsecond), 2, created, changed},
		{at: deleted},
		{recreated, 3, recreated, recreated},
	} {
		reply := e.get("history/a", want.at)
		doc := reply.GetFound()
		if doc.GetFields()["n"].GetIntegerValue() != want.n || (doc == nil) != (want.n == 0) || !reply.ReadTime.AsTime().Equal(want.at) {
			e.Errorf("read %d: got %v, want %+v", i, reply, want)
		} else if doc != nil && (!doc.CreateTime.AsTime().Equal(want.created) || !doc.UpdateTime.AsTime().Equal(want.updated)) {
			e.Errorf("read %d: got %v, want the times of %+v", i, doc, want)
		}
	}
}

func noOpKeepsUpdateTime(e endpoint) {
	first := e.set("noop/a", object{"n": 1, "m": object{"x": math.NaN()}})
	e.set("noop/a", object{"n": 1, "m": object{"x": math.NaN()}})
	e.must(e.writer.Update(e.Context(), "noop/a", object{"n": 1, "absent.x": writer.DeleteField}))
	if got := e.get("noop/a", current).GetFound().UpdateTime.AsTime(); !got.Equal(first) {
		e.Errorf("update_time moved from %v to %v", first, got)
	}
}

func commitsFollowReads(e endpoint) {
	read := e.get("order/a", current).ReadTime.AsTime()
	for n := range 20 {
		committed := e.set("order/a", object{"n": n})
		if !committed.After(read) {
			e.Fatalf("committed at %v, after a read at %v", committed, read)
		}
		if read = e.get("order/a", current).ReadTime.AsTime(); read.Before(committed) {
			e.Fatalf("read at %v, after a commit at %v", read, committed)
		}
	}
}

func readMasks(e endpoint) {
	e.set("masks/a", object{"a": 1, "m": object{"x": 2, "y": 3, "en-GB": 4}, "a.b": 5, "q`\\": 6})
	for i, test := range []struct {
		mask []string
		want object
	}{
		{[]string{"a", "absent"}, object{"a": 1}},
		{[]string{"m.x", "m.`en-GB`"}, object{"m": object{"x": 2, "en-GB": 4}}},
		{[]string{"`a.b`", "`q\\`\\\\`"}, object{"a.b": 5, "q`\\": 6}},
		{[]string{"a.b", "m.absent"}, object{}},
	} {
		e.wantFields(e.get("masks/a", current, test.mask...), fmt.Sprint("masks/want", i), test.want)
	}
}

func updateMasks(e endpoint) {
	before := object{"keep": 1, "scalar": 2, "m": object{"x": 3, "y": 4}}
	at := e.set("update/a", before)
	e.must(e.writer.Update(e.Context(), "update/a", object{"scalar.now": 5, "m.x": writer.DeleteField, "m.`a b`": 6}))
	e.wantFields(e.get("update/a", current), "update/after", object{"keep": 1, "scalar": object{"now": 5}, "m": object{"y": 4, "a b": 6}})
	e.wantFields(e.get("update/a", at), "update/before", before)
}

func batchesDropRepeats(e endpoint) {
	docs, paths := map[string]object{}, []string{}
	for n := range 501 {
		paths = append(paths, fmt.Sprint("batch/", n))
		docs[paths[n]] = object{"n": n}
	}
	e.must(e.writer.SetMany(e.Context(), docs))
	e.must(e.writer.DeleteMany(e.Context(), paths[:2]))
	replies, err := e.batchGet(append(paths, "batch/0", "batch/7"), current)
	found := 0
	for _, reply := range replies {
		if reply.GetFound() != nil {
			found++
		}
	}
	if err != nil || len(replies) != 501 || found != 499 {
		e.Errorf("%d replies, %d found, error %v", len(replies), found, err)
	}
}

func refusals(e endpoint) {
	_, err := e.batchGet([]string{"refused/a"}, time.Now().Add(time.Hour).Truncate(time.Second))
	e.wantCode("a future read_time", err, codes.InvalidArgument)
	_, err = e.batchGet([]string{"refused/a"}, time.Now().Truncate(time.Second).Add(-time.Nanosecond))
	e.wantCode("nanoseconds", err, codes.InvalidArgument)
	_, err = e.batchGet([]string{"refused"}, current)
	e.wantCode("a collection", err, codes.InvalidArgument)
	_, err = e.batchGet([]string{"refused/a"}, current, "a..b")
	e.wantCode("a bad mask", err, codes.InvalidArgument)
	_, err = e.writer.SetMany(e.Context(), map[string]object{"refused/A": {}, "refused/__x__": {}})
	e.wantCode("a reserved id", err, codes.InvalidArgument)
	_, err = e.client.GetDocument(e.Context(), &pb.GetDocumentRequest{Name: documents + "refused/A"})
	e.wantCode("a document of a refused commit", err, codes.NotFound)
}

func officialClient(e endpoint) {
	ctx, doc := e.Context(), e.official().Doc("official/a")
	update := []firestore.Update{{Path: "m.x", Value: "new"}, {Path: "gone", Value: firestore.Delete}}
	_, err := doc.Update(ctx, update)
	e.wantCode("update a missing document", err, codes.NotFound)
	set, err := doc.Set(ctx, object{"gone": true, "m": object{"x": "old", "y": "kept"}})
	e.wantCode("set", err, codes.OK)
	_, err = doc.Create(ctx, object{})
	e.wantCode("create twice", err, codes.AlreadyExists)
	_, err = doc.Update(ctx, update, firestore.LastUpdateTime(set.UpdateTime))
	e.wantCode("update", err, codes.OK)
	_, err = doc.Delete(ctx, firestore.LastUpdateTime(set.UpdateTime))
	e.wantCode("delete an older version", err, codes.FailedPrecondition)
	e.wantData(doc, object{"m": object{"x": "new", "y": "kept"}})
	_, err = doc.Delete(ctx)
	e.wantCode("delete", err, codes.OK)
	_, err = doc.Get(ctx)
	e.wantCode("get a deleted document", err, codes.NotFound)
}

func valuesRoundTrip(e endpoint) {
	at := time.Date(2026, 6, 14, 22, 0, 0, 120_000_000, time.UTC)
	e.set("values/a", object{"null": nil, "list": []string{"é"}, "big": 1<<53 + 1, "f": 1.5, "b": []byte{1}, "m": object{"at": []any{at.Add(999), true}}})
	e.wantData(e.official().Doc("values/a"),
		object{"null": nil, "list": []any{"é"}, "big": int64(1<<53 + 1), "f": 1.5, "b": []byte{1}, "m": object{"at": []any{at, true}}})
}

// endpoint is a test's connection to one Firestore.
type endpoint struct {
	*testing.T
	addr   string
	client pb.FirestoreClient
	writer *writer.Writer
}

func connect(t *testing.T, addr string) endpoint {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	w, err := writer.Dial(addr, sandbox.Project)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(conn.Close(), w.Close()) })
	return endpoint{t, addr, pb.NewFirestoreClient(conn), w}
}

func (e endpoint) official() *firestore.Client {
	e.Setenv("FIRESTORE_EMULATOR_HOST", e.addr)
	client, err := firestore.NewClient(e.Context(), sandbox.Project)
	e.wantCode("connect", err, codes.OK)
	e.Cleanup(func() { client.Close() })
	return client
}

func (e endpoint) must(at time.Time, err error) time.Time {
	e.Helper()
	e.wantCode("write", err, codes.OK)
	return at
}

func (e endpoint) set(path string, fields object) time.Time {
	e.Helper()
	return e.must(e.writer.Set(e.Context(), path, fields))
}

func (e endpoint) get(path string, at time.Time, mask ...string) *pb.BatchGetDocumentsResponse {
	e.Helper()
	replies, err := e.batchGet([]string{path}, at, mask...)
	e.wantCode("read", err, codes.OK)
	return replies[0]
}

func (e endpoint) batchGet(paths []string, at time.Time, mask ...string) (replies []*pb.BatchGetDocumentsResponse, _ error) {
	req := &pb.BatchGetDocumentsRequest{Database: database}
	for _, path := range paths {
		req.Documents = append(req.Documents, documents+path)
	}
	if mask != nil {
		req.Mask = &pb.DocumentMask{FieldPaths: mask}
	}
	if !at.IsZero() {
		req.ConsistencySelector = &pb.BatchGetDocumentsRequest_ReadTime{ReadTime: timestamppb.New(at)}
	}
	stream, err := e.client.BatchGetDocuments(metadata.AppendToOutgoingContext(e.Context(), "authorization", "Bearer owner"), req)
	for err == nil {
		var reply *pb.BatchGetDocumentsResponse
		if reply, err = stream.Recv(); err == nil {
			replies = append(replies, reply)
		}
	}
	if errors.Is(err, io.EOF) {
		return replies, nil
	}
	return nil, err
}

func (e endpoint) wantCode(what string, err error, want codes.Code) {
	e.Helper()
	if status.Code(err) != want {
		e.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

// wantFields writes want to scratchPath, to compare the two as Firestore holds them.
func (e endpoint) wantFields(got *pb.BatchGetDocumentsResponse, scratchPath string, want object) {
	e.Helper()
	e.set(scratchPath, want)
	stored := e.get(scratchPath, current).GetFound().Fields
	if !proto.Equal(&pb.MapValue{Fields: got.GetFound().Fields}, &pb.MapValue{Fields: stored}) {
		e.Errorf("got %v, want %v", got.GetFound().Fields, want)
	}
}

func (e endpoint) wantData(doc *firestore.DocumentRef, want object) {
	e.Helper()
	snapshot, err := doc.Get(e.Context())
	e.wantCode("get", err, codes.OK)
	if !reflect.DeepEqual(snapshot.Data(), want) {
		e.Errorf("got %v, want %v", snapshot.Data(), want)
	}
}
