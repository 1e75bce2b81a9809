package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// encoded is the text in the encoding that the file had.
func (f *textFile) encoded() ([]byte, error) {
	for mark, e := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(f.stored, []byte(mark)) {
			return e.NewEncoder().Bytes([]byte(f.text))
		}
	}
	return []byte(f.text), nil
}

// A stagedFile is new content that is on disk beside its file, so that only a rename is left to do.
type stagedFile struct {
	file         *textFile
	target, temp string
	content      []byte
}

// stage's errors follow the file's name in a sentence.
func (f *textFile) stage(private bool) (s stagedFile, err error) {
	switch now, err := readText(f.path); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return s, err
	case !bytes.Equal(now.stored, f.stored):
		return s, errors.New("has changed since it was read")
	}
	s = stagedFile{file: f, target: f.path}
	mode := fs.FileMode(0o644)
	// A link must stay a link.
	if target, err := filepath.EvalSymlinks(f.path); err == nil {
		s.target = target
	}
	if info, err := os.Stat(s.target); err == nil {
		mode = info.Mode().Perm()
	}
	if mode&0o200 == 0 {
		return s, errors.New("is read-only; make it writable, and save again")
	}
	if private {
		mode = 0o600
	}
	if err := s.write(mode); err != nil {
		s.discard()
		return s, fmt.Errorf("cannot be written: %s; fix that, and save again", reason(err))
	}
	return s, nil
}

func (s *stagedFile) write(mode fs.FileMode) (err error) {
	if s.content, err = s.file.encoded(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.target), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(s.target), ".evsnow-saving-*")
	if err != nil {
		return err
	}
	s.temp = temp.Name()
	if _, err = temp.Write(s.content); err != nil {
		_ = temp.Close()
		return err
	}
	return errors.Join(temp.Chmod(mode), temp.Sync(), temp.Close())
}

func (s stagedFile) commit() error {
	if err := os.Rename(s.temp, s.target); err != nil {
		return err
	}
	s.file.stored, s.file.saved = s.content, s.file.text
	return nil
}

// discard finds nothing to remove after a commit.
func (s stagedFile) discard() { _ = os.Remove(s.temp) }
