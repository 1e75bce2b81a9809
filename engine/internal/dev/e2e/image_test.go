//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"evsnow/engine/internal/dev/standin/snow"
)

// A container is one of buildah's, which needs no namespaces here, and so reaches the stand-ins on loopback.
type container struct {
	*rig
	name string
}

func (c container) output(program string, args ...string) string {
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// command runs as the image's user, with the rig's folder as /config, and the image's own volumes, which are kept between commands.
func (c container) command(args ...string) *exec.Cmd {
	flags := []string{"run", "-v", filepath.Join(c.dir, "config") + ":/config:ro"}
	for _, pair := range c.environ() {
		flags = append(flags, "-e", pair)
	}
	return exec.Command("buildah", append(append(flags, "-e", "TERM=screen-256color", c.name, "--"), args...)...)
}

func (c container) spawn(args ...string) *process {
	inside := c.command(append([]string{"evsnow"}, args...)...)
	return c.spawnAs(func(cmd *exec.Cmd) { cmd.Path, cmd.Args, cmd.Env = inside.Path, inside.Args, nil }, args...)
}

func TestPackagesAsAnImage(t *testing.T) {
	switch _, err := exec.LookPath("buildah"); {
	case os.Getenv("EVSNOW_PACKAGES") == "":
		t.Skip("make test-packages runs this")
	case err != nil:
		skipMissing(t, err)
	case os.Geteuid() != 0:
		t.Skip("only root can run the image as its own user")
	}
	storage := t.TempDir()
	t.Setenv("BUILDAH_ISOLATION", "chroot")
	t.Setenv("CONTAINERS_STORAGE_CONF", filepath.Join(storage, "storage.conf"))
	settings := fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%s/graph'\nrunroot = '%[1]s/run'\n", storage)
	must(0, os.WriteFile(os.Getenv("CONTAINERS_STORAGE_CONF"), []byte(settings), 0o600))
	// By default the stand-in's stage is a folder of this machine, which a container cannot see.
	stages, certificate := startStageStore(t, func([]byte) {})
	account := snow.Options{StageStore: objectStore.StageStore(stages, must(objectStore.NewBucket()))}
	c := container{rig: newRig(alreadyParallel{t}, setup{snow: account, env: map[string]string{"EVSNOW_CA_FILE": "/config/ca.pem"}})}
	c.write("config/ca.pem", string(certificate))
	c.output("make", "-C", checkout, "image", "BUILDER=buildah", "VERSION=v9.8.7")
	t.Log("size:", c.output("buildah", "images", "--format", "{{.Size}}"))
	c.name = c.output("buildah", "from", "--pull=never", "evsnow:v9.8.7")

	// The secrets are mounted files, and the stage route writes to /tmp.
	const variable = "AZURE_EVENTHUB_CONNECTION_STRING"
	c.write("config/hub", c.env[variable])
	c.write("config/key.p8", string(c.KeyPEM))
	c.write("config/evsnow.toml", "")
	delete(c.env, variable)
	c.env[variable+"_FILE"], c.env["SNOWFLAKE_PRIVATE_KEY_FILE"] = "/config/hub", "/config/key.p8"
	c.output("chmod", "-R", "a+rX", filepath.Dir(c.dir))
	for _, route := range []string{"stage", "streaming"} {
		c.env["SNOWFLAKE_1_ROUTE"] = route
		c.spawn("apply").wantStatus(0)
		smoke := c.spawn("smoke", "--yes")
		smoke.wantStatus(0)
		wantText(t, &smoke.stdout, "\nPASS\n")
	}
	refused := c.spawn("sandbox", "--dir", "/usr/local/bin/box")
	refused.wantStatus(1)
	wantText(t, &refused.stderr, "permission denied")

	before, held := c.rows(), c.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	c.produce(7)
	run := c.spawn("run")
	awaitFired(t, held, 1)
	// A runtime signals the program itself, and not what has started it. A run's name has its process ID.
	reload := c.spawn("reload")
	reload.wantStatus(0)
	pid := must(strconv.Atoi(regexp.MustCompile(`-(\d+)-\w+:\n`).FindStringSubmatch(reload.stdout.String())[1]))
	t.Cleanup(func() {
		if !run.ended() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	wantText(t, string(must(os.ReadFile(fmt.Sprint("/proc/", pid, "/status")))), "Uid:\t65532\t")
	console, screen := c.command("evsnow-tui", "--attach"), &output{}
	terminal := must(pty.StartWithSize(console, &pty.Winsize{Cols: 120, Rows: 35}))
	go func() { _, _ = io.Copy(screen, terminal) }()
	eventually(t, "the console has attached", func() bool { return strings.Contains(screen.String(), "DB.PUBLIC.ORDERS") })
	must(terminal.WriteString("q"))
	must(0, errors.Join(console.Wait(), terminal.Close()))

	must(0, syscall.Kill(pid, syscall.SIGTERM))
	run.awaitLog("draining")
	held.Remove()
	run.wantStatus(0)
	if got := c.rows() - before; got != 7 {
		t.Errorf("the drain has delivered %d of 7 events", got)
	}
}
