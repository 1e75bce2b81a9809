package wizard

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

// A job is one line of the checklist.
type job struct {
	title string
	// begin runs on the console's goroutine, and its work in the background. Unless agreed, that changes nothing.
	begin func(agreed bool) (tea.Cmd, work)
	// editSettings goes to the step whose settings it tries.
	editSettings func() tea.Cmd

	outcome   outcome
	isSkipped bool
}

type work func(ctx context.Context, progress func(string)) outcome

// An outcome has a question, or else checks.
type outcome struct {
	// question is asked before anything is changed, with sql under it. yes is what enter then does.
	question, yes string
	sql           []string
	checks        []ops.Check
	// summary is for a job that has passed, and forAdministrator has statements that may fix one that has not.
	summary          string
	forAdministrator []string
}

func (o outcome) hasFailed() bool {
	return slices.ContainsFunc(o.checks, func(c ops.Check) bool { return c.Verdict == ops.Failed })
}

// A checklist does its jobs in turn. It stops at a question or a failure.
type checklist struct {
	jobs     []*job
	at       int
	task     ui.Task[outcome]
	progress atomic.Pointer[string]
	// dir is where the administrator's statements are saved.
	dir     string
	started bool
}

func (g *guide) checklist() ui.Screen {
	c := &checklist{jobs: g.jobs(), dir: g.host.Settings.Dir}
	return &ui.Page{Title: "Run", Content: c.content, Actions: c.keys, OnClose: c.task.Cancel, OnPoll: func() tea.Cmd {
		if c.started {
			return nil
		}
		c.started = true
		return c.start(false)
	}}
}

func (c *checklist) start(agreed bool) tea.Cmd {
	j := c.jobs[c.at]
	c.progress.Store(new(""))
	j.outcome = outcome{}
	cmd, do := j.begin(agreed)
	if do == nil {
		return cmd
	}
	return tea.Batch(cmd, c.task.StartThen(func(ctx context.Context) (outcome, error) {
		return do(ctx, func(text string) { c.progress.Store(&text) }), nil
	}, func() tea.Cmd {
		j.outcome = c.task.Result
		if j.outcome.question != "" || j.outcome.hasFailed() {
			return nil
		}
		c.at++
		return c.start(false)
	}))
}

func (c *checklist) keys() []ui.Key {
	j := c.jobs[c.at]
	if c.task.Running {
		return []ui.Key{ui.On("cancel", "cancel it", ui.Just(c.task.Cancel), "esc")}
	}
	skip := ui.On("skip", "skip it", func() tea.Cmd {
		j.isSkipped = true
		c.at++
		return c.start(false)
	}, "s").Unless(ui.If(c.at == len(c.jobs)-1, "That is the last line. q leaves, and the settings are saved."))
	keys := []ui.Key{ui.On("try again", "try again", func() tea.Cmd { return c.start(false) }, "enter"), skip}
	if j.outcome.question != "" {
		keys[0] = ui.On(j.outcome.yes, j.outcome.yes, func() tea.Cmd { return c.start(true) }, "enter")
	}
	if j.editSettings != nil {
		keys = append(keys, ui.On("edit", "go back to its settings", j.editSettings, "e"))
	}
	if statements := j.outcome.forAdministrator; statements != nil {
		text := strings.Join(statements, ";\n") + ";\n"
		keys = append(keys,
			ui.On("copy the SQL", "copy the administrator's statements", func() tea.Cmd { return ui.Send(ui.CopyMsg(text)) }, "y"),
			ui.On("save it", "save them in a file", func() tea.Cmd { return c.save(text) }, "w"))
	}
	return keys
}

// save never replaces a file.
func (c *checklist) save(statements string) tea.Cmd {
	file, err := os.CreateTemp(filepath.Join(c.dir, "."), "evsnow-admin-*.sql")
	if err == nil {
		_, err = file.WriteString(statements)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return ui.Flash(ui.Bad, err.Error())
	}
	return ui.Flash(ui.Good, "Saved as "+file.Name())
}

// shownVerdicts are those of the checks that are listed under their job.
var shownVerdicts = map[ops.Verdict]ui.Tone{ops.Failed: ui.Bad, ops.Warned: ui.Warn}

func (c *checklist) content(width int) (lines []string) {
	const titleWidth, indent = 24, "    "
	for i, j := range c.jobs {
		mark, tone, text := "·", ui.Faint, ""
		switch {
		case j.isSkipped:
			mark, text = "–", "skipped"
		case i < c.at:
			mark, tone, text = "✓", ui.Good, j.outcome.summary
		case i > c.at:
		case c.task.Running:
			mark, tone, text = "…", ui.Warn, *c.progress.Load()
		case j.outcome.hasFailed():
			mark, tone = "✗", ui.Bad
		default:
			mark, tone, text = "▸", ui.Accent, ui.If(j.outcome.question == "", "cancelled")
		}
		lines = append(lines, ui.Hang(tone.Bold(" "+mark+" "+ui.Fit(j.title, titleWidth)), ui.Plain, text, width)...)
		if j.isSkipped {
			continue
		}
		for _, check := range j.outcome.checks {
			if tone, isShown := shownVerdicts[check.Verdict]; isShown {
				lines = append(lines, ui.Hang(indent, tone, check.Name+": "+check.Detail, width)...)
				if check.Fix != "" {
					lines = append(lines, ui.Hang(indent+ui.Accent.Paint("→ "), ui.Plain, check.Fix, width)...)
				}
			}
		}
	}
	return append(lines, c.jobs[c.at].outcome.details(width)...)
}

// details stand under the whole list, for the job that it has stopped at.
func (o outcome) details(width int) (lines []string) {
	statements := o.sql
	if o.question != "" {
		lines = ui.Wrap(ui.Strong, "\n"+o.question, width)
	} else if o.hasFailed() && o.forAdministrator != nil {
		lines = ui.Wrap(ui.Strong, "\nAn administrator may have to run this. y copies it, and w saves it.", width)
		statements = o.forAdministrator
	}
	for _, statement := range statements {
		lines = append(lines, ui.Wrap(ui.Faint, statement+";", width)...)
	}
	return lines
}
