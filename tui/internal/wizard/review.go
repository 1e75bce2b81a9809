package wizard

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

// review shows what saving would change. It calls saved after a save.
func (w *wizard) review(saved func() tea.Cmd) *ui.Page {
	w.presetSession()
	var warnings []string
	for _, change := range w.draft.Changes() {
		if change.HoldsSecrets {
			warnings = append(warnings, gitWarning(change.File))
		}
	}

	var failure error
	page := &ui.Page{Title: "Review"}
	page.Content = func(width int) []string { return w.reviewLines(width, failure, warnings) }
	page.Actions = func() []ui.Key {
		if len(w.errors) > 0 {
			fixFirst := func() tea.Cmd { return ui.Push(w.fix(w.errors[0])) }
			return []ui.Key{ui.On("go to the first error", "go to the first error", fixFirst, "enter")}
		}
		redo := ui.On("redo my changes", "read the files again, and make the same changes", ui.Just(func() { failure = w.redo() }), "r")
		return []ui.Key{ui.On("save", "save", func() tea.Cmd {
			failure = w.draft.Save()
			if failure != nil {
				return ui.Flash(ui.Bad, "Not saved.")
			}
			w.base, w.changes = *w.draft, nil
			return saved()
		}, "enter"), redo.Unless(ui.If(failure == nil, "That is only for files that have changed meanwhile."))}
	}
	return page
}

func (w *wizard) reviewLines(width int, failure error, warnings []string) (lines []string) {
	if failure != nil {
		lines = ui.Hang(ui.Bad.Bold("error: "), ui.Plain, failure.Error(), width)
		const advice = "r reads the files again, and makes your changes in them. You then see the new differences."
		lines = append(lines, ui.Wrap(ui.Plain, advice, width)...)
	} else if len(w.errors) == 0 {
		lines = ui.Hang(ui.Good.Bold("✓ "), ui.Plain, "The schema and its rules accept these settings. enter saves them.", width)
	}
	for _, p := range w.errors {
		lines = append(lines, ui.Hang(ui.Bad.Bold("error: "), ui.Plain, p.String(), width)...)
	}
	warnings = slices.Clone(warnings)
	for _, p := range w.config.Warnings {
		warnings = append(warnings, p.String())
	}
	for _, warning := range warnings {
		if warning != "" {
			lines = append(lines, ui.Hang(ui.Warn.Bold("warning: "), ui.Plain, warning, width)...)
		}
	}
	changes := w.draft.Changes()
	if len(changes) == 0 {
		return append(lines, "Nothing has changed.")
	}
	for _, change := range slices.Backward(changes) {
		lines = append(lines, ui.Heading(change.File)...)
		for _, line := range change.Lines {
			switch sign, text := line[:1], line[1:]; sign {
			case "@":
				lines = append(lines, ui.Wrap(ui.Faint, text, width)...)
			case "+":
				lines = append(lines, ui.Hang(ui.Good.Paint("+ "), ui.Good, text, width)...)
			default:
				lines = append(lines, ui.Hang(ui.Bad.Paint("- "), ui.Bad, text, width)...)
			}
		}
	}
	return lines
}

// gitWarning is empty unless the file is in a repository that does not ignore it.
func gitWarning(path string) string {
	check := exec.Command("git", "check-ignore", "--quiet", "--", filepath.Base(path))
	check.Dir = cmp.Or(filepath.Dir(path), ".")
	if exit, ok := errors.AsType[*exec.ExitError](check.Run()); ok && exit.ExitCode() == 1 {
		return "git would commit " + path + ", which holds secrets. Add it to .gitignore."
	}
	return ""
}
