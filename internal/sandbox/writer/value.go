package writer

import (
	"fmt"
	"reflect"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shadowd/shadowd/internal/sandbox/fieldpath"
)

type deleteField struct{}

// DeleteField is the value that makes Update remove a field.
var DeleteField any = deleteField{}

func encodeFields(fields map[string]any) (fieldpath.Fields, error) {
	value, err := encode(fields)
	return value.GetMapValue().GetFields(), err
}

// encode does what the official client does but does not export. A *pb.Value
// passes through, for references and geo points.
func encode(value any) (*pb.Value, error) {
	switch v := value.(type) {
	case nil:
		return &pb.Value{ValueType: &pb.Value_NullValue{}}, nil
	case *pb.Value:
		return v, nil
	case []byte:
		return &pb.Value{ValueType: &pb.Value_BytesValue{BytesValue: v}}, nil
	case time.Time:
		return &pb.Value{ValueType: &pb.Value_TimestampValue{TimestampValue: timestamppb.New(v)}}, nil
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool:
		return &pb.Value{ValueType: &pb.Value_BooleanValue{BooleanValue: v.Bool()}}, nil
	case v.Kind() == reflect.String:
		return &pb.Value{ValueType: &pb.Value_StringValue{StringValue: v.String()}}, nil
	case v.CanInt():
		return &pb.Value{ValueType: &pb.Value_IntegerValue{IntegerValue: v.Int()}}, nil
	case v.CanFloat():
		return &pb.Value{ValueType: &pb.Value_DoubleValue{DoubleValue: v.Float()}}, nil
	case v.Kind() == reflect.Slice:
		return encodeArray(v)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return encodeMap(v)
	}
	return nil, fmt.Errorf("a %T can't be written to Firestore", value)
}

func encodeArray(slice reflect.Value) (_ *pb.Value, err error) {
	values := make([]*pb.Value, slice.Len())
	for i := range values {
		if values[i], err = encode(slice.Index(i).Interface()); err != nil {
			return nil, err
		}
	}
	return &pb.Value{ValueType: &pb.Value_ArrayValue{ArrayValue: &pb.ArrayValue{Values: values}}}, nil
}

func encodeMap(entries reflect.Value) (_ *pb.Value, err error) {
	fields := make(fieldpath.Fields, entries.Len())
	for key, value := range entries.Seq2() {
		if fields[key.String()], err = encode(value.Interface()); err != nil {
			return nil, err
		}
	}
	return &pb.Value{ValueType: &pb.Value_MapValue{MapValue: &pb.MapValue{Fields: fields}}}, nil
}
