package console

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"evsnow/engine/ops"
)

func TestFilteredEventsAndRowsShowInThePaneAndTheDetails(t *testing.T) {
	snapshot := busySnapshot(2, 1, 0, "")
	shaped := &snapshot.Mappings[0]
	shaped.Received, shaped.Filtered, shaped.Rows = 2_481_347, 1234, 7_654_321
	m := staticConsole(t, snapshot, 160, 50)
	details := func() string { return strings.Join(m.mappingPage("orders").Content(160), "\n") }
	want := func(got string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(ansi.Strip(got), part) {
				t.Errorf("want %q in:\n%s", part, got)
			}
		}
	}
	want(m.View(), "FILTERED", "1,234", "7,654,321")
	want(details(), "1,234 filtered", "7,654,321 made")
	want(summarise(snapshot)[0], "1,234 filtered", "7,654,321 rows made")

	m.shown.isOutside = true
	want(details(), "not known: no run")
	m.shown.standings = []ops.Standing{{Mapping: "orders", Counts: &ops.Counts{Time: noon, Filtered: 5, Rows: 6}}}
	want(details(), "5 filtered", "as of 2026-", "6 made")
}
