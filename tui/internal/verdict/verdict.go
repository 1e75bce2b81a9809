// Package verdict says in one line what is wrong with a run, for how long, whether data is safe, and what to press.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evsnow/engine"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
)

// A Verdict is a few short sentences. Any but What may be empty.
type Verdict struct {
	Tone ui.Tone
	What string
	// Safety says whether data is safe, and Because why. Next says what to press.
	Safety, Because, Next string
}

// marks tell the tones apart without colour.
var marks = map[ui.Tone]string{ui.Good: "●", ui.Accent: "◐", ui.Faint: "○", ui.Warn: "▲", ui.Bad: "✗"}

// Text is the longest wording that fits a width. If none does, What is cut.
func (v Verdict) Text(width int) string {
	what := marks[v.Tone] + " " + ui.Safe(v.What) + "."
	rest := sentence(v.Safety+ui.If(v.Because != "", ": "+v.Because)) + sentence(v.Next)
	if ui.Width(what+rest) > width {
		rest = sentence(v.Safety) + sentence(v.Next)
	}
	return ui.Fit(what, min(ui.Width(what), max(width-ui.Width(rest), width/2))) + rest
}

func sentence(text string) string { return ui.If(text != "", " "+ui.Safe(text)+".") }

// The words for data that is safe, and the key to the causes.
const (
	nothingLost   = "Nothing is lost"
	staysInSource = "events stay in the source"
	pressErrors   = "Press 4"
)

// retentionWarning is the share of what a source keeps, from which unread events are in danger.
const retentionWarning = 0.75

// Of gives the most urgent thing that is true of a run.
func Of(run engine.Snapshot) Verdict {
	if len(run.Mappings) == 0 {
		return Verdict{Tone: ui.Faint, What: "No mapping is running", Next: "R starts them, and c configures"}
	}
	for _, judge := range []func(engine.Snapshot) (Verdict, bool){failed, waiting, draining, starting, paused, behind} {
		if v, isTrue := judge(run); isTrue {
			return withRetention(v, run)
		}
	}
	return withRetention(healthy(run), run)
}

// A group is some of a run's mappings.
type group []engine.Mapping

func matching(run engine.Snapshot, match func(engine.Mapping) bool) group {
	return slices.DeleteFunc(slices.Clone(run.Mappings), func(m engine.Mapping) bool { return !match(m) })
}

func inState(run engine.Snapshot, states ...engine.State) group {
	return matching(run, func(m engine.Mapping) bool { return slices.Contains(states, m.State) })
}

// withVerb names the group, and adds the verb that suits its number.
func (g group) withVerb(one, several string) string {
	if len(g) == 1 {
		return g[0].Name + " " + one
	}
	return ui.Count(len(g), "mapping") + " " + several
}

// longest is the one that has been in its state for the longest.
func (g group) longest() engine.Mapping {
	return slices.MinFunc(g, func(a, b engine.Mapping) int { return a.Since.Compare(b.Since) })
}

func (g group) age(run engine.Snapshot) string { return ui.Age(run.Taken.Sub(g.longest().Since)) }

// withRetention replaces a verdict's statement that data is safe, if events have expired or soon may.
func withRetention(v Verdict, run engine.Snapshot) Verdict {
	// A loss is in the verdict for this long. After that, the incident and the mapping's page still have it.
	const recent = 10 * time.Minute
	for _, in := range run.Incidents {
		// That stage also has the warnings of a Snowflake stream, which has lost nothing yet.
		hasLost := func(m engine.Mapping) bool { return m.Expired > 0 && slices.Contains(in.Mappings, m.Name) }
		if in.Stage == "retention" && slices.ContainsFunc(run.Mappings, hasLost) && run.Taken.Sub(in.Last) < recent {
			because := fmt.Sprintf("those of %s expired unread, %s ago", panes.Who(in.Mappings), ui.Age(run.Taken.Sub(in.Last)))
			return Verdict{ui.Bad, v.What, "Events are lost", because, pressErrors}
		}
	}
	g := matching(run, func(m engine.Mapping) bool { return m.RetentionUsed >= retentionWarning && !keepsUp(m) })
	if len(g) == 0 {
		return v
	}
	worst := slices.MaxFunc(g, func(a, b engine.Mapping) int { return cmp.Compare(a.RetentionUsed, b.RetentionUsed) })
	safety := fmt.Sprintf("Lag is %.0f%% of retention", 100*worst.RetentionUsed)
	return Verdict{ui.Bad, v.What, safety, "events of " + worst.Name + " may expire unread", v.Next}
}

