//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"

	"evsnow/config"
	"evsnow/engine"
)

// writeProfile runs the engine on the usual kinds of rows, and merges the CPU profiles for the compiler.
func writeProfile(to string) {
	dir := must(os.MkdirTemp("", "evsnow-profile-"))
	defer func() { check(os.RemoveAll(dir)) }()
	var parts []string
	record := func(s *setup, name, settings string) {
		parts = append(parts, filepath.Join(dir, name))
		// The programs pace the garbage collector, and come to about this.
		c := s.command([]string{"GOGC=200"}, must(os.Executable()), "engine", settings, filepath.Join(dir, name))
		check(c.Start())
		c.wait()
	}
	hub := newShapedSetup(400_000, kib)
	record(hub, "shaped", "filtered.toml")
	record(hub, "evsnow", "")
	record(hub, "lean", "lean.toml")
	hub.close()
	topic := newKafkaSetup(1, 8, 400_000)
	record(topic.setup, "kafka", "")
	topic.close()

	merge := exec.Command("go", append([]string{"tool", "pprof", "-proto", "-output", to}, parts...)...)
	merge.Stderr = os.Stderr
	check(merge.Run())
}

// profiledEngine takes the file of settings, and the file for the profile.
func profiledEngine(args []string) {
	cfg := must(config.Load(config.Options{File: args[0], Environ: os.Environ()}))
	out := must(os.Create(args[1]))
	check(pprof.StartCPUProfile(out))
	check(engine.New(cfg, engine.Options{UntilCaughtUp: true}).Run(context.Background()))
	pprof.StopCPUProfile()
	check(out.Close())
}
