package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evsnow/config/internal/envfile"
	"evsnow/config/internal/tomlfile"
)

// A Draft is the settings' files with changes that are not saved yet. Changes
// are made in place: comments, order and unknown keys stay as they are.
// A copy of a Draft is independent of it, and so serves as an undo.
type Draft struct {
	files    files
	document *tomlfile.Document
}

// Edit reads the files, which need not exist or be valid. They must parse, though; if not, the error is [Problems].
func Edit(options Options) (*Draft, error) {
	f, problems := readFiles(options, true)
	if len(problems) == 0 {
		problems = f.newLoader().errors
	}
	if len(problems) > 0 {
		return nil, problems
	}
	d := &Draft{files: f}
	return d, d.setTOML(f.toml.text)
}

// Load is [Load] for the files as they would be saved.
func (d *Draft) Load() (*Config, error) { return d.files.resolve() }

func (d *Draft) setTOML(text string) error {
	document, err := tomlfile.Parse(text)
	if err != nil {
		return fmt.Errorf("%s has something else at this key, so it must be changed in an editor", d.files.toml.path)
	}
	d.files.toml.text, d.document = text, document
	return nil
}

// envFiles are those that can hold a variable, the highest layer first.
func (d *Draft) envFiles() []*textFile {
	if d.files.envFile.path != "" {
		return []*textFile{&d.files.envFile, &d.files.dotEnv}
	}
	return []*textFile{&d.files.dotEnv}
}

// statement finds the line of a .env file that sets the setting.
func (d *Draft) statement(path string) (*textFile, envfile.Statement) {
	for _, file := range d.envFiles() {
		statements, _ := envfile.Parse(file.text)
		for _, name := range variablesOf(path) {
			var found envfile.Statement
			for _, s := range statements {
				if s.Name == name || (found.Name != name && strings.EqualFold(s.Name, name)) {
					found = s
				}
			}
			if found.Name != "" {
				return file, found
			}
		}
	}
	return nil, envfile.Statement{}
}

// Text returns what the files say of a setting, valid or not. It is empty if the setting is left to its default.
func (d *Draft) Text(path string) string {
	if file, s := d.statement(path); file != nil {
		variables := d.files.newLoader().variables
		return s.Value(func(name string) (string, bool) { v, ok := variables[name]; return v.value, ok })
	}
	if value := d.document.Get(path); value != nil {
		if n, _ := schema().find(path); n != nil && n.isSetting() && (n.Type == "array" || n.Type == "object") {
			if several, err := n.coerce(value); err == nil {
				value = several
			}
		}
		return fmt.Sprint(value)
	}
	return ""
}

// Set changes a setting to what someone typed or pasted; empty text unsets it. It changes the
// value where it now is. A new one goes into the TOML, unless it is a secret or its table lives in .env.
func (d *Draft) Set(path, text string) error {
	assignments, err := parseInput(path, text)
	if err != nil {
		return err
	}
	changed := *d
	for _, a := range assignments {
		if a.value == nil {
			err = changed.Remove(a.path)
		} else {
			err = changed.assign(a.path, a.value)
		}
		if err != nil {
			return err
		}
	}
	*d = changed
	return nil
}

// SetColumns replaces the columns of the target at a path. With none, it has its preset row again.
func (d *Draft) SetColumns(target string, columns []Column) error {
	path := join(target, "columns")
	if len(columns) == 0 {
		return d.Remove(path)
	}
	tables := make(tomlfile.Tables, len(columns))
	for i, c := range columns {
		members := [][2]string{{"name", string(c.Name)}, {"from", c.From}, {"field", c.Field}, {"type", c.Type}, {"unit", c.Unit}}
		tables[i] = slices.DeleteFunc(members, func(member [2]string) bool { return member[1] == "" })
	}
	return d.setTOML(d.document.Set(path, tables, false))
}

