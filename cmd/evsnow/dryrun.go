package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"evsnow/config"
)

// A plannedRoute is what a dry run says of one mapping. What does not apply to it is left out.
type plannedRoute struct {
	Name          string         `json:"name"`
	SourceKey     string         `json:"source_key"`
	TargetKey     string         `json:"target_key"`
	Source        string         `json:"source"`
	ConsumerGroup string         `json:"consumer_group,omitempty"`
	Stream        string         `json:"stream,omitempty"`
	PollInterval  config.Seconds `json:"poll_interval_seconds,omitempty"`
	Login         string         `json:"login"`
	Start         string         `json:"starting_position,omitempty"`
	Target        string         `json:"target"`
	Account       string         `json:"account,omitempty"`
	Stage         string         `json:"stage,omitempty"`
	Pipe          string         `json:"pipe,omitempty"`
	Mode          string         `json:"channel_mode"`
	Channel       string         `json:"channel,omitempty"`
	Row           string         `json:"row_format,omitempty"`
	Columns       []string       `json:"columns,omitempty"`
	BatchSize     int            `json:"batch_size,omitempty"`
	BatchTimeout  config.Seconds `json:"batch_timeout_seconds"`
}

func planRoute(r config.Route) plannedRoute {
	source := r.Facts()
	p := plannedRoute{
		Name: r.Name, SourceKey: r.SourceKey, TargetKey: r.TargetKey, Source: source.Server + "/" + source.Name,
		ConsumerGroup: source.Group, Login: source.Login, Start: source.Start, Row: source.Row,
		Target: r.TargetName(), Mode: r.Mode(), BatchTimeout: r.Pacing.BatchTimeout,
	}
	if r.OTLP != nil {
		p.Stream, p.Account, p.PollInterval = r.EventTable.Stream.Stored(), r.EventTable.Account, r.EventTable.PollInterval
		p.Target, p.Login = r.OTLP.Brokers[0]+"/"+p.Target, r.OTLP.SecurityProtocol
		return p
	}
	p.addTarget(r)
	return p
}

func (p *plannedRoute) addTarget(r config.Route) {
	t := *r.Target
	if r.HasStreams() {
		t.Table = cmp.Or(t.Table, `"{table}"`)
		t.PipeName, t.StageName = cmp.Or(t.PipeName, template(r.Kafka.Naming.Pipe)), cmp.Or(t.StageName, template(r.Kafka.Naming.Stage))
	}
	p.Account = t.Account
	if p.BatchSize = t.BatchSize; t.Route != "streaming" {
		p.Stage = t.Stage().Stored()
	}
	if t.Route == "streaming" || t.Load == "snowpipe" {
		p.Pipe = t.Pipe().Stored()
	}
	if p.Mode == "elastic" {
		p.Channel = "ELASTIC"
	} else if p.Mode == "named" && r.Hub != nil {
		p.Channel = r.Channel("0")
	}
	for _, column := range t.Columns {
		p.Row, p.Columns = "", append(p.Columns, column.Name.Bare())
	}
}

// template keeps the case of a name's placeholders.
func template(name string) config.Identifier {
	if name == "" {
		return ""
	}
	return config.Identifier(`"` + name + `"`)
}

// after is empty if its text is.
func after(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

func (p plannedRoute) lines() [][]string {
	way, start := p.Mode, map[string]string{"-1": "the oldest event", "earliest": "the oldest event", "@latest": "new events", "latest": "new events"}[p.Start]
	if p.Mode == "named" {
		way += after("; partition 0 is ", p.Channel)
	}
	if start != "" {
		start += ", if there is no checkpoint"
	}
	batch := fmt.Sprintf("%d rows or %s", p.BatchSize, p.BatchTimeout.Duration())
	if p.Stream != "" {
		batch = fmt.Sprint("all that the stream has, every ", p.PollInterval.Duration())
	}
	return slices.DeleteFunc([][]string{
		{"  source", p.Source + after(", consumer group ", p.ConsumerGroup) + after(", through the stream ", p.Stream)},
		{"  login", p.Login},
		{"  start", start},
		{"  target", p.Target + after(", with the account ", p.Account) + after(", from the stage ", p.Stage) + after(", through the pipe ", p.Pipe)},
		{"  mode", way},
		{"  row", p.Row + strings.Join(p.Columns, ", ")},
		{"  batch", batch},
	}, func(line []string) bool { return line[1] == "" })
}

func (a *app) dryRun(cfg *config.Config) error {
	routes := []plannedRoute{}
	for _, r := range cfg.Routes {
		routes = append(routes, planRoute(r))
	}
	control := cfg.Control.Backend + ", in " + cfg.StateDir
	if c := cfg.Control; !cfg.UsesControl() && len(routes) > 0 {
		control = "in the sources themselves"
	} else if c.Backend != "sqlite" {
		control = fmt.Sprintf("%s, in %s.%s.%s", c.Backend, c.Database, c.Schema, c.Table)
	}
	return a.report(map[string]any{"mappings": routes, "checkpoints": control}, func() {
		for _, p := range routes {
			a.say("%s (%s -> %s)\n", p.Name, p.SourceKey, p.TargetKey)
			a.table(p.lines())
			a.say("\n")
		}
		a.say("Checkpoints: %s.\nThis was a dry run: nothing was contacted.\n", control)
	})
}
