// Package rejected keeps, under the state folder, what ERROR_TABLE cannot say: which of its rows have been sent again, and how many wait.
package rejected

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"evsnow/config"
)

// Files are those of one mapping or stream.
type Files struct{ prefix string }

// Of creates nothing.
func Of(cfg *config.Config, r config.Route) Files {
	name := sha256.Sum256([]byte(r.ID + "\n" + r.TargetName()))
	return Files{filepath.Join(cfg.StateDir, "rejected", fmt.Sprintf("%.12x", name))}
}

// Resent returns the keys that were added.
func (f Files) Resent() (map[string]bool, error) {
	content, err := os.ReadFile(f.prefix + ".resent")
	keys := map[string]bool{}
	for key := range strings.FieldsSeq(string(content)) {
		keys[key] = true
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return keys, err
}

// AddResent returns once the keys would survive a crash. With none, it only proves that they could be added.
func (f Files) AddResent(keys ...string) error {
	if err := os.MkdirAll(filepath.Dir(f.prefix), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.prefix+".resent", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	// The first line break ends a key that a crash has cut short.
	_, err = file.WriteString("\n" + strings.Join(keys, "\n"))
	return errors.Join(err, file.Sync(), file.Close())
}

// A Count is the result of the last look at all of ERROR_TABLE. It lets a run say what waits, and wake no warehouse.
type Count struct {
	Time    time.Time `json:"time"`
	Waiting int64     `json:"waiting"`
	// Next is just after the newest row that was seen, by Snowflake's clock.
	Next time.Time `json:"next"`
	// Channels has what each partition's Named channel had rejected by then.
	Channels map[string]int64 `json:"channels"`
}

// Since returns how many of the rows that a partition's Named channel has rejected in its life have come after the count.
func (c Count) Since(partition string, rejected int64) int64 {
	if before := c.Channels[partition]; rejected >= before {
		return rejected - before
	}
	// The channel has been dropped, and counts from 0 again.
	return rejected
}

// LastCount is zero if there is none that can be read.
func (f Files) LastCount() Count {
	var c Count
	if content, err := os.ReadFile(f.prefix + ".json"); err != nil || json.Unmarshal(content, &c) != nil {
		return Count{}
	}
	return c
}

// SaveCount replaces the last one.
func (f Files) SaveCount(c Count) error {
	content, err := json.Marshal(c)
	return errors.Join(err, os.MkdirAll(filepath.Dir(f.prefix), 0o700), os.WriteFile(f.prefix+".json", content, 0o600))
}
