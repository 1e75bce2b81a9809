package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/client/snowflake"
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
	// routes has each Kafka mapping as its streams, and failures says why some of those are not known.
	routes   []config.Route
	failures []discoveryFailure
	// The keys of these are values of [catalog.Object.On]. canQuery says that SQL has a warehouse there.
	loggedIn, canQuery map[string]bool
	// usable holds the objects that exist and fit, by their On and their Name.
	usable map[[2]string]bool
}

// try reports one check, and returns whether it passed. If err is not nil, the verdict is severity.
func (d *doctor) try(name string, severity Verdict, detail string, err error) bool {
	check := Check{Name: name, Verdict: Passed, Detail: detail}
	if err != nil {
		check.Verdict = severity
		check.Detail, check.Fix = explain(err)
	}
	d.report(check)
	return err == nil
}

func (d *doctor) reportFinding(r config.Route, f client.Finding) {
	severity := Failed
	if f.Warning {
		severity = Warned
	}
	d.try(r.Name+": "+f.Name, severity, f.Detail, f.Err)
}

// Usable implements [sink.Access].
func (d *doctor) Usable(o catalog.Object) bool { return d.usable[[2]string{o.On, o.Name}] }

// CanQuery implements [sink.Access].
func (d *doctor) CanQuery(o catalog.Object) bool { return d.Usable(o) && d.canQuery[o.On] }

// Doctor tries each connection, object and grant in turn, and disturbs no running pipeline.
// It opens and drops a channel of its own on each pipe, or uploads and removes an empty file, and its test of SELECT wakes the warehouse.
func Doctor(ctx context.Context, cfg *config.Config, report func(Check)) error {
	return withDoctor(ctx, cfg, report, func(d *doctor) {
		d.checkSources(ctx)
		d.checkLogins(ctx)
		d.checkTargets(ctx)
	})
}

// DoctorSources is the part of [Doctor] that tries the sources and their schemas.
func DoctorSources(ctx context.Context, cfg *config.Config, report func(Check)) error {
	return withDoctor(ctx, cfg, report, func(d *doctor) { d.checkSources(ctx) })
}

// DoctorLogins is the part that logs in to Snowflake, and looks for the warehouse.
func DoctorLogins(ctx context.Context, cfg *config.Config, report func(Check)) error {
	return withDoctor(ctx, cfg, report, func(d *doctor) { d.checkLogins(ctx) })
}

// DoctorTargets is the rest: the objects, the grants and the checkpoints. It reports a login only if that fails.
func DoctorTargets(ctx context.Context, cfg *config.Config, report func(Check)) error {
	return withDoctor(ctx, cfg, report, func(d *doctor) {
		d.report = func(c Check) {
			if c.Verdict == Failed {
				report(c)
			}
		}
		d.checkLogins(ctx)
		d.report = report
		d.checkTargets(ctx)
	})
}

func withDoctor(ctx context.Context, cfg *config.Config, report func(Check), check func(*doctor)) (err error) {
	services, done := open(cfg)
	defer done()
	d := &doctor{
		Services: services, report: report,
		loggedIn: map[string]bool{"postgres": true}, canQuery: map[string]bool{"postgres": true}, usable: map[[2]string]bool{},
	}
	if d.routes, d.failures, err = resolve(ctx, services, ""); err != nil {
		return err
	}
	check(d)
	return ctx.Err()
}

func (d *doctor) checkSources(ctx context.Context) {
	for _, f := range d.failures {
		d.reportFinding(f.route, client.Finding{Name: "topics", Err: f.err, Warning: errors.Is(f.err, errNoTopic)})
	}
	for _, r := range d.routes {
		d.checkSource(ctx, r, true)
	}
	d.checkSchemas(ctx)
}

func (d *doctor) checkLogins(ctx context.Context) {
	accounts := accountsOf(d.Config)
	for _, on := range slices.Sorted(maps.Keys(accounts)) {
		c := accounts[on]
		d.loggedIn[on] = d.try("Snowflake login"+accountSuffix(on), Failed, "as "+c.User, probeLogin(ctx, d.Services, c))
		if !d.loggedIn[on] {
			continue
		}
		if slices.ContainsFunc(d.Config.Routes, func(r config.Route) bool { return r.Connection == c && r.Streaming() }) {
			host, err := d.CheckIngest(ctx, c)
			d.try("ingest host"+accountSuffix(on), Failed, host+" answers", err)
		}
		d.checkWarehouse(ctx, on, c)
	}
}

