package main

import (
	"strings"

	"evsnow/engine"
)

// A summary is what one mapping did in a run.
type summary struct {
	Mapping  string       `json:"mapping"`
	Target   string       `json:"target"`
	State    engine.State `json:"state"`
	Received int64        `json:"received"`
	Durable  int64        `json:"durable"`
	Filtered int64        `json:"filtered"`
	Rows     int64        `json:"rows"`
	// Rejected counts rows, and is null where it was not checked.
	Rejected    *int64 `json:"rejected"`
	DeadLetters int64  `json:"dead_letters"`
	Expired     int64  `json:"expired"`
	// Lag is null where it is not known, and for a source that has no positions.
	Lag *int64 `json:"lag"`
	// WaitingLetters and WaitingRejected count all that has yet to land, also from earlier runs. Each is null where it is not known.
	WaitingLetters  *int64 `json:"waiting_dead_letters"`
	WaitingRejected *int64 `json:"waiting_rejected"`
	// AddedColumns are those that auto_columns has added.
	AddedColumns []addedColumn `json:"added_columns,omitempty"`
}

type addedColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (a *app) summarise(snapshot engine.Snapshot) error {
	summaries := []summary{}
	rows := [][]string{
		{"MAPPING", "TARGET", "STATE", "RECEIVED", "DURABLE", "FILTERED", "ROWS", "REJECTED", "DEAD LETTERS", "EXPIRED", "LAG"},
	}
	var received int64
	var failed bool
	for _, m := range snapshot.Mappings {
		s := summary{
			Mapping: m.Name, Target: m.Target, State: m.State, Received: m.Received, Durable: m.Durable, Filtered: m.Filtered, Rows: m.Rows,
			DeadLetters: m.DeadLetters, Expired: m.Expired, Lag: known(m.Lag),
			WaitingLetters: known(m.WaitingLetters), WaitingRejected: known(m.WaitingRejected),
		}
		for _, c := range m.AddedColumns {
			s.AddedColumns = append(s.AddedColumns, addedColumn{c.Name, c.Type})
		}
		rejected := "not checked"
		if m.RejectedChecked {
			s.Rejected, rejected = &m.Rejected, number(m.Rejected)
		}
		summaries = append(summaries, s)
		rows = append(rows, []string{
			m.Name, m.Target, string(m.State), number(m.Received), number(m.Durable), number(m.Filtered), number(m.Rows),
			rejected, number(m.DeadLetters), number(m.Expired), optional(s.Lag),
		})
		received += m.Received
		failed = failed || m.State == engine.Failed
	}
	return a.report(map[string]any{"mappings": summaries}, func() {
		// A run that failed before it moved anything has only its error to tell.
		if len(summaries) > 0 && (received > 0 || !failed) {
			a.table(rows)
		}
		for _, s := range summaries {
			a.sayWaiting(s.Mapping, s.WaitingLetters, s.WaitingRejected)
			var added []string
			for _, c := range s.AddedColumns {
				added = append(added, c.Name+" "+c.Type)
			}
			if added != nil {
				a.say("added to %s: %s\n", s.Target, printable(strings.Join(added, ", ")))
			}
		}
	})
}

// sayWaiting says nothing of a count that is 0 or not known.
func (a *app) sayWaiting(mapping string, letters, rejected *int64) {
	if letters != nil && *letters > 0 {
		a.say("%s has %s waiting, from any run; see evsnow dead-letters\n", mapping, count(int(*letters), "dead letter"))
	}
	if rejected != nil && *rejected > 0 {
		a.say("%s has %s waiting, from any run; see evsnow rejected\n", mapping, count(int(*rejected), "rejected row"))
	}
}
