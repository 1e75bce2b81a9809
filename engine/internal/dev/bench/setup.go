//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

// A setup is a hub full of events, and a Snowflake that only counts rows.
type setup struct {
	*standin.Cloud
	hub *hubs.Hub
	dir string
	env []string
	// evsnow is the program that start runs.
	evsnow string
}

type setupOptions struct {
	partitions, events, eventBytes int
	tls, keepsRows                 bool
}

// target begins the settings of the one target.
const target = "[snowflake_configs.SNOWFLAKE_1]\n"

func newSetup(o setupOptions) *setup {
	account := snow.Options{KeepRows: -1}
	if o.keepsRows {
		account = snow.Options{}
	}
	s := &setup{Cloud: must(standin.Start(o.tls, account)), dir: must(os.MkdirTemp("", "evsnow-bench-"))}
	s.evsnow = program("evsnow")
	s.hub = s.Hubs.CreateHub("orders", hubs.HubOptions{Partitions: o.partitions, Groups: []string{"second"}})
	s.Snow.CreateTable("DB", "PUBLIC", "ORDERS", standin.WideColumns...)
	s.Snow.CreateTable("DB", "PUBLIC", "LEAN", standin.LeanColumns...)
	for name, value := range s.Variables(s.write("key.p8", s.KeyPEM)) {
		s.env = append(s.env, name+"="+value)
	}
	s.env = append(s.env, "CONTROL_TABLE_BACKEND=sqlite", "EVENTHUBNAME_1=orders", "EVENTHUBNAME_1_CONSUMER_GROUP=$Default",
		"SNOWFLAKE_1_DATABASE=DB", "SNOWFLAKE_1_SCHEMA=PUBLIC")
	if o.tls {
		s.env = append(s.env, "EVSNOW_CA_FILE="+s.write("ca.pem", s.CertificatePEM))
	}
	s.write("config/evsnow.toml", []byte(target+"table_name = 'ORDERS'\n"))
	s.write("lean.toml", []byte(target+"table_name = 'LEAN'\n"+standin.LeanRow))
	s.fill(o.events, o.eventBytes)
	return s
}

func (s *setup) write(name string, content []byte) string {
	check(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	check(os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	return filepath.Join(s.dir, name)
}

func (s *setup) fill(events, size int) {
	random, partitions := mathrand.New(mathrand.NewPCG(uint64(s.hub.Produced()), 0)), s.hub.Partitions()
	for n := range events {
		must(s.hub.Publish(partitions[n%len(partitions)], amqp.NewMessage(sample.Order(random, strconv.Itoa(n), size))))
	}
}

func (s *setup) close() {
	check(s.Close())
	check(os.RemoveAll(s.dir))
	*s = setup{}
	debug.FreeOSMemory()
}

// A child is a program under measurement.
type child struct {
	*exec.Cmd
	output bytes.Buffer
}

// command gives each run a state folder and channels of its own, so that it starts at the oldest event.
func (s *setup) command(env []string, program string, args ...string) *child {
	c := &child{Cmd: exec.Command(program, args...)}
	run := rand.Text()
	c.Dir, c.Env = s.dir, slices.Concat(s.env, []string{"EVSNOW_STATE_DIR=" + run, "EVSNOW_CLIENT_ID=" + run}, env)
	c.Stdout, c.Stderr = &c.output, &c.output
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return c
}

func program(name string) string { return must(filepath.Abs(filepath.Join(*binDir, name))) }

func (s *setup) start(env []string, args ...string) *child {
	c := s.command(env, s.evsnow, append([]string{"run"}, args...)...)
	check(c.Start())
	return c
}

func (s *setup) awaitReceivers() {
	for s.hub.Receivers() < len(s.hub.Partitions()) {
		time.Sleep(20 * time.Millisecond)
	}
}

// cpu is the child's time so far, to the nanosecond.
func (c *child) cpu() (total time.Duration) {
	for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", c.Process.Pid))) {
		total += time.Duration(must(strconv.ParseInt(string(bytes.Fields(must(os.ReadFile(thread)))[0]), 10, 64)))
	}
	return total
}

func (c *child) wait() {
	if err := c.Wait(); err != nil {
		log.Panicf("%v: %v\n%s", c.Path, err, &c.output)
	}
}

func (c *child) kill() {
	check(c.Process.Kill())
	_ = c.Wait() // It says that the child was killed.
}

// cpuMicros waits for the child, and counts all the CPU time of its life.
func (c *child) cpuMicros() float64 {
	c.wait()
	return c.usedMicros()
}

func (c *child) usedMicros() float64 {
	return float64((c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Microseconds())
}

func (s *setup) microsPerEvent(c *child) float64 { return c.cpuMicros() / float64(s.hub.Produced()) }

// startFloor runs one of the floors in a process of its own.
func (s *setup) startFloor(name string, args ...string) *child {
	c := s.command(nil, must(os.Executable()), append([]string{name}, args...)...)
	check(c.Start())
	return c
}

func (s *setup) floorCPU() float64 { return s.microsPerEvent(s.startFloor("hub", "orders")) }

// productCPU measures evsnow's CPU time for each event, and checks that every event landed.
func (s *setup) productCPU(args ...string) func() float64 {
	return func() float64 {
		// Each run opens channels of its own, and a pipe has room for only 2,000.
		defer s.Snow.ExpireChannels()
		before := s.landed()
		micros := s.microsPerEvent(s.start(nil, append(args, "--until-caught-up")...))
		if got := s.landed() - before; got != s.hub.Produced() {
			log.Panicf("%d of %d events landed", got, s.hub.Produced())
		}
		return micros
	}
}

// throughput is the steady rate of a run: it leaves out the first tenth of the events, and the last.
func (s *setup) throughput(env ...string) float64 {
	before, total := s.hub.Delivered(), s.hub.Produced()
	defer s.start(env).kill()
	reach := func(events int64) (int64, time.Time) {
		for s.hub.Delivered()-before < events {
			time.Sleep(5 * time.Millisecond)
		}
		return s.hub.Delivered(), time.Now()
	}
	from, start := reach(total / 10)
	to, end := reach(total - total/10)
	return float64(to-from) / end.Sub(start).Seconds()
}

func (s *setup) landed() (all int64) {
	for _, table := range s.Snow.Tables("DB", "PUBLIC") {
		landed, _ := table.Counts()
		all += landed
	}
	return all
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMB does not use the child's rusage, which starts from this process's own peak.
func (c *child) peakMB() float64 {
	return peakIn(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))))
}

func peakIn(status []byte) float64 {
	return must(strconv.ParseFloat(string(peakResident.FindSubmatch(status)[1]), 64)) * 1024 / 1e6
}
