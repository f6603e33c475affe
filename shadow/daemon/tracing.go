package daemon

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// TracerFromEnv exports spans by OTLP if the standard OTEL_* variables ask for it. The
// provider is not made the global one, since libraries would then trace keys and document names.
func TracerFromEnv(ctx context.Context, version string) (tracer trace.Tracer, flush func(context.Context) error, err error) {
	exporterName := os.Getenv("OTEL_TRACES_EXPORTER")
	asked := exporterName == "otlp" || os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	if !asked || exporterName == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return noop.Tracer{}, func(context.Context) error { return nil }, nil
	}
	var exporter *otlptrace.Exporter
	switch protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	case "", "http/protobuf":
		exporter, err = otlptracehttp.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not %q", protocol)
	}
	if err != nil {
		return nil, nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "shadowd"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return provider.Tracer("shadowd"), provider.Shutdown, nil
}
