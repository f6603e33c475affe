package bench

import (
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/firestore"
	"cloud.google.com/go/firestore/apiv1/firestorepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/source"
)

// servedValue is one read of the app.
type servedValue struct {
	user  int
	text  []byte
	wrong bool
}

// inlineCheck is what a team writes without shadowd: for each served value, one Doc.Get,
// json.Unmarshal and reflect.DeepEqual, 64 at a time. It returns checks per CPU-second.
func (l *lab) inlineCheck(firestoreAddr string, s *shape, reads []servedValue) float64 {
	conn, _ := source.Dial(l.Context(), source.Target{Emulator: firestoreAddr})
	client, err := firestore.NewClient(l.Context(), sandbox.Project, option.WithGRPCConn(conn))
	if err != nil {
		l.Fatal(err)
	}
	defer client.Close()
	var next atomic.Int64
	var workers errgroup.Group
	return float64(len(reads)) / ownCPU(func() {
		for range 64 {
			workers.Go(func() error {
				for i := next.Add(1) - 1; i < int64(len(reads)); i = next.Add(1) - 1 {
					var served any
					snapshot, err := client.Doc(s.name + "/" + userID(reads[i].user)).Get(l.Context())
					if err = errors.Join(err, json.Unmarshal(reads[i].text, &served)); err != nil {
						return err
					}
					if reflect.DeepEqual(served, s.project(snapshot.Data())) == reads[i].wrong {
						return errors.New("the inline check is wrong")
					}
				}
				return nil
			})
		}
		if err := workers.Wait(); err != nil {
			l.Fatal(err)
		}
	})
}

// floor only fetches documents with the generated client, masked, 200 a call. It returns documents per CPU-second.
func (l *lab) floor(firestoreAddr string, s *shape, users int) float64 {
	const database = "projects/" + sandbox.Project + "/databases/(default)"
	conn, _ := source.Dial(l.Context(), source.Target{Emulator: firestoreAddr})
	defer conn.Close()
	var names []string
	for user := range users {
		names = append(names, database+"/documents/"+s.name+"/"+userID(user))
	}
	var calls errgroup.Group
	calls.SetLimit(8)
	return float64(users) / ownCPU(func() {
		for chunk := range slices.Chunk(names, 200) {
			calls.Go(func() error {
				stream, err := firestorepb.NewFirestoreClient(conn).BatchGetDocuments(l.Context(), &firestorepb.BatchGetDocumentsRequest{
					Database: database, Documents: chunk, Mask: &firestorepb.DocumentMask{FieldPaths: strings.Split(s.fields, ", ")},
				})
				for err == nil {
					_, err = stream.Recv()
				}
				if errors.Is(err, io.EOF) {
					return nil
				}
				return err
			})
		}
		if err := calls.Wait(); err != nil {
			l.Fatal(err)
		}
	})
}
