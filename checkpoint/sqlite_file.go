package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// A storeFile is the file of a SQLite store. SQLite goes on using a file that has been deleted, and reports nothing.
type storeFile struct {
	db   *sql.DB
	path string

	// mu is held from a check until the end of the statement that relies on it.
	mu sync.Mutex
	// opened is the file that db has open.
	opened fs.FileInfo
	// lock is nil in a reader.
	lock *flock.Flock
}

func sqliteAddress(path, options string) string {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return address.String()
}

// createFile creates a store atomically, by a rename. So a crash never leaves an empty or half-made file.
func createFile(ctx context.Context, path string) error {
	temp, err := newTempPath(path)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sqliteAddress(temp, ""))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf("%s; PRAGMA user_version = %d", sqliteSchema, sqliteVersion))
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return install(temp, path)
}

// newTempPath returns the path at which a store is made before it is installed. Nothing is there.
func newTempPath(path string) (string, error) {
	temp := path + ".new"
	return temp, removeIfPresent(temp, temp+"-journal")
}

func install(temp, path string) error {
	// SQLite would apply the log of a deleted store to the new one.
	if err := removeIfPresent(path+"-wal", path+"-shm"); err != nil {
		return err
	}
	file, err := os.OpenFile(temp, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	// SQLite syncs the folder when it makes the log, before the first checkpoint is stored.
	return os.Rename(temp, path)
}

func removeIfPresent(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func statStore(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("%s is %w: it is empty", path, ErrDamaged)
	}
	return info, err
}

// check makes sure that the file in use is the one that the next run would open. It needs mu.
func (f *storeFile) check(ctx context.Context) error {
	now, err := statStore(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.lock != nil:
		return f.restore(ctx)
	case errors.Is(err, fs.ErrNotExist):
		// A reader's copy is the newest that there is.
		return nil
	case err != nil || os.SameFile(now, f.opened):
		return err
	case f.lock != nil:
		return fmt.Errorf("%s is %w: another file has taken its place during this run", f.path, ErrDamaged)
	}
	f.disconnect()
	f.opened = now
	return nil
}

// restore writes a deleted store again, from the file that is still open.
func (f *storeFile) restore(ctx context.Context) error {
	// A cancelled statement would close the connection, which has the only copy.
	ctx = context.WithoutCancel(ctx)
	// The lock's file may be gone too, and then keeps nobody out.
	if err := f.lock.Unlock(); err != nil {
		return err
	}
	held, err := lock(ctx, filepath.Dir(f.path))
	if err != nil {
		return err
	}
	f.lock = held
	temp, err := newTempPath(f.path)
	if err != nil {
		return err
	}
	if _, err := f.db.ExecContext(ctx, "VACUUM INTO ?", temp); err != nil {
		return fmt.Errorf("%s is %w: it was deleted during this run, and cannot be written again: %w", f.path, ErrDamaged, err)
	}
	// First, since closing the old file may remove the log of whichever file has its name.
	f.disconnect()
	if err := install(temp, f.path); err != nil {
		return err
	}
	if f.opened, err = statStore(f.path); err != nil {
		return err
	}
	return fmt.Errorf("%s was %w", f.path, ErrRestored)
}

// disconnect closes the one connection, so that the next statement opens the file by its name.
func (f *storeFile) disconnect() {
	f.db.SetMaxIdleConns(0)
	f.db.SetMaxIdleConns(1)
}

func (f *storeFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock == nil {
		return f.db.Close()
	}
	return errors.Join(f.db.Close(), f.lock.Unlock())
}
