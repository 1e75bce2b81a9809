// Package metrics serves the state of mappings to Prometheus and to health checks. It keeps no count of its own.
package metrics

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"evsnow/engine/internal/flow"
)

type mapping = flow.MappingStatus

// A Run is what one request is answered from.
type Run struct {
	Mappings      []mapping
	ReloadRefused bool
}

// A measure is one figure of each mapping. It is negative where it is not known, and is then left out.
type measure struct {
	*prometheus.Desc
	kind  prometheus.ValueType
	value func(*mapping) float64
}

func newMeasure[N int | int64 | float64](name, help string, value func(*mapping) N) measure {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	desc := prometheus.NewDesc("evsnow_"+name, help, []string{"mapping"}, nil)
	return measure{desc, kind, func(m *mapping) float64 { return float64(value(m)) }}
}

var measures = []measure{
	newMeasure("events_received_total", "Events read from the source.", func(m *mapping) int64 { return m.Received }),
	newMeasure("events_durable_total", "Events that are durable in the target.", func(m *mapping) int64 { return m.Durable }),
	newMeasure("events_filtered_total", "Events that had no row. They are not among the durable ones.",
		func(m *mapping) int64 { return m.Filtered }),
	newMeasure("rows_made_total", "Rows made of the events that were read.", func(m *mapping) int64 { return m.Rows }),
	newMeasure("events_expired_total", "Events that expired in the source before they were read.",
		func(m *mapping) int64 { return m.Expired }),
	newMeasure("dead_letters_total", "Events that were kept as dead letters.", func(m *mapping) int64 { return m.DeadLetters }),
	newMeasure("errors_total", "Errors, with every repeat.", func(m *mapping) int64 { return m.ProblemCount }),
	newMeasure("rows_rejected_total", "Rows that Snowflake rejected. It is absent until they have been checked.", func(m *mapping) int64 {
		if !m.RejectedChecked {
			return -1
		}
		return m.Rejected
	}),
	newMeasure("events_per_second", "Events read in each of the last few seconds.", func(m *mapping) float64 { return m.EventsPerSecond }),
	newMeasure("bytes_per_second", "Bytes of rows made in each of the last few seconds.",
		func(m *mapping) float64 { return m.BytesPerSecond }),
	newMeasure("lag_events",
		"Events in the source that are not durable. It is absent until it is known, and for a source that has no positions.",
		func(m *mapping) int64 {
			if len(m.Partitions) == 0 || slices.ContainsFunc(m.Partitions, unopened) {
				return -1
			}
			return m.Lag
		}),
	newMeasure("behind_seconds", "The age of the oldest event that has been read but is not durable.",
		func(m *mapping) float64 { return m.Behind.Seconds() }),
	newMeasure("pending_acks", "Batches that a position has yet to pass.", func(m *mapping) (n int) {
		for _, p := range m.Partitions {
			n += p.PendingCount
		}
		return n
	}),
	newMeasure("pending_ack_age_seconds", "How long the oldest of them has waited.", func(m *mapping) (age float64) {
		for _, p := range m.Partitions {
			if len(p.Pending) > 0 {
				age = max(age, time.Since(p.Pending[0].Since).Seconds())
			}
		}
		return age
	}),
	newMeasure("buffer_bytes", "Bytes held for events that are not durable.", func(m *mapping) int { return m.BufferedBytes }),
	newMeasure("buffer_limit_bytes", "The most that the mapping may hold, if no other needs any.",
		func(m *mapping) int { return m.BufferLimit }),
}

var (
	build = prometheus.NewDesc("evsnow_build_info", "Always 1.", []string{"version"}, nil)
	state = prometheus.NewDesc("evsnow_mapping_state", "1 for the state that the mapping is in, and 0 for the others.",
		[]string{"mapping", "state"}, nil)
	reloadRefused = prometheus.NewDesc("evsnow_reload_refused", "1 from a reload that is refused until one is not.", nil, nil)
	partitionLag  = prometheus.NewDesc("evsnow_partition_lag_events", "The lag of a partition that this process reads.",
		[]string{"mapping", "partition"}, nil)
	states = []flow.State{
		flow.Starting, flow.Running, flow.Waiting, flow.Stalled, flow.Paused, flow.Draining, flow.Stopped, flow.Failed,
	}
)

// unopened reports whether a partition of this process has no channel yet, so that its position is not known.
func unopened(p flow.PartitionStatus) bool { return p.Channel == "" && p.State != flow.Elsewhere }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func collect(out chan<- prometheus.Metric, m *mapping) {
	add := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		if value >= 0 {
			out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{m.Name}, labels...)...)
		}
	}
	for _, each := range measures {
		add(each.Desc, each.kind, each.value(m))
	}
	for _, s := range states {
		add(state, prometheus.GaugeValue, oneIf(s == m.State), string(s))
	}
	for _, p := range m.Partitions {
		if p.Channel != "" {
			add(partitionLag, prometheus.GaugeValue, float64(p.Lag), p.ID)
		}
	}
}

// Handler serves /metrics, /healthz and /readyz. Each request takes one snapshot of the mappings.
func Handler(version string, snapshot func() Run) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(build, prometheus.GaugeValue, 1, version)
		run := snapshot()
		out <- prometheus.MustNewConstMetric(reloadRefused, prometheus.GaugeValue, oneIf(run.ReloadRefused))
		for _, m := range run.Mappings {
			collect(out, &m)
		}
	}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var troubles []string
		for _, m := range snapshot().Mappings {
			if m.State == flow.Failed || m.State == flow.Stalled {
				troubles = append(troubles, m.Name+": "+string(m.State))
			}
		}
		answer(w, troubles)
	})
	return mux
}

func answer(w http.ResponseWriter, troubles []string) {
	if troubles != nil {
		http.Error(w, strings.Join(troubles, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // If this fails, the client has gone.
}

// A collector describes no metric in advance, since mappings come and go.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }
