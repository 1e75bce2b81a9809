package checkpoint

import (
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSQLite(t *testing.T) {
	conform(t, must(OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "a b?#%"))))
}

// conform is the contract that every backend meets.
func conform(t *testing.T, store *Store) {
	t.Cleanup(func() { _ = store.Close() })
	keyFor := func(t *testing.T) Key {
		return Key{Namespace: "ns", Hub: t.Name(), Group: "$Default", Database: "db", Schema: `it's; -- \`, Table: `"T"`}
	}
	at := func(partition string, sequence int64) Position {
		return Position{Partition: partition, Sequence: sequence, Offset: `1:'x"\`, HubCreated: time.UnixMilli(1e12 + 1).UTC(), Account: "A", Channel: "C"}
	}
	want := func(t *testing.T, key Key, err error, positions ...Position) {
		t.Helper()
		got := must(store.Load(t.Context(), key))
		slices.SortFunc(got, func(a, b Position) int { return strings.Compare(a.Partition, b.Partition) })
		if diff := cmp.Diff(append([]Position{}, positions...), got); diff != "" || err != nil {
			t.Fatalf("%v\n%s", err, diff)
		}
	}

	t.Run("positions read back whole, under their own key", func(t *testing.T) {
		key := keyFor(t)
		want(t, key, nil)
		want(t, key, store.Save(t.Context(), key, []Position{at("0", -1), at("1", 1<<53+1)}), at("0", -1), at("1", 1<<53+1))
		key.Table = "other"
		want(t, key, nil)
	})
	t.Run("none moves back", func(t *testing.T) {
		key := keyFor(t)
		want(t, key, store.Save(t.Context(), key, []Position{at("0", 10), at("1", 10)}), at("0", 10), at("1", 10))
		want(t, key, store.Save(t.Context(), key, []Position{at("0", 9), at("1", 11)}), at("0", 10), at("1", 11))
		moved := at("0", 10)
		moved.Channel = "D"
		want(t, key, store.Save(t.Context(), key, []Position{moved}), moved, at("1", 11))
	})
	t.Run("a seed replaces nothing", func(t *testing.T) {
		key := keyFor(t)
		want(t, key, store.Seed(t.Context(), key, []Position{at("0", 5)}), at("0", 5))
		want(t, key, store.Seed(t.Context(), key, []Position{at("0", 9), at("1", 9)}), at("0", 5), at("1", 9))
	})
	t.Run("of rival claims one wins", func(t *testing.T) {
		key, etag := keyFor(t), ""
		for range 2 {
			var wins atomic.Int32
			var rivals sync.WaitGroup
			for _, owner := range []string{"a", "b", "c", "d"} {
				rivals.Go(func() {
					wins.Add(int32(len(must(store.Claim(t.Context(), key, []Lease{{Partition: "0", Owner: owner, ETag: etag}})))))
				})
			}
			rivals.Wait()
			leases := must(store.Leases(t.Context(), key))
			if wins.Load() != 1 || len(leases) != 1 || leases[0].ETag == etag || time.Since(leases[0].Renewed).Abs() > time.Hour {
				t.Fatalf("%d claims won, leaving %+v", wins.Load(), leases)
			}
			etag = leases[0].ETag
		}
		must(store.Claim(t.Context(), key, []Lease{{Partition: "0", ETag: etag}}))
		if leases := must(store.Leases(t.Context(), key)); leases[0].Owner != "" {
			t.Errorf("%+v was not given up", leases)
		}
	})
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
