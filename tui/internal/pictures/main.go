// Pictures runs the real console in tmux, and saves its screens and a moving picture in docs/pictures. Run it with `make pictures`.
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

const (
	width, height = 120, 38
	frameTime     = time.Second
)

// A screenshot is taken after its keys are pressed, once the screen matches. One with no name only waits.
type screenshot struct {
	name  string
	keys  []string
	ready string
	// frames is how long the moving picture stays on this screen.
	frames int
}

var ofDemo = []screenshot{
	{"console", nil, `(?s)up [4-9]\ds.*mappings are running\. .*Errors: 0 active`, 5},
	{"mapping", []string{"Enter"}, `3 min of lag`, 3},
	{"events", []string{"Escape", ":", "go to checkouts", "Enter", "v", "/", ".order.total > 100", "Enter"},
		`(?s)where .*▸ [^\n]* durable.*of each partition`, 4},
	{"faults", []string{"Escape", "g", "f"}, `Inject a fault`, 0},
	{"smoke", []string{"Escape", "s", "y"}, `PASS`, 3},
	{"verify", []string{"Escape", ":", "fault deleted", "Enter", "V", "Enter"}, `FAILED`, 4},
	{"outage", []string{"Escape", "Escape", ":", "fault outage", "Enter"}, `mappings have waited [4-9]s for Snowflake`, 4},
}

var ofWizard = []screenshot{
	{"", nil, `A new pipeline`, 0},
	{"", []string{"G", "Up", "Enter"}, `This is practice`, 0},
	{"", []string{"Enter", "Enter", "Enter"}, `Snowflake login`, 0},
	{"", []string{"Enter", "Enter", "Enter"}, `Which table`, 0},
	{"", []string{"Enter", "Enter", "Enter", "Enter"}, `50 events`, 0},
	{"rows", []string{"Down", "Space", "Down", "Space", "Space", "Down", "Space"}, `CUSTOMER_CITY +VARCHAR +\w`, 0},
}

func main() {
	tour, err := run("--demo", ofDemo)
	if err != nil {
		log.Fatal(err)
	}
	_, err = run("--wizard", ofWizard)
	if err := errors.Join(err, save("tour", animation(tour))); err != nil {
		log.Fatal(err)
	}
}

func save(name string, picture []byte) error {
	return os.WriteFile("docs/pictures/"+name+".svg", picture, 0o644)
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

// run returns the frames of the moving picture.
func run(flag string, screenshots []screenshot) (frames []string, err error) {
	program, err := filepath.Abs("bin/evsnow-tui")
	if err != nil {
		return nil, err
	}
	empty, err := os.MkdirTemp("", "evsnow-pictures-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(empty)) }()
	if _, err := tmux("new-session", "-d", "-c", empty, "-x", strconv.Itoa(width), "-y", strconv.Itoa(height),
		"env", "-i", "TERM=xterm-256color", "TMPDIR="+empty, program, flag, "--theme", "dark"); err != nil {
		return nil, err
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
		more, err := shot.take()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", shot.name, err)
		}
		frames = append(frames, more...)
	}
	return frames, nil
}

func (shot screenshot) take() (frames []string, err error) {
	for _, key := range shot.keys {
		if _, err := tmux("send-keys", key); err != nil {
			return nil, err
		}
		// A letter straight after escape would read as one key, with alt.
		time.Sleep(200 * time.Millisecond)
	}
	screen, err := await(regexp.MustCompile(shot.ready))
	if err == nil && shot.name != "" {
		err = save(shot.name, svg(screen))
	}
	for err == nil && len(frames) < shot.frames {
		frames = append(frames, screen)
		time.Sleep(frameTime)
		screen, err = capture()
	}
	return frames, err
}

func capture() (string, error) { return tmux("capture-pane", "-p", "-e") }

func await(ready *regexp.Regexp) (screen string, err error) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		screen, err = capture()
		if err != nil || ready.MatchString(styleCode.ReplaceAllString(screen, "")) {
			return screen, err
		}
	}
	return "", fmt.Errorf("the screen never matched %s:\n%s", ready, screen)
}
