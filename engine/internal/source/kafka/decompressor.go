package kafka

import (
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	kafkaclient "evsnow/engine/internal/client/kafka"
	"evsnow/engine/internal/flow"
)

const (
	// maxRoundBytes is the most that one round of fetches should hold after decompression, over all brokers.
	maxRoundBytes = 8 << 20
	// These limit the compressed bytes that are requested of one partition. A broker sends its first batch whatever its size.
	minPartitionBytes, maxPartitionBytes = 16 << 10, 1 << 20
	// maxBatchBytes is the most that the client decompresses at once. Above it, a batch is a [largeBatch].
	maxBatchBytes = 8 << 20
	// usualBatchBytes is where most producers end a batch.
	usualBatchBytes = 1 << 20
	// recordBytes and headerBytes are what each needs in memory, besides its contents.
	recordBytes = int(unsafe.Sizeof(kgo.Record{}) + unsafe.Sizeof(&kgo.Record{}))
	headerBytes = int(unsafe.Sizeof(kgo.RecordHeader{}))
)

// errRoundFull makes the client drop a batch and the rest of its partition. It fetches them again after the next poll.
var errRoundFull = errors.New("this round of fetches has used its memory")

// A decompressor limits the memory that the client holds between two polls. Kafka's own limits count compressed bytes, so it scales them
// by the compression ratio that it has seen. When that estimate is too low, it refuses to decompress more.
type decompressor struct {
	share *flow.Share
	// bounded decompresses up to maxBatchBytes.
	bounded kgo.Decompressor

	// mu lets one broker's reply be decompressed at a time. Otherwise each could see the same last bit of room, and start on a batch.
	mu sync.Mutex
	// held and received are this round's bytes after and before decompression. When held reaches limit, the round is full.
	held, received, limit atomic.Int64

	// ratio is the estimated compression ratio. Only the goroutine that polls uses it.
	ratio float64
}

func newDecompressor(brokers *kafkaclient.Cluster, share *flow.Share) (*decompressor, error) {
	// A client is the only way to get franz-go's decompressor with a bound. This one makes no request.
	temporary, err := brokers.Client(kgo.MaxDecompressBatchBytes(maxBatchBytes))
	if err != nil {
		return nil, err
	}
	defer temporary.Close()
	const firstRatio = 8
	return &decompressor{share: share, bounded: temporary.OptValue(kgo.WithDecompressor).(kgo.Decompressor), ratio: firstRatio}, nil
}

// Decompress implements [kgo.Decompressor].
func (d *decompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.held.Load() >= d.limit.Load() {
		return nil, errRoundFull
	}
	out, err := d.bounded.Decompress(src, codec)
	if err != nil {
		// The bound also fails a small batch whose zstd window is large. If the batch is corrupt, largeBatch says so.
		return nil, kgo.ErrMaxDecompress
	}
	d.hold(len(out))
	return out, nil
}

// OnFetchBatchRead implements [kgo.HookFetchBatchRead]. It counts what Decompress does not see.
func (d *decompressor) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	bytes := batch.NumRecords * recordBytes
	if batch.CompressionType == uint8(kgo.CodecNone) {
		bytes += batch.UncompressedBytes
	}
	d.hold(bytes)
	d.received.Add(int64(batch.CompressedBytes))
}

func (d *decompressor) hold(bytes int) {
	d.share.Add(bytes)
	d.held.Add(int64(bytes))
}

// polled starts a new round: the streams' shares now count what the client held.
func (d *decompressor) polled() {
	held, received := d.held.Swap(0), d.received.Swap(0)
	d.share.Release(int(held))
	if received > 0 {
		// It rises at once and falls slowly, since a fetch that is too large is partly wasted.
		const decay = 0.75
		d.ratio = max(float64(held)/float64(received), d.ratio*decay, 1)
	}
}

// plan returns how many bytes to request of each broker and of each partition, and sets the round's limit. It divides the round
// among the busy partitions only. Otherwise one busy partition among many idle ones would be read slowly.
func (d *decompressor) plan(brokers, partitions, busy int) (brokerBytes, partitionBytes int32) {
	partitions = max(partitions, 1)
	brokers = max(min(brokers, partitions), 1)
	round := max(min(d.share.Limit()/3, maxRoundBytes), minPartitionBytes)
	// With no room for a batch from each broker, the slowest would be refused every time.
	d.limit.Store(int64(max(2*round, brokers*usualBatchBytes)))
	ask := int(float64(round) / d.ratio)
	// Partitions are seldom spread evenly, so a broker may have 1.5 times its equal part.
	brokerBytes = int32(max(min(ask*3/2/brokers, ask), 1))
	partitionBytes = int32(min(max(ask/max(busy, 1), minPartitionBytes), maxPartitionBytes))
	return brokerBytes, partitionBytes
}
