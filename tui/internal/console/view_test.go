package console

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
	"evsnow/tui/internal/wizard"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.Local)

// busySnapshot makes up a snapshot in which each name and message ends in text.
func busySnapshot(mappings, partitions, problems int, text string) engine.Snapshot {
	snapshot := engine.Snapshot{Started: noon.Add(-252 * time.Second), Taken: noon}
	for n := range mappings {
		name := []string{"orders", "payments"}[n%2] + strings.Repeat("x", n/2) + text
		m := engine.Mapping{
			Name: name, Source: name, Target: "INGESTION.SALES." + strings.ToUpper(name),
			Mode: []string{"named", "elastic"}[n%2], State: engine.Running, Since: noon.Add(-64 * time.Second), WaitingRejected: 3,
			Durable: 2_480_113, EventsPerSecond: 9870, BytesPerSecond: 6.1e6,
			Lag: 7904, Behind: 1800 * time.Millisecond, RejectedChecked: n%2 == 0,
			History: []float64{2, 3, 5, 6, 7, 7, 6, 7, 8, 7}, LagHistory: []float64{3, 2, 1}, ProblemCount: int64(problems),
		}
		for id := range int64(partitions) {
			at := 412_906 - 1000*id
			m.Partitions = append(m.Partitions, engine.Partition{
				ID: fmt.Sprint(id), Channel: text, State: engine.Running, Head: at, Received: at,
				Sent: at - 26, Durable: at - 26, Checkpoint: at - 395, Lag: 26 + 5000*id,
			})
		}
		if p := &m.Partitions[0]; n%2 == 1 {
			m.State, m.WaitingOn, p.State, p.WaitingOn, p.PendingCount = engine.Waiting, "ack", engine.Waiting, "ack", 2
			p.Pending = []engine.PendingAck{
				{
					ID: fmt.Sprint("7f3a91c2", n), First: 408_194, Last: 408_693, Rows: 500,
					Bytes: 498_000, Since: noon.Add(-64 * time.Second), State: engine.Retained,
				},
				{
					ID: fmt.Sprint("b20c55de", n), First: 408_694, Last: 409_193, Rows: 500,
					Bytes: 502_000, Since: noon.Add(-3 * time.Second), State: engine.Acked,
				},
			}
		}
		for i := range problems {
			at := noon.Add(-time.Duration((i*7919+n*31)%3600) * time.Second)
			snapshot.Incidents = append(snapshot.Incidents, engine.Incident{
				ID: int64(len(snapshot.Incidents) + 1), Mappings: []string{name}, Active: n+i == 0,
				Problem: engine.Problem{
					Mapping: name,
					Stage:   "rejected",
					What:    fmt.Sprint("Failed to cast variant value ", i, text),
					Next:    "The other rows were loaded" + text,
					Detail:  text, Payload: text, Count: 3, First: at, Last: at,
				},
			})
		}
		snapshot.Mappings = append(snapshot.Mappings, m)
	}
	return snapshot
}

// staticConsole returns a console that shows a snapshot, and runs nothing.
func staticConsole(t testing.TB, snapshot engine.Snapshot, width, height int) *Model {
	options := config.Options{Dir: t.TempDir(), Environ: strings.Fields(`
		EVENTHUB_NAMESPACE=eventhub1.servicebus.windows.net EVENTHUBNAME_1=orders
		EVENTHUBNAME_1_CONSUMER_GROUP=g SNOWFLAKE_1_DATABASE=D SNOWFLAKE_1_SCHEMA=S SNOWFLAKE_1_TABLE=T
		SNOWFLAKE_ACCOUNT=myorg-acct SNOWFLAKE_USER=u SNOWFLAKE_TOKEN=t CONTROL_TABLE_BACKEND=sqlite`)}
	m := newModel(Options{Settings: options})
	m.session, m.width, m.height = load(options), width, height
	m.shown = observation{View: pipeline.View{Snapshot: snapshot}, about: m.session.about, run: m.local}
	m.shown.History = engine.History{End: noon, Step: time.Second}
	for second := range 180 {
		h, rise := &m.shown.History, float64(max(second-116, 0))
		h.Rate, h.Lag, h.AckSeconds = append(h.Rate, 9000+float64(second%7*100)), append(h.Lag, 900+110*rise), append(h.AckSeconds, 1+rise)
	}
	m.shown.For = pipeline.LookRequest{Mapping: snapshot.Mappings[0].Name, Span: 3 * time.Minute}
	m.show()
	return m
}

