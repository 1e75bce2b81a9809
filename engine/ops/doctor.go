package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/setup"
	"evsnow/engine/internal/source/eventhubs"
	"evsnow/engine/internal/wire"
)

// A Verdict is how a check came out.
type Verdict string

// The verdicts. A warning does not stop a pipeline.
const (
	Passed  Verdict = "ok"
	Warned  Verdict = "warning"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// A Check is one connection, object or grant that was tried.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"result"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// A doctor reports each check as soon as it is done.
type doctor struct {
	*wire.Services
	report func(Check)
	// canQuery says that SQL has a warehouse; usable holds the names of the objects that exist and fit.
	canQuery bool
	usable   map[string]bool
}

// try reports detail, or with the given verdict err, and returns whether the check passed.
func (d *doctor) try(name string, severity Verdict, detail string, err error) bool {
	check := Check{Name: name, Verdict: Passed, Detail: detail}
	if err != nil {
		check.Verdict = severity
		check.Detail, check.Fix = explain(err)
	}
	d.report(check)
	return err == nil
}

// Doctor tries each connection, object and grant in turn, and disturbs no running pipeline.
// It opens and drops a channel of its own on each pipe, and its test of SELECT wakes the warehouse.
func Doctor(ctx context.Context, cfg *config.Config, report func(Check)) error {
	routes, err := selected(cfg, "")
	if err != nil {
		return err
	}
	services, done := open(cfg)
	defer done()
	d := &doctor{Services: services, report: report, usable: map[string]bool{}}
	for _, r := range routes {
		d.checkSource(ctx, r, true)
	}
	loggedIn := d.try("Snowflake login", Failed, "as "+cfg.Snowflake.User, ProbeSnowflake(ctx, cfg))
	if loggedIn {
		d.checkWarehouse(ctx)
	}
	d.checkObjects(ctx, loggedIn)
	for _, r := range routes {
		if loggedIn {
			d.checkTarget(ctx, r)
		}
	}
	d.checkControl(ctx, routes)
	return ctx.Err()
}

// CheckCredentials logs in to each hub. With none configured, it says which of Azure's credentials are at hand, and asks none for a token.
func CheckCredentials(ctx context.Context, cfg *config.Config, report func(Check)) error {
	d := &doctor{Services: &wire.Services{Config: cfg}, report: report}
	for _, r := range cfg.Routes {
		d.checkSource(ctx, r, false)
	}
	if len(cfg.Routes) > 0 {
		return ctx.Err()
	}
	atHand := func(name string, found bool, detail, fix string) {
		if found {
			report(Check{name, Passed, detail, ""})
		} else {
			report(Check{name, Skipped, "not found", fix})
		}
	}
	_, noCLI := exec.LookPath("az")
	atHand("connection string", cfg.EventHubDefaults.ConnectionString != "", "is set", "Set AZURE_EVENTHUB_CONNECTION_STRING")
	atHand("service principal", os.Getenv("AZURE_CLIENT_ID") != "" && os.Getenv("AZURE_TENANT_ID") != "", "is set", "Set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET")
	atHand("Azure CLI", noCLI == nil, "is installed", "Install it, and run az login")
	report(Check{"managed identity", Skipped, "only a login can tell", "Configure a hub, and run this again"})
	return nil
}

func (d *doctor) checkSource(ctx context.Context, r config.Route, group bool) {
	name, login := r.Name+": hub", "the "+r.Hub.CredentialMode+" credential"
	if r.Hub.ConnectionString != "" {
		login = "a connection string"
	}
	hub, err := wire.Hub(d.Config, r.Hub)
	if err != nil {
		d.try(name, Failed, "", err)
		return
	}
	defer hub.Close()
	extents, err := hub.Extents(ctx)
	if !d.try(name, Failed, fmt.Sprintf("%d partitions, with %s", len(extents), login), err) || !group {
		return
	}
	detail := r.Hub.ConsumerGroup + " can be read"
	if err = hub.TryGroup(ctx, extents); errors.Is(err, eventhubs.ErrBeingRead) {
		detail, err = r.Hub.ConsumerGroup+" is being read now; if not by this pipeline, give it a group of its own", nil
	}
	d.try(r.Name+": consumer group", Failed, detail, err)
}

func (d *doctor) checkWarehouse(ctx context.Context) {
	c := d.Config.Snowflake
	check := Check{"warehouse", Warned, "none is set, which streaming does not mind", "For smoke runs and rejected rows, set SNOWFLAKE_WAREHOUSE"}
	if d.Config.Control.Backend == "snowflake" {
		check.Verdict = Failed
	}
	if c.Warehouse != "" {
		check.Detail, check.Fix = c.Warehouse.Stored()+" does not exist, or the role may not use it", setup.Schema{Role: c.Role}.WarehouseGrant(c.Warehouse)
		if db, err := d.SQL(); err == nil {
			shown, _ := setup.Show(ctx, db, "WAREHOUSES", c.Warehouse, "") // The objects' checks report a connection's trouble.
			d.canQuery = shown != nil
		}
	}
	if d.canQuery {
		check = Check{"warehouse", Passed, c.Warehouse.Stored(), ""}
	}
	d.report(check)
}

func (d *doctor) checkObjects(ctx context.Context, loggedIn bool) {
	p, _ := MakePlan(ctx, d.Config) // It fails only without mappings.
	for _, step := range p.Steps {
		check := Check{step.Kind + " " + step.Name, Failed, step.Error, step.Fix}
		switch {
		case step.On == "snowflake" && !loggedIn:
			continue
		case step.State == Exists:
			check.Verdict, check.Detail, d.usable[step.Name] = Passed, "exists", true
		case step.State == Missing:
			check.Detail, check.Fix = "does not exist, or the role may not see it", "Run evsnow apply; evsnow plan shows the statements and the grants"
		case step.State == Misfit:
			check.Detail = strings.Join(step.Misfits, "; ")
		case step.Error == "":
			check.Verdict, check.Detail = Skipped, "what it is in could not be looked at"
		}
		d.report(check)
		for _, caution := range step.Cautions {
			detail, fix, _ := strings.Cut(caution, "; ")
			d.report(Check{check.Name, Warned, detail, fix})
		}
	}
}

func (d *doctor) checkTarget(ctx context.Context, r config.Route) {
	objects := wire.Objects(r)
	table, way := objects[2], objects[len(objects)-1]
	if !d.usable[way.Name] {
		return
	}
	sink, err := d.Sink(r)
	if err == nil {
		err = sink.TryPipe(ctx)
	}
	d.try(r.Name+": streaming", Failed, "the pipe "+r.Target.Pipe()+" takes a channel", err)
	if d.canQuery && d.usable[table.Name] {
		name := wire.SchemaOf(r).Qualify(r.Target.Table)
		d.try(r.Name+": SELECT", Warned, "smoke runs can read the table", d.attempt(ctx, table, "SELECT 1 FROM "+name+" WHERE FALSE"))
		_, err := d.CountRejections(ctx, r, time.Now())
		d.try(r.Name+": ERROR_TABLE", Warned, "rejected rows can be read", err)
	}
}

func (d *doctor) attempt(ctx context.Context, o setup.Object, statements ...string) error {
	db, err := d.Database(o.On)
	for i := 0; err == nil && i < len(statements); i++ {
		_, err = db.ExecContext(ctx, statements[i])
		err = o.Explain(err)
	}
	return err
}

func (d *doctor) checkControl(ctx context.Context, routes []config.Route) {
	cfg := d.Config
	d.try("state folder", Failed, cfg.StateDir+" can be written", tryWriting(cfg.StateDir))
	if cfg.Control.Backend == "snowflake" {
		d.report(Check{"checkpoints", Warned, "on Snowflake they keep a warehouse awake: about 24 credits a day for an X-Small",
			`Set control.backend to "sqlite" for one instance, or "postgres" for several`})
	}
	store, objects := wire.Control(cfg, nil)
	if store != nil {
		tables := store.Tables()
		for i, o := range objects[len(objects)-len(tables):] {
			if !d.usable[o.Name] || (o.On == "snowflake" && !d.canQuery) {
				return
			}
			// These change no row, but need the same privileges as those that do.
			name := tables[i].Name
			d.try(o.Kind+" "+o.Name, Failed, "can be read and written", d.attempt(ctx, o,
				"UPDATE "+name+" SET partition_id = partition_id WHERE FALSE",
				"INSERT INTO "+name+" (partition_id) SELECT partition_id FROM "+name+" WHERE FALSE"))
		}
	}
	w := &Watcher{services: d.Services}
	for _, r := range routes {
		saved, err := w.checkpoints(ctx, r)
		d.try(r.Name+": checkpoints", Failed, fmt.Sprintf("%d saved", len(saved)), err)
	}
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
