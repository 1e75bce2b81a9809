// Package pack compresses batches. A compressor is about a megabyte of tables,
// so the process keeps one for each core, whatever the number of partitions.
package pack

import (
	"bytes"
	"io"
	"runtime"
)

// A Compressor can be used again and again.
type Compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

type packer struct {
	Compressor
	out bytes.Buffer
}

// A Pool makes each compressor when it is first needed.
type Pool struct {
	make func() Compressor
	idle chan *packer
}

// NewPool returns a pool that is safe for concurrent use.
func NewPool(newCompressor func() Compressor) Pool {
	p := Pool{newCompressor, make(chan *packer, runtime.GOMAXPROCS(0))}
	for range cap(p.idle) {
		p.idle <- &packer{}
	}
	return p
}

// Pack compresses the pieces as one text. Its output is memory, so nothing can fail.
func (pool Pool) Pack(pieces [][]byte) []byte {
	p := <-pool.idle
	defer func() { pool.idle <- p }()
	if p.Compressor == nil {
		p.Compressor = pool.make()
	}
	p.out.Reset()
	p.Reset(&p.out)
	for _, piece := range pieces {
		_, _ = p.Write(piece)
	}
	_ = p.Close()
	return bytes.Clone(p.out.Bytes())
}
