package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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

var someKey, somePositions = Key{Namespace: "ns", Hub: "h", Table: "t"}, []Position{{Partition: "0", Sequence: 7, Offset: "7"}}

func TestAFileWithoutItsTableIsDamage(t *testing.T) {
	for name, spoil := range map[string]func(path string){
		"empty": func(path string) { must(0, os.WriteFile(path, nil, 0o600)) },
		"only a header": func(path string) {
			db := must(sql.Open("sqlite", path))
			must(db.Exec("PRAGMA journal_mode = WAL"))
			must(0, db.Close())
		},
	} {
		dir := t.TempDir()
		spoil(filepath.Join(dir, "checkpoints.db"))
		_, writing := OpenSQLite(t.Context(), dir)
		_, reading := ReadSQLite(t.Context(), dir)
		if !errors.Is(writing, ErrDamaged) || !errors.Is(reading, ErrDamaged) {
			t.Errorf("%s: a writer got %v, and a reader %v", name, writing, reading)
		}
	}
}

func TestWhatACrashLeavesOfANewStoreIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	cut, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := OpenSQLite(cut, dir); err == nil {
		t.Fatal("it was not cut short")
	}
	must(0, os.WriteFile(filepath.Join(dir, "checkpoints.db.new"), []byte("SQLite form"), 0o600))
	if _, err := ReadSQLite(t.Context(), dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a reader got %v", err)
	}
	store := must(OpenSQLite(t.Context(), dir))
	must(0, errors.Join(store.Save(t.Context(), someKey, somePositions), store.Close()))
}

func TestAStoreThatIsDeletedWhileOpenIsWrittenAgain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	for _, deleted := range []string{"", "checkpoints.db"} {
		dir := filepath.Join(t.TempDir(), "state")
		store := must(OpenSQLite(t.Context(), dir))
		reader := must(ReadSQLite(t.Context(), dir))
		must(0, store.Save(t.Context(), someKey, somePositions))
		must(0, os.RemoveAll(filepath.Join(dir, deleted)))
		if err := store.Check(t.Context()); !errors.Is(err, ErrRestored) || !InUse(dir) {
			t.Fatalf("without %q: got %v, and the folder is locked: %v", deleted, err, InUse(dir))
		}
		must(0, store.Save(t.Context(), someKey, []Position{{Partition: "1", Sequence: 2}}))
		seen := must(reader.Load(t.Context(), someKey))
		must(0, errors.Join(reader.Close(), store.Close()))

		store = must(OpenSQLite(t.Context(), dir))
		if kept := must(store.Load(t.Context(), someKey)); len(kept) != 2 || len(seen) != 2 || !slices.Contains(kept, somePositions[0]) {
			t.Errorf("without %q: the next run has %v, and a reader saw %v", deleted, kept, seen)
		}
		other := filepath.Join(dir, "backup")
		must(0, os.WriteFile(other, must(os.ReadFile(filepath.Join(dir, "checkpoints.db"))), 0o600))
		must(0, os.Rename(other, filepath.Join(dir, "checkpoints.db")))
		if err := store.Save(t.Context(), someKey, somePositions); !errors.Is(err, ErrDamaged) {
			t.Errorf("a save to a file that was replaced got %v", err)
		}
		_ = store.Close()
	}
}
