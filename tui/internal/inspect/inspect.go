// Package inspect has the screens that find events and prove tables: the event browser, what has not landed, and verify.
package inspect

import (
	"errors"
	"strings"
	"time"

	"evsnow/engine"
	"evsnow/internal/pipeline"
)

// A Run is what the screens look at. Its functions give what is true now, since an attached run can be restarted.
type Run struct {
	Pipeline func() pipeline.Pipeline
	Mapping  func(name string) engine.Mapping
	// CannotAct says why nothing may be sent and no warehouse woken, if that is so.
	CannotAct func() string
}

const placeHelp = "A time such as -90m, -2d or 2026-01-31T08:00:00Z; earliest; or"

// clock has the date only if that is not today.
func clock(at time.Time) string {
	if at = at.Local(); at.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format(time.DateTime)
}

// words turns a word of the JSON output into one for people.
func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// withoutFlags rewords an error of ops, which names the command's flags, for a screen.
func withoutFlags(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(flagWords.Replace(err.Error()))
}

var flagWords = strings.NewReplacer("--where: ", "", "--from", "From", "--to", "To", "with --partition", "too")
