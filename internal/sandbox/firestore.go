package sandbox

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shadowd/shadowd/shadow/api"
)

const maxRequestBytes = 10 << 20

var errNoTransactions = status.Error(codes.Unimplemented, "the sandbox has no transactions")

// Firestore serves document reads, as of any microsecond of the past hour, and commits.
// It has no queries, transactions, field transforms or listeners.
type Firestore struct {
	// Addr serves plain gRPC, like FIRESTORE_EMULATOR_HOST.
	Addr string

	server  *grpc.Server
	service *service
	delay   atomic.Int64
}

// StartFirestore runs an empty Firestore on a free port.
func StartFirestore(opts Options) (*Firestore, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the embedded Firestore: %w", err)
	}
	f := &Firestore{
		Addr:    listener.Addr().String(),
		service: &service{history: newHistory(opts.clock())},
	}
	f.server = grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes), grpc.StreamInterceptor(f.delayed))
	pb.RegisterFirestoreServer(f.server, f.service)
	go func() { _ = f.server.Serve(listener) }()
	return f, nil
}

func (f *Firestore) delayed(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	time.Sleep(time.Duration(f.delay.Load()))
	return handle(server, stream)
}

// Reads counts the documents that Firestore would have billed, missing ones included.
func (f *Firestore) Reads() int64 { return f.service.reads.Load() }

// Close stops the server and drops its connections.
func (f *Firestore) Close() { f.server.Stop() }

type service struct {
	pb.UnimplementedFirestoreServer
	history *history
	reads   atomic.Int64
}

func (s *service) GetDocument(_ context.Context, req *pb.GetDocumentRequest) (*pb.Document, error) {
	if req.GetTransaction() != nil {
		return nil, errNoTransactions
	}
	docs, _, err := s.read([]string{req.Name}, req.Mask, req.GetReadTime())
	if err != nil {
		return nil, err
	}
	if docs[0] == nil {
		return nil, status.Error(codes.NotFound, "the document does not exist")
	}
	return docs[0], nil
}

func (s *service) BatchGetDocuments(req *pb.BatchGetDocumentsRequest, stream pb.Firestore_BatchGetDocumentsServer) error {
	if req.GetTransaction() != nil || req.GetNewTransaction() != nil {
		return errNoTransactions
	}
	// Firestore keeps no order. Descending order exposes a client that counts on it.
	slices.Sort(req.Documents)
	names := slices.Compact(req.Documents)
	slices.Reverse(names)
	docs, readTime, err := s.read(names, req.Mask, req.GetReadTime())
	if err != nil {
		return err
	}
	for i, doc := range docs {
		reply := &pb.BatchGetDocumentsResponse{ReadTime: readTime}
		if doc == nil {
			reply.Result = &pb.BatchGetDocumentsResponse_Missing{Missing: names[i]}
		} else {
			reply.Result = &pb.BatchGetDocumentsResponse_Found{Found: doc}
		}
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
	return nil
}

// read returns one masked document for each name, nil where it is missing.
func (s *service) read(names []string, mask *pb.DocumentMask, at *timestamppb.Timestamp) ([]*pb.Document, *timestamppb.Timestamp, error) {
	paths, err := parseMask(mask)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return nil, nil, err
		}
	}
	docs, readTime, err := s.history.read(names, at)
	if err != nil {
		return nil, nil, err
	}
	s.reads.Add(int64(len(names)))
	for i, doc := range docs {
		if doc != nil && mask != nil {
			docs[i] = &pb.Document{Name: doc.Name, CreateTime: doc.CreateTime, UpdateTime: doc.UpdateTime, Fields: overlay(nil, doc.Fields, paths)}
		}
	}
	return docs, readTime, nil
}

func (s *service) Commit(_ context.Context, req *pb.CommitRequest) (*pb.CommitResponse, error) {
	if req.Transaction != nil {
		return nil, errNoTransactions
	}
	return s.history.commit(req.Writes)
}

func checkName(name string) error {
	_, path, _ := strings.Cut(name, "/documents/")
	if !strings.HasPrefix(name, "projects/") || strings.Count(path, "/")%2 == 0 {
		return status.Error(codes.InvalidArgument, "a document name is projects/P/databases/D/documents/COLLECTION/ID")
	}
	for segment := range strings.SplitSeq(path, "/") {
		if err := api.CheckID(segment); err != nil {
			return status.Errorf(codes.InvalidArgument, "document name: %v", err)
		}
	}
	return nil
}
