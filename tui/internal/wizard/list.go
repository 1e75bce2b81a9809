package wizard

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

// A list offers values under its row, and is filtered by what is typed there.
// The user can type a value even while it loads, or if it fails.
type list struct {
	// isOfPaths says that it offers files. Otherwise load asks a service, again whenever one of the settings in dependsOn changes.
	isOfPaths bool
	load      func(context.Context, *config.Config) ([]string, error)
	dependsOn []string
	// takesSeveral says that the row has values with commas between them, of which the list is for the last.
	takesSeveral bool

	task      ui.Task[[]string]
	loadedFor string
	// cursor counts the offers from 1. At 0 none is chosen, so that enter keeps a new name as it is typed.
	cursor int
}

func settingsIn(table string) (paths []string) {
	for _, field := range config.Fields(table) {
		paths = append(paths, field.Path)
	}
	return paths
}

// listing offers Snowflake's objects of one kind, within those that other settings name.
func (r *row) listing(kind string, within ...string) *row {
	login := []string{connection + ".account", connection + ".user", connection + ".url"}
	if kind != "roles" {
		login = append(login, connection+".role")
	}
	r.list = &list{dependsOn: append(login, within...), load: func(ctx context.Context, cfg *config.Config) ([]string, error) {
		var names []config.Identifier
		for _, path := range within {
			name, _ := cfg.Values[path].Value.(string)
			if name == "" {
				return nil, nil
			}
			names = append(names, config.Identifier(name))
		}
		if kind == "roles" {
			// A role that may not be used would refuse the login, and so hide the others.
			withoutRole := *cfg
			withoutRole.Snowflake.Role, cfg = "", &withoutRole
		}
		return ops.ListObjects(ctx, cfg, kind, names...)
	}}
	return r
}

func (r *row) listingTopics(source string) *row {
	others := slices.DeleteFunc(settingsIn(source), func(path string) bool { return path == r.Path })
	r.list = &list{takesSeveral: true, dependsOn: others, load: func(ctx context.Context, cfg *config.Config) ([]string, error) {
		if len(cfg.KafkaSources[keyOf(source)].Brokers) == 0 {
			return nil, nil
		}
		return ops.ListTopics(ctx, cfg, keyOf(source))
	}}
	return r
}

// refresh asks the service, unless it has been asked with these settings.
func (l *list) refresh(w *wizard) tea.Cmd {
	state := w.state(l.dependsOn)
	if l.isOfPaths || state == l.loadedFor {
		return nil
	}
	l.loadedFor, l.cursor = state, 0
	return l.task.Start(withSettings(w, l.load))
}

// split returns the part of a row's text that the list is for, and what comes before that.
func (l *list) split(text string) (before, last string) {
	if !l.takesSeveral {
		return "", text
	}
	at := strings.LastIndexAny(text, ", ") + 1
	return text[:at], text[at:]
}

// offers are all the values until something is typed.
func (r *row) offers(w *wizard) []string {
	switch {
	case r.list == nil || (r.list.isOfPaths && !r.dirty):
		return nil
	case r.list.isOfPaths:
		return ui.Paths(w.host.Settings.Dir, r.editor.Text())
	case !r.dirty:
		return r.list.task.Result
	}
	_, typed := r.list.split(strings.ToLower(r.editor.Text()))
	typed = strings.Trim(typed, "*")
	lacksTyped := func(value string) bool { return !strings.Contains(strings.ToLower(value), typed) }
	return slices.DeleteFunc(slices.Clone(r.list.task.Result), lacksTyped)
}

// step moves through the offers, and reports false at either end.
func (r *row) step(w *wizard, by int) bool {
	if r.list == nil || r.list.cursor+by < 0 || r.list.cursor+by > len(r.offers(w)) {
		return false
	}
	r.list.cursor += by
	return true
}

// takeOffer reports whether the row needs more, as after a folder.
func (r *row) takeOffer(w *wizard) (needsMore bool) {
	offers := r.offers(w)
	if r.list == nil || r.list.cursor == 0 || r.list.cursor > len(offers) {
		return false
	}
	before, _ := r.list.split(r.editor.Text())
	offer := offers[r.list.cursor-1]
	r.put(before + offer)
	return r.list.isOfPaths && strings.HasSuffix(offer, string(filepath.Separator)) && strings.HasSuffix(r.Key, "_file")
}

// listLines are at most room lines, each beginning with indent.
func (r *row) listLines(w *wizard, indent string, width, room int) (lines []string) {
	if r.list == nil {
		return nil
	}
	offers, task := r.offers(w), &r.list.task
	switch {
	case task.Running:
		return []string{indent + ui.Warn.Paint("Listing… You can type meanwhile.")}
	case task.Err != nil:
		lines = ui.Hang(indent, ui.Faint, "No list, so type the name: "+task.Err.Error(), width)
		return lines[:min(len(lines), 2)]
	case len(offers) > room:
		room--
	}
	top := max(r.list.cursor-room, 0)
	for i := top; i < min(top+room, len(offers)); i++ {
		if line := indent + "· " + ui.Safe(offers[i]); i+1 == r.list.cursor {
			lines = append(lines, ui.Highlight(indent+ui.Accent.Bold("› "+ui.Safe(offers[i])), width))
		} else {
			lines = append(lines, line)
		}
	}
	if len(offers) > room {
		lines = append(lines, indent+ui.Faint.Paint("of "+ui.Number(len(offers))+"; typing filters them"))
	}
	return lines
}