func (d *Draft) assign(path string, value any) error {
	n, _ := schema().find(path)
	names := variablesOf(path)
	file, s := d.statement(path)
	if file == nil && len(names) > 0 && (n.Secret || d.livesInEnvironment(parent(path))) {
		file, s.Name = d.envFiles()[0], names[0]
	}
	if file == nil {
		if pairs, ok := value.(Pairs); ok {
			value = map[string]string(pairs)
		}
		list, _ := schema().find(parent(parent(path)))
		return d.setTOML(d.document.Set(path, value, list.Items != nil))
	}
	file.text = envfile.Set(file.text, s.Name, fmt.Sprint(value))
	if _, err := n.accept(cmp.Or(d.document.Get(path), value)); n.Secret || err != nil {
		// Neither a secret nor a mistake is worth keeping underneath.
		return d.setTOML(d.document.Delete(path))
	}
	return nil
}

// livesInEnvironment reports whether a table should stay out of the TOML: the connection,
// which would have to be complete there, or a hub or a target that only variables define.
func (d *Draft) livesInEnvironment(table string) bool {
	if d.document.Line(table) > 0 || table == "" {
		return false
	}
	n, _ := schema().find(table)
	variables := d.files.newLoader().variables
	hasValue := func(name string) bool { return variables[name].value != "" }
	return table == connectionTable || len(n.Required) > 0 && slices.ContainsFunc(variablesOf(join(table, n.Required[0])), hasValue)
}

// Remove takes a setting, a table or an unknown key out of every file.
func (d *Draft) Remove(path string) error {
	settings := []string{path}
	for _, f := range Fields(path) {
		settings = append(settings, f.Path)
	}
	for _, setting := range settings {
		for _, name := range variablesOf(setting) {
			for _, file := range d.envFiles() {
				file.text = envfile.Unset(file.text, name)
			}
		}
	}
	return d.setTOML(d.document.Delete(path))
}

// Entries returns the paths of a collection's tables, and the path for one more.
func (d *Draft) Entries(collection string) (paths []string, next string) {
	n, _ := schema().find(collection)
	if n.Items != nil {
		for i := range tomlfile.Items(d.document.Get(collection)) {
			paths = append(paths, join(collection, strconv.Itoa(i)))
		}
		return paths, join(collection, strconv.Itoa(len(paths)))
	}

	cfg, _ := d.Load()
	tables, numbers := map[string]bool{}, map[string]bool{}
	for path := range cfg.Values {
		if _, key := schema().find(path); key != "" {
			tables[key] = tables[key] || strings.HasPrefix(path, collection+".")
			numbers[key[strings.LastIndex(key, "_")+1:]] = true
		}
	}
	maps.DeleteFunc(tables, func(_ string, here bool) bool { return !here })
	for _, key := range sortedKeys(tables) {
		paths = append(paths, join(collection, key))
	}
	// A number that no table of any kind has, or a new hub would be paired with an old target.
	number := 1
	for numbers[strconv.Itoa(number)] {
		number++
	}
	kind, _, _ := strings.Cut(collection, "_")
	return paths, join(collection, cmp.Or(n.Numbered, keyFor(kind)+"_")+strconv.Itoa(number))
}

// Changed reports whether there is anything to save.
func (d *Draft) Changed() bool { return len(d.changedFiles()) > 0 }

// changedFiles has the TOML last, since it may rely on the others.
func (d *Draft) changedFiles() []*textFile {
	return slices.DeleteFunc(append(d.envFiles(), &d.files.toml), func(f *textFile) bool { return f.text == f.saved })
}

// Save writes every file that has changed, or none. It refuses if someone else has changed one meanwhile.
func (d *Draft) Save() error {
	var staged []stagedFile
	defer func() {
		for _, s := range staged {
			s.discard()
		}
	}()
	for _, file := range d.changedFiles() {
		s, err := file.stage(file != &d.files.toml)
		if err != nil {
			return fmt.Errorf("%s %w. Nothing was saved", file.path, err)
		}
		staged = append(staged, s)
	}
	var errs []error
	for _, s := range staged {
		errs = append(errs, s.commit())
	}
	return errors.Join(errs...)
}
