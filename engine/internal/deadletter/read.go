package deadletter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"evsnow/engine/internal/flow"
)

// A Letter is a dead letter as it was found.
type Letter struct {
	flow.DeadLetter
	Written time.Time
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
	content, err := os.ReadFile(f.Path(id))
	if err != nil {
		return Letter{}, err
	}
	return f.decode(content)
}

func (f Folder) decode(content []byte) (Letter, error) {
	var stored file
	switch err := json.Unmarshal(content, &stored); {
	case stored.Version > formatVersion:
		return Letter{}, fmt.Errorf("it has format %d, from a newer evsnow; this one reads up to %d", stored.Version, formatVersion)
	case err != nil || stored.Version < 1 || (stored.Encoding != f.encoding && stored.Encoding != packedEncoding) || len(stored.Record) == 0:
		return Letter{}, errors.New("it is damaged, or is not a dead letter of this mapping")
	}
	return Letter{Written: stored.Time, DeadLetter: flow.DeadLetter{
		Partition: stored.Partition, Position: flow.Position{Sequence: stored.Sequence, Offset: stored.Offset}, Reason: stored.Reason,
		Record: stored.Record, Packed: stored.Encoding == packedEncoding,
	}}, nil
}
