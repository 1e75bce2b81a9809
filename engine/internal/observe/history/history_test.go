package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"evsnow/engine/internal/flow"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

func TestIncidentsGroupMappingsAndEndWithTheirCause(t *testing.T) {
	var r Recorder
	throttled := func(name string, state flow.State, count int64, first, last int) flow.MappingStatus {
		m := flow.MappingStatus{Name: name, State: state, WaitingOn: flow.StageAppend}
		m.Problems = []flow.Problem{{Mapping: name, Stage: flow.StageAppend, What: "throttled", Count: count, First: at(first), Last: at(last)}}
		return m
	}
	want := func(second int, want string, all ...flow.MappingStatus) {
		t.Helper()
		var got string
		for _, in := range r.Observe(at(second), all) {
			got += fmt.Sprintf("%v %v %d, %v to %v; ", in.Active, in.Mappings, in.Count, in.First.Sub(noon), in.Last.Sub(noon))
		}
		if got != want {
			t.Errorf("at %d s:\n got %s\nwant %s", second, got, want)
		}
	}
	want(2, "true [a b] 5, 1s to 2s; ", throttled("a", flow.Waiting, 2, 1, 2), throttled("b", flow.Waiting, 3, 1, 2))
	// Retry-After may be long, so the wait itself keeps it active.
	want(25, "true [a b] 5, 1s to 25s; ", throttled("a", flow.Stalled, 2, 1, 2), throttled("b", flow.Running, 3, 1, 2))
	want(26, "false [a b] 5, 1s to 25s; ", throttled("a", flow.Running, 2, 1, 2), throttled("b", flow.Running, 3, 1, 2))
	want(100, "true [b] 4, 1m39s to 1m40s; false [a b] 5, 1s to 25s; ",
		throttled("a", flow.Running, 2, 1, 2), throttled("b", flow.Waiting, 7, 1, 99))
}

func TestAWaitWithNoErrorIsAnIncidentAndHasItsOwnClock(t *testing.T) {
	var r Recorder
	r.Observe(at(0), []flow.MappingStatus{{Name: "a", State: flow.Running}})
	if early := r.Observe(at(600), []flow.MappingStatus{{Name: "a", State: flow.Waiting, WaitingOn: flow.StageAck}}); len(early) > 0 {
		t.Errorf("%+v", early)
	}
	stalled := []flow.MappingStatus{{Name: "a", State: flow.Stalled, WaitingOn: flow.StageAck}}
	if got := r.Observe(at(610), stalled); len(got) != 1 || !got[0].Active || got[0].First != at(600) || stalled[0].Since != at(600) {
		t.Errorf("since %v: %+v", stalled[0].Since, got)
	}
}

func TestMemoryIsFixedOverDays(t *testing.T) {
	var r Recorder
	const seconds, spike, asleep = 2 * 86400, 2*86400 - 40_000, 2*86400 - 100
	m := flow.MappingStatus{Name: "a", State: flow.Running, EventsPerSecond: 7}
	var incidents []Incident
	for second := range seconds {
		m.Lag = 1
		if second == spike {
			m.Lag = 5000
		}
		if second%100 == 0 {
			m.Problems = []flow.Problem{{What: fmt.Sprint(second), Count: 1, First: at(second), Last: at(second)}}
			incidents = r.Observe(at(second), []flow.MappingStatus{m})
		}
		if second < asleep || second >= asleep+10 {
			r.Sample(at(second), []flow.MappingStatus{m})
		}
	}
	if len(incidents) != maxIncidents || len(r.incidents.latest) != maxIncidents || len(r.mappings["a"].counts) > 2 {
		t.Errorf("%d incidents, of %d causes, and %d counts", len(incidents), len(r.incidents.latest), len(r.mappings["a"].counts))
	}
	day := r.History("a", 24*time.Hour)
	peak := day.End.Add(time.Duration(slices.Index(day.Lag, 5000)+1-len(day.Lag)) * day.Step)
	if len(day.Lag) != points || slices.Min(day.Rate) != 7 || at(spike).Sub(peak) < 0 || at(spike).Sub(peak) >= day.Step {
		t.Errorf("the peak is at %v in %+v", peak, day)
	}
	if recent := r.History("a", time.Minute).Rate; slices.Index(recent, Unknown) != points-100 || recent[points-90] != 7 {
		t.Errorf("a gap reads %v", recent)
	}
}
