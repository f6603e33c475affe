package sandbox

import (
	"maps"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shadowd/shadowd/internal/sandbox/fieldpath"
)

func parseMask(mask *pb.DocumentMask) ([]fieldpath.Path, error) {
	paths := make([]fieldpath.Path, len(mask.GetFieldPaths()))
	for i, text := range mask.GetFieldPaths() {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "mask %q: %v", text, err)
		}
		paths[i] = path
	}
	return paths, nil
}

// overlay returns base with each of paths as it is in top, present or not.
func overlay(base, top fieldpath.Fields, paths []fieldpath.Path) fieldpath.Fields {
	merged := make(fieldpath.Fields, len(base)+len(paths))
	maps.Copy(merged, base)
	for _, path := range paths {
		path.Set(merged, path.Get(top))
	}
	return merged
}
