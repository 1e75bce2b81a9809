package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/semaphore"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
)

const (
	// Each channelBytes of a letter count as one of the maxChannels, which bounds the memory of a replay.
	channelBytes = 128 << 10
	// partsPerFile is how many parts a failed file is cut into. The smaller they are, the fewer good rows stay beside a bad one.
	partsPerFile = 32
)

// Replay sends the letters that [DeadLetters] lists. It shapes each event with the settings as they are now, and a file's rows
// go as they are. It removes each letter once all its rows are in the table, or if its event is now filtered.
// An event of which some rows have landed, or may have, is sent again only if ids name it. One that a run has yet to pass is not sent.
// It uses channels of its own, so it touches no mapping's token and can run beside the pipeline.
func Replay(ctx context.Context, cfg *config.Config, mapping string, ids ...string) ([]DeadLetter, error) {
	services, done := open(cfg)
	defer done()
	r := &replay{
		services: services, sender: newPartSender(cfg), named: len(ids) > 0, room: semaphore.NewWeighted(maxChannels),
		sinks: map[string]func() (flow.Sink, error){}, transforms: map[[2]string]flow.Transform{},
		unread: map[[2]string]func() (map[string]unread, error){},
	}
	found, err := findLetters(ctx, cfg, mapping, ids)
	for _, letter := range found {
		if letter.Error != "" {
			continue
		}
		if err := r.start(ctx, letter); err != nil {
			letter.Error = err.Error()
		}
	}
	r.running.Wait()
	return reportsOf(found), cmp.Or(ctx.Err(), err)
}

type replay struct {
	services *wire.Services
	sender   partSender
	// named says that the letters were asked for by their IDs.
	named bool
	// sinks are by mapping, so that a mapping's table is checked once, and its channels share their status calls.
	sinks map[string]func() (flow.Sink, error)
	// transforms are by mapping and partition, since topics may differ in their format.
	transforms map[[2]string]flow.Transform
	// unread is by mapping and topic, and then by partition.
	unread  map[[2]string]func() (map[string]unread, error)
	room    *semaphore.Weighted
	running sync.WaitGroup
}

// start waits for room, and then replays a letter in the background.
func (r *replay) start(ctx context.Context, letter *foundLetter) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.checkNotAhead(ctx, letter); err != nil {
		return err
	}
	stored, err := letter.folder.Read(letter.ID)
	if err != nil {
		return err
	}
	rows, err := r.rowsOf(ctx, letter, stored)
	switch {
	case err != nil:
		return err
	case len(rows) == 0 && !stored.Packed:
		err := os.Remove(letter.Path)
		letter.Filtered = err == nil
		return err
	case stored.ReadAgainBy != "" && !r.named:
		return errReadAgain
	case letter.Landed > 0 && !r.named:
		return fmt.Errorf("an earlier replay landed %d of its rows, and Snowflake rejected the others. %s", letter.Landed, adviceOnLanded)
	}
	sink, err := r.sink(ctx, letter.route)
	if err != nil {
		return err
	}
	parts, finish := make([]*part, 1), letter.finishEvent
	if stored.Packed {
		finish = letter.finishFile
		parts, err = partsOf(sink, rows, (countRows(rows)+partsPerFile-1)/partsPerFile)
	} else {
		parts[0], err = partOf(sink, rows)
	}
	if err != nil {
		return err
	}
	weight := int64(min(max(len(parts), len(rows)/channelBytes), maxChannels))
	if err := r.room.Acquire(ctx, weight); err != nil {
		return err
	}
	r.running.Go(func() {
		defer r.room.Release(weight)
		r.sender.send(ctx, sink, parts)
		if err := finish(parts); err != nil {
			letter.Error = err.Error()
		}
	})
	return nil
}