func failed(run engine.Snapshot) (Verdict, bool) {
	g := inState(run, engine.Failed)
	if len(g) == 0 {
		return Verdict{}, false
	}
	what := g.withVerb("failed", "failed") + " " + g.age(run) + " ago"
	return Verdict{ui.Bad, what, "Events stay in the source", "", "4 says why; r restarts"}, true
}

// awaited names what a mapping waits for, and says why that loses nothing.
func awaited(m engine.Mapping) (what, because string) {
	switch m.WaitingOn {
	case "connect", "open":
		return "a connection", staysInSource
	case "receive", "events", "heads", "topics":
		return "the source", "reading goes on from the same place"
	case "checkpoint", "ownership":
		return "the checkpoint store", "delivery goes on"
	case "schema":
		return "the schema registry", staysInSource
	case "dead letter":
		return "room for dead letters", staysInSource
	}
	if m.Mode == "otlp" {
		return "the OTLP target", staysInSource
	}
	return "Snowflake", staysInSource
}

func waiting(run engine.Snapshot) (Verdict, bool) {
	all := inState(run, engine.Waiting, engine.Stalled)
	if len(all) == 0 {
		return Verdict{}, false
	}
	what, because := awaited(all.longest())
	g := slices.DeleteFunc(all, func(m engine.Mapping) bool { other, _ := awaited(m); return other != what })
	v := Verdict{ui.Warn, g.withVerb("has", "have") + " waited " + g.age(run) + " for " + what, nothingLost, because, pressErrors}
	if len(inState(run, engine.Stalled)) > 0 {
		v.Tone = ui.Bad
	}
	return v, true
}

func draining(run engine.Snapshot) (Verdict, bool) {
	if g := inState(run, engine.Draining); len(g) > 0 {
		return Verdict{ui.Warn, "Draining for " + g.age(run), nothingLost, "what was read is being made durable", ""}, true
	}
	return Verdict{Tone: ui.Faint, What: "The run has stopped"}, len(inState(run, engine.Stopped)) == len(run.Mappings)
}

func starting(run engine.Snapshot) (Verdict, bool) {
	g := inState(run, engine.Starting)
	if len(g) == 0 {
		return Verdict{}, false
	}
	return Verdict{Tone: ui.Accent, What: g.withVerb("has", "have") + " been starting for " + g.age(run)}, true
}

func paused(run engine.Snapshot) (Verdict, bool) {
	g := inState(run, engine.Paused)
	if len(g) == 0 {
		return Verdict{}, false
	}
	what, next := fmt.Sprintf("%d of %d paused for %s", len(g), len(run.Mappings), g.age(run)), "P resumes"
	if len(g) < len(run.Mappings) {
		what, next = what+ui.If(len(g) == 1, ": "+g[0].Name), "p on its row resumes"
	}
	return Verdict{ui.Warn, what, nothingLost, staysInSource, next}, true
}

func behind(run engine.Snapshot) (Verdict, bool) {
	if g := matching(run, func(m engine.Mapping) bool { return paceOf(m).growth > 0 }); len(g) > 0 {
		var growth float64
		for _, m := range g {
			growth += paceOf(m).growth
		}
		what := fmt.Sprintf("%s behind by %s events a second", g.withVerb("falls", "fall"), ui.Rate(max(growth, 1)))
		return Verdict{ui.Warn, what, nothingLost, staysInSource, ""}, true
	}
	g := matching(run, func(m engine.Mapping) bool { return !keepsUp(m) })
	var lag int64
	var left time.Duration
	for _, m := range g {
		lag, left = lag+m.Lag, max(left, paceOf(m).left)
	}
	what := g.withVerb("is", "are") + " catching up: " + ui.Count(lag, "event") + ui.If(left > 0, ", about "+ui.Age(left)+" left")
	return Verdict{Tone: ui.Accent, What: what, Safety: nothingLost}, len(g) > 0
}

// activeErrors leaves out advice, which lasts as long as the settings do.
func activeErrors(run engine.Snapshot) (count int) {
	for _, in := range run.Incidents {
		if in.Active && in.Stage != "advice" && in.Stage != "settings" {
			count++
		}
	}
	return count
}

func healthy(run engine.Snapshot) Verdict {
	v := Verdict{Tone: ui.Good, What: group(run.Mappings).withVerb("keeps", "keep") + " up"}
	if slices.ContainsFunc(run.Mappings, func(m engine.Mapping) bool { return m.Lag < 0 || m.State != engine.Running }) {
		// Nothing says how much waits in a queue.
		v.What = inState(run, engine.Running).withVerb("is", "are") + " running"
	}
	if count := activeErrors(run); count > 0 {
		v.What, v.Next = v.What+", with "+ui.Count(count, "active error"), pressErrors
	}
	return v
}
