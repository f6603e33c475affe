package sandbox

import (
	"maps"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const maxDocumentBytes = 1 << 20

func target(write *pb.Write) string {
	if doc := write.GetUpdate(); doc != nil {
		return doc.Name
	}
	return write.GetDelete()
}

// apply returns the document that write leaves: before itself when nothing changes.
func apply(write *pb.Write, before *pb.Document, at *timestamppb.Timestamp) (*pb.Document, error) {
	if write.GetTransform() != nil || len(write.UpdateTransforms) > 0 {
		return nil, status.Error(codes.Unimplemented, "the sandbox has no field transforms")
	}
	if err := checkName(target(write)); err != nil {
		return nil, err
	}
	if err := checkPrecondition(write.CurrentDocument, before); err != nil {
		return nil, err
	}
	update := write.GetUpdate()
	if update == nil {
		return nil, nil
	}
	for _, value := range update.Fields {
		truncateTimestamps(value)
	}
	after := &pb.Document{Name: update.Name, Fields: update.Fields, CreateTime: at, UpdateTime: at}
	if write.UpdateMask != nil {
		paths, err := parseMask(write.UpdateMask)
		if err != nil {
			return nil, err
		}
		after.Fields = overlay(before.GetFields(), update.Fields, paths)
	}
	if proto.Size(after) > maxDocumentBytes {
		return nil, status.Error(codes.InvalidArgument, "the document is larger than 1 MiB")
	}
	if before == nil {
		return after, nil
	}
	if maps.EqualFunc(before.Fields, after.Fields, func(a, b *pb.Value) bool { return a == b || proto.Equal(a, b) }) {
		return before, nil
	}
	after.CreateTime = before.CreateTime
	return after, nil
}

func checkPrecondition(precondition *pb.Precondition, doc *pb.Document) error {
	switch want := precondition.GetConditionType().(type) {
	case *pb.Precondition_Exists:
		if want.Exists && doc == nil {
			return status.Error(codes.NotFound, "no document to update")
		}
		if !want.Exists && doc != nil {
			return status.Error(codes.AlreadyExists, "the document already exists")
		}
	case *pb.Precondition_UpdateTime:
		if !proto.Equal(want.UpdateTime, doc.GetUpdateTime()) {
			return status.Error(codes.FailedPrecondition, "the document has another update_time")
		}
	}
	return nil
}

// truncateTimestamps keeps microseconds, as Firestore does.
func truncateTimestamps(value *pb.Value) {
	switch v := value.GetValueType().(type) {
	case *pb.Value_TimestampValue:
		v.TimestampValue.Nanos -= v.TimestampValue.Nanos % 1000
	case *pb.Value_ArrayValue:
		for _, element := range v.ArrayValue.GetValues() {
			truncateTimestamps(element)
		}
	case *pb.Value_MapValue:
		for _, field := range v.MapValue.GetFields() {
			truncateTimestamps(field)
		}
	}
}
