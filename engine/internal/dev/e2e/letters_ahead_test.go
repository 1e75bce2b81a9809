//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func (r *rig) awaitDeadLetters(n int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint("there are ", n, " dead letters"), func() bool {
		return len(must(filepath.Glob(filepath.Join(r.dir, ".evsnow", "dead-letters", "*", "*.json")))) == n
	})
}

// crashWithLettersAhead leaves one letter behind the position and three ahead of it, and then corrects the settings.
// Of those three, one now has a row, one is filtered and one still fails.
func (r *rig) crashWithLettersAhead() {
	r.publishBodies(`{"items":["old"]}`)
	r.catchUp()
	held := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Status: 503})
	r.publishBodies(`{"items":[1]}`, `{"items":["a"]}`, `{"items":["noise"]}`, `{"items":["too long"]}`)
	p := r.spawn("run")
	r.awaitDeadLetters(4)
	p.kill()
	held.Remove()
	r.wantCheckpoint("0", 0)
	r.shapeItems(`. != "noise"`, "VARCHAR(3)")
}

func (r *rig) wantItems(want ...string) {
	r.t.Helper()
	r.awaitRows(len(want))
	if got := itemsIn(r.table); !slices.Equal(got, want) {
		r.t.Errorf("the table has %v, want %v", got, want)
	}
}

func TestAReplayHoldsBackALetterAheadOfThePosition(t *testing.T) {
	r := newItemRig(t, setup{})
	r.crashWithLettersAhead()
	wantText(t, &r.evsnow(1, "dead-letters", "replay").stdout, "replayed", "kept: it is ahead of the mapping's position")
	for _, letter := range must(ops.DeadLetters(t.Context(), r.config(), "")) {
		wantText(t, must(ops.Replay(t.Context(), r.config(), "", letter.ID))[0].Error, "ahead of")
	}
	r.catchUp()
	r.wantItems("1", "a", "old")
	r.wantDeadLetters(1)
}

func TestARunRemovesTheLetterOfAnEventThatItSends(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"named", "elastic"} {
		t.Run(mode, func(t *testing.T) {
			r := newItemRig(t, setup{mode: mode})
			r.crashWithLettersAhead()
			r.catchUp()
			r.wantDeadLetters(2)
			must(ops.Replay(t.Context(), r.config(), ""))
			r.wantItems("1", "a", "old")
		})
	}
}

func TestALetterWhoseEventLandedJustBeforeACrashIsReplayedOnlyByItsID(t *testing.T) {
	r := newItemRig(t, setup{})
	r.crashWithLettersAhead()
	r.env["EVENTHUB_CHECKPOINT_INTERVAL_SECONDS"] = "3600"
	unseen := r.Snow.Inject(snow.Rule{Op: snow.Status, Hold: true})
	p := r.spawn("run")
	r.awaitRows(2)
	p.kill()
	unseen.Remove()
	r.catchUp()
	letters := must(ops.Replay(t.Context(), r.config(), ""))
	r.wantItems("1", "a", "old")
	doubtful := letters[slices.IndexFunc(letters, func(l ops.DeadLetter) bool { return l.Sequence == 2 })]
	wantText(t, doubtful.Error, "probably in the table")
	must(ops.Replay(t.Context(), r.config(), "", doubtful.ID))
	r.wantItems("1", "a", "a", "old")
}

func TestTheLetterOfAnExpiredEventIsKeptAndReplays(t *testing.T) {
	t.Parallel()
	for _, runFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("runFirst=", runFirst), func(t *testing.T) {
			r := newItemRig(t, setup{})
			r.crashWithLettersAhead()
			r.hub.Expire("0", 3)
			if runFirst {
				r.catchUp()
			}
			must(ops.Replay(t.Context(), r.config(), ""))
			r.wantItems("a", "old")
		})
	}
}

func TestALetterIsReplayedOnlyByItsIDWhileThePositionIsUnknown(t *testing.T) {
	r := newItemRig(t, setup{})
	r.publishBodies(`{"items":["a"]}`)
	r.catchUp()
	r.shapeItems("true", "VARCHAR")
	r.write(".evsnow/checkpoints.db", strings.Repeat("damaged", 1000))
	letter := must(ops.Replay(t.Context(), r.config(), ""))[0]
	wantText(t, letter.Error, "position cannot be read", "by its ID")
	must(ops.Replay(t.Context(), r.config(), "", letter.ID))
	r.wantItems("a")
}

// keepFailedFiles gives the rig one partition, and a table that refuses a long key.
func (k *kafkaRig) keepFailedFiles() {
	k.env["RAW_ON_LOAD_ERROR"], k.env["MAX_DEAD_LETTERS_MB"] = "dead_letter", "1"
	k.writeSettings(kafkaSettings)
	k.createNarrowTable("VARCHAR(3)")
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
}

func (k *kafkaRig) fillDeadLetters() (filler string) {
	return k.write(".evsnow/dead-letters/other/large.json", strings.Repeat("x", 1<<20))
}

