package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// chunkBytes is the size of one chunk of a large batch. A chunk ends with the record that passes it.
	chunkBytes = 512 << 10
	// A batch begins with its offset and the length of the rest. Its format's version is at magicAt.
	lengthAt, prefixBytes, magicAt = 8, 12, 16
	// codecBits are in a batch's attributes.
	codecBits = 0b111
)

// A largeBatch is larger than maxBatchBytes once decompressed, so it is decompressed one chunk at a time.
type largeBatch struct {
	// reply has this batch alone, and says whether it was aborted.
	reply kmsg.FetchResponseTopicPartition
	batch kmsg.RecordBatch
	// decompressed is nil for the formats from before Kafka 0.11, which are read as one chunk.
	decompressed *bufio.Reader
	// left counts the records that have not been decompressed.
	left  int32
	close func()
}

// openLarge opens the first batch of a reply.
func openLarge(reply kmsg.FetchResponseTopicPartition) (*largeBatch, error) {
	raw := reply.RecordBatches
	if len(raw) <= magicAt || int64(len(raw)) < prefixBytes+int64(binary.BigEndian.Uint32(raw[lengthAt:])) {
		return nil, io.ErrUnexpectedEOF
	}
	reply.RecordBatches = raw[:prefixBytes+binary.BigEndian.Uint32(raw[lengthAt:])]
	b := &largeBatch{reply: reply, close: func() {}}
	if raw[magicAt] < 2 {
		return b, nil
	}
	// With an offset beyond the batch's end, this checks its CRC and decompresses nothing.
	checked, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: math.MaxInt64}, &reply, nil, nil)
	if err := errors.Join(checked.Err, b.batch.ReadFrom(reply.RecordBatches)); err != nil {
		return nil, err
	}
	decompressed, err := b.decompress()
	b.decompressed = bufio.NewReader(decompressed)
	b.left = b.batch.NumRecords
	return b, err
}

func (b *largeBatch) decompress() (io.Reader, error) {
	src := bytes.NewReader(b.batch.Records)
	switch codec := kgo.CompressionCodecType(b.batch.Attributes & codecBits); codec {
	case kgo.CodecGzip:
		return gzip.NewReader(src)
	case kgo.CodecLz4:
		return lz4.NewReader(src), nil
	case kgo.CodecZstd:
		decoder, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1))
		if err == nil {
			b.close = decoder.Close
		}
		return decoder, err
	default:
		// Snappy's block format cannot be read in part, but it expands by 22 times at most.
		whole, err := kgo.DefaultDecompressor().Decompress(b.batch.Records, codec)
		return bytes.NewReader(whole), err
	}
}

// nextChunk returns the next records from an offset on, which may be none, and the offset after them.
func (b *largeBatch) nextChunk(p topicPartition, from int64) (records []*kgo.Record, next int64, last bool, err error) {
	options, reply := parseOptions(p, from), b.reply
	if b.decompressed != nil {
		// The client parses the chunk as a batch that is not compressed.
		options.DisableCRCValidation = true
		if reply.RecordBatches, err = b.nextBatch(); err != nil {
			return nil, from, false, err
		}
	}
	found, next := kgo.ProcessFetchPartition(options, &reply, kgo.DefaultDecompressor(), nil)
	last = b.left <= 0
	if !last {
		// The client has moved to the end of the whole batch.
		next = from
		if len(found.Records) > 0 {
			next = found.Records[len(found.Records)-1].Offset + 1
		}
	}
	return found.Records, next, last, found.Err
}

// nextBatch encodes the next chunk as an uncompressed batch.
func (b *largeBatch) nextBatch() ([]byte, error) {
	chunk := b.batch
	chunk.Attributes &^= codecBits
	chunk.NumRecords, chunk.Records = 0, nil
	// Only the two counts differ from the header that is written at the end.
	out := bytes.NewBuffer(chunk.AppendTo(make([]byte, 0, chunkBytes+chunkBytes/8)))
	for b.left > 0 && out.Len() < chunkBytes {
		length, err := binary.ReadVarint(b.decompressed)
		if err == nil {
			out.Write(binary.AppendVarint(out.AvailableBuffer(), length))
			_, err = io.CopyN(out, b.decompressed, length)
		}
		if err != nil || length < 0 {
			return nil, errors.Join(fmt.Errorf("%d records of the batch at offset %d are missing", b.left, b.batch.FirstOffset), err)
		}
		chunk.NumRecords++
		b.left--
	}
	chunk.Length = int32(out.Len() - prefixBytes)
	chunk.AppendTo(out.Bytes()[:0])
	return out.Bytes(), nil
}
