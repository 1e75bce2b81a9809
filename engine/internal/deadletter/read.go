package deadletter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"evsnow/engine/internal/flow"
)

// A Letter is a dead letter as it was found.
type Letter struct {
	flow.DeadLetter
	Written time.Time
	// Landed counts the rows of the event that replays have put in the table.
	Landed int
	// ReadAgainBy is not empty if a run has read the event again, and may have sent it.
	ReadAgainBy string
	// Summary is nil in older letters. Body is never set.
	Summary *Summary
}

// Rows returns the rows in the letter of a staged file.
func (l Letter) Rows() ([]byte, error) {
	rows, err := gzip.NewReader(bytes.NewReader(l.Record))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(rows)
}

// A Summary is the start of a body of Size bytes.
type Summary struct {
	Size  int
	Start []byte
}

// IDs returns the letters' names, which are their files' without the ending.
func (f Folder) IDs() (ids []string, err error) {
	entries, err := os.ReadDir(f.dir())
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			ids = append(ids, id)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return ids, err
}

// Path is where a letter is. No id can lead out of the folder.
func (f Folder) Path(id string) string { return filepath.Join(f.dir(), filepath.Base(id+".json")) }

// Read returns one letter.
func (f Folder) Read(id string) (Letter, error) {
	stored, err := f.load(id)
	return stored.letter(), err
}

// Describe returns a letter without reading its Record. One that has no Summary is read whole.
func (f Folder) Describe(id string) (Letter, error) {
	opened, err := os.Open(f.Path(id))
	if err != nil {
		return Letter{}, err
	}
	defer func() { _ = opened.Close() }()
	if stored, ok := f.decodeHead(opened); ok && endsWhole(opened) {
		return stored.letter(), nil
	}
	return f.Read(id)
}

// decodeHead reads the keys before the record, and reports whether they are enough for a listing.
func (f Folder) decodeHead(r io.Reader) (stored file, ok bool) {
	decoder := json.NewDecoder(r)
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return stored, false
	}
	head := map[string]json.RawMessage{}
	for {
		token, _ := decoder.Token()
		key, isKey := token.(string)
		if key == "record" {
			break
		}
		var value json.RawMessage
		if !isKey || decoder.Decode(&value) != nil {
			return stored, false
		}
		head[key] = value
	}
	text, _ := json.Marshal(head) // Its values have just been parsed.
	err := json.Unmarshal(text, &stored)
	return stored, err == nil && stored.Version == formatVersion && f.takes(stored.Encoding) && stored.Size != nil
}

// endsWhole finds a letter that was cut short within its record.
func endsWhole(opened *os.File) bool {
	const ending = "\"}\n"
	if _, err := opened.Seek(-int64(len(ending)), io.SeekEnd); err != nil {
		return false
	}
	last, _ := io.ReadAll(opened)
	return string(last) == ending
}

func (f Folder) load(id string) (file, error) {
	content, err := os.ReadFile(f.Path(id))
	if err != nil {
		return file{}, err
	}
	return f.decode(content)
}

func (f Folder) decode(content []byte) (file, error) {
	var stored file
	switch err := json.Unmarshal(content, &stored); {
	case stored.Version > formatVersion:
		return file{}, fmt.Errorf("it has format %d, from a newer evsnow; this one reads up to %d", stored.Version, formatVersion)
	case err != nil || stored.Version < 1 || !f.takes(stored.Encoding) || len(stored.Record) == 0:
		return file{}, errors.New("it is damaged, or is not a dead letter of this mapping")
	}
	return stored, nil
}

func (f Folder) takes(encoding string) bool {
	return encoding == f.encoding || encoding == packedEncoding
}

func (f file) letter() Letter {
	letter := Letter{Written: f.Time, Landed: f.Landed, ReadAgainBy: f.ReadAgainBy, DeadLetter: flow.DeadLetter{
		Partition: f.Partition, Position: flow.Position{Sequence: f.Sequence, Offset: f.Offset}, Reason: f.Reason,
		Step: f.Step, Column: f.Column, Record: f.Record, Packed: f.Encoding == packedEncoding,
	}}
	if f.Last != nil {
		letter.Last = *f.Last
	}
	if f.Size != nil {
		letter.Summary = &Summary{*f.Size, f.BodyStart}
	}
	return letter
}
