//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

var storedHub = setup{hub: hubs.HubOptions{Created: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}}

// The state is that which TestALetterWhoseEventLandedJustBeforeACrashIsReplayedOnlyByItsID has before its replay,
// with one more event.
func TestAShapedHubGoesOnFromItsStoredStateFolder(t *testing.T) {
	r := newItemRig(t, storedHub)
	r.shapeItems(`. != "noise"`, "VARCHAR(3)")
	r.publishBodies(`{"items":["old"]}`, `{"items":[1]}`, `{"items":["a"]}`, `{"items":["noise"]}`, `{"items":["too long"]}`)
	r.publishBodies(`{"items":[5]}`, `{"items":["new"]}`)
	r.restore(shapingRelease.path("hub"), "")
	if _, metadata := r.checkpoint("0"); !strings.Contains(metadata, "first_sequence_number") {
		t.Fatalf("the checkpoint is not the stored one: %s", metadata)
	}
	wantText(t, &r.evsnow(0, "status", "--json").stdout, `"received": 1`, `"waiting_dead_letters": 4`)
	wantText(t, &r.evsnow(0, "dead-letters", "--json").stdout, `"column": "N"`, `"step": "item 0, column N"`)
	letters := must(ops.Replay(t.Context(), r.config(), ""))
	wantText(t, letters[slices.IndexFunc(letters, func(l ops.DeadLetter) bool { return l.Sequence == 2 })].Error, "probably in the table")
	r.catchUp()
	r.wantItems("new", "old")
}

// The first release had a group like this in its channels' names.
func TestATopicWithItsOwnGroupResumesFromWhatWasStored(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"a channel", "a commit"} {
		t.Run(on, func(t *testing.T) {
			k := newKafkaRig(t, "named", snow.Options{})
			k.env["SHOP_CONSUMER_GROUP"] = "custom-{stream}"
			k.createNarrowTable("VARCHAR")
			must(0, k.kafka.CreateTopic("shop.a", 1, nil))
			k.fill("shop.a", 8)
			was := shapingRelease.positions(k.kafka.TopicInfo("shop.a").TopicID)
			if on == "a channel" {
				k.commitToken(was.Topic)
			} else {
				client := must(k.kafka.Client())
				defer client.Close()
				offsets := kadm.Offsets{"shop.a": {0: {Topic: "shop.a", At: 5, LeaderEpoch: -1, Metadata: string(was.StreamingCommit)}}}
				must(0, kadm.NewClient(client).CommitAllOffsets(t.Context(), was.Group, offsets))
			}
			k.catchUp()
			if diff := cmp.Diff(k.produced["shop.a/0"][5:], k.landed()["shop.a/0"]); diff != "" {
				t.Fatalf("(-want +landed):\n%s", diff)
			}
		})
	}
}

func TestAStoredFailedFileWithItsLastPositionReplays(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.createNarrowTable("VARCHAR")
	k.restore(shapingRelease.path("failed-file"), "dead-letters")
	k.evsnow(0, "dead-letters", "replay")
	k.awaitRows(1)
	wantText(t, jsonOf(k.tableRows("A")[0]), `"KEY":"too long"`)
}

// newRejectingQueue has had two rows rejected. The first would fit a column of ten characters.
func newRejectingQueue(t *testing.T) *basketRig {
	b := newBasketRig(t, "queue", "elastic")
	b.shape("columns = [{name = 'NOTE', field = 'content', type = 'VARCHAR'}]\n", "")
	b.table = b.Snow.CreateTable("DB", "PUBLIC", "LINES", snow.Column{Name: "NOTE", Type: "VARCHAR(4)"})
	for n, body := range []string{"sent again", "still too long"} {
		b.send([]byte(body))
		b.caughtUp()
		b.awaitRejections(n + 1)
	}
	return b
}

func TestAStoredKeyKeepsARejectedRowFromBeingSentTwice(t *testing.T) {
	b := newRejectingQueue(t)
	b.table.SetRejectionTime(0, time.Unix(0, 1798726241883674447))
	must(0, os.RemoveAll(filepath.Join(b.dir, ".evsnow", "rejected")))
	b.restore(shapingRelease.path("rejected"), "rejected")
	wantText(t, &b.evsnow(0, "status").stdout, "1 rejected row waiting")
	if waiting := b.rejectedRows(false); len(waiting) != 1 || !strings.Contains(waiting[0].Row, "still too long") {
		t.Errorf("these wait: %+v", waiting)
	}
}
