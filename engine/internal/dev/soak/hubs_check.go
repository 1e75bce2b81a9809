//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/checkpoint"
	"evsnow/engine/internal/source/eventhubs"
	"evsnow/engine/internal/wire"
	"evsnow/engine/ops"
)

// checkpoints returns nothing while the store is down, or not there yet.
func (w *hubWorkload) checkpoints(services *wire.Services, mapping int) []checkpoint.Position {
	store, _ := services.StoreReader(w.ctx)
	if store == nil {
		return nil
	}
	saved, _ := store.Load(w.ctx, eventhubs.Key(services.Config.Routes[mapping]))
	return saved
}

func (w *hubWorkload) letterFiles(l *ledger, at position) []string {
	return must(filepath.Glob(filepath.Join(w.dir, ".evsnow", "*", l.mode+"-*", fmt.Sprint(at.Partition, "_", at.Sequence, "_*.json"))))
}

// watch reads each checkpoint first, and only then what is durable. In that order, a correct checkpoint never seems ahead.
func (w *hubWorkload) watch(ctx context.Context) {
	services := wire.New(w.config())
	defer func() { _ = services.Close() }()
	checked := []map[string]int64{{}, {}}
	for sleep(ctx, 100*time.Millisecond) {
		for mapping, l := range w.ledgers() {
			for _, c := range w.checkpoints(services, mapping) {
				next := checked[mapping][c.Partition]
				if c.Sequence < next-1 {
					w.fail(fmt.Errorf("%s/%s: the checkpoint moved back from %d to %d", l.mode, c.Partition, next-1, c.Sequence))
				}
				for token := w.token(l, c.Partition); next <= c.Sequence; next++ {
					if at := (position{c.Partition, next}); next > token && !w.isDurable(l, at) {
						w.fail(fmt.Errorf("%s/%s: the checkpoint at %d is ahead of %d, which is not durable",
							l.mode, c.Partition, c.Sequence, next))
					}
				}
				checked[mapping][c.Partition] = next
			}
		}
	}
}

func (w *hubWorkload) token(l *ledger, partition string) int64 {
	for _, channel := range w.Snow.Channels() {
		if sequence, ok := strings.CutPrefix(channel.Token, partition+"_"); ok && l == w.named {
			return must(strconv.ParseInt(sequence, 10, 64))
		}
	}
	return -1
}

// isDurable is for an event that no token covers.
func (w *hubWorkload) isDurable(l *ledger, at position) bool {
	l.mu.Lock()
	acknowledged := l.acknowledged[at]
	l.mu.Unlock()
	// Twice, since a fault may be moving the folder.
	return acknowledged || w.letterFiles(l, at) != nil || w.letterFiles(l, at) != nil
}

func (w *hubWorkload) caughtUp() bool {
	services := wire.New(w.config())
	defer func() { _ = services.Close() }()
	for mapping, l := range w.ledgers() {
		var through int64
		for _, c := range w.checkpoints(services, mapping) {
			through += c.Sequence + 1
		}
		if through != l.hub.Produced() {
			return false
		}
	}
	return true
}

// checkCounters makes one clean run, whose summary must agree with the tables.
func (w *hubWorkload) checkCounters() {
	const plainEvents, badEvents = 500, 3
	showing := func() bool { return sleep(w.ctx, commitDelay+time.Second) }
	if !showing() {
		return
	}
	var before [2][2]int64
	for i, l := range w.ledgers() {
		before[i][0], before[i][1] = l.table.Counts()
		l.produce(0, plainEvents, plain)
		l.produce(1, badEvents, bad)
		l.produce(2, 1, huge)
	}
	var summary struct {
		Mappings []struct {
			Received, Durable, Lag int64
			Rejected               *int64
			DeadLetters            int64 `json:"dead_letters"`
		}
	}
	out, err := w.command("run", "--until-caught-up", "--max-duration", "2m", "--json").Output()
	if err != nil || json.Unmarshal(out, &summary) != nil || !showing() {
		w.fail(fmt.Errorf("the last run failed: %w\n%s", err, out))
		return
	}
	for i, l := range w.ledgers() {
		landed, rejected := l.table.Counts()
		landed, rejected = landed-before[i][0], rejected-before[i][1]
		if m := summary.Mappings[i]; landed != plainEvents || rejected != badEvents || m.Durable != landed+rejected || m.DeadLetters != 1 ||
			m.Received != m.Durable+1 || m.Lag != 0 ||
			(m.Rejected != nil) != (l == w.named) || (m.Rejected != nil && *m.Rejected != rejected) {
			w.fail(fmt.Errorf("%s: %d landed and %d were rejected, but the run says %s", l.mode, landed, rejected, out))
		}
	}
}

