// Package streaming is the Snowpipe Streaming sink, on Named channels or the Elastic one.
package streaming

import (
	"bytes"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/snowflake"
)

// requestBytes is Snowflake's limit on a body as sent.
const requestBytes = 4 << 20

// Options describe one mapping's way into Snowflake.
type Options struct {
	Client *snowflake.Client
	Pipe   snowflake.Pipe
	// Elastic chooses the Elastic channel. Otherwise ChannelName names each partition's own.
	Elastic     bool
	ChannelName func(partition string) string
}

// A Sink implements [flow.Sink].
type Sink struct {
	Options
	statuses watcher

	mu sync.Mutex
	// evictions are the recent times at which each channel was found opened by someone else.
	evictions map[string][]time.Time
	reached   bool
}

// New does no I/O.
func New(options Options) *Sink {
	s := &Sink{Options: options, evictions: map[string][]time.Time{}}
	s.statuses.fetch = func(ctx context.Context, channels []string) (map[string]snowflake.ChannelStatus, error) {
		return s.Client.Statuses(ctx, s.Pipe, channels)
	}
	return s
}

// Limits implements [flow.Sink].
func (s *Sink) Limits() flow.Limits {
	if s.Elastic {
		return flow.Limits{RequestBytes: requestBytes, InFlight: 4}
	}
	// A Named channel allows 10 requests and 20 MB a second; these leave room for
	// requests that bunch up on the way. Each needs the last one's reply.
	return flow.Limits{RequestBytes: requestBytes, InFlight: 1, Interval: 105 * time.Millisecond, BytesPerSecond: 19_000_000}
}

// Open implements [flow.Sink].
func (s *Sink) Open(ctx context.Context, partition, name string) (flow.Channel, flow.Progress, error) {
	if name == snowflake.ElasticChannel || (name == "" && s.Elastic) {
		return s.openElastic(ctx)
	}
	if name == "" {
		name = s.ChannelName(partition)
	}
	return s.openNamed(ctx, partition, name)
}

// A packer is about a megabyte of tables, so the process keeps one per core, whatever the number of partitions.
type packer struct {
	encoder *zstd.Encoder
	out     bytes.Buffer
}

var packers = func() chan *packer {
	idle := make(chan *packer, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- &packer{}
	}
	return idle
}()

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte {
	p := <-packers
	defer func() { packers <- p }()
	if p.encoder == nil {
		// The options are constants and the output is memory, so nothing here can fail.
		p.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			// Rows repeat their near neighbours, and a small window stays in the cache. The transport has checksums of its own.
			zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false),
			// Without this, base64 of noise would not shrink at all.
			zstd.WithAllLitEntropyCompression(true))
	}
	p.out.Reset()
	p.encoder.Reset(&p.out)
	for _, piece := range rows {
		_, _ = p.encoder.Write(piece)
	}
	_ = p.encoder.Close()
	return bytes.Clone(p.out.Bytes())
}

func rowsOf(b flow.Batch) snowflake.Rows {
	return snowflake.Rows{Body: b.Body, RequestID: b.ID, Attempt: b.Attempt}
}
