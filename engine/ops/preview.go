package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// PreviewOptions say which events to look at.
type PreviewOptions struct {
	// Mapping is empty for every mapping. Lines are for one mapping, so they need it if there are several.
	Mapping string
	// File, Lines and Subject are as in [SendOptions]. With a file or lines, at most a schema registry is connected to.
	// With neither, the source is read.
	File    string
	Lines   io.Reader
	Subject string
	// Count is how many of each mapping's newest events to read, or of a file's first. For a file, 0 is all of them.
	Count int

	// kept, if set, is read in place of the source.
	kept *[]flow.DeadLetter
}

// A PreviewedEvent is an event, and what a run would make of it.
type PreviewedEvent struct {
	Mapping   string `json:"mapping"`
	Partition string `json:"partition"`
	Sequence  int64  `json:"sequence"`
	// Outcome is rows, filtered or dead_letter. Only a dead letter has a Reason.
	Outcome string            `json:"outcome"`
	Rows    []json.RawMessage `json:"rows"`
	Reason  string            `json:"reason"`

	// Line is its number in a file of lines, or 0. Body is the start of its body, and nil for a tombstone.
	Line int    `json:"-"`
	Body []byte `json:"-"`
	// Columns are those of the mapping. A row has no key for a VARIANT that is NULL.
	Columns []config.Column `json:"-"`
	// AutoColumns are those that auto_columns would add for all the mapping's events, to a table that has none yet.
	AutoColumns []config.Column `json:"-"`
}

// Preview shapes events as a run would, and writes nothing anywhere. If one mapping cannot be read, it returns the others' events too.
func Preview(ctx context.Context, cfg *config.Config, options PreviewOptions) ([]PreviewedEvent, error) {
	services, done := open(cfg)
	defer done()
	newTransform := func(r config.Route, partition string) (flow.Transform, error) {
		return checkedTransform(ctx, services, r, partition, sink.InNewTable)
	}
	events, routes := []PreviewedEvent{}, map[string]config.Route{}
	err := options.each(ctx, services, newTransform, func(e shapedEvent) error {
		routes[e.Mapping] = e.route
		shown := e.PreviewedEvent
		shown.Outcome, shown.Rows = "rows", []json.RawMessage{}
		for row := range bytes.Lines(e.rows) {
			shown.Rows = append(shown.Rows, bytes.TrimSuffix(row, []byte("\n")))
		}
		if e.Reason != "" {
			shown.Outcome = "dead_letter"
		} else if len(e.rows) == 0 {
			shown.Outcome = "filtered"
		}
		events = append(events, shown)
		return nil
	})
	added := map[string][]config.Column{}
	for name, r := range routes {
		added[name] = services.PreviewedColumns(r)
	}
	for i := range events {
		events[i].AutoColumns = added[events[i].Mapping]
	}
	return events, err
}

// A Suggestion is columns that fit some events.
type Suggestion struct {
	// TOML is the setting columns, for the mapping's target.
	TOML string `json:"toml"`
	// Events counts those that were read, and DeadLetters those of them that no columns could make rows of.
	Events      int `json:"events"`
	DeadLetters int `json:"dead_letters"`
	// Warnings say what else must change before every event has its rows.
	Warnings []string `json:"warnings"`
}

// Suggest infers columns from the items that one mapping's split and where give. It reads the events that [Preview] would.
func Suggest(ctx context.Context, cfg *config.Config, options PreviewOptions) (Suggestion, error) {
	s := Suggestion{Warnings: []string{}}
	r, err := onlyRoute(cfg, options.Mapping, "columns are for one mapping")
	if err != nil {
		return s, err
	}
	var suggester wire.Suggester
	var hasItems bool
	var firstFailure string
	services, done := open(cfg)
	defer done()
	newTransform := func(r config.Route, partition string) (flow.Transform, error) {
		return services.ItemTransform(ctx, r, partition, &suggester)
	}
	err = options.each(ctx, services, newTransform, func(e shapedEvent) error {
		s.Events++
		hasItems = hasItems || len(e.rows) > 0
		if e.Reason != "" {
			s.DeadLetters++
		}
		if e.Reason != "" && firstFailure == "" {
			firstFailure = e.Place() + ": " + e.Reason
		}
		return suggester.Add(e.rows)
	})
	switch {
	case err != nil:
		return s, err
	case s.Events == 0:
		return s, errors.New("there is no event to suggest columns from; give some with --file")
	case !hasItems && s.DeadLetters == 0:
		return s, errors.New("every event is filtered, so none can suggest columns; change where, or read more with --count")
	case !hasItems:
		return s, fmt.Errorf("no event has an item to suggest columns from; %s", firstFailure)
	case s.DeadLetters > 0:
		s.Warnings = append(s.Warnings,
			fmt.Sprintf("%d of the %d events would be dead letters with any columns; %s", s.DeadLetters, s.Events, firstFailure))
	}
	s.TOML, s.Warnings = suggester.Suggest(r).TOML(), append(s.Warnings, conflicts(cfg, r)...)
	return s, nil
}