func TestGoldenScreens(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {120, 35}, {160, 50}} {
		got := ansi.Strip(staticConsole(t, busySnapshot(2, 4, 1, ""), size[0], size[1]).View()) + "\n"
		path := fmt.Sprintf("testdata/%dx%d.txt", size[0], size[1])
		if *update {
			write(t, path, got)
		}
		if got != read(path) {
			t.Errorf("%s differs; if this is right, run go test -update:\n%s", path, got)
		}
	}
	got := staticConsole(t, busySnapshot(1, 1, 0, ""), 59, 24).View()
	if !strings.Contains(got, "needs 60x18, and this terminal is 59x24") {
		t.Error(got)
	}
}

// everyScreen opens each view on hostile text. None of them starts any work.
func everyScreen(m *Model, text string) []ui.Screen {
	mapping := m.shown.Mappings[1]
	report := ops.SmokeReport{
		Source: text, Tag: text, Events: 1, Stages: []ops.Stage{{Name: "sent"}},
		Rejected: []ops.Rejected{{ID: text, Reason: text}}, Result: "FAIL",
	}
	plan := ops.Plan{Steps: []ops.Step{{Name: text, State: ops.Missing, SQL: text, Error: text}}, Grants: map[string][]string{text: {text}}}
	m.run(m.help())
	m.run(m.palette())
	blank := config.Options{Dir: m.options.Settings.Dir, Environ: []string{"EVENTHUB_NAMESPACE=" + text}}
	invalid := config.Options{
		Dir:     blank.Dir,
		Environ: append(m.options.Settings.Environ, "EVENTHUBNAME_1_CONSUMER_GROUP="+text, "EVENTHUBNAME_1_PREFETCH_COUNT="+text),
	}
	screens := append(m.screens, m.dashboard, m.welcome(),
		m.mappingPage(mapping.Name), m.partitionPage(mapping.Name, mapping.Partitions[0]),
		m.ackPage(panes.Ack{PendingAck: mapping.Partitions[0].Pending[0], Mapping: mapping.Name, Partition: "0"}),
		m.incidentPage(m.shown.Incidents[0]), &ui.Page{Content: m.report}, ui.Ask(text, text, "yes", nil),
		&ui.Page{Content: func(width int) []string { return append(checklist(report, width), planLines(plan, width)...) }})
	return append(append(screens, wizard.Open(wizard.Host{Settings: blank})...), wizard.Open(wizard.Host{Settings: invalid})...)
}

var withoutBar = strings.NewReplacer("\x1b[7m", "", "\x1b[0m", "")

func TestNoViewExceedsTheTerminalOrPassesOnAControlCharacter(t *testing.T) {
	pieces := []string{
		"漢字", "👩‍👩‍👧", "é", "e\u0301", " ", "-", "\t", "\n", "\r", "\x1b[2J",
		"\x1b]0;x\a", "\x9b", "\u009b", "\u202e", "\xff", strings.Repeat("w", 90),
	}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text string
		for range 1 + random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		m := staticConsole(t, busySnapshot(2+random.IntN(30), 1+random.IntN(40), 1+random.IntN(9), text), 0, 0)
		for _, screen := range everyScreen(m, text) {
			for range 4 {
				m.screens, m.width, m.height = []ui.Screen{screen}, 1+random.IntN(220), 1+random.IntN(70)
				if screen == m.dashboard {
					m.run(m.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{rune("1234zGo"[random.IntN(7)])}}))
				}
				// Tests have no colour, so any control character but the selection bar's is from the text.
				lines := strings.Split(withoutBar.Replace(m.View()), "\n")
				for _, line := range lines {
					if len(lines) > m.height || ui.Width(line) > m.width ||
						strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, "\u202e") {
						t.Fatalf("seed %d: %T at %dx%d has %d lines, and this one of %d cells: %q",
							seed, screen, m.width, m.height, len(lines), ui.Width(line), line)
					}
				}
			}
		}
	}
}

// A frame is a new snapshot of 2,000 partitions and 200 incidents, sorted and drawn in colour with its charts.
func BenchmarkFrame(b *testing.B) {
	defer lipgloss.SetColorProfile(lipgloss.ColorProfile())
	lipgloss.SetColorProfile(termenv.ANSI256)
	m := staticConsole(b, busySnapshot(50, 40, 4, ""), 200, 55)
	for b.Loop() {
		m.show()
		m.View()
	}
}

func TestATerminalThatReportsNoSizeIsDrawnAt80x24(t *testing.T) {
	m := staticConsole(t, busySnapshot(2, 4, 1, ""), 120, 35)
	m.Update(tea.WindowSizeMsg{})
	if got := ansi.Strip(m.View()) + "\n"; got != read("testdata/80x24.txt") {
		t.Error(got)
	}
}

func TestSevenMappingsAndAnErrorAllShowAt80x24(t *testing.T) {
	got := staticConsole(t, busySnapshot(7, 4, 1, ""), 80, 24).View()
	for _, want := range []string{"ordersxxx", "Failed to cast", "412,906", "3 mappings have waited 64s for Snowflake. Nothing is lost"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
