package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A Section is one part of the report, for people.
type Section struct {
	Title   string
	Outcome Outcome
	Lines   []string
}

// Sections has what needs a person last, where a terminal leaves it in view. None is empty.
func (r *Result) Sections() (sections []Section) {
	for _, s := range []Section{
		{Title: "Carried over", Outcome: Carried}, {Title: "Left out", Outcome: LeftOut}, {Title: "To do before the first run", Outcome: ToDo},
	} {
		for _, entry := range r.Settings {
			if entry.Outcome == s.Outcome {
				s.Lines = append(s.Lines, entry.Key+": "+entry.Detail)
			}
		}
		if s.Lines != nil {
			sections = append(sections, s)
		}
	}
	return append(sections, Section{Title: "Where the first run starts", Lines: []string{r.Start}})
}

// header keeps in the TOML what must not be forgotten.
func (r *Result) header() string {
	text := "# Imported from " + r.Tool + ".\n"
	for _, s := range r.Sections() {
		if s.Outcome != ToDo {
			continue
		}
		text += "# " + s.Title + ":\n"
		for _, line := range s.Lines {
			// A line break in a key must not end the comment.
			quoted := strconv.QuoteToGraphic(line)
			text += "#   " + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "\n"
		}
	}
	return text
}

// Save writes the TOML to a new file, and adds the variables to another. Either path may be empty. It replaces nothing.
func (r *Result) Save(tomlPath, envPath string) error {
	if _, err := os.Lstat(tomlPath); err == nil {
		return fmt.Errorf("%s is there already; name a new file", tomlPath)
	}
	if envPath != "" && len(r.Variables) > 0 {
		if err := r.saveVariables(envPath); err != nil {
			return err
		}
	}
	if tomlPath == "" {
		return nil
	}
	return write(tomlPath, r.TOML, os.O_EXCL, 0o644)
}

func (r *Result) saveVariables(path string) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.ContainsRune(string(old), 0) {
		return fmt.Errorf("%s is not UTF-8, so nothing can be added to it; name a new file", path)
	}
	var text string
	if len(old) > 0 && old[len(old)-1] != '\n' {
		text = "\n"
	}
	for _, v := range r.Variables {
		switch {
		case strings.Contains("\n"+string(old), "\n"+v.line()):
		case regexp.MustCompile(`(?im)^\W*?(export +)?` + v.Name + ` *=`).Match(withoutComments.ReplaceAll(old, nil)):
			return fmt.Errorf("%s gives %s another value; remove that line, or name a new file", path, v.Name)
		default:
			text += v.line()
		}
	}
	return write(path, text, os.O_APPEND, 0o600)
}

var withoutComments = regexp.MustCompile(`(?m)^\s*#.*$`)

func write(path, text string, flag int, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
