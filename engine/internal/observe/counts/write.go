package counts

import (
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// interval is how often the counts are looked at. They are written if they have changed, and otherwise after idleInterval.
	interval     = 2 * time.Second
	idleInterval = time.Minute
	// closeTimeout keeps a disk that hangs from holding up a stop.
	closeTimeout = 2 * time.Second
	// unfinished ends the name of a file while it is written.
	unfinished = ".writing"
)

type writer struct {
	dir, path string
	snapshot  func() []Entry
	log       *slog.Logger

	// last is what was written, and others the files that were in the folder then.
	last   file
	others []string
	logged bool
}

// Start writes what snapshot returns, in the background. stop writes it a last time.
func Start(stateDir string, snapshot func() []Entry, log *slog.Logger) (stop func()) {
	dir := dirOf(stateDir)
	w := &writer{dir: dir, path: filepath.Join(dir, rand.Text()+".json"), snapshot: snapshot, log: log}
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				w.update(false)
			case <-stopping:
				w.update(true)
				return
			}
		}
	}()
	return func() {
		close(stopping)
		select {
		case <-done:
		case <-time.After(closeTimeout):
		}
	}
}

func (w *writer) update(final bool) {
	next := file{Version: formatVersion, Mappings: w.snapshot(), Time: time.Now().UTC()}
	// When another run's file appears, this one is written again to show that it still goes on.
	unchanged := slices.Equal(next.Mappings, w.last.Mappings) && slices.Equal(namesIn(w.dir), w.others)
	if len(next.Mappings) == 0 || (unchanged && !final && next.Time.Sub(w.last.Time) < idleInterval) {
		return
	}
	if err := w.write(next); err != nil {
		if !w.logged {
			w.log.Info("evsnow status cannot show this run's counts, since state_dir cannot be written", "detail", err.Error())
		}
		w.logged = true
		return
	}
	if w.last.Time.IsZero() {
		w.removeOutdated()
	}
	w.last, w.others = next, namesIn(w.dir)
}

// write does not sync. A file that a crash has damaged reads as unknown.
func (w *writer) write(next file) error {
	content, _ := json.Marshal(next) // None of its types can fail.
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(w.path+unfinished, content, 0o600); err != nil {
		_ = os.Remove(w.path + unfinished)
		return err
	}
	return os.Rename(w.path+unfinished, w.path)
}

// removeOutdated removes the files of which [Read] returns nothing. If such a run still goes on, it writes its file again.
func (w *writer) removeOutdated() {
	latest, paths := read(w.dir)
	inUse := map[string]bool{}
	for _, records := range latest {
		for _, r := range records {
			inUse[r.path] = true
		}
	}
	for _, path := range paths {
		if !inUse[path] {
			// The next run tries again.
			_, _ = os.Remove(path), os.Remove(path+unfinished)
		}
	}
}