// rowsOf returns what is to be sent. If the event cannot be shaped, that becomes the reason which is reported.
func (r *replay) rowsOf(ctx context.Context, letter *foundLetter, stored deadletter.Letter) ([]byte, error) {
	if stored.Packed {
		return stored.Rows()
	}
	e, err := letter.decode(stored)
	if err != nil {
		return nil, err
	}
	key := [2]string{letter.route.Name, e.Partition}
	if r.transforms[key] == nil {
		transform, err := r.services.Transform(ctx, letter.route, e.Partition)
		if err != nil {
			return nil, err
		}
		r.transforms[key] = transform
	}
	rows, _, err := r.transforms[key].AppendRows(nil, e)
	if cause, ok := errors.AsType[*flow.ShapeError](err); ok {
		letter.Reason, letter.Step, letter.Column = err.Error(), cause.Step, cause.Column
	}
	return rows, err
}

func (r *replay) sink(ctx context.Context, route config.Route) (flow.Sink, error) {
	if r.sinks[route.Name] == nil {
		r.sinks[route.Name] = sync.OnceValues(func() (flow.Sink, error) { return r.services.Sink(route).OpenDirect(ctx) })
	}
	return r.sinks[route.Name]()
}

const (
	adviceOnRejected = "Fix the table or the columns, and replay it again"
	adviceOnLanded   = "It is replayed only by its ID, which sends all its rows: first fix the table, and delete from it those that landed"
)

func (l *foundLetter) remove() error {
	err := os.Remove(l.Path)
	l.Replayed = err == nil
	return err
}

func errRejected(rejected, total int, reason, advice string) error {
	return &flow.Error{What: fmt.Sprintf("Snowflake rejected %d of %d rows", rejected, total), Err: errors.New(reason), Next: advice}
}

// finishEvent removes an event's letter if every row has landed. If only some have, it notes that in the letter.
func (l *foundLetter) finishEvent(parts []*part) error {
	p := parts[0]
	total, rejected := countRows(p.rows), int(p.progress.Rejected)
	switch {
	case p.err != nil:
		return p.err
	case rejected == 0:
		return l.remove()
	case rejected >= total:
		return errRejected(rejected, total, p.progress.Reason, adviceOnRejected)
	}
	l.Landed += total - rejected
	advice := "The others have landed. " + adviceOnLanded
	if err := l.folder.AddLanded(l.ID, total-rejected); err != nil {
		advice = "The others have landed, and the next replay repeats them, since the letter cannot be rewritten: " + err.Error()
	}
	return errRejected(rejected, total, p.progress.Reason, advice)
}

// finishFile removes a file's letter if every row has landed. Otherwise it says why not, and leaves in the letter each
// part that may hold a row which has not: Snowflake counts a channel's rejected rows, but does not say which they are.
func (l *foundLetter) finishFile(parts []*part) error {
	var kept []byte
	var failure error
	var reason string
	var total, rejected, repeats int
	for _, p := range parts {
		rows := countRows(p.rows)
		total += rows
		switch refused := int(p.progress.Rejected); {
		case p.err != nil:
			failure = cmp.Or(failure, p.err)
		case refused > 0:
			rejected += refused
			repeats += max(rows-refused, 0)
			reason = p.progress.Reason
		default:
			continue
		}
		kept = append(kept, p.rows...)
	}
	if kept == nil {
		return l.remove()
	}
	if countRows(kept) < total {
		if err := l.folder.Narrow(l.ID, kept); err != nil {
			return fmt.Errorf("some of its rows have landed, and the next replay repeats them, "+
				"since the letter cannot be rewritten: %w", err)
		}
		l.Size, l.Body = len(kept), deadletter.Start(kept)
	}
	if failure != nil {
		return failure
	}
	advice := adviceOnRejected
	if repeats > 0 {
		advice += fmt.Sprintf(". The letter keeps %d rows; %d of them have landed, and will repeat", countRows(kept), repeats)
	}
	return errRejected(rejected, total, reason, advice)
}
