// Package deadletter keeps records that cannot be sent, one file each, under the state folder.
package deadletter

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"evsnow/engine/internal/flow"
)

// formatVersion is stored in every file. A change to the format needs a new one.
const formatVersion = 1

// packedEncoding is that of a staged file which failed to load.
const packedEncoding = "ndjson.gz"

// file is a dead letter as it is stored.
type file struct {
	Version   int       `json:"version"`
	Mapping   string    `json:"mapping"`
	Partition string    `json:"partition"`
	Sequence  int64     `json:"sequence_number"`
	Offset    string    `json:"offset"`
	Reason    string    `json:"reason"`
	Time      time.Time `json:"time"`
	// Record is the whole record, in base64. Encoding says how the source wrote it.
	Encoding string `json:"encoding"`
	Record   []byte `json:"record"`
}

// A Folder holds one mapping's dead letters.
type Folder struct {
	stateDir, mapping, encoding string
}

// In returns the folder for a mapping whose source writes records in the given encoding.
// Nothing is created before the first letter.
func In(stateDir, mapping, encoding string) Folder {
	return Folder{stateDir: stateDir, mapping: mapping, encoding: encoding}
}

func (f Folder) dir() string { return filepath.Join(f.stateDir, "dead-letters", escape(f.mapping)) }

// Put implements [flow.DeadLetters].
func (f Folder) Put(letters ...flow.DeadLetter) (where string, err error) {
	for _, letter := range letters {
		if where, err = f.put(letter); err != nil {
			return "", err
		}
	}
	return where, nil
}

func (f Folder) put(letter flow.DeadLetter) (string, error) {
	encoding := f.encoding
	if letter.Packed {
		encoding = packedEncoding
	}
	content, err := json.Marshal(file{
		Version: formatVersion, Mapping: f.mapping, Partition: letter.Partition, Sequence: letter.Sequence, Offset: letter.Offset,
		Reason: letter.Reason, Time: time.Now().UTC(), Encoding: encoding, Record: letter.Record,
	})
	if err != nil {
		return "", err
	}
	dir := f.dir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A source that is made again counts from 0 again, so its ID or its age is part of the key.
	life := cmp.Or(letter.SourceID, strconv.FormatInt(letter.SourceCreated.UnixMilli(), 10))
	if letter.Packed {
		// A file that is made again may hold fewer rows than the one that it would replace.
		life += fmt.Sprintf("_%.4x", sha256.Sum256(letter.Record))
	}
	name := fmt.Sprintf("%s_%d_%s", escape(letter.Partition), letter.Sequence, life)
	if letter.SourceID == "" && letter.SourceCreated.IsZero() && letter.Offset != "" {
		// A stream's row has a new number each time that it is read, but the same ID.
		name = escape(letter.Offset)
	}
	path := filepath.Join(dir, name+".json")
	if err := writeWhole(path, append(content, '\n')); err != nil {
		return "", err
	}
	// The position moves on once this returns, so the file's name must be on disk as well as its bytes.
	return path, errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)), syncDir(f.stateDir))
}

// escape makes a name one harmless part of a path.
func escape(name string) string {
	const longest = 160
	escaped := strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
	if len(escaped) > longest {
		return fmt.Sprintf("%s-%.8x", escaped[:longest], sha256.Sum256([]byte(name)))
	}
	return escaped
}

// writeWhole leaves either all of content at path, or what was there before.
func writeWhole(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".writing-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		// It cannot sync a folder, and journals the rename.
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
