package streaming

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"evsnow/engine/internal/client/coalesce"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/pack"
	"evsnow/engine/internal/sink/table"
)

const (
	// requestBytes is Snowflake's limit on a body as sent.
	requestBytes   = 4 << 20
	statusInterval = 250 * time.Millisecond
	// No limit on the names in one call is documented, so this keeps to a modest number.
	namesPerCall = 100
)

// Options describe where and how one mapping's rows are streamed.
type Options struct {
	Client *snowflake.Client
	Pipe   snowflake.Pipe
	// Elastic chooses the Elastic channel. Otherwise ChannelName names each partition's own.
	Elastic     bool
	ChannelName func(partition string) string
	// FormerName is the name that an earlier release gave a partition's channel, or empty if that is the same.
	FormerName func(partition string) string
	// Table is nil in the sink of a pipe that only an earlier run used.
	Table *table.Table
	// MakeTable, if set, is called when Snowflake first says that the table or its pipe is missing.
	MakeTable func(context.Context) error
}

// A Sink implements [flow.Sink], [flow.History], [flow.TokenKeeper], [flow.Inspector] and [flow.Prober].
type Sink struct {
	Options
	statuses coalesce.Batcher[string, snowflake.ChannelStatus]

	// making is held during MakeTable, and made says that it has succeeded.
	making sync.Mutex
	made   bool

	// listed are the pipes into the table.
	listing sync.Once
	listed  []string

	mu sync.Mutex
	// others are the sinks of the pipes that earlier runs used.
	others  map[string]*Sink
	reached bool
}

// New returns a sink that has not contacted Snowflake yet.
func New(options Options) *Sink {
	s := &Sink{Options: options, others: map[string]*Sink{}}
	s.statuses = coalesce.Batcher[string, snowflake.ChannelStatus]{
		Delay: statusInterval, MaxKeys: namesPerCall,
		Call: func(ctx context.Context, channels []string) (map[string]snowflake.ChannelStatus, error) {
			return s.Client.Statuses(ctx, s.Pipe, channels)
		},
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

// Channel implements [flow.Sink].
func (s *Sink) Channel(last flow.Checkpoint) string {
	if s.Elastic {
		return snowflake.ElasticChannel
	}
	if last.Channel != "" && last.Channel == s.FormerName(last.Partition) && last.SourceID == "" {
		// Keep the former name. Another cluster's topic may use the newer one, and with no topic ID its token
		// could be mistaken for this topic's.
		return last.Channel
	}
	return s.ChannelName(last.Partition)
}

// Inspect implements [flow.Inspector].
func (s *Sink) Inspect(ctx context.Context, _ []flow.Extent, saved []flow.Checkpoint) (flow.Findings, error) {
	return s.Table.Inspect(ctx, saved)
}

// Open implements [flow.Sink].
func (s *Sink) Open(ctx context.Context, at flow.Checkpoint) (flow.Channel, flow.Progress, error) {
	if table.TypeOf(at.Channel) != table.Named {
		return s.openElastic(ctx)
	}
	return s.openNamed(ctx, at.Partition, at.Channel, "")
}

// withTable makes a call and explains its error. If the table is missing and MakeTable is set, it creates the table and calls again.
func (s *Sink) withTable(ctx context.Context, during step, call func() error) (err error) {
	if err = call(); err == nil {
		return nil
	}
	if r, ok := errors.AsType[*snowflake.Refusal](err); ok && isMissing(r.Code) && s.MakeTable != nil {
		if err := s.makeTable(ctx); err != nil {
			return err
		}
		if err = call(); err == nil {
			return nil
		}
	}
	return s.explain(err, during)
}

func (s *Sink) makeTable(ctx context.Context) (err error) {
	s.making.Lock()
	defer s.making.Unlock()
	if !s.made {
		err = s.MakeTable(ctx)
		s.made = err == nil
	}
	return err
}

// Rows repeat their near neighbours, and a small window stays in the cache. One under 64 KiB would also make
// the blocks smaller, and each block has tables to build. The transport has checksums of its own.
var packers = pack.NewPool(func() pack.Compressor {
	// The options are constants, so this cannot fail.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(64<<10), zstd.WithEncoderCRC(false),
		// Without this, base64 of noise would not shrink at all.
		zstd.WithAllLitEntropyCompression(true))
	return encoder
})

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte { return packers.Pack(rows) }

func rowsOf(b flow.Batch) snowflake.Rows {
	return snowflake.Rows{Body: b.Body, RequestID: b.ID, Attempt: b.Attempt}
}

// Probe implements [flow.Prober]. Only an Elastic append has no deadline.
func (s *Sink) Probe(ctx context.Context) error {
	if !s.Elastic {
		return errors.ErrUnsupported
	}
	if _, err := s.statuses.Do(ctx, snowflake.ElasticChannel); err != nil {
		return s.explain(err, opening)
	}
	return nil
}
