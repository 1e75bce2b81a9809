package flow

import (
	"fmt"
	"time"
)

// bury makes the next record a dead letter, and reports whether that is safely stored.
func (p *partition) bury(now time.Time, position Position, reason error) bool {
	var where string
	record, err := p.records.Original(p.next)
	if err == nil {
		where, err = p.putLetter(DeadLetter{Position: position, Reason: reason.Error(), Record: record, Body: p.records.Body(p.next)})
	}
	if err != nil {
		p.nextBury = now.Add(p.burying.failed(errUnburied(err)))
		p.due(now, p.nextBury)
		return false
	}
	p.burying.over()
	p.mapping.counters.received.Add(1)
	p.mapping.counters.deadLetters.Add(1)
	p.mapping.problems.report(StageDeadLetter, p.id, &Error{
		What: "an event cannot be sent, and was kept as a dead letter",
		Next: "The whole event is in " + where + "; evsnow dead-letters replays it", Payload: p.records.Body(p.next),
		Err: fmt.Errorf("sequence number %d: %w", position.Sequence, reason),
	}, 1)
	p.pass(position)
	p.tap()
	return true
}

// buryBatch makes one dead letter of a batch that the sink could not store.
func (p *partition) buryBatch(b *batch, reason error) error {
	where, err := p.putLetter(DeadLetter{Position: Position{Sequence: b.First}, Reason: reason.Error(), Record: b.Body, Packed: true})
	if err != nil {
		return errUnburied(err)
	}
	p.mapping.counters.deadLetters.Add(int64(b.rows))
	p.mapping.problems.report(StageDeadLetter, p.id, &Error{
		What: "a file failed to load, and was kept as a dead letter",
		Next: "Its rows are in " + where + "; evsnow dead-letters replays them",
		Err:  fmt.Errorf("sequence numbers %d to %d: %w", b.First, b.Last, reason),
	}, int64(b.rows))
	b.rows = 0
	return nil
}

func (p *partition) putLetter(letter DeadLetter) (where string, err error) {
	letter.Partition, letter.SourceCreated, letter.SourceID = p.id, p.sourceCreated, p.sourceID
	return p.mapping.DeadLetters.Put(letter)
}

func errUnburied(err error) *Error {
	return &Error{
		Reaction: Retry,
		What:     "a dead letter cannot be written",
		Next:     "Free some space in state_dir, or make it writable; the partition waits until then",
		Err:      err,
	}
}
