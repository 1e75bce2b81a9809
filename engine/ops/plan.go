package ops

import (
	"context"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/setup"
	"evsnow/engine/internal/wire"
)

// A StepState says what there is of an object, or what became of it.
type StepState string

// The states of a step.
const (
	// Needed is every step of a plan that was made offline.
	Needed  StepState = "needed"
	Missing StepState = "missing"
	Exists  StepState = "exists"
	Created StepState = "created"
	// Misfit exists, but would lose rows or checkpoints. It is never changed.
	Misfit StepState = "misfit"
	// Unknown could not be looked at or made; Error says why.
	Unknown StepState = "failed"
)

// A Step is one object that the configuration needs.
type Step struct {
	// On is "snowflake" or "postgres".
	On    string    `json:"on"`
	Kind  string    `json:"kind"`
	Name  string    `json:"name"`
	State StepState `json:"state"`
	SQL   string    `json:"sql"`
	// Misfits are given column by column. Cautions lose nothing that was asked for.
	Misfits  []string `json:"misfits,omitempty"`
	Cautions []string `json:"cautions,omitempty"`
	Error    string   `json:"error,omitempty"`
	Fix      string   `json:"fix,omitempty"`
}

// A Plan is the objects in the order in which they can be made.
type Plan struct {
	Steps []Step `json:"steps"`
	// Grants are what the pipeline's role needs, for an administrator to run, by database system.
	Grants map[string][]string `json:"grants"`
}

// OK reports whether nothing stands in the way but objects that can be made.
func (p Plan) OK() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return s.State == Misfit || s.State == Unknown })
}

// PlanOffline lists every object, and connects to nothing.
func PlanOffline(cfg *config.Config) (Plan, error) {
	return plan(cfg, func(setup.Object, Step) Step { return Step{State: Needed} })
}

// MakePlan finds which objects are missing, and which do not fit. It changes nothing, and wakes no warehouse.
func MakePlan(ctx context.Context, cfg *config.Config) (Plan, error) { return survey(ctx, cfg, false) }

// Apply makes the objects that are missing. It never replaces or alters one.
func Apply(ctx context.Context, cfg *config.Config) (Plan, error) { return survey(ctx, cfg, true) }

// plan decides each object once, given the step of the one that it is within.
func plan(cfg *config.Config, decide func(o setup.Object, within Step) Step) (Plan, error) {
	routes, err := selected(cfg, "")
	if err != nil {
		return Plan{}, err
	}
	var objects []setup.Object
	for _, r := range routes {
		objects = append(objects, wire.Objects(r)...)
	}
	_, control := wire.Control(cfg, nil)

	p := Plan{Grants: map[string][]string{}}
	if c := cfg.Snowflake; c.Warehouse != "" {
		p.Grants["snowflake"] = []string{setup.Schema{Role: c.Role}.WarehouseGrant(c.Warehouse)}
	}
	steps, seen := map[string]Step{}, map[string]bool{}
	for _, o := range append(objects, control...) {
		// Targets may share a schema, a table or a pipe. One that they would make differently is looked at for each.
		if seen[o.Create] {
			continue
		}
		step := decide(o, steps[o.On+o.Within])
		step.On, step.Kind, step.Name, step.SQL = o.On, o.Kind, o.Name, o.Create
		if seen[o.Kind+o.Name] && (step.State == Needed || step.State == Missing) {
			step.Cautions = append(step.Cautions, "an earlier step makes it differently, and that one wins; give this target its own table_name or pipe_name")
		}
		p.Steps, steps[o.On+o.Name], seen[o.Create], seen[o.Kind+o.Name] = append(p.Steps, step), step, true, true
		for _, grant := range o.Grants {
			if !seen[grant] {
				p.Grants[o.On], seen[grant] = append(p.Grants[o.On], grant), true
			}
		}
	}
	return p, nil
}

func survey(ctx context.Context, cfg *config.Config, create bool) (Plan, error) {
	services, done := open(cfg)
	defer done()
	return plan(cfg, func(o setup.Object, within Step) Step {
		if within.State == Missing || within.State == Unknown {
			return Step{State: within.State}
		}
		step, err := examine(ctx, services, o, create)
		if err != nil {
			step.State = Unknown
			step.Error, step.Fix = explain(err)
		}
		return step
	})
}

func examine(ctx context.Context, services *wire.Services, o setup.Object, create bool) (Step, error) {
	db, err := services.Database(o.On)
	if err != nil {
		return Step{}, err
	}
	switch found, err := o.Inspect(ctx, db); {
	case err != nil:
		return Step{}, err
	case found.Misfits != nil:
		return Step{State: Misfit, Misfits: found.Misfits, Cautions: found.Cautions, Fix: "Alter it, or name another in the settings; evsnow never changes a table"}, nil
	case found.Exists:
		return Step{State: Exists, Cautions: found.Cautions}, nil
	case !create:
		return Step{State: Missing}, nil
	}
	return Step{State: Created}, o.Make(ctx, db)
}
