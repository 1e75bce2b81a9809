package flow

import "sync"

// A Buffer bounds the bytes that all mappings hold for batches that are not durable.
// Half is reserved, in equal shares, so that a stuck mapping starves no other;
// the rest goes to whoever needs it.
type Buffer struct {
	size int

	mu     sync.Mutex
	shares []*Share
	// reserve is each share's.
	reserve, common, commonUsed int
	full                        map[*Share]bool
}

// NewBuffer returns a buffer of the given size.
func NewBuffer(bytes int) *Buffer { return &Buffer{size: bytes, full: map[*Share]bool{}} }

// A Share is one mapping's part of a [Buffer].
type Share struct {
	buffer  *Buffer
	used    int
	changed chan struct{}
}

// Share returns a new share, for which the others' reserves shrink.
func (b *Buffer) Share() *Share {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &Share{buffer: b, changed: make(chan struct{})}
	b.shares = append(b.shares, s)
	b.reserve = max(b.size/2/len(b.shares), 1)
	b.common, b.commonUsed = b.size-b.reserve*len(b.shares), 0
	for _, each := range b.shares {
		b.commonUsed += max(each.used-b.reserve, 0)
	}
	return s
}

// take claims n bytes if there is any room at all. Asking for room for all n
// would let small rows starve a large one; the price is one row over the limit.
func (s *Share) take(n int) bool {
	b := s.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.hasRoom() {
		s.add(n)
		return true
	}
	if !b.full[s] {
		b.full[s] = true
		s.signal()
	}
	return false
}

// release gives back n bytes, or with a negative n claims them unconditionally.
func (s *Share) release(n int) {
	b := s.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	s.add(-n)
	for other := range b.full {
		if other.hasRoom() {
			delete(b.full, other)
			other.signal()
		}
	}
}

// isFull reports whether a take has been refused since there was last room.
func (s *Share) isFull() bool {
	s.buffer.mu.Lock()
	defer s.buffer.mu.Unlock()
	return s.buffer.full[s]
}

// change returns a channel that is closed when isFull next changes.
func (s *Share) change() <-chan struct{} {
	s.buffer.mu.Lock()
	defer s.buffer.mu.Unlock()
	return s.changed
}

func (s *Share) held() int {
	s.buffer.mu.Lock()
	defer s.buffer.mu.Unlock()
	return s.used
}

// limit is the most that the share can hold, if no other wants any.
func (s *Share) limit() int {
	s.buffer.mu.Lock()
	defer s.buffer.mu.Unlock()
	return s.buffer.reserve + s.buffer.common
}

func (s *Share) hasRoom() bool {
	return s.used < s.buffer.reserve || s.buffer.commonUsed < s.buffer.common
}

func (s *Share) add(n int) {
	before := max(s.used-s.buffer.reserve, 0)
	s.used += n
	s.buffer.commonUsed += max(s.used-s.buffer.reserve, 0) - before
}

func (s *Share) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}
