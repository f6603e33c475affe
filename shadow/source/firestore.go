// Package source reads Firestore, masked, in batches and as of any recent instant. It never writes.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	firestore "cloud.google.com/go/firestore/apiv1"
	"cloud.google.com/go/firestore/apiv1/firestorepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shadowd/shadowd/shadow"
)

// EmulatorVariable names the emulator's address, as in Google's own clients.
const EmulatorVariable = "FIRESTORE_EMULATOR_HOST"

// Target names a database. With Emulator, it is reached there, in the clear and without credentials.
type Target struct{ Project, Database, Emulator string }

// emulatorOwner is the token that lets a client past the emulator's security rules.
type emulatorOwner struct{}

func (emulatorOwner) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer owner"}, nil
}

func (emulatorOwner) RequireTransportSecurity() bool { return false }

// Dial connects lazily, with Application Default Credentials unless the target is an emulator.
func Dial(ctx context.Context, target Target) (*grpc.ClientConn, error) {
	const largestReply, streamWindow, connectionWindow = 16 << 20, 1 << 20, 16 << 20
	// gRPC's own back-off grows to two minutes, which would outlast many an outage.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
		// Fixed windows spare the pings by which gRPC would size them.
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow), grpc.WithReadBufferSize(256 << 10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)),
	}
	if target.Emulator != "" {
		return grpc.NewClient("passthrough:///"+target.Emulator, append(options, grpc.WithNoProxy(),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(emulatorOwner{}))...)
	}
	// The library's own spans and logs would hold document names.
	google := []option.ClientOption{
		option.WithEndpoint("firestore.googleapis.com:443"), option.WithScopes(firestore.DefaultAuthScopes()...), option.WithTelemetryDisabled(),
	}
	for _, o := range options {
		google = append(google, option.WithGRPCDialOption(o))
	}
	return gtransport.Dial(ctx, google...)
}

// Firestore is a shadow.History.
type Firestore struct {
	client   *firestore.Client
	database string
}

// Open connects to target.
func Open(ctx context.Context, target Target) (*Firestore, error) {
	conn, err := Dial(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("connect to Firestore: %w", err)
	}
	client, err := firestore.NewClient(ctx, option.WithGRPCConn(conn))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// The client would retry without limit. The judge retries itself, within the budget.
	client.CallOptions.BatchGetDocuments = []gax.CallOption{gax.WithGRPCOptions(grpc.ForceCodecV2(replyCodec{}))}
	return &Firestore{client, "projects/" + target.Project + "/databases/" + target.Database}, nil
}

// Close ends the connection.
func (f *Firestore) Close() error { return f.client.Close() }

// Ping asks for no documents, so it isn't billed. A complaint about that shows as much as an answer.
func (f *Firestore) Ping(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := f.client.BatchGetDocuments(ctx, &firestorepb.BatchGetDocumentsRequest{Database: f.database})
	if err == nil {
		err = stream.RecvMsg(new(reply))
	}
	if err == nil || errors.Is(err, io.EOF) || status.Code(err) == codes.InvalidArgument {
		return nil
	}
	return redact(err)
}

// Read implements shadow.History with one BatchGetDocuments call.
func (f *Firestore) Read(ctx context.Context, paths, mask []string, at time.Time, found func(int, shadow.Document)) error {
	request := &firestorepb.BatchGetDocumentsRequest{
		Database: f.database, Mask: &firestorepb.DocumentMask{FieldPaths: mask}, Documents: make([]string, 0, len(paths)),
	}
	if !at.IsZero() {
		request.ConsistencySelector = &firestorepb.BatchGetDocumentsRequest_ReadTime{ReadTime: timestamppb.New(at)}
	}
	// Firestore keeps no order and drops repeated names, so each name leads to a chain of the places that asked for it.
	latest, earlier := make(map[string]int, len(paths)), make([]int, len(paths))
	for i, path := range paths {
		name := f.database + "/documents/" + path
		if earlier[i] = latest[name]; earlier[i] == 0 {
			request.Documents = append(request.Documents, name)
		}
		latest[name] = i + 1
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := f.client.BatchGetDocuments(ctx, request)
	var answer reply
	for unanswered := len(paths); err == nil; {
		if err = stream.RecvMsg(&answer); err != nil && unanswered == 0 {
			return nil
		}
		for place := latest[string(answer.name)]; err == nil && place > 0; place = earlier[place-1] {
			found(place-1, answer.Document)
			unanswered--
		}
	}
	return redact(err)
}

// redact cuts a message short of the first document name in it.
func redact(err error) error {
	failure := status.Convert(err)
	message, _, cut := strings.Cut(failure.Message(), "/documents/")
	if cut {
		message += "/…"
	}
	return fmt.Errorf("read Firestore: %s: %s", failure.Code(), message)
}
