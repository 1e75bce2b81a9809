package wizard

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

// A row is one line of a form: a setting, or with press a button.
type row struct {
	config.Field
	label string
	// shown is nil for a row that is always there.
	shown func() bool
	press func() tea.Cmd
	// hint stands in for a value while there is none.
	hint string
	// relatedPath is another setting whose errors are shown, and corrected, in this row.
	relatedPath string
	// also is another setting that takes the same text, and understands more of it.
	also string
	// isOptional says that enter passes over the row, and mustBeSeen that it never does.
	isOptional, mustBeSeen bool
	// list offers values. It is nil if there are none to offer.
	list *list
	// takesOnlyOffer says that enter takes a list's one value if nothing is typed.
	takesOnlyOffer bool
	// practice is the sandbox's value, which enter takes if nothing is typed.
	practice string

	editor ui.Input
	// dirty text has not reached the draft, because it is still being typed or because it is wrong.
	dirty bool
	err   error
}

func setting(path string) *row {
	field, _ := describe(path)
	r := &row{Field: field, label: field.Label, editor: ui.NewInput("")}
	if strings.HasSuffix(field.Key, "_file") || strings.HasSuffix(field.Key, "_dir") {
		r.list = &list{isOfPaths: true}
	}
	return r
}

func button(label, help string, press func() tea.Cmd) *row {
	return &row{label: label, Field: config.Field{Help: help}, press: press}
}

func (r *row) withHint(hint string) *row {
	r.hint = hint
	return r
}

func (r *row) optional(hint string) *row {
	r.isOptional = true
	return r.withHint(hint)
}

// needsInput reports whether the row still waits for its value.
func (r *row) needsInput(w *wizard) bool {
	return r.mustBeSeen || (r.press == nil && r.Choices == nil && !r.isOptional && w.text(r.Path) == "")
}

func (r *row) when(shown func() bool) *row {
	r.shown = shown
	return r
}

// sync shows what the draft has, unless that would wipe out what the user typed.
func (r *row) sync(w *wizard) {
	if r.press == nil && !r.dirty {
		r.editor.Set(w.draft.Text(r.Path))
	}
}

func (r *row) edit(press tea.KeyMsg) {
	if r.editor.Edit(press) {
		r.edited()
	}
}

func (r *row) put(text string) {
	r.editor.Set(text)
	r.edited()
}

func (r *row) edited() {
	r.dirty, r.err = true, config.Check(r.Path, r.editor.Text())
	if !r.Secret && token.MatchString(r.editor.Text()) {
		r.err = errors.New("this looks like a token; clear it with ctrl+u, and paste it into the token's field")
	}
	if r.list != nil {
		r.list.cursor = 0
	}
}

// cycle moves through the choices, among which is leaving the setting unset.
func (r *row) cycle(by int) {
	choices := append([]string{""}, r.Choices...)
	i := max(slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, r.editor.Text()) }), 0)
	r.editor.Set(choices[(i+by+len(choices))%len(choices)])
	r.dirty, r.err = true, nil
}

func (r *row) commit(w *wizard) {
	if r.dirty && r.err == nil {
		r.err = w.set(cmp.Or(ui.If(r.editor.Text() != "", r.also), r.Path), r.editor.Text())
		r.dirty = r.err != nil
	}
}

// errorText says what is wrong with the row, if anything.
func (r *row) errorText(w *wizard) string {
	switch {
	case r.err != nil:
		return r.err.Error()
	case r.dirty || r.press != nil:
		return ""
	case r.Required && cmp.Or(w.config.Values[r.Path].Value, any("")) == "" && r.editor.Text() == "":
		return "This is required."
	case r.relatedPath != "":
		return cmp.Or(w.problem(r.Path), w.problem(r.relatedPath))
	}
	return w.problem(r.Path)
}

// token matches Snowflake's own tokens, and any JWT.
var token = regexp.MustCompile(`^\s*(ver:\d+-|eyJ[\w-]{8})`)

// hidden also covers a connection string, a token or a key that was pasted into some other field.
func (r *row) hidden() bool {
	text := strings.ToLower(r.editor.Text())
	return r.Secret || strings.Contains(text, "sharedaccess") || strings.Contains(text, "private key-") || len(text) > 1000 ||
		token.MatchString(r.editor.Text())
}

// withMeaning adds the meaning of a choice that has none by itself.
func (r *row) withMeaning(text string) string {
	return text + ui.If(r.Choices != nil && text == "-1", " (the oldest event)")
}

func (r *row) value(w *wizard, width int, selected bool) string {
	text := r.withMeaning(r.editor.Text())
	var fallback string
	if text == "" {
		fallback = ui.Faint.Paint(ui.Safe(cmp.Or(r.withMeaning(w.text(r.Path)), ui.If(r.practice != "", "enter takes the sandbox's"), r.hint,
			ui.If(r.Choices != nil && selected, "not set"))))
	}
	switch {
	case selected && r.Choices != nil:
		return ui.Accent.Paint("‹ ") + ui.Safe(text) + fallback + ui.Accent.Paint(" ›")
	case r.hidden():
		// Always as many, so that not even the length shows.
		text = strings.Repeat("•", min(len(text), 1)*8)
		if selected {
			text += ui.Accent.Paint("▏")
		}
		return text + fallback
	case !selected:
		return ui.Safe(text) + fallback
	}
	return r.editor.View(width) + fallback
}

// origin says where the value comes from, when that is not where a change would seem to go.
func (r *row) origin(w *wizard) (string, ui.Tone) {
	switch from := w.config.Values[r.Path].From; {
	case from.Variable != "" && from.File == "":
		return from.Variable + " in the environment sets this. It overrides the files, so unset it for a change to act.", ui.Warn
	case from.Variable != "" && r.Secret:
		return "A secret: it is kept in " + filepath.Base(from.File) + ", as " + from.Variable + ".", ui.Faint
	case from.Variable != "":
		return fmt.Sprintf("From %s in %s, which overrides the TOML.", from.Variable, from.File), ui.Faint
	case strings.HasSuffix(from.File, "connections.toml"):
		return "From " + from.String() + ". A value here takes its place.", ui.Faint
	case r.Secret:
		return "A secret: it is saved in .env, which only you can read.", ui.Faint
	}
	return "", ui.Plain
}
