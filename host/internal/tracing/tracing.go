// Package tracing exports a span for each call, and one for each provider's
// turn in it, over OTLP. OpenTelemetry's standard variables set it up.
//
// Start at FromEnvironment. A trace context travels through the host as the
// text of a traceparent, which Parent checks, whether or not tracing is on.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// flushTimeout is how long a collector can delay the host's exit.
const flushTimeout = 2 * time.Second

// Tracer is safe for concurrent use. Spans are sent in the background, and
// dropped if the collector does not keep up.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// FromEnvironment returns the tracer that the OTEL_ variables ask for, or nil
// if they ask for none.
func FromEnvironment(ctx context.Context, version string, log hclog.Logger) (*Tracer, error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return nil, err
	}
	seldom := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { log.Warn("traces are being lost", "error", err) })
	}))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "caphost"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	log.Info("exporting traces over OTLP")
	return &Tracer{provider, provider.Tracer("caphost")}, nil
}

// newExporter returns nil if tracing is off. The exporters read the other
// variables themselves.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
	kind, endpoint := word("OTEL_TRACES_EXPORTER"), cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), word("OTEL_EXPORTER_OTLP_ENDPOINT"))
	switch {
	case word("OTEL_SDK_DISABLED") == "true", kind == "none", kind == "" && endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; it must be otlp or none", kind)
	}
	// Given "collector:4318", an exporter would send nowhere, and not say why.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT, or its TRACES form, must be a URL such as http://localhost:4318")
	}
	switch protocol := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), word("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL, or its TRACES form, is %q; it must be http/protobuf, http/json or grpc", protocol)
	}
}

// Close sends the spans that wait. t may be nil.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
