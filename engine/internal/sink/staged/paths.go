package staged

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"evsnow/engine/internal/sink/table"
)

const root = table.FolderPrefix

var (
	// A folder's name comes back from a checkpoint, and goes into paths and SQL.
	folderSyntax = regexp.MustCompile(`^` + root + `[a-z0-9_-]+/[a-z0-9]+$`)
	notInFolders = regexp.MustCompile(`[^a-z0-9_-]+`)
)

// A rangeFile is a file of the events after one position, up to and including another.
type rangeFile struct {
	File
	after, last int64
}

const nameFormat = "%d-%d.ndjson.gz"

func newRangeFile(folder string, after, last int64) rangeFile {
	return rangeFile{File{Path: folder + "/" + fmt.Sprintf(nameFormat, after+1, last), Uploaded: time.Now()}, after, last}
}

// parseRangeFile reads a file's range from its name. It returns false for a file that evsnow did not write.
func parseRangeFile(f File) (s rangeFile, ok bool) {
	_, err := fmt.Sscanf(path.Base(f.Path), nameFormat, &s.after, &s.last)
	s.File = f
	s.after--
	return s, err == nil && folderSyntax.MatchString(path.Dir(f.Path)) && newRangeFile(path.Dir(f.Path), s.after, s.last).Path == f.Path
}

// stagePath takes a path as Snowflake reports it, which begins with the stage's name or URL, and returns the path within the stage.
func stagePath(reported string) string {
	const depth = 4
	parts := strings.Split(reported, "/")
	return strings.Join(parts[max(len(parts)-depth, 0):], "/")
}
