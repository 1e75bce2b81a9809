package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/control"
	"evsnow/engine/internal/wire"
)

func (d *doctor) attempt(ctx context.Context, o catalog.Object, statements ...string) error {
	db, err := d.Database(o)
	for i := 0; err == nil && i < len(statements); i++ {
		_, err = db.ExecContext(ctx, statements[i])
		err = o.Explain(err)
	}
	return err
}

func (d *doctor) checkControl(ctx context.Context, routes []config.Route) {
	cfg := d.Config
	d.try("state folder", Failed, cfg.StateDir+" can be written", tryWriting(cfg.StateDir))
	if cfg.UsesControl() && !d.checkControlTables(ctx) {
		routes = slices.DeleteFunc(routes, func(r config.Route) bool { return wire.SourceKind(r).UsesControl })
	}
	for _, r := range routes {
		if seekable, _ := seekableOf(d.Services, r); seekable != nil {
			saved, err := seekable.Checkpoints(ctx, r)
			d.try(r.Name+": checkpoints", Failed, fmt.Sprintf("%d saved", len(saved)), err)
		}
	}
}

// checkControlTables reports whether they are there to be read.
func (d *doctor) checkControlTables(ctx context.Context) bool {
	cfg := d.Config
	if cfg.Control.Backend == "snowflake" {
		d.report(Check{"checkpoints", Warned, "on Snowflake they keep a warehouse awake: about 24 credits a day for an X-Small",
			`Set control.backend to "sqlite" for one instance, or "postgres" for several`})
	}
	store, objects := control.Store(cfg, nil)
	if store != nil {
		tables := store.Tables()
		for i, o := range objects[len(objects)-len(tables):] {
			if !d.CanQuery(o) {
				return false
			}
			// These change no row, but need the same privileges as those that do.
			name := tables[i].Name
			d.try(o.Kind+" "+o.Name, Failed, "can be read and written", d.attempt(ctx, o,
				"UPDATE "+name+" SET partition_id = partition_id WHERE FALSE",
				"INSERT INTO "+name+" (partition_id) SELECT partition_id FROM "+name+" WHERE FALSE"))
			// The first table has the checkpoints. A run does without this privilege.
			if i > 0 {
				continue
			}
			if err := d.attempt(ctx, o, "DELETE FROM "+name+" WHERE FALSE"); err != nil {
				d.try(o.Kind+" "+o.Name+": reset", Warned, "", err)
			}
		}
	}
	return true
}

// tryWriting makes no folder: it tries the nearest one that exists.
func tryWriting(dir string) error {
	for {
		file, err := os.CreateTemp(dir, ".evsnow-doctor-*")
		if err == nil {
			return errors.Join(file.Close(), os.Remove(file.Name()))
		}
		if !errors.Is(err, os.ErrNotExist) || filepath.Dir(dir) == dir {
			return fmt.Errorf("%w; set state_dir to a folder that you may write to", err)
		}
		dir = filepath.Dir(dir)
	}
}
