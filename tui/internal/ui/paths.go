package ui

import (
	"os"
	"path/filepath"
	"strings"
)

// Paths returns those that begin with some text, as the user would type them. A relative one is from dir. A folder's ends in a separator.
func Paths(dir, text string) (paths []string) {
	folder, start := filepath.Split(text)
	entries, _ := os.ReadDir(Resolve(dir, folder)) // A folder that cannot be read has nothing to offer.
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) || (start == "" && strings.HasPrefix(name, ".")) {
			continue
		}
		// This follows a link.
		if info, err := os.Stat(Resolve(dir, folder+name)); err == nil && info.IsDir() {
			name += string(filepath.Separator)
		}
		paths = append(paths, folder+name)
	}
	return paths
}

// Resolve returns the path that a user means: ~ is the home folder, and a relative one is from dir.
func Resolve(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, ".", path)
}
