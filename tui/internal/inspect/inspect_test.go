package inspect

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

func TestNoScreenExceedsItsRoomOrPassesOnAControlCharacter(t *testing.T) {
	pieces := []string{"漢字", "👩‍👩‍👧", " ", "-", "\t", "\n", "\x1b[2J", "\x1b]0;x\a", "\x9b", "\u009b", "\xff", strings.Repeat("w", 90)}
	withoutBar := strings.NewReplacer("\x1b[7m", "", "\x1b[0m", "")
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text string
		for range 1 + random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		row, _ := json.Marshal(map[string]string{text: text})
		b := &browser{options: ops.EventsOptions{Range: ops.Range{Mapping: text}, Where: text}, notes: []string{text}}
		b.list.Columns, b.events = b.columns(), []event{{Event: ops.Event{
			Partition: text, Reason: text, Table: "altered", TableDetail: text, Rows: []json.RawMessage{row, row},
			Screen: &ops.EventSummary{Start: []byte(text), Size: len(text), Rows: 3, Types: map[string]string{text: text}},
		}}}
		b.list.Set(b.events)
		n := &notLanded{}
		n.entries, _ = lettersOf([]ops.DeadLetter{{Mapping: text, ID: text, Reason: text, Error: text, Body: []byte(text), Size: 1 << 20}}, nil)
		n.list.Columns = entryColumns()
		n.list.Set(n.entries)
		report := ops.VerifyReport{Mappings: []ops.Verification{{
			Mapping: text, Error: text, Notes: []string{text}, RemoveDuplicates: []string{text},
			Findings: []ops.Finding{{Partition: text, Detail: text}}, Partitions: []ops.VerifiedPartition{{Partition: text, Map: ".m"}},
		}}}
		verified := &ui.Page{Content: func(width int) []string { return reportLines(report, width) }}
		prompt := &ui.Prompt{Over: b, Help: placeHelp, Input: ui.NewInput(text)}
		for _, screen := range []ui.Screen{b, n, entryPage(n.entries[0]), verified, prompt} {
			width, height := 60+random.IntN(160), 15+random.IntN(50)
			lines := screen.View(width, height)
			for _, line := range lines {
				if len(lines) != height || ui.Width(line) != width || strings.ContainsFunc(withoutBar.Replace(line), unicode.IsControl) {
					t.Fatalf("seed %d: %T at %dx%d has %d lines, and this one: %q", seed, screen, width, height, len(lines), line)
				}
			}
		}
	}
}

func TestANarrowMapHidesNoFinding(t *testing.T) {
	for at := range 100 {
		if got := bar(strings.Repeat(".", at)+"m"+strings.Repeat(".", 99-at), 37); strings.Count(got, "M") != 1 {
			t.Errorf("%d: %s", at, got)
		}
	}
}

func TestAFateFollowsThePositionsButNeverGuessesAtADeadLetter(t *testing.T) {
	partition := &engine.Partition{Received: 20, Durable: 10}
	for _, c := range []struct {
		sequence, letters int64
		rows              int
		reason, want      string
	}{
		{21, 0, 1, "", "unread"}, {11, 0, 1, "", "in_flight"}, {10, 0, 1, "", "durable"},
		{10, 0, 0, "", "filtered"}, {10, 1, 0, "too large", "dead_letter"}, {10, 1, 1, "", passed},
	} {
		e := event{Event: ops.Event{Sequence: c.sequence, Fate: "unread", Reason: c.reason, Screen: &ops.EventSummary{Rows: c.rows}}}
		if e.advance(&engine.Mapping{DeadLetters: c.letters}, partition); e.Fate != c.want {
			t.Errorf("%+v: got %s", c, e.Fate)
		}
	}
}