func (w *hubWorkload) check() {
	w.checkCounters()
	w.restoreLetters()
	verified := w.verify()
	for _, l := range w.ledgers() {
		if w.ctx.Err() == nil {
			w.wantVerified(l.mode, verified[l.mode], w.checkLedger(l))
		}
	}
}

// restoreLetters brings back those that a fault has moved away.
func (w *hubWorkload) restoreLetters() {
	state := filepath.Join(w.dir, ".evsnow")
	for _, moved := range must(filepath.Glob(filepath.Join(state, "earlier-*", "*", "*.json"))) {
		folder := filepath.Join(state, "dead-letters", filepath.Base(filepath.Dir(moved)))
		must(0, errors.Join(os.MkdirAll(folder, 0o700), os.Rename(moved, filepath.Join(folder, filepath.Base(moved)))))
	}
}

// checkLedger finds each event where its kind belongs, with its payload, and nothing else anywhere.
func (w *hubWorkload) checkLedger(l *ledger) (tally ops.Tally) {
	copies, last := map[position]int{}, map[string]int64{}
	found := func(at position, fate eventKind, body []byte) {
		kinds := l.kinds[at.Partition]
		if at.Sequence >= int64(len(kinds)) || kinds[at.Sequence].outcome() != fate || !bytes.Equal(body, l.body(at, kinds[at.Sequence])) {
			w.fail(fmt.Errorf("%s: %v was never produced as it landed: %.200s", l.mode, at, body))
		}
		copies[at]++
		if copies[at] > 1 && l == w.named {
			w.fail(fmt.Errorf("named: %v landed twice", at))
		}
	}
	for _, row := range l.table.Rows() {
		at := positionOf(must(json.Marshal(row.Values)))
		found(at, plain, row.Values["EVENT"])
		if l == w.named && at.Sequence < last[at.Partition] {
			w.fail(fmt.Errorf("named: %v landed after %d", at, last[at.Partition]))
		}
		last[at.Partition] = at.Sequence
	}
	for _, rejection := range l.table.Rejections() {
		var row struct{ Event json.RawMessage }
		must(0, json.Unmarshal([]byte(rejection.Line), &row))
		found(positionOf([]byte(rejection.Line)), bad, row.Event)
	}

	var counts [huge + 1]int
	for partition, kinds := range l.kinds {
		for sequence, kind := range kinds {
			at := position{partition, int64(sequence)}
			counts[kind.outcome()]++
			if kind == huge && w.letterFiles(l, at) != nil {
				var letter struct{ Record []byte }
				var message amqp.Message
				must(0, json.Unmarshal(must(os.ReadFile(w.letterFiles(l, at)[0])), &letter))
				found(at, huge, must(&message, message.UnmarshalBinary(letter.Record)).GetData())
			}
			if copies[at] > 1 && kind.outcome() == plain {
				tally.Duplicated++
			}
			if copies[at] == 0 {
				w.fail(fmt.Errorf("%s: %v is lost", l.mode, at))
			}
		}
	}
	landed, rejected := l.table.Counts()
	if w.ctx.Err() == nil {
		log.Printf("%s, %s: %d produced = %d landed + %d rejected + %d dead letters; %d rows came twice",
			w.name, l.mode, l.hub.Produced(), counts[plain], counts[bad], counts[huge], landed+rejected-int64(counts[plain]+counts[bad]))
	}
	tally.Landed, tally.Rejected, tally.DeadLetters = int64(counts[plain]), int64(counts[bad]), int64(counts[huge])
	return tally
}
