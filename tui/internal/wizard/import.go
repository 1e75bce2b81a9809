package wizard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/internal/importer"
	"evsnow/tui/internal/ui"
)

var outcomeTones = map[importer.Outcome]ui.Tone{
	importer.ToDo: ui.Warn, importer.LeftOut: ui.Plain, importer.Carried: ui.Faint, "": ui.Plain,
}

// askToImport is for a folder with no pipeline, since an import makes a whole file.
func (w *wizard) askToImport(over ui.Screen) tea.Cmd {
	dir := w.host.Settings.Dir
	return ui.Push(&ui.Prompt{
		Over: over, Title: "File to import", Input: ui.NewInput(""),
		Help:       "sqlload.toml, the Kafka connector's JSON or properties, or the Micro-Integration's application.yml. Tab completes a path.",
		Candidates: func(text string) []string { return ui.Paths(dir, text) },
		Take: func(text string) (tea.Cmd, error) {
			result, err := importer.Read(ui.Resolve(dir, strings.TrimSpace(text)))
			if err != nil {
				return nil, err
			}
			return ui.Push(w.importPage(result)), nil
		},
	})
}

func (w *wizard) importPage(result *importer.Result) ui.Screen {
	settings := w.host.Settings
	file, variables := cmp.Or(settings.File, filepath.Join("config", "evsnow.toml")), cmp.Or(settings.EnvFile, ".env")
	save := func() tea.Cmd {
		if err := result.Save(ui.Resolve(settings.Dir, file), ui.Resolve(settings.Dir, variables)); err != nil {
			return ui.Flash(ui.Bad, err.Error())
		}
		return w.host.Imported()
	}
	return &ui.Page{
		Title:   "Import from " + result.Tool,
		Actions: func() []ui.Key { return []ui.Key{ui.On("save", "save the settings", save, "enter")} },
		Content: func(width int) []string {
			lines := ui.Wrap(ui.Strong, "Nothing is saved yet. enter writes "+file+", and puts any secrets in "+variables+".", width)
			for _, section := range slices.Backward(result.Sections()) {
				lines = append(lines, ui.Heading(section.Title)...)
				for _, line := range section.Lines {
					lines = append(lines, ui.Hang("· ", outcomeTones[section.Outcome], line, width)...)
				}
			}
			return lines
		},
	}
}