// wantOnceAfterReplay fixes the table, which empties it, and counts the rows from before too.
func (k *kafkaRig) wantOnceAfterReplay() {
	k.t.Helper()
	before := k.landed()["shop.a/0"]
	k.createNarrowTable("VARCHAR")
	must(ops.Replay(k.t.Context(), k.config(), ""))
	k.wantDeadLetters(0)
	got := slices.Sorted(slices.Values(slices.Concat(before, k.landed()["shop.a/0"])))
	if !slices.Equal(got, slices.Sorted(slices.Values(k.produced["shop.a/0"]))) {
		k.t.Errorf("landed: %v", got)
	}
}

func TestAFailedFilesLetterAheadOfThePositionDoublesNoRow(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.keepFailedFiles()
	k.env["SHOP_CHECKPOINT_INTERVAL_SECONDS"] = "3600"
	k.produceLongKey()
	p := k.spawn("run")
	k.awaitDeadLetters(1)
	p.kill()
	wantText(t, must(ops.Replay(t.Context(), k.config(), ""))[0].Error, "ahead of")
	// The file that is made again has more rows, so its letter has another name.
	k.fill("shop.a", 2)
	k.catchUp()
	k.wantOnceAfterReplay()
}

func TestACrashAtTheLimitOfDeadLettersLoadsNoLaterFileTwice(t *testing.T) {
	k := newKafkaRig(t, "snowpipe", snow.Options{})
	k.keepFailedFiles()
	k.env["SHOP_CHECKPOINT_INTERVAL_SECONDS"] = "3600"
	filler := k.fillDeadLetters()
	hold := k.Snow.Inject(snow.Rule{Op: snow.Report, Hold: true})
	k.produceLongKey()
	p := k.spawn("run")
	eventually(t, "the bad file is staged", func() bool { return len(k.files()) == 1 })
	k.fill("shop.a", 2)
	k.awaitRows(2)
	hold.Remove()
	eventually(t, "it has passed the bad file, or waits for room", func() bool {
		return k.committed("a", "shop.a", 0) > 0 || strings.Contains(p.stderr.String(), "have reached max_dead_letters_mb")
	})
	p.kill()
	must(0, os.Remove(filler))
	k.catchUp()
	k.wantOnceAfterReplay()
}

func TestFailedFilesPassTheLimitOfDeadLettersOnlyOnce(t *testing.T) {
	k := newKafkaRig(t, "snowpipe", snow.Options{})
	k.keepFailedFiles()
	k.env["RAW_MAX_PENDING_FILES"] = "3"
	k.writeSettings(kafkaSettings)
	filler := k.fillDeadLetters()
	hold := k.Snow.Inject(snow.Rule{Op: snow.Report, Hold: true})
	e := k.start()
	produce := func() {
		k.produceLongKey()
		e.awaitStream("shop/a", "it is read", func(m engine.Mapping) bool { return int(m.Received) == len(k.produced["shop.a/0"]) })
	}
	for n := range 3 {
		produce()
		eventually(t, "its file is staged", func() bool { return len(k.files()) > n })
	}
	produce()
	hold.Remove()
	e.awaitStream("shop/a", "it waits", waitsForRoom)
	e.stop()
	k.wantDeadLetters(1 + 2)

	// A new run has just one file waiting, so that file has no reason to pass the limit.
	e = k.start()
	stop := k.keepProducing("shop.a")
	e.awaitStream("shop/a", "it waits again", waitsForRoom)
	stop()
	k.wantDeadLetters(1 + 2)

	must(0, os.Remove(filler))
	e.awaitStream("shop/a", "it goes on", func(m engine.Mapping) bool {
		return int(m.Partitions[0].Durable) == len(k.produced["shop.a/0"])-1
	})
	release := k.Snow.HoldCommits()
	stop = k.keepProducing("shop.a")
	e.awaitStream("shop/a", "several files wait again", func(m engine.Mapping) bool { return m.Partitions[0].PendingCount > 1 })
	stop()
	release()
	e.stop()
	k.catchUp()
	k.wantOnceAfterReplay()
}

func TestAFailedFileDoesNotWaitForRoomThatALaterLetterTakes(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.env["RAW_WHERE"] = `if .bad then error("bad") else true end`
	k.keepFailedFiles()
	k.write(".evsnow/dead-letters/other/large.json", strings.Repeat("x", 1<<20-4<<10))
	hold := k.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), Hold: true})
	must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: "shop.a", Key: []byte("too long"), Value: []byte(`{}`)}))
	e := k.start()
	e.awaitStream("shop/a", "the file is staged", func(engine.Mapping) bool { return len(k.files()) == 1 })
	must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: "shop.a", Value: []byte(`{"bad":true}`)}))
	k.awaitDeadLetters(2)
	hold.Remove()
	m := e.awaitStream("shop/a", "it passes both, or waits", func(m engine.Mapping) bool { return m.DeadLetters == 2 || waitsForRoom(m) })
	if m.DeadLetters != 2 {
		t.Error("it waits for room that no replay can make")
	}
}