func (d *doctor) checkTargets(ctx context.Context) {
	d.checkObjects(ctx, d.routes)
	for _, r := range d.routes {
		for found := range d.Sink(r).Check(ctx, d) {
			d.reportFinding(r, found)
		}
	}
	d.checkControl(ctx, slices.Clone(d.routes))
}

// CheckCredentials logs in to each hub. With none configured, it says which of Azure's credentials it finds, and asks none for a token.
func CheckCredentials(ctx context.Context, cfg *config.Config, report func(Check)) error {
	services, done := open(cfg)
	defer done()
	d := &doctor{Services: services, report: report}
	routes := slices.DeleteFunc(slices.Clone(cfg.Routes), func(r config.Route) bool { return !wire.SourceKind(r).UsesAzureLogin })
	for _, r := range routes {
		d.checkSource(ctx, r, false)
	}
	if len(routes) > 0 {
		return ctx.Err()
	}
	for _, login := range credential.AzureSources(cfg) {
		if login.Found {
			report(Check{login.Name, Passed, login.Detail, ""})
		} else {
			report(Check{login.Name, Skipped, "not found", login.Fix})
		}
	}
	report(Check{"managed identity", Skipped, "only a login can tell", "Configure a hub, and run this again"})
	return nil
}

// checkSource stops after the login unless all is set.
func (d *doctor) checkSource(ctx context.Context, r config.Route, all bool) {
	from, err := d.Source(r)
	if err != nil {
		d.try(r.Name+": source", Failed, "", err)
		return
	}
	for f := range from.Check(ctx, r) {
		d.reportFinding(r, f)
		if !all {
			return
		}
	}
}

// accountSuffix returns what follows a check's name: the key of a further account, or "" for the main one.
func accountSuffix(on string) string {
	if key, further := strings.CutPrefix(on, "snowflake "); further {
		return " (" + key + ")"
	}
	return ""
}

func (d *doctor) checkWarehouse(ctx context.Context, on string, c *config.Connection) {
	variable := strings.ToUpper(strings.TrimPrefix(on, "snowflake ")) + "_WAREHOUSE"
	check := Check{
		"warehouse" + accountSuffix(on), Warned, "none is set, which streaming does not mind",
		"For smoke runs and rejected rows, set " + variable,
	}
	if d.Config.NeedsWarehouse(c) != "" {
		check.Verdict = Failed
	}
	if c.Warehouse != "" {
		check.Detail, check.Fix = c.Warehouse.Stored()+" does not exist, or the role may not use it", catalog.WarehouseGrant(c)
		var shown map[string]string
		db, err := d.SQL(c)
		if err == nil {
			shown, err = catalog.Show(ctx, db, "WAREHOUSES", c.Warehouse, "")
		}
		if d.canQuery[on] = shown != nil; err != nil {
			check.Detail, check.Fix = explain(snowflake.ExplainSQL(err, check.Fix))
		}
	}
	if d.canQuery[on] {
		check = Check{check.Name, Passed, c.Warehouse.Stored(), ""}
	}
	d.report(check)
}

func (d *doctor) checkObjects(ctx context.Context, routes []config.Route) {
	madeByRun := map[string]bool{}
	for _, r := range routes {
		for _, o := range wire.Objects(r) {
			madeByRun[o.Name] = r.Stream != nil
		}
	}
	_, steps := lookUpObjects(ctx, d.Services, routes, false)
	for _, step := range steps {
		check := Check{step.Kind + " " + step.Name + accountSuffix(step.On), Failed, step.Error, step.Fix}
		switch {
		case !d.loggedIn[step.On]:
			continue
		case step.State == Exists:
			check.Verdict, check.Detail = Passed, "exists"
			d.usable[[2]string{step.On, step.Name}] = true
		case step.State == Missing && madeByRun[step.Name]:
			check.Verdict, check.Detail = Warned, "does not exist yet"
			check.Fix = "A run makes it if the role may; evsnow apply does so now"
		case step.State == Missing:
			check.Detail = "does not exist, or the role may not see it"
			check.Fix = step.advice
		case step.State == Misfit:
			check.Detail, check.Fix = strings.Join(step.Misfits, "; "), cmp.Or(step.advice, step.Fix)
		case step.Error == "":
			check.Verdict, check.Detail = Skipped, "what it is in could not be looked at"
		}
		d.report(check)
		for _, caution := range step.cautions {
			d.report(Check{check.Name, Warned, caution.What, caution.Next})
		}
	}
}
