package ops

import (
	"fmt"
	"slices"
	"strings"
)

// A StageState is how far a stage of a smoke run is.
type StageState string

// The states of a stage.
const (
	StageWaiting StageState = "waiting"
	StageDone    StageState = "done"
	StageFailed  StageState = "failed"
	StageUnseen  StageState = "not visible from here"
)

// A Stage is one step of the events' way.
type Stage struct {
	Name  string     `json:"name"`
	State StageState `json:"state"`
	// Events have got this far; Seconds is when the last did, from the start of sending.
	Events  int     `json:"events"`
	Seconds float64 `json:"seconds"`
}

// The stages, in order.
const (
	stageSent = iota
	stageReceived
	stageAppended
	stageDurable
	stageCheckpointed
	stageVisible
)

// A Rejected event is one that Snowflake refused.
type Rejected struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// A SmokeReport is what a smoke run has found.
type SmokeReport struct {
	Mapping string `json:"mapping"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	// Tag is in the body of each event, or in each of its items, under the key evsnow_smoke.
	Tag    string  `json:"tag"`
	Events int     `json:"events"`
	Stages []Stage `json:"stages"`
	// These list events by id.
	Missing    []string   `json:"missing"`
	Duplicated []string   `json:"duplicated"`
	Altered    []string   `json:"altered"`
	Rejected   []Rejected `json:"rejected"`
	// Notes say what went wrong, or what could not be checked.
	Notes []string `json:"notes"`
	// Result is "PASS", "FAIL", or empty while the run goes on.
	Result string `json:"result"`
}

// Findings puts what is wrong into lines for a person. Of each kind it names the first few events.
func (r SmokeReport) Findings() (lines []string) {
	const named = 5
	rejected := make([]string, len(r.Rejected))
	for i, e := range r.Rejected {
		rejected[i] = fmt.Sprintf("%s (%.200s)", e.ID, e.Reason)
	}
	labels := []string{"missing", "duplicated", "altered", "rejected"}
	for i, ids := range [][]string{r.Missing, r.Duplicated, r.Altered, rejected} {
		line := fmt.Sprintf("%d %s: %s", len(ids), labels[i], strings.Join(ids[:min(len(ids), named)], ", "))
		if len(ids) > named {
			line += ", …"
		}
		if len(ids) > 0 {
			lines = append(lines, line)
		}
	}
	return append(lines, r.Notes...)
}

// joinReports makes one report of those of the first few of some streams. It has a result only once all are there.
func joinReports(mapping string, reports []SmokeReport, streams int) SmokeReport {
	all := SmokeReport{
		Mapping: mapping, Result: "PASS",
		Missing: []string{}, Duplicated: []string{}, Altered: []string{}, Rejected: []Rejected{}, Notes: []string{},
	}
	var sources, targets, tags []string
	for _, r := range reports {
		sources, targets, tags = append(sources, r.Source), append(targets, r.Target), append(tags, r.Tag)
		all.Events += r.Events
		all.Missing, all.Duplicated = append(all.Missing, r.Missing...), append(all.Duplicated, r.Duplicated...)
		all.Altered, all.Rejected = append(all.Altered, r.Altered...), append(all.Rejected, r.Rejected...)
		for _, note := range r.Notes {
			all.Notes = append(all.Notes, r.Mapping+": "+note)
		}
		for _, stage := range r.Stages {
			i := slices.IndexFunc(all.Stages, func(s Stage) bool { return s.Name == stage.Name })
			if i < 0 {
				all.Stages = append(all.Stages, stage)
				continue
			}
			sum := &all.Stages[i]
			sum.Events, sum.Seconds = sum.Events+stage.Events, max(sum.Seconds, stage.Seconds)
			if sum.State != StageFailed && stage.State != StageDone {
				sum.State = stage.State
			}
		}
		if r.Result != "PASS" {
			all.Result = r.Result
		}
	}
	if len(reports) < streams {
		all.Result = ""
	}
	all.Source, all.Target, all.Tag = strings.Join(sources, "; "), strings.Join(targets, "; "), strings.Join(tags, " ")
	return all
}
