package config

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"evsnow/config/internal/envfile"
	"evsnow/config/internal/tomlfile"
)

// A Change is what saving would do to one file.
type Change struct {
	File string
	// HoldsSecrets says that the file is one that must not be shared.
	HoldsSecrets bool
	// Lines begin with "-" or "+", or with "@" where they say which part of the file follows.
	Lines []string
}

// Changes shows the lines that differ, with secrets masked. It shows no others: a comment may hold a secret too.
func (d *Draft) Changes() []Change {
	var changes []Change
	for _, file := range d.changedFiles() {
		mask := d.maskVariables
		if file == &d.files.toml {
			mask = maskTOML
		}
		before, after := mask(file.saved, file.text)
		changes = append(changes, Change{File: file.path, HoldsSecrets: file != &d.files.toml, Lines: diff(before, after)})
	}
	return changes
}

func diff(before, after string) (lines []string) {
	add := func(sign, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, sign+strings.TrimRight(line, "\r\n"))
		}
	}
	end := -1
	for _, edit := range udiff.Lines(before, after) {
		if above := before[:edit.Start]; edit.Start > end {
			place := fmt.Sprint("@line ", strings.Count(above, "\n")+1)
			startsWithHeader := strings.HasPrefix(strings.TrimSpace(before[edit.Start:edit.End]+edit.New), "[")
			if i := strings.LastIndex("\n"+above, "\n["); i >= 0 && !startsWithHeader {
				table, _, _ := strings.Cut(above[i:], "]")
				place += ", in " + strings.Trim(table, "[ ")
			}
			lines = append(lines, place)
		}
		add("-", before[edit.Start:edit.End])
		add("+", edit.New)
		end = edit.End
	}
	return lines
}

// maskTOML hides secrets and unknown keys, which may be secrets under a misspelt name.
func maskTOML(before, after string) (string, string) {
	mask := func(text string) string {
		document, _ := tomlfile.Parse(text) // A draft holds only text that parses.
		return document.Mask(masked, func(path string) bool {
			n, _ := schema().find(path)
			return n == nil || n.Secret || isKey(fmt.Sprint(document.Get(path))) && n.isSetting()
		})
	}
	return mask(before), mask(after)
}

// maskVariables hides all but the variables that are known to be harmless.
func (d *Draft) maskVariables(before, after string) (string, string) {
	harmless := map[string]bool{}
	cfg, _ := d.Load()
	for path := range cfg.Values {
		n, _ := schema().find(path)
		for _, name := range variablesOf(path) {
			harmless[name] = !n.Secret
		}
	}
	old := map[string]string{}
	before = envfile.Mask(before, func(name, raw string) string {
		if old[name] = raw; harmless[strings.ToUpper(name)] && !isKey(raw) {
			return raw
		}
		return masked
	})
	return before, envfile.Mask(after, func(name, raw string) string {
		switch was, existed := old[name]; {
		case harmless[strings.ToUpper(name)] && !isKey(raw):
			return raw
		case existed && was != raw:
			return masked + " (changed)"
		}
		return masked
	})
}
