package importer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"evsnow/config"
)

// A step of a path is .name, ['name'] or [0].
const stepSyntax = `\s*(?:\.([A-Za-z_]\w*)|\[\s*'([^']*)'\s*\]|\[\s*"([^"]*)"\s*\]|\[\s*(\d+)\s*\])`

var (
	step       = regexp.MustCompile(stepSyntax)
	plainPath  = regexp.MustCompile(`^(\w+)((?:` + stepSyntax + `)+)$`)
	assignment = regexp.MustCompile(`(?s)^(target(?:` + stepSyntax + `)+)\s*=\s*(?P<value>.*)$`)
	literal    = regexp.MustCompile(`^(?:'((?:[^']|'')*)'|(-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false|null))$`)
	jqName     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// A place is where an expression reads or writes.
type place struct {
	// part is payload or headers, and is empty if the text is no plain path.
	part string
	// first is the name of the first step within the part. steps has them all, as jq writes them.
	first string
	steps []string
}

func parsePath(text, root string) (p place) {
	found := plainPath.FindStringSubmatch(text)
	if found == nil || found[1] != root {
		return p
	}
	for i, each := range step.FindAllStringSubmatch(found[2], -1) {
		name := each[1] + each[2] + each[3]
		switch {
		case i == 0:
			p.part = name
			continue
		case each[4] != "":
			p.steps = append(p.steps, ".["+each[4]+"]")
		case jqName.MatchString(name):
			p.steps = append(p.steps, "."+name)
		default:
			p.steps = append(p.steps, "."+quoted(name))
		}
		if i == 1 {
			p.first = name
		}
	}
	return p
}

func (p place) isHeader() bool { return p.part == "headers" && len(p.steps) == 1 && p.first != "" }

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // Any text encodes.
	return string(encoded)
}

// jqValue translates the right side of an assignment to the payload. It is empty for what is not plain.
func jqValue(text string) string {
	from := parsePath(text, "source")
	switch constant := literal.FindStringSubmatch(text); {
	case hasReference(text):
		return ""
	case from.part == "payload":
		return "$in" + strings.Join(from.steps, "")
	case from.isHeader() && !strings.HasPrefix(from.first, "solace_"):
		return "$event.properties" + from.steps[0]
	case constant == nil:
		return ""
	case constant[2] != "":
		return constant[2]
	default:
		return quoted(strings.ReplaceAll(constant[1], "''", "'"))
	}
}

// expressions makes headers of those for headers, and RECORD_CONTENT of those for the payload.
func (w workflow) expressions() {
	headers := map[string]string{}
	addHeader := func(key, name, from string) {
		if name == "scst_targetDestination" {
			w.toDo(key, "a mapping has one table, so every message goes to that of %s", strings.TrimSuffix(w.target, "."))
			return
		}
		headers[name] = from
		w.note(key, Carried, w.source+"headers")
	}
	var content []string
	for _, entry := range w.children(w.own + ".transform.expressions") {
		key, to, value := w.first(entry, entry+".transform"), place{}, ""
		if found := assignment.FindStringSubmatch(w.get(key)); found != nil {
			to, value = parsePath(found[1], "target"), strings.TrimSpace(found[assignment.SubexpIndex("value")])
		}
		switch from := parsePath(value, "source"); {
		case to.isHeader() && (from.isHeader() || to.first == "scst_targetDestination"):
			addHeader(key, to.first, from.first)
		case to.part == "payload" && jqValue(value) != "" && to.steps == nil:
			content = []string{jqValue(value)}
			w.note(key, Carried, w.target+"columns")
		case to.part == "payload" && jqValue(value) != "":
			if content == nil {
				content = []string{"null"}
			}
			content = append(content, strings.Join(to.steps, "")+" = "+jqValue(value))
			w.note(key, Carried, w.target+"columns")
		default:
			w.toDo(key, "only plain paths are carried over, so the rows differ; write this in jq, in %scolumns", w.target)
		}
	}
	const former = ".transform-headers.expressions"
	for _, name := range w.under(w.own + former) {
		key := w.own + former + "." + name
		if from := parsePath("source."+w.get(key), "source"); from.isHeader() {
			addHeader(key, name, from.first)
		}
		w.toDo(w.own+former, "this form also passes every other header on; add those that you want to %sheaders", w.source)
	}
	w.noteRemaining(ToDo, "only plain paths are carried over, so the rows differ; write this in jq, in "+w.target+"columns",
		w.own+former, w.own+".transform-payloads")
	if len(headers) > 0 {
		w.document.set(w.source+"headers", headers)
	}
	w.setContent(content)
	w.leaveOut("JSON is found by itself, and any other payload is kept as it is", w.own+".transform")
}

// setContent takes a first value, and the assignments to it.
func (w workflow) setContent(content []string) {
	if len(content) == 0 || (len(content) == 1 && content[0] == "$in") {
		return
	}
	for i, column := range []config.Column{
		{Name: "RECORD_CONTENT", From: ". as $in | " + strings.Join(content, " | ")}, {Name: "RECORD_METADATA", Field: "metadata"},
	} {
		ours := fmt.Sprint(w.target, "columns.", i, ".")
		w.document.set(ours+"name", string(column.Name))
		w.document.set(ours+"type", "VARIANT")
		if column.From != "" {
			w.set(w.own+".transform", ours+"from", column.From)
		} else {
			w.document.set(ours+"field", column.Field)
		}
	}
}
