package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// lagging has a lag that has gone from one figure to another in a straight line, over ten seconds.
func lagging(m *engine.Mapping, from, to float64) {
	m.Lag, m.Behind, m.Partitions = int64(to), time.Minute, []engine.Partition{{Head: int64(to), Lag: int64(to)}}
	for second := range 10 {
		m.LagHistory = append(m.LagHistory, from+(to-from)*float64(second)/9)
	}
}

func TestTheVerdictIsTheMostUrgentThingThatIsTrue(t *testing.T) {
	type mappings = []engine.Mapping
	wait := func(m *engine.Mapping, on engine.Stage) { m.State, m.WaitingOn = engine.Waiting, on }
	for want, change := range map[string]func(mappings, *[]engine.Incident){
		"● 3 mappings keep up.":     func(mappings, *[]engine.Incident) {},
		"● 3 mappings are running.": func(m mappings, _ *[]engine.Incident) { m[0].Lag = -1 },
		"● 3 mappings keep up, with 1 active error. Press 4.": func(_ mappings, in *[]engine.Incident) {
			*in = []engine.Incident{{Active: true, Mappings: []string{"a"}, Problem: engine.Problem{Stage: "retention", Last: noon}}, {}}
		},
		"▲ 2 mappings have waited 64s for Snowflake. Nothing is lost: events stay in the source. Press 4.": func(m mappings, _ *[]engine.Incident) {
			wait(&m[0], "append")
			wait(&m[1], "ack")
			m[2].State = engine.Paused
		},
		"▲ b has waited 64s for the checkpoint store. Nothing is lost: delivery goes on. Press 4.": func(m mappings, _ *[]engine.Incident) {
			wait(&m[0], "append")
			wait(&m[1], "checkpoint")
			m[0].Since = noon
		},
		"✗ c failed 64s ago. Events stay in the source. 4 says why; r restarts.": func(m mappings, _ *[]engine.Incident) {
			wait(&m[0], "append")
			m[2].State = engine.Failed
		},
		"▲ 1 of 3 paused for 64s: b. Nothing is lost: events stay in the source. p on its row resumes.": func(m mappings, _ *[]engine.Incident) {
			m[1].State = engine.Paused
		},
		"◐ a is catching up: 90,000 events, about 90s left. Nothing is lost.": func(m mappings, _ *[]engine.Incident) {
			lagging(&m[0], 99_000, 90_000)
		},
		"◐ a is catching up: 5,000 events, about 2s left. Nothing is lost.": func(m mappings, _ *[]engine.Incident) {
			lagging(&m[0], 0, 5000)
			m[0].LagHistory[7] = 10_000
		},
		"▲ a falls behind by 1,000 events a second. Nothing is lost: events stay in the source.": func(m mappings, _ *[]engine.Incident) {
			lagging(&m[0], 90_000, 99_000)
		},
		"✗ a has waited 64s for Snowflake. Lag is 80% of retention: events of a may expire unread. Press 4.": func(
			m mappings, _ *[]engine.Incident,
		) {
			lagging(&m[0], 1, 2)
			wait(&m[0], "append")
			m[0].RetentionUsed = 0.8
		},
		"✗ 3 mappings keep up. Events are lost: those of a expired unread, 5s ago. Press 4.": func(m mappings, in *[]engine.Incident) {
			m[0].Expired = 1
			*in = []engine.Incident{{Mappings: []string{"a"}, Problem: engine.Problem{Stage: "retention", Last: noon.Add(-5 * time.Second)}}}
		},
	} {
		run := engine.Snapshot{Taken: noon}
		for _, name := range []string{"a", "b", "c"} {
			run.Mappings = append(run.Mappings, engine.Mapping{
				Name: name, State: engine.Running, Since: noon.Add(-64 * time.Second), EventsPerSecond: 100, History: slices.Repeat([]float64{100}, 10),
			})
		}
		change(run.Mappings, &run.Incidents)
		v := Of(run)
		if got := v.Text(200); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if short := v.Text(79); ui.Width(short) > 79 || !strings.Contains(short, v.What) || !strings.Contains(short, v.Safety) {
			t.Errorf("at 80 columns it is %q", short)
		}
	}
}

func TestEventsThatOnlyWaitForTheirBatchAreNoBacklog(t *testing.T) {
	m := engine.Mapping{State: engine.Running}
	lagging(&m, 10, 20)
	m.Partitions[0].Received = m.Partitions[0].Head
	if got := Pace(m); !strings.HasPrefix(got, "keeping up") {
		t.Error(got)
	}
}
