package deadletter

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"evsnow/engine/internal/flow"
)

func TestALetterReadsBackFromWithinItsFolder(t *testing.T) {
	state := t.TempDir()
	folder := In(state, "../up", "amqp")
	put := flow.DeadLetter{Partition: "../../0", Position: flow.Position{Sequence: 1<<53 + 1, Offset: "7"}, Reason: "why", Record: []byte{0xff, 0}}
	for range 2 {
		if where, err := folder.Put(put); err != nil || filepath.Dir(filepath.Dir(where)) != filepath.Join(state, "dead-letters") {
			t.Fatalf("%s, %v", where, err)
		}
	}
	ids, _ := folder.IDs()
	if got, err := folder.Read(ids[0]); err != nil || len(ids) != 1 || got.Position != put.Position || !bytes.Equal(got.Record, put.Record) {
		t.Errorf("%v: %+v, %v", ids, got, err)
	}
	if _, err := folder.decode([]byte(`{"version":2}`)); err == nil || !strings.Contains(err.Error(), "newer evsnow") {
		t.Errorf("got %v", err)
	}
}

func FuzzLetters(f *testing.F) {
	f.Add([]byte(`{"version":1,"partition":"0","sequence_number":3,"time":"2026-01-31T08:00:00Z","encoding":"amqp","record":"AFN1oAF4"}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if letter, err := In("", "m", "amqp").decode(content); err == nil && len(letter.Record) == 0 {
			t.Errorf("%q was taken for a letter", content)
		}
	})
}
