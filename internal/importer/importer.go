// Package importer turns the settings of another tool into evsnow's.
//
// A file is read into flat keys. A tool's translation takes the keys that it knows, and says what became of
// each. The rest are listed too, so none is dropped in silence. No secret is in the TOML, the report or an error.
package importer

import (
	"fmt"
	"slices"
)

// An Outcome is what became of a setting.
type Outcome string

// The outcomes. ToDo needs a person before the first run.
const (
	Carried Outcome = "carried"
	LeftOut Outcome = "left_out"
	ToDo    Outcome = "to_do"
)

// An Entry is about one of the other tool's settings. Its key may be one that the file lacks.
type Entry struct {
	Key     string  `json:"key"`
	Outcome Outcome `json:"outcome"`
	// Detail is where it went, or why it did not.
	Detail string `json:"detail"`
}

// A Variable gives a setting that is a secret, or that the other tool took from its environment.
type Variable struct {
	Name string `json:"name"`
	// From is the other tool's key.
	From string `json:"from"`
	// line returns its line for .env. It is a function so that printing a Variable cannot show it.
	line func() string
}

// A Result is one file's translation.
type Result struct {
	Tool      string     `json:"tool"`
	TOML      string     `json:"toml"`
	Settings  []Entry    `json:"settings"`
	Variables []Variable `json:"variables"`
	// Start says where the first run will begin.
	Start string `json:"start"`
}

// A tool is one whose files can be imported.
type tool struct {
	name string
	// owns reports whether the settings are this tool's.
	owns func(*settings) bool
	// translate returns where the first run will start.
	translate func(*builder) (start string, _ error)
}

var tools = []tool{sqlload, connector, microIntegration}

// Read translates a file. It connects to nothing.
func Read(path string) (*Result, error) {
	theirs, err := readSettings(path)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	i := slices.IndexFunc(tools, func(t tool) bool { return t.owns(theirs) })
	if i < 0 {
		return nil, fmt.Errorf("%s is of no tool that evsnow knows; it takes SQLLoad's TOML, the JSON or properties of "+
			"Snowflake's Kafka connector, and the application.yml of Solace's Micro-Integration for Snowflake", path)
	}
	b := newBuilder(theirs)
	start, err := tools[i].translate(b)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	b.keepLoginWhole()
	result := &Result{Tool: tools[i].name, Settings: b.entries(), Variables: append([]Variable{}, b.variables...), Start: start}
	result.TOML = result.header() + b.document.String()
	return result, nil
}
