//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"

	"evsnow/engine/internal/standin/postgres"
	"evsnow/engine/internal/standin/snow"
)

const kib = 1024

func measureCPU() {
	s := newScene(sceneOptions{partitions: 8, events: 200_000, eventBytes: kib})
	defer s.close()
	r := interleave(s.floorCPU, s.productCPU(nil), s.productCPU(nil, "-c", "lean.toml"))
	show("floor, µs for each 1 KiB event", r[0])
	for i, row := range []string{"the evsnow row", "the lean row"} {
		show(row+", µs", r[i+1])
		ratio := r[i+1].over(r[0])
		judge(row+", in floors", ratio, ratio.median() <= 2, "at most 2")
	}
}

func measureMemory() {
	s := newScene(sceneOptions{partitions: 32, events: 200_000, eventBytes: kib})
	defer s.close()
	s.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusTooManyRequests})
	c := s.start(nil)
	defer c.kill()
	s.settle()
	peak := c.peakMB()
	judge("peak resident MB, 32 partitions, every append refused", fmt.Sprintf("%.0f", peak), peak <= 300, "at most 300")
}

func measurePostgres() {
	database, err := postgres.Start()
	if errors.Is(err, postgres.ErrNotInstalled) {
		show("skipped", err)
		return
	}
	check(err)
	defer func() { check(database.Close()) }()
	s := newScene(sceneOptions{partitions: 32, events: 400_000, eventBytes: kib})
	defer s.close()
	r := interleave(func() float64 { return s.throughput() }, func() float64 {
		var env []string
		for name, value := range must(database.NewDatabase()) {
			env = append(env, name+"="+value)
		}
		return s.throughput(env...)
	})
	show("events a second, 32 partitions, on SQLite", r[0])
	show("on Postgres", r[1])
	ratio := r[1].over(r[0])
	judge("Postgres against SQLite", ratio, ratio.median() >= 0.95, "at least 0.95")
}
