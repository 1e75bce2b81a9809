// Pictures runs the real console in tmux, and saves its screens in docs/pictures. Run it with `make pictures`.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

const width, height = 120, 38

// A screenshot is taken after its keys are pressed, once the screen matches. One with no name only waits.
type screenshot struct {
	name  string
	keys  []string
	ready string
}

var ofDemo = []screenshot{
	{"console", nil, `(?s)up [4-9]\ds.*mappings are running\. .*Errors: 0 active`},
	{"mapping", []string{"Enter"}, `3 min of lag`},
	{"events", []string{"Escape", ":", "go to checkouts", "Enter", "v", "/", ".order.total > 100", "Enter"}, `(?s)where .*▸ [^\n]* durable.*of each partition`},
	{"faults", []string{"Escape", "g", "f"}, `Inject a fault`},
	{"smoke", []string{"Escape", "s", "y"}, `PASS`},
	{"verify", []string{"Escape", ":", "fault deleted", "Enter", "V", "Enter"}, `FAILED`},
	{"outage", []string{"Escape", "Escape", ":", "fault outage", "Enter"}, `mappings have waited [4-9]s for Snowflake`},
}

var ofWizard = []screenshot{
	{"", nil, `A new pipeline`},
	{"", []string{"G", "Enter"}, `This is practice`},
	{"", []string{"Enter", "Enter", "Enter"}, `Snowflake login`},
	{"", []string{"Enter", "Enter", "Enter"}, `Which table`},
	{"", []string{"Enter", "Enter", "Enter", "Enter"}, `50 events`},
	{"rows", []string{"Down", "Space", "Down", "Space", "Space", "Down", "Space"}, `CUSTOMER_CITY +VARCHAR +\w`},
}

func main() {
	if err := errors.Join(run("--demo", ofDemo), run("--wizard", ofWizard)); err != nil {
		log.Fatal(err)
	}
}

// tmux talks to a server of this program's own.
func tmux(args ...string) (string, error) {
	server := "evsnow-pictures-" + strconv.Itoa(os.Getpid())
	out, err := exec.Command("tmux", append([]string{"-u", "-L", server}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %v: %w: %s", args, err, out)
	}
	return string(out), nil
}

func run(flag string, screenshots []screenshot) (err error) {
	program, err := filepath.Abs("bin/evsnow-tui")
	if err != nil {
		return err
	}
	empty, err := os.MkdirTemp("", "evsnow-pictures-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(empty)) }()
	if _, err := tmux("new-session", "-d", "-c", empty, "-x", strconv.Itoa(width), "-y", strconv.Itoa(height),
		"env", "-i", "TERM=xterm-256color", "TMPDIR="+empty, program, flag, "--theme", "dark"); err != nil {
		return err
	}
	defer func() {
		// The console is left to end by itself, since it has files in that folder.
		_, failure := tmux("send-keys", "C-c", "y")
		for waiting := failure; waiting == nil; time.Sleep(100 * time.Millisecond) {
			_, waiting = tmux("has-session")
		}
		err = errors.Join(err, failure)
	}()
	for _, shot := range screenshots {
		for _, key := range shot.keys {
			if _, err := tmux("send-keys", key); err != nil {
				return err
			}
			// A letter straight after escape would read as one key, with alt.
			time.Sleep(200 * time.Millisecond)
		}
		screen, err := await(regexp.MustCompile(shot.ready))
		if err != nil {
			return fmt.Errorf("%s: %w", shot.name, err)
		}
		if shot.name == "" {
			continue
		}
		if err := os.WriteFile("docs/pictures/"+shot.name+".svg", svg(screen), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func await(ready *regexp.Regexp) (screen string, err error) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		screen, err = tmux("capture-pane", "-p", "-e")
		if err != nil || ready.MatchString(styleCode.ReplaceAllString(screen, "")) {
			return screen, err
		}
	}
	return "", fmt.Errorf("the screen never matched %s:\n%s", ready, screen)
}
