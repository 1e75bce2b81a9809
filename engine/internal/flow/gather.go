package flow

import (
	"fmt"
	"time"

	"github.com/google/uuid"
)

const (
	// packingSlack is more than packing ever adds to a request, so rows that fit
	// with this much to spare need not be packed to find out.
	packingSlack = 16 << 10
	// keptScratch is the largest encoding buffer that a partition keeps between reads.
	keptScratch = 64 << 10
)

// gatherer is the half of a partition that turns records into batches.
type gatherer struct {
	// records is the read being worked through, and next the index in it.
	records Records
	next    int
	// row is that record once encoded; it is kept while there is no room for it.
	row     []byte
	waiting rows
	// brimming says that the next row does not fit in the same request.
	brimming bool
	// maxRaw bounds a request's rows, and maxPacked a single row once packed.
	maxRaw, maxPacked int

	burying  *outage
	nextBury time.Time
}

// wantsRecords reports whether to read on. While sends fail there is no point:
// the source keeps events more cheaply than memory does.
func (p *partition) wantsRecords() bool {
	return p.records == nil && !p.draining() && !p.sending.active() && !p.mapping.paused.Load()
}

func (p *partition) arrived(a arrival) {
	if a.records == nil {
		p.pass(a.skipTo)
		return
	}
	p.records, p.next = a.records, 0
	p.remember(a.records)
}

// gather adds records to the waiting rows until they, or the room, run out.
func (p *partition) gather(now time.Time) {
	if p.records == nil || p.draining() {
		return
	}
	count, bytes := p.waiting.count, p.waiting.bytes
	for p.next < p.records.Len() && p.gatherNext(now) {
		p.next++
		p.row = p.row[:0]
	}
	p.mapping.counters.received.Add(int64(p.waiting.count - count))
	p.mapping.counters.bytes.Add(int64(p.waiting.bytes - bytes))
	if p.next == p.records.Len() {
		release(p.records)
		p.records = nil
		p.waits.clear(StageBuffer)
		if cap(p.row) > keptScratch {
			p.row = nil
		}
	}
}

// gatherNext reports whether it has dealt with the next record.
func (p *partition) gatherNext(now time.Time) bool {
	position, enqueued := p.records.At(p.next)
	if len(p.row) == 0 {
		if p.burying.active() && !p.due(now, p.nextBury) {
			return false
		}
		if err := p.encode(); err != nil {
			return p.bury(now, position, err)
		}
		if len(p.row) == 0 {
			p.pass(position)
			return true
		}
	}
	if p.waiting.count > 0 && p.waiting.bytes+len(p.row) > p.maxRaw {
		p.brimming = true
		return false
	}
	if !p.waiting.add(p.row, p.mapping.Buffer) {
		p.waits.set(StageBuffer, Waiting)
		return false
	}
	if p.waiting.count == 1 {
		p.waiting.first, p.waiting.since, p.waiting.enqueued = position.Sequence, now, enqueued
	}
	p.received = position
	p.tap()
	return true
}

func (p *partition) tap() {
	if m := p.mapping; m.Tap != nil {
		m.Tap(m.host, p.id, p.records, p.next)
	}
}

// encode sets p.row, or says why the record cannot be sent.
func (p *partition) encode() error {
	row, err := p.records.AppendRow(p.row[:0], p.next)
	if err != nil {
		return err
	}
	if len(row) > p.maxPacked-packingSlack {
		if size := len(p.mapping.Sink.Pack([][]byte{row})); size > p.maxPacked {
			return fmt.Errorf("its row is %d bytes as sent, after any compression, and a request may have %d", size, p.maxPacked)
		}
	}
	p.row = row
	return nil
}

// pass moves on to a position that has no row. Rows that wait carry it with them.
func (p *partition) pass(to Position) {
	p.received = to
	if p.waiting.count == 0 {
		p.window.pass(to)
		p.advance()
	}
}

// ready reports whether the waiting rows should leave.
func (p *partition) ready(now time.Time) bool {
	m := p.mapping
	if p.waiting.count == 0 {
		return false
	}
	return p.waiting.count >= m.BatchRows || p.brimming || p.draining() || m.Buffer.isFull() ||
		m.reachedGoal(p.id, p.received.Sequence) || p.due(now, p.waiting.since.Add(m.BatchTimeout))
}

// seal packs all the waiting rows into the window's newest batch.
func (p *partition) seal(now time.Time) *batch {
	w := &p.waiting
	body := p.mapping.Sink.Pack(w.blocks)
	b := &batch{
		Batch: Batch{ID: uuid.NewString(), First: w.first, Last: p.received.Sequence, After: p.sent, SourceID: p.sourceID, Body: body},
		end:   p.received, state: Queued, rows: w.count, rawBytes: w.bytes, packedBytes: len(body),
		enqueued: w.enqueued, sealed: now, excused: p.excused,
	}
	p.mapping.Buffer.Release(w.held() - len(body))
	w.reset()
	p.brimming = false
	if p.window.oldest() == nil {
		p.movedAt = now
	}
	p.window.push(b)
	return b
}
