package wizard

import (
	"cmp"
	"errors"
	"os"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

// ask previews each text as it is typed, and applies the last at enter.
func (r *rows) ask(title, help, text string, change func(text string) shaping) tea.Cmd {
	return ui.Push(&ui.Prompt{
		Over: r, Title: title, Help: help, Input: ui.NewInput(text),
		Take: func(text string) (tea.Cmd, error) { return r.apply(change(strings.TrimSpace(text))) },
		Edited: func(text string) tea.Cmd {
			cfg, err := change(strings.TrimSpace(text)).applyTo(new(*r.draft), r.target, r.shaped.Position)
			if err != nil {
				return nil
			}
			return r.reshape(cfg)
		},
	})
}

// selectedColumn is the selected field's, as it is or as ticking would make it.
func (r *rows) selectedColumn() config.Column {
	c, chosen := r.tree.Selected().columns[0], r.chosen()
	if chosen.indexOf(c) < 0 {
		chosen = chosen.toggled([]config.Column{c}, r.shaped.Position)
	}
	return chosen.columns[chosen.indexOf(c)]
}

func (r *rows) askName() tea.Cmd {
	c := r.selectedColumn()
	return r.ask("Column name", "Snowflake puts it in upper case, unless it is in double quotes.", string(c.Name), func(text string) shaping {
		c.Name = config.Identifier(text)
		return r.chosen().with(c)
	})
}

func (r *rows) askType() tea.Cmd {
	const help = "Such as VARCHAR, NUMBER(12,2), BOOLEAN, DATE, TIMESTAMP_LTZ or VARIANT. " +
		"For a time that is a number, add its unit: TIMESTAMP_LTZ ms"
	c := r.selectedColumn()
	return r.ask("Type of "+string(c.Name), help, strings.TrimSpace(c.Type+" "+c.Unit), func(text string) shaping {
		c.Type, c.Unit = parseType(text)
		return r.chosen().with(c)
	})
}

func (r *rows) askFilter() tea.Cmd {
	const help = `A jq condition, such as .type != "heartbeat". Only what passes gets a row. Nothing lets all pass.`
	return r.ask("Filter", help, r.chosen().where, func(text string) shaping {
		s := r.chosen()
		s.where = text
		return s
	})
}

// askSplit proposes the list that is selected, or else the one that the events seem to be.
func (r *rows) askSplit() tea.Cmd {
	const help = "A jq expression, such as .items[]. Each of its values gets a row. " +
		"With ? after it, an event that has no such list is filtered."
	proposal := r.shaped.Split
	if selected := r.tree.Selected(); !selected.isGroup && selected.columns[0].Type == "ARRAY" {
		proposal = selected.columns[0].From + "[]"
	}
	return r.ask("Split", help, cmp.Or(r.chosen().split, proposal), func(text string) shaping { return r.chosen().withSplit(text) })
}

func (r *rows) askExpression() tea.Cmd {
	const help = "A jq expression, such as .items | length, .email | sha256, or $event.properties.tenant. " +
		"Then n names the column, and t gives its type."
	return r.ask("A column from an expression", help, "", func(text string) shaping {
		c, chosen := config.Column{Name: "VALUE", From: text, Type: "VARIANT"}, r.chosen()
		if text == "" || chosen.indexOf(c) >= 0 {
			return chosen
		}
		r.tree.Select(text)
		return chosen.toggled([]config.Column{c}, r.shaped.Position)
	})
}

func (r *rows) askFile() tea.Cmd {
	dir := r.host.Settings.Dir
	return ui.Push(&ui.Prompt{
		Over: r, Title: "Sample file", Input: ui.NewInput(""),
		Help:       "A file with one event on each line, or a capture. Nothing takes the sample from the source again.",
		Candidates: func(text string) []string { return ui.Paths(dir, text) },
		Take: func(text string) (tea.Cmd, error) {
			file := ui.If(strings.TrimSpace(text) != "", ui.Resolve(dir, strings.TrimSpace(text)))
			if _, err := os.Stat(file); file != "" && err != nil {
				return nil, errors.New("there is no such file; tab completes a path")
			}
			r.file = file
			return r.takeSample(), nil
		},
	})
}

func (r *rows) editFormat() tea.Cmd {
	f := r.form("Format", "How are the bodies written? Avro and Protobuf need a schema registry, or a schema file.")
	keys := []string{
		"format", "key_format", "registry.url", "registry.kind", "registry.username", "registry.password", "schema_file", "message",
	}
	for _, key := range keys {
		// Only Kafka has keys.
		if one := setting(r.source + "." + key); one.Path != "" {
			if strings.HasPrefix(key, "registry.") {
				one.label = "Registry: " + one.label
			}
			f.add(one)
		}
	}
	return ui.Push(f.add(f.done()))
}
