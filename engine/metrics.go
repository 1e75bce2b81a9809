package engine

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"evsnow/engine/internal/observe/metrics"
)

// ServeMetrics serves /metrics, /healthz and /readyz from snapshots, until ctx ends. It returns once it listens.
func ServeMetrics(ctx context.Context, address string, snapshot func() Snapshot) (net.Addr, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-listen %s cannot be used (%w); give a free port, as in 127.0.0.1:9464", address, err)
	}
	server := &http.Server{
		Handler: metrics.Handler(Version(), func() metrics.Run {
			now := snapshot()
			return metrics.Run{Mappings: now.Mappings, ReloadRefused: now.ReloadRefused}
		}),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		// It would write over a console.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	// Serving ends only when it is closed, so neither error says anything.
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return listener.Addr(), nil
}