// conflicts names the settings that the suggested columns would not work with.
func conflicts(cfg *config.Config, r config.Route) (warnings []string) {
	for _, path := range slices.Sorted(maps.Keys(cfg.Values)) {
		value := cfg.Values[path].Value
		isRaw := strings.HasPrefix(path, r.SourcePath+".") && strings.HasSuffix(path, ".format") && value == "raw"
		isPreset := path == r.TargetPath+".row_format" && value != nil
		if isPreset || (isRaw && !splitsOrFilters(r)) {
			warnings = append(warnings, fmt.Sprintf("%s is %q; remove it when you add these columns", path, value))
		}
	}
	return warnings
}

func splitsOrFilters(r config.Route) bool {
	split, where := wire.SinkKind(r).Items(r)
	return split != "" || where != ""
}

// Place names the event for a person: its line, or its partition and sequence number.
func (e PreviewedEvent) Place() string {
	if e.Line > 0 {
		return fmt.Sprint("line ", e.Line)
	}
	return fmt.Sprint(e.Partition, " #", e.Sequence)
}

func onlyRoute(cfg *config.Config, mapping, why string) (config.Route, error) {
	routes, err := selected(cfg, mapping)
	if err != nil {
		return config.Route{}, err
	}
	if len(routes) > 1 {
		var names []string
		for _, r := range routes {
			names = append(names, r.Name)
		}
		return config.Route{}, fmt.Errorf("%s; choose one with --mapping: %s", why, strings.Join(names, ", "))
	}
	return routes[0], checkHasColumns(routes[0])
}

func checkHasColumns(r config.Route) error {
	if wire.SinkKind(r).Columns == nil || wire.SourceKind(r).EventOf == nil {
		return fmt.Errorf("%s fills no table, so it has no rows to preview, and its source cannot be looked at without consuming it; "+
			"evsnow smoke tries such a mapping", r.Name)
	}
	return nil
}

// A shapedEvent shares no memory with its source. It has no Outcome and no Rows yet.
type shapedEvent struct {
	PreviewedEvent
	route  config.Route
	time   time.Time
	offset string
	rows   []byte
}

// A transformMaker makes the transform for one partition.
type transformMaker func(r config.Route, partition string) (flow.Transform, error)

func (o PreviewOptions) each(
	ctx context.Context, services *wire.Services, newTransform transformMaker, visit func(shapedEvent) error,
) error {
	if o.File != "" || o.Lines != nil {
		return o.eachInFile(ctx, services, newTransform, visit)
	}
	if o.kept != nil {
		return o.eachKept(services, newTransform, visit)
	}
	return o.eachInSources(ctx, services, newTransform, visit)
}

// keptBodyBytes is more of a body than a screen shows.
const keptBodyBytes = 2 << 10

func startOf(body []byte) []byte { return append([]byte{}, body[:min(len(body), keptBodyBytes)]...) }

// shape returns an error only if a service has failed, which says nothing of the event.
func shape(r config.Route, transform flow.Transform, e *event.Event) (shapedEvent, error) {
	shaped := shapedEvent{route: r, time: e.Time, offset: e.Offset}
	shaped.Mapping, shaped.Partition, shaped.Sequence, shaped.Columns = r.Name, e.Partition, e.Sequence, wire.Columns(r)
	if e.Body.Type != event.NullType {
		shaped.Body = startOf(e.Body.Bytes)
	}
	rows, _, err := transform.AppendRows(nil, e)
	if failed, ok := errors.AsType[*flow.Prerequisite](err); ok {
		return shaped, failed.Err
	}
	if err != nil {
		shaped.Reason = err.Error()
	} else {
		shaped.rows = rows
	}
	return shaped, nil
}

func checkedTransform(
	ctx context.Context, services *wire.Services, r config.Route, partition string, columns sink.ColumnStore,
) (flow.Transform, error) {
	transform, err := services.TransformWith(ctx, r, partition, columns)
	return sizeChecker{transform, wire.SinkKind(r).CheckSize}, err
}

// A sizeChecker refuses an event whose rows do not fit in one request, as a run does.
type sizeChecker struct {
	flow.Transform
	check func(rows []byte, count int) error
}

func (c sizeChecker) AppendRows(dst []byte, e *event.Event) ([]byte, int, error) {
	out, rows, err := c.Transform.AppendRows(dst, e)
	if err == nil {
		err = c.check(out[len(dst):], rows)
	}
	if err != nil {
		return dst, 0, err
	}
	return out, rows, nil
}
