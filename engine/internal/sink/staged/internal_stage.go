package staged

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// A Stage is a [Store] within Snowflake. Using it wakes no warehouse.
type Stage struct {
	DB *sql.DB
	// Name is the stage's full name, quoted.
	Name string
	// Explain turns an error from a statement into a [flow.Error]. It leaves nil as it is.
	Explain func(error) error
}

func (s Stage) at(path string) string { return snowflake.Text("@" + s.Name + "/" + path) }

// Put uploads from a temporary file. Given a reader, the driver would hold a second copy, and for some stages would upload it empty.
func (s Stage) Put(ctx context.Context, to string, body []byte) error {
	dir, err := os.MkdirTemp("", "evsnow-put-")
	local := filepath.Join(dir, path.Base(to))
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }() // The system clears what is left there.
		err = os.WriteFile(local, body, 0o600)
	}
	if err != nil {
		return &flow.Error{
			Reaction: flow.Retry, What: "a file cannot be written for uploading",
			Next: "Free some space in the temporary folder, or set TMPDIR", Err: err,
		}
	}
	results, err := snowflake.Records(ctx, s.DB, "PUT "+snowflake.Text("file://"+filepath.ToSlash(local))+" "+s.at(path.Dir(to)+"/")+
		" AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = FALSE")
	// If the driver does not find a file after its upload, it says so only here.
	if err == nil && (len(results) != 1 || (results[0]["status"] != "UPLOADED" && results[0]["status"] != "SKIPPED")) {
		return &flow.Error{
			Reaction: flow.Retry, What: "a file did not reach the stage", Next: "It is uploaded again", Err: fmt.Errorf("%v", results),
		}
	}
	return s.Explain(err)
}

// List implements [Store].
func (s Stage) List(ctx context.Context, folder string) (files []File, err error) {
	listed, err := snowflake.Records(ctx, s.DB, "LIST "+s.at(folder))
	for _, record := range listed {
		uploaded, unreadable := time.Parse("Mon, 2 Jan 2006 15:04:05 MST", record["last_modified"])
		if unreadable != nil {
			// Treated as new, the file is never removed for its age.
			uploaded = time.Now()
		}
		files = append(files, File{Path: stagePath(record["name"]), Uploaded: uploaded})
	}
	return files, s.Explain(err)
}

// Remove implements [Store].
func (s Stage) Remove(ctx context.Context, path string) error {
	_, err := s.DB.ExecContext(ctx, "REMOVE "+s.at(path))
	return s.Explain(err)
}
