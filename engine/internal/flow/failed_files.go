package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// takeProgress acts on a poll's report, and reports whether it could. If not, a failed batch waits for its letter to be written.
func (p *partition) takeProgress(progress Progress) bool {
	before := p.window.position
	err := p.progressed(progress, Accepted)
	p.checkLetterLimit()
	if p.limits.LoadsPastFailures && len(progress.Failed) > 0 && p.window.position != before {
		// Until the checkpoint has passed a failed file, a crash has the later ones loaded twice.
		p.saveSoon()
	}
	if err == nil {
		p.forgetFailedFile()
		return true
	}
	p.failedFile = &progress
	p.nextFileWrite = time.Now().Add(p.writingFile.failed(explain(err)))
	// The wait has a known cause, so it is no stall.
	p.moved(p.nextFileWrite)
	return false
}

func (p *partition) forgetFailedFile() {
	p.failedFile = nil
	p.writingFile.reset()
}

// retryFailedFile tries the waiting letter again when that is due.
func (p *partition) retryFailedFile(now time.Time) {
	if p.failedFile == nil || !p.due(now, p.nextFileWrite) {
		return
	}
	if !p.takeProgress(*p.failedFile) {
		p.due(now, p.nextFileWrite)
	}
}

// mustPassFailedFile reports whether the failed batch cannot wait for room, nor be left to the next run.
// That is so if a later batch is in the table, or gets there unasked: after a stop or a crash it would be sent again.
// That is also true if other dead letters are ahead of the position. They may be what uses up the quota, and a replay
// does not remove them until the position has passed them.
func (p *partition) mustPassFailedFile(progress Progress) bool {
	if len(p.readAgain) > 0 {
		return true
	}
	failed := slices.IndexFunc(p.window.batches, func(b *batch) bool { return b.state != Acked })
	for sequence := range p.written {
		if sequence > p.window.batches[failed].Last {
			return true
		}
	}
	later := p.window.batches[failed+1:]
	return len(later) > 0 && (progress.Queued || progress.Through >= later[0].Last)
}

func (p *partition) checkLetterLimit() {
	p.lettersOverLimit = p.limits.LoadsPastFailures && p.mapping.DeadLetters.OverLimit()
}

// maxPending bounds the batches in the window, and so how far the letters of failed files can pass their limit.
// A file that is alone has no later ones, so it waits for room if it fails.
func (p *partition) maxPending() int {
	if p.lettersOverLimit {
		return 1
	}
	return cmp.Or(p.limits.Pending, maxWindow)
}

// saveSoon saves the position without waiting for the interval. If that fails, the regular save tries again and reports it.
func (p *partition) saveSoon() {
	p.call(p.mapping.committer.flush, func(error) error { return nil })
}

// deadLetterBatch makes one dead letter of a batch that the sink could not store.
func (p *partition) deadLetterBatch(b *batch, progress Progress) error {
	reason := progress.Failed[b.Last]
	letter := p.letterAt(Position{Sequence: b.First}, reason)
	letter.Record, letter.Packed, letter.Last = b.Body, true, b.Last
	letter.OverLimit = p.mustPassFailedFile(progress)
	where, err := p.mapping.DeadLetters.Put(letter)
	if err != nil {
		return errLetterNotWritten(err)
	}
	p.mapping.counters.deadLetters.Add(int64(b.events))
	p.mapping.problems.report(StageDeadLetter, p.id, &Error{
		What: "a file failed to load, and was kept as a dead letter",
		Next: "Its rows are in " + where + "; evsnow dead-letters replays them",
		Err:  fmt.Errorf("sequence numbers %d to %d: %w", b.First, b.Last, reason),
	}, int64(b.events))
	b.events = 0
	return nil
}
