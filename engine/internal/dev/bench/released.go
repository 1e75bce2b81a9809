//go:build linux

package main

import (
	"log"
	"os"
	"path/filepath"
)

// releasedProgram returns an earlier build to compare with. If there is none, it says so.
func releasedProgram() (path string, found bool) {
	dir := os.Getenv("EVSNOW_RELEASED")
	if dir == "" || dir == "none" {
		show("skipped", "EVSNOW_RELEASED does not name a folder with an earlier evsnow")
		return "", false
	}
	return must(filepath.Abs(filepath.Join(dir, "evsnow"))), true
}

func compareHubCPU() {
	if released, found := releasedProgram(); found {
		s := newSetup(setupOptions{partitions: 8, events: 200_000, eventBytes: kib})
		defer s.close()
		s.compareCPU(released, s.hub.Produced(), func(group string) *child {
			return s.start([]string{"EVENTHUBNAME_1_CONSUMER_GROUP=" + group}, "--until-caught-up")
		})
	}
}

func compareKafkaCPU() {
	if released, found := releasedProgram(); found {
		s := newKafkaSetup(1, 8, 400_000)
		defer s.close()
		s.compareCPU(released, int64(s.records), func(string) *child { return s.run(nil, "--until-caught-up") })
	}
}

// compareCPU runs both builds at once, so that the machine's noise is the same for both. A hub needs a consumer group for each.
func (s *setup) compareCPU(released string, events int64, start func(group string) *child) {
	ratio := interleave(func() float64 {
		before := s.landed()
		s.evsnow = released
		earlier := start("second")
		s.evsnow = program("evsnow")
		ratio := start("$Default").cpuMicros() / earlier.cpuMicros()
		if got := s.landed() - before; got != 2*events {
			log.Panicf("%d of %d events landed", got, 2*events)
		}
		return ratio
	})[0]
	showWithGoal("CPU of this build against the earlier one", ratio, ratio.median() <= 1.03, "at most 1.03")
}
