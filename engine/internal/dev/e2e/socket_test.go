//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
	"evsnow/internal/socket"
)

// awaitSocket returns the path of a process's socket.
func (r *rig) awaitSocket(p *process) (path string) {
	r.t.Helper()
	eventually(r.t, "the run listens", func() bool {
		for _, path = range must(socket.List(r.config().StateDir)) {
			if strings.Contains(socket.Name(path), fmt.Sprintf("-%d-", p.cmd.Process.Pid)) {
				_, err := ask(path, "about", "{}")
				return err == nil
			}
		}
		return false
	})
	return path
}

// ask returns the whole reply of a method, as it crosses the socket.
func ask(path, method, request string) (string, error) {
	client := socket.Client(path)
	defer client.CloseIdleConnections()
	reply, err := client.Post("http://evsnow/1/"+method, "application/json", strings.NewReader(request))
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	return string(text), err
}

func (r *rig) standing() ops.Standing {
	p := r.spawn("status", "--json")
	eventually(r.t, "status ends", p.ended)
	var status struct{ Mappings []ops.Standing }
	must(0, json.Unmarshal([]byte(p.stdout.String()), &status))
	return status.Mappings[0]
}

func TestPauseResumeAndStatusReachARunWhoseStateDirHasALongPath(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"EVSNOW_STATE_DIR": strings.Repeat("long/", 30) + "state"}})
	wantText(t, r.evsnow(1, "pause").stderr.String(), "long/state/sockets", "evsnow run")
	r.produce(3)
	run := r.spawn("run")
	path := r.awaitSocket(run)
	r.awaitRows(3)
	for path, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		if got := must(os.Stat(path)).Mode().Perm(); got != want {
			t.Errorf("%s has mode %o", path, got)
		}
	}

	wantText(t, r.evsnow(1, "pause", "--mapping", "nope").stderr.String(), "nope", "orders")
	wantText(t, r.evsnow(0, "pause").stdout.String(), "paused orders")
	r.produce(5)
	eventually(t, "status has the pause and its lag", func() bool { s := r.standing(); return s.State == "paused" && s.Lag == 5 })
	if r.rows() != 3 {
		t.Errorf("%d rows have landed", r.rows())
	}

	outage := r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusServiceUnavailable})
	wantText(t, r.evsnow(0, "resume").stdout.String(), "resumed orders")
	eventually(t, "status has the outage", func() bool { s := r.standing(); return s.WaitingOn == "append" && len(s.Incidents) == 1 })
	wantText(t, r.evsnow(0, "events", "--count", "1", "--json").stdout.String(), `"in_flight"`)
	outage.Remove()
	r.awaitRows(8)
	run.signal(syscall.SIGTERM)
	run.wantStatus(0)
	r.wantOnceInOrder()
	if left := must(socket.List(r.config().StateDir)); len(left) > 0 || r.standing().State != "unknown" {
		t.Errorf("it has left %v", left)
	}
}

func TestAStaleSocketIsPassedOverAndThenRemoved(t *testing.T) {
	r := newRig(t, setup{})
	killed := r.spawn("run")
	stale := r.awaitSocket(killed)
	killed.kill()
	wantText(t, r.evsnow(1, "pause").stderr.String(), "no run of these mappings listens")
	must(0, os.Chtimes(stale, time.Time{}, time.Now().Add(-time.Minute)))
	path := r.awaitSocket(r.spawn("run"))
	if all := must(socket.List(r.config().StateDir)); len(all) != 1 || all[0] != path {
		t.Errorf("the sockets are %v", all)
	}
}

func TestARunOfAnotherProtocolIsNamedWithItsVersion(t *testing.T) {
	r := newRig(t, setup{})
	_, stop, err := socket.Serve(r.config().StateDir, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Evsnow-Version", "v99.0.0")
		http.NotFound(w, request)
	}))
	must(0, err)
	defer stop()
	wantText(t, r.evsnow(1, "pause").stderr.String(), "is evsnow v99.0.0", "use the programs of its version")
	wantText(t, r.evsnow(0, "status").stderr.String(), "warning", "v99.0.0")
	p, terminal := r.console("--attach")
	go func() { _, _ = io.Copy(&p.stdout, terminal) }()
	p.wantStatus(1)
	eventually(t, "the console says why", func() bool { return strings.Contains(p.stdout.String(), "v99.0.0") })
}

func TestJunkAndConsolesThatFreezeOrDieHoldUpNoEvent(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Groups: []string{"browse"}}, env: map[string]string{
		"EVSNOW_STATE_DIR": shortTempDir(t), "EVENTHUBNAME_1_BROWSE_CONSUMER_GROUP": "browse",
	}})
	stop := r.keepProducing()
	run := r.spawn("run")
	path := r.awaitSocket(run)
	send := func(text string) net.Conn {
		conn := must(new(net.Dialer).DialContext(context.Background(), "unix", path))
		t.Cleanup(func() { _ = conn.Close() })
		must(conn.Write([]byte(text)))
		return conn
	}
	post := func(method, body string) string {
		return fmt.Sprintf("POST /1/%s HTTP/1.1\r\nHost: evsnow\r\nContent-Length: %d\r\n\r\n%s", method, len(body), body)
	}
	for _, junk := range []string{"\x00\xff\x1b[2J\r\n\r\n", post("pause", "{not JSON"), post("pause", `{"Paused":"yes"}`)} {
		// It ends only because the run closes the connection.
		wantText(t, string(must(io.ReadAll(send(junk)))), "400 Bad Request")
	}
	// These never read their replies, which fill the socket's buffer.
	send(strings.Repeat(post("look", `{"Mapping":"orders"}`), 500))
	send(post("events", `{"From":"earliest","Follow":true}`))

	goOn := func() { r.awaitRows(int(r.hub.Produced()) + 300) }
	for _, end := range []os.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		console, terminal := r.console("--attach")
		go func() { _, _ = io.Copy(&console.stdout, terminal) }()
		for _, step := range [][2]string{{"", "running"}, {"vf", "Following"}} {
			must(terminal.WriteString(step[0]))
			eventually(t, "the console shows "+step[1], func() bool { return strings.Contains(console.stdout.String(), step[1]) })
		}
		console.signal(end)
		goOn()
	}
	stop()
	r.awaitRows(int(r.hub.Produced()))
	if s := r.standing(); s.State != "running" || s.Incidents != nil {
		t.Errorf("%+v", s)
	}
	run.signal(syscall.SIGTERM)
	run.wantStatus(0)
	r.wantOnceInOrder()
}

// shortTempDir is for a socket that a test dials by its path.
func shortTempDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", ""))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
