package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is room for some ten thousand mappings.
const maxFileBytes = 4 << 20

// A textFile is a file as UTF-8, whichever way an editor saved it.
type textFile struct {
	path, text string
	// stored is the file's bytes, or nil if there is no such file, and saved is their text.
	stored []byte
	saved  string
}

// readText's errors follow the file's name in a sentence.
func readText(path string) (textFile, error) {
	file := textFile{path: path}
	f, err := os.Open(path)
	if err == nil {
		defer func() { _ = f.Close() }()
		file.stored, err = io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	}
	if err != nil {
		return file, fileError{err}
	}
	if len(file.stored) > maxFileBytes {
		return file, fmt.Errorf("is larger than the limit of %d MiB; check that it is the right file", maxFileBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.stored)
	if err != nil || bytes.ContainsRune(text, 0) {
		return file, errors.New("is not text; save it as UTF-8")
	}
	file.text, file.saved = string(text), string(text)
	return file, nil
}

type fileError struct{ cause error }

func (e fileError) Unwrap() error { return e.cause }

func (e fileError) Error() string {
	switch {
	case errors.Is(e.cause, fs.ErrNotExist):
		return "does not exist; check the path"
	case errors.Is(e.cause, syscall.EISDIR):
		return "is a folder; give the path of a file"
	}
	return "cannot be read: " + strings.TrimSpace(reason(e.cause))
}

// reason is an error from the system without the path, which the message around it already has.
func reason(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

var windowsDrive = regexp.MustCompile(`^/[A-Za-z]:`)

// localPath understands ~ and file:// URLs, and takes a relative path from dir.
func localPath(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "file://"); ok {
		path = rest
		if unescaped, err := url.PathUnescape(rest); err == nil {
			path = unescaped
		}
		if windowsDrive.MatchString(path) {
			path = path[1:]
		}
	}
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`)) {
		return filepath.Join(home, path[1:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
