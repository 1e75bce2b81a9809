package checkpoint

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSQLiteHasOneWriterAndRefusesANewerFormat(t *testing.T) {
	dir := t.TempDir()
	first := must(OpenSQLite(t.Context(), dir))
	if _, err := OpenSQLite(t.Context(), dir); !errors.Is(err, ErrInUse) {
		t.Errorf("a second writer got %v", err)
	}
	_ = first.Close()
	db := must(sql.Open("sqlite", filepath.Join(dir, "checkpoints.db")))
	must(db.Exec("PRAGMA user_version = 2"))
	_ = db.Close()
	if _, err := OpenSQLite(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "newer evsnow") {
		t.Errorf("got %v", err)
	}
}
