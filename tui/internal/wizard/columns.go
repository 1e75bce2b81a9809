package wizard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

// A shaping is the settings that the Rows step edits. Its methods return changed copies.
type shaping struct {
	// columns are those that the user has chosen. Those of the position follow them in the file.
	columns      []config.Column
	where, split string
}

// sameSource reports whether two columns have the same value, whatever they are called.
func sameSource(a, b config.Column) bool { return a.From == b.From && a.Field == b.Field }

func (s shaping) indexOf(c config.Column) int {
	return slices.IndexFunc(s.columns, func(each config.Column) bool { return sameSource(each, c) })
}

func hasName(columns []config.Column, name config.Identifier) bool {
	return slices.ContainsFunc(columns, func(c config.Column) bool { return strings.EqualFold(c.Name.Bare(), name.Bare()) })
}

// toggled adds the columns that it lacks, or removes them all if it lacks none. A name that is taken gets a number.
func (s shaping) toggled(columns []config.Column, taken []config.Column) shaping {
	lacking := slices.DeleteFunc(slices.Clone(columns), func(c config.Column) bool { return s.indexOf(c) >= 0 })
	s.columns = slices.DeleteFunc(slices.Clone(s.columns), func(c config.Column) bool {
		return len(lacking) == 0 && shaping{columns: columns}.indexOf(c) >= 0
	})
	for _, c := range lacking {
		base, isQuoted := strings.CutSuffix(string(c.Name), `"`)
		for n := 2; hasName(s.columns, c.Name) || hasName(taken, c.Name); n++ {
			c.Name = config.Identifier(fmt.Sprint(base, "_", n, ui.If(isQuoted, `"`)))
		}
		s.columns = append(s.columns, c)
	}
	return s
}

// with puts a column in the place of the one with the same source, or adds it.
func (s shaping) with(c config.Column) shaping {
	s.columns = slices.Clone(s.columns)
	if i := s.indexOf(c); i >= 0 {
		s.columns[i] = c
	} else {
		s.columns = append(s.columns, c)
	}
	return s
}

var plainPath = regexp.MustCompile(`^(\.[A-Za-z_]\w*)+$`)

// withSplit keeps the value of each column, since . is the body only while there is no split. A column of the items goes with the split.
func (s shaping) withSplit(split string) shaping {
	const root, opening = "$root", "$root | ("
	before := s.columns
	s.columns = nil
	for _, c := range before {
		switch {
		case c.From == "" || (s.split == "") == (split == ""):
		case split != "" && plainPath.MatchString(c.From):
			c.From = root + c.From
		case split != "":
			c.From = opening + c.From + ")"
		case strings.HasPrefix(c.From, opening) && strings.HasSuffix(c.From, ")"):
			c.From = c.From[len(opening) : len(c.From)-1]
		case strings.HasPrefix(c.From, root) && plainPath.MatchString(c.From[len(root):]):
			c.From = c.From[len(root):]
		default:
			continue
		}
		s.columns = append(s.columns, c)
	}
	s.split = split
	return s
}

// parseType reads a type, which for a time may have its unit after it.
func parseType(text string) (columnType, unit string) {
	text = strings.ToLower(strings.TrimSpace(text))
	if i := strings.LastIndex(text, " "); i >= 0 && slices.Contains([]string{"s", "ms", "us", "ns"}, text[i+1:]) {
		text, unit = strings.TrimSpace(text[:i]), text[i+1:]
	}
	return strings.ToUpper(text), unit
}

// applyTo puts the shaping into the target at a path, and returns the settings. It changes nothing if that would make the target invalid.
func (s shaping) applyTo(d *config.Draft, target string, position []config.Column) (*config.Config, error) {
	draft, columns := *d, s.columns
	if len(columns) > 0 {
		columns = slices.Concat(columns, position)
	}
	err := errors.Join(draft.Set(target+".split", s.split), draft.Set(target+".where", s.where), draft.SetColumns(target, columns))
	if err != nil {
		return nil, err
	}
	cfg, err := draft.Load()
	problems, _ := errors.AsType[config.Problems](err)
	if i := slices.IndexFunc(problems, func(p config.Problem) bool { return strings.HasPrefix(p.Key, target+".") }); i >= 0 {
		return nil, errors.New(problems[i].Message)
	}
	*d = draft
	return cfg, nil
}

// A branch is one line of the tree of fields.
type branch struct {
	id, label string
	depth     int
	// columns are what ticking it adds: one for a field, and those of all its fields for an object.
	columns []config.Column
	isGroup bool
	note    string
}

// treeOf lists the whole body, the sample's fields, and then any chosen column that is for none of those.
func treeOf(whole config.Column, fields []ops.SampleField, chosen shaping) []branch {
	tree := []branch{{id: "whole", label: "the whole body", columns: []config.Column{whole}}}
	groups := map[string]int{}
	offered := shaping{columns: []config.Column{whole}}
	for _, f := range fields {
		if len(f.Path) == 0 {
			continue
		}
		for depth := range len(f.Path) - 1 {
			id := fmt.Sprintf("%q", f.Path[:depth+1])
			if _, exists := groups[id]; !exists {
				groups[id], tree = len(tree), append(tree, branch{id: id, label: f.Path[depth], depth: depth, isGroup: true})
			}
			tree[groups[id]].columns = append(tree[groups[id]].columns, f.Column)
		}
		depth := len(f.Path) - 1
		tree = append(tree, branch{id: f.Column.From, label: f.Path[depth], depth: depth, columns: []config.Column{f.Column}, note: f.Note})
		offered.columns = append(offered.columns, f.Column)
	}
	for _, c := range chosen.columns {
		if offered.indexOf(c) < 0 {
			tree = append(tree, branch{id: c.From + c.Field, label: c.From + c.Field, columns: []config.Column{c}})
		}
	}
	return tree
}
