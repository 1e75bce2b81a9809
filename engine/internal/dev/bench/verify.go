//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func measureVerify() {
	const events, partitions, holes = 1_000_000, 32, 10
	s := newSetup(setupOptions{partitions: partitions, eventBytes: kib, keepsRows: true})
	defer s.close()
	// All the commands have one state folder.
	env := s.command(nil, s.evsnow).Env
	deliver := func(events int) (cpuMicros float64) {
		s.fill(events, kib)
		c := s.command(nil, s.evsnow, "run", "-c", "lean.toml", "--until-caught-up")
		c.Env = env
		check(c.Start())
		return c.cpuMicros()
	}
	moving := deliver(events / 4)
	part := s.verify(env, events/4, 0)
	moving += deliver(events - events/4)
	whole := s.verify(env, events, 0)
	showWithGoal("SQL statements, 1,000,000 events, whole", whole.statements, whole.statements <= 20, "at most 20")
	reportPeak("verifying them", whole.peakMB, smallEventsMB)
	show("CPU for four times the range", fmt.Sprintf("%.2f times", whole.cpuMicros/part.cpuMicros))
	show("time for four times the range, with the stand-ins'", fmt.Sprintf("%.2f times", whole.seconds/part.seconds))
	show("CPU beside that of the run that moved them", fmt.Sprintf("%.2f times", whole.cpuMicros/moving))

	var conditions []string
	for n := range holes {
		conditions = append(conditions, fmt.Sprintf("(PARTITION_ID = '%d' AND SEQUENCE_NUMBER = %d)", 3*n, 3000*n+7))
	}
	s.Snow.Exec("DELETE FROM DB.PUBLIC.LEAN WHERE " + strings.Join(conditions, " OR "))
	holed := s.verify(env, events, holes)
	showWithGoal("SQL statements, with ten holes in ten partitions", holed.statements, holed.statements <= 60, "at most 60")
	reportPeak("finding them", holed.peakMB, smallEventsMB)
}

type verifyCost struct {
	statements                 int
	peakMB, cpuMicros, seconds float64
}

// verify looks at what a run has delivered, and makes sure of the result.
func (s *setup) verify(env []string, checked, missing int64) (cost verifyCost) {
	c := s.command(nil, s.evsnow, "verify", "-c", "lean.toml", "--json")
	c.Env, c.Stderr = env, nil
	before, began := s.Snow.Requests(snow.Query), time.Now()
	check(c.Start())
	for ; ; time.Sleep(20 * time.Millisecond) {
		// A process that has ended has no peak.
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid)))
		if !peakResident.Match(status) {
			break
		}
		cost.peakMB = peakIn(status)
	}
	_ = c.Wait() // The report says more.
	cost.statements, cost.cpuMicros, cost.seconds = s.Snow.Requests(snow.Query)-before, c.usedMicros(), time.Since(began).Seconds()
	var report ops.VerifyReport
	check(json.Unmarshal(c.output.Bytes(), &report))
	if m := report.Mappings[0]; m.Checked != checked || m.Missing != missing || m.Landed != checked-missing {
		log.Panicf("%+v", m)
	}
	return cost
}
