// Package writer changes documents on any Firestore gRPC endpoint, and reports
// the exact commit times that tests and the load generator reason with.
package writer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/shadowd/shadowd/internal/sandbox/fieldpath"
)

const (
	defaultDatabase = "(default)"
	writesPerCommit = 500
)

// Writer writes to one database. A path is relative to it, such as users/uid_123.
// A write that changes nothing has a commit time too, but the document keeps its update_time.
type Writer struct {
	client   pb.FirestoreClient
	database string
	dialed   *grpc.ClientConn
}

// New writes through conn, which stays the caller's. An empty database is the default one.
func New(conn *grpc.ClientConn, project, database string) *Writer {
	if database == "" {
		database = defaultDatabase
	}
	return &Writer{client: pb.NewFirestoreClient(conn), database: "projects/" + project + "/databases/" + database}
}

// Dial writes to the default database of an emulator or the sandbox.
func Dial(emulatorAddr, project string) (*Writer, error) {
	conn, err := grpc.NewClient(emulatorAddr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(emulatorOwner{}), grpc.WithNoProxy())
	if err != nil {
		return nil, fmt.Errorf("dial the Firestore emulator: %w", err)
	}
	w := New(conn, project, defaultDatabase)
	w.dialed = conn
	return w, nil
}

// Close closes the connection that Dial opened.
func (w *Writer) Close() error {
	if w.dialed == nil {
		return nil
	}
	return w.dialed.Close()
}

// Set creates or replaces a document.
func (w *Writer) Set(ctx context.Context, path string, fields map[string]any) (time.Time, error) {
	return w.SetMany(ctx, map[string]map[string]any{path: fields})
}

// SetMany sets documents by path, 500 a commit, and returns the last commit's time.
func (w *Writer) SetMany(ctx context.Context, docs map[string]map[string]any) (time.Time, error) {
	return w.commitEach(ctx, slices.Sorted(maps.Keys(docs)), func(path string) (*pb.Write, error) {
		fields, err := encodeFields(docs[path])
		return w.update(path, fields), err
	})
}

// Update changes fields by dotted path, and creates the document if it is missing.
// The value DeleteField removes a field.
func (w *Writer) Update(ctx context.Context, path string, fields map[string]any) (time.Time, error) {
	changed := fieldpath.Fields{}
	for dotted, value := range fields {
		field, err := fieldpath.Parse(dotted)
		if err != nil {
			return time.Time{}, fmt.Errorf("field %q: %w", dotted, err)
		}
		if value == DeleteField {
			continue
		}
		encoded, err := encode(value)
		if err != nil {
			return time.Time{}, err
		}
		field.Set(changed, encoded)
	}
	write := w.update(path, changed)
	write.UpdateMask = &pb.DocumentMask{FieldPaths: slices.Sorted(maps.Keys(fields))}
	return w.commit(ctx, write)
}

// Delete removes a document, if it exists.
func (w *Writer) Delete(ctx context.Context, path string) (time.Time, error) {
	return w.DeleteMany(ctx, []string{path})
}

// DeleteMany removes documents, 500 a commit, and returns the last commit's time.
func (w *Writer) DeleteMany(ctx context.Context, paths []string) (time.Time, error) {
	return w.commitEach(ctx, paths, func(path string) (*pb.Write, error) {
		return &pb.Write{Operation: &pb.Write_Delete{Delete: w.name(path)}}, nil
	})
}

func (w *Writer) name(path string) string { return w.database + "/documents/" + path }

func (w *Writer) update(path string, fields fieldpath.Fields) *pb.Write {
	return &pb.Write{Operation: &pb.Write_Update{Update: &pb.Document{Name: w.name(path), Fields: fields}}}
}

func (w *Writer) commitEach(ctx context.Context, paths []string, build func(path string) (*pb.Write, error)) (last time.Time, err error) {
	for chunk := range slices.Chunk(paths, writesPerCommit) {
		writes := make([]*pb.Write, len(chunk))
		for i, path := range chunk {
			if writes[i], err = build(path); err != nil {
				return time.Time{}, err
			}
		}
		if last, err = w.commit(ctx, writes...); err != nil {
			return time.Time{}, err
		}
	}
	return last, nil
}

func (w *Writer) commit(ctx context.Context, writes ...*pb.Write) (time.Time, error) {
	// Google routes a call to its database by this header.
	ctx = metadata.AppendToOutgoingContext(ctx, "google-cloud-resource-prefix", w.database)
	reply, err := w.client.Commit(ctx, &pb.CommitRequest{Database: w.database, Writes: writes})
	if err != nil {
		return time.Time{}, fmt.Errorf("commit to Firestore: %w", err)
	}
	return reply.CommitTime.AsTime(), nil
}

// emulatorOwner is the token that puts an emulator's security rules aside.
type emulatorOwner struct{}

func (emulatorOwner) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer owner"}, nil
}

func (emulatorOwner) RequireTransportSecurity() bool { return false }
