package sandbox

import (
	"sort"
	"sync"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Times here are Unix microseconds.
const retention = int64(time.Hour / time.Microsecond)

// version is a document from one commit on. It never changes once stored, so
// versions and replies share their fields. A nil doc is a deletion.
type version struct {
	since int64
	doc   *pb.Document
}

// replacement notes that a document's oldest version ended at a commit.
type replacement struct {
	at   int64
	name string
}

// history holds every version that was current in the past hour.
type history struct {
	now func() time.Time

	mu       sync.Mutex
	versions map[string][]version
	replaced []replacement // oldest first
	latest   int64         // the latest time of any commit or read
}

func newHistory(now func() time.Time) *history {
	return &history{now: now, versions: map[string][]version{}}
}

func timestamp(micros int64) *timestamppb.Timestamp { return timestamppb.New(time.UnixMicro(micros)) }

func (h *history) read(names []string, readTime *timestamppb.Timestamp) ([]*pb.Document, *timestamppb.Timestamp, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest = max(h.latest, h.now().UnixMicro())
	at := h.latest
	if readTime != nil {
		at = readTime.AsTime().UnixMicro()
	}
	switch {
	case readTime.GetNanos()%1000 != 0:
		return nil, nil, status.Error(codes.InvalidArgument, "read_time is more precise than a microsecond")
	case at > h.latest:
		return nil, nil, status.Error(codes.InvalidArgument, "read_time is in the future")
	case at < h.latest-retention:
		return nil, nil, status.Error(codes.FailedPrecondition, "read_time is more than an hour old")
	}
	docs := make([]*pb.Document, len(names))
	for i, name := range names {
		docs[i] = h.asOf(name, at)
	}
	return docs, timestamp(at), nil
}

func (h *history) asOf(name string, at int64) *pb.Document {
	versions := h.versions[name]
	next := sort.Search(len(versions), func(i int) bool { return versions[i].since > at })
	if next == 0 {
		return nil
	}
	return versions[next-1].doc
}

// commit applies all of writes, or none.
func (h *history) commit(writes []*pb.Write) (*pb.CommitResponse, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := max(h.latest+1, h.now().UnixMicro())
	reply := &pb.CommitResponse{CommitTime: timestamp(at)}
	staged := make(map[string]*pb.Document, len(writes))
	for _, write := range writes {
		name := target(write)
		before, rewritten := staged[name]
		if !rewritten {
			before = h.asOf(name, at)
		}
		after, err := apply(write, before, reply.CommitTime)
		if err != nil {
			return nil, err
		}
		staged[name] = after
		reply.WriteResults = append(reply.WriteResults, &pb.WriteResult{UpdateTime: after.GetUpdateTime()})
	}
	for name, doc := range staged {
		h.store(name, version{at, doc})
	}
	h.latest = at
	h.prune()
	return reply, nil
}

func (h *history) store(name string, next version) {
	if next.doc == h.asOf(name, next.since) {
		return
	}
	if len(h.versions[name]) > 0 {
		h.replaced = append(h.replaced, replacement{next.since, name})
	}
	h.versions[name] = append(h.versions[name], next)
}

// prune forgets the versions that no read can ask for any more.
func (h *history) prune() {
	for len(h.replaced) > 0 && h.replaced[0].at <= h.latest-retention {
		name := h.replaced[0].name
		h.replaced = h.replaced[1:]
		versions := h.versions[name]
		versions[0] = version{}
		if versions = versions[1:]; len(versions) == 1 && versions[0].doc == nil {
			delete(h.versions, name)
		} else {
			h.versions[name] = versions
		}
	}
}
