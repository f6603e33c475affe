package sandbox

import (
	"fmt"
	"testing"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
)

func TestOldVersionsAndDeletedDocumentsAreForgotten(t *testing.T) {
	const users = "projects/p/databases/d/documents/users/"
	now := time.Unix(1781460000, 0)
	h := newHistory(func() time.Time { return now })
	set := func(name string, n int64) *pb.Write {
		fields := map[string]*pb.Value{"n": {ValueType: &pb.Value_IntegerValue{IntegerValue: n}}}
		return &pb.Write{Operation: &pb.Write_Update{Update: &pb.Document{Name: name, Fields: fields}}}
	}
	for minute := range int64(600) {
		now = now.Add(time.Minute)
		deletion := &pb.Write{Operation: &pb.Write_Delete{Delete: fmt.Sprint(users, minute-1)}}
		if _, err := h.commit([]*pb.Write{set(users+"hot", minute), set(fmt.Sprint(users, minute), 0), deletion}); err != nil {
			t.Fatal(err)
		}
	}
	if docs, versions := len(h.versions), len(h.versions[users+"hot"]); docs != 62 || versions != 61 {
		t.Errorf("kept %d documents and %d versions of the hot one, want the past hour's 62 and 61", docs, versions)
	}
}
