package console

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
	"evsnow/tui/internal/verdict"
)

func (m *Model) header() string {
	about := m.shown.about
	name := " " + ui.Accent.Bold("evsnow") + "  " + ui.Safe(about.Environment)
	if m.demo != nil {
		name = " " + ui.Accent.Bold("evsnow") + cmp.Or(ui.If(m.practice != nil, "  practice"), "  demo")
	}
	name += ui.Warn.Paint(ui.If(m.options.Monitor, "  read-only"))
	if age := time.Since(m.shown.Taken); m.isRemote() {
		tone := ui.Faint
		if age > pipeline.AnswerTimeout {
			tone = ui.Warn
		}
		name += tone.Paint(ui.If(m.options.Attach, "  attached") + ", " + ui.Age(age) + " old")
	}
	if len(m.shown.Mappings) == 0 {
		return ui.Spread(name, ui.Faint.Paint(ui.If(!m.shown.isOutside, "not running ")), m.width)
	}

	var events, bytes float64
	lag := int64(unknown)
	for _, mapping := range m.shown.Mappings {
		events, bytes = events+mapping.EventsPerSecond, bytes+mapping.BytesPerSecond
		if mapping.Lag >= 0 {
			lag = max(lag, 0) + mapping.Lag
		}
	}
	rate, lagText := "   "+ui.Strong.Paint(ui.Rate(events))+" ev/s", ui.If(lag >= 0, "   lag "+ui.Strong.Paint(ui.Number(lag)))
	// An extra is left out if it does not fit. The figures have a fixed width, so that extras do not flicker as those change.
	const figuresWidth = 30
	extras := []string{
		ui.If(about.Version != engine.Version(), "  run is "+about.Version),
		ui.If(!m.shown.isOutside, "  up "+ui.Age(m.shown.Taken.Sub(m.shown.Started))),
		"  " + about.Ends,
		ui.If(m.shown.name != "", "  "+m.shown.name),
	}
	for _, extra := range extras {
		if extra = ui.Safe(extra); ui.Width(name+extra)+figuresWidth <= m.width {
			name += ui.Faint.Paint(extra)
		}
	}
	const bytesWidth = 13
	if !m.shown.isOutside && ui.Width(name)+figuresWidth+bytesWidth <= m.width {
		rate += "   " + ui.Bytes(bytes) + "/s"
	}
	return ui.Spread(name, rate+lagText+" ", m.width)
}

func (m *Model) verdict() verdict.Verdict {
	shown := m.shown
	isBadSetting := func(in engine.Incident) bool { return in.Stage == settingsStage && in.Fatal }
	switch age := ui.Age(time.Since(shown.Taken)); {
	case errors.Is(shown.lost, pipeline.ErrGone):
		return verdict.Verdict{Tone: ui.Bad, What: "The run ended " + age + " ago; waiting for a new one", Safety: "Events stay in the source"}
	case shown.lost != nil:
		return verdict.Verdict{Tone: ui.Bad, What: "No news for " + age + ": " + shown.lost.Error()}
	case slices.ContainsFunc(shown.Incidents, isBadSetting):
		next := "4 lists them" + ui.If(!m.options.Monitor, ", and c edits")
		return verdict.Verdict{Tone: ui.Bad, What: "The settings have errors", Next: next}
	case shown.isOutside:
		return verdict.Verdict{Tone: ui.Faint, What: "State unknown: no run listens in state_dir, so only positions are seen"}
	}
	v := verdict.Of(shown.Snapshot)
	if m.options.Monitor && v.Next != "" {
		// Its other keys do not act here.
		v.Next = ui.If(len(shown.Incidents) > 0, "Press 4")
	}
	return v
}

// verdictLine shows the step bar instead while a guide is open. It is blank while there are no settings to run.
func (m *Model) verdictLine() string {
	for _, screen := range m.screens {
		if guide, ok := screen.(ui.Guide); ok {
			if bar := guide.StepBar(m.screens, m.width); bar != "" {
				return bar
			}
		}
	}
	if len(m.screens) > 0 && m.session.isBlank() && !m.isRemote() {
		return ui.Spaces(m.width)
	}
	var notLanded int64
	for i := range m.shown.Mappings {
		count, _ := panes.NotLanded(&m.shown.Mappings[i])
		notLanded += count
	}
	// Its keys are those of the main screen.
	keysAct := len(m.screens) == 0 && m.cannotAct() == ""
	v, right := m.verdict(), ui.If(notLanded > 0, "  "+ui.Number(notLanded)+" not landed"+ui.If(keysAct, " (n)")+" ")
	if len(m.screens) > 0 {
		v.Next = ""
	}
	// The mappings pane has that count too, so the verdict comes first.
	short := v
	short.Because = ""
	if ui.Width(short.Text(m.width))+ui.Width(right) >= m.width {
		right = ""
	}
	return ui.Spread(" "+v.Tone.Bold(v.Text(m.width-ui.Width(right)-1)), ui.Warn.Paint(right), m.width)
}
