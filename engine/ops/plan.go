package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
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

func (s StepState) isToMake() bool { return s == Needed || s == Missing }

// A Step is one object that the configuration needs.
type Step struct {
	// On is "postgres", or "snowflake" with the key of any further account.
	// It is "kafka" in a step that only says which topics are not covered.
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
	// Alter has statements that fix misfits, for the table's owner. [Apply] does not run them.
	Alter []string `json:"alter,omitempty"`
}

// A Plan is the objects in the order in which they can be made.
type Plan struct {
	Steps []Step `json:"steps"`
	// Grants are what the pipeline's role needs, for an administrator to run, by database system.
	Grants map[string][]string `json:"grants"`
	// ApplyGrants take the place of those if the role itself is to make what is missing, which it then owns.
	ApplyGrants map[string][]string `json:"apply_grants,omitempty"`
}

// OK reports whether every object either fits or is only missing.
func (p Plan) OK() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return s.State == Misfit || s.State == Unknown })
}

// PlanOffline lists every object, and connects to nothing. For a Kafka mapping it can list only those of the topics that the settings name.
func PlanOffline(cfg *config.Config) (Plan, error) {
	named, err := selected(cfg, "")
	var routes []config.Route
	var unknown []Step
	for _, r := range named {
		if !r.HasStreams() {
			routes = append(routes, r)
			continue
		}
		known := wire.SourceKind(r).Discovery.NamedTopics(r)
		routes = append(routes, r.Streams(inShard(cfg, r.Place(known)))...)
		unknown = append(unknown, Step{On: "kafka", Kind: "topics of", Name: r.Name, State: Exists, Cautions: []string{
			"offline, only the topics that the settings name are known; evsnow plan asks the brokers, " +
				"and a run makes what each new topic needs",
		}})
	}
	p, _ := plan(cfg, routes, func(catalog.Object, StepState) plannedStep { return stepIn(Needed) })
	p.Steps = append(p.Steps, unknown...)
	return p, err
}

// MakePlan finds which objects are missing, and which do not fit. It changes nothing, and wakes no warehouse.
func MakePlan(ctx context.Context, cfg *config.Config) (Plan, error) {
	return lookUpPlan(ctx, cfg, false)
}

// Apply makes the objects that are missing. It never replaces or alters one.
func Apply(ctx context.Context, cfg *config.Config) (Plan, error) { return lookUpPlan(ctx, cfg, true) }

// A plannedStep also keeps each caution's What and Next separate, as doctor shows them.
type plannedStep struct {
	Step
	cautions []catalog.Caution
	// advice is Alter and Fix as one text, or what to do about an object that is missing.
	advice string
	// grants are those that the look-up has shown to be needed too.
	grants []string
}

func stepIn(state StepState) plannedStep { return plannedStep{Step: Step{State: state}} }

func (s *plannedStep) caution(cautions ...catalog.Caution) {
	s.cautions = append(s.cautions, cautions...)
	s.Cautions = catalog.Texts(s.cautions)
}

// plan decides each object once, given the state of the one that it is within.
func plan(cfg *config.Config, routes []config.Route, decide func(o catalog.Object, within StepState) plannedStep) (Plan, []plannedStep) {
	var objects []catalog.Object
	for _, r := range routes {
		objects = append(objects, wire.Objects(r)...)
	}
	for _, r := range cfg.Routes {
		if r.HasStreams() {
			// A run makes the objects of a topic that is new.
			objects = append(objects, catalog.ForCreating(wire.Objects(r))...)
		}
	}
	objects = append(objects, controlObjects(cfg)...)

	var p Plan
	var steps []plannedStep
	states, seen := map[string]StepState{}, map[string]bool{}
	for i, o := range objects {
		// Targets may share a schema, a table or a pipe. One that they would make differently is looked at for each.
		if seen[o.On+o.Create] {
			continue
		}
		step := decide(o, states[o.On+o.Within])
		step.On, step.Kind, step.Name = o.On, o.Kind, o.Name
		step.SQL = o.Create
		if seen[o.On+o.Kind+o.Name] && step.State.isToMake() {
			step.caution(catalog.Caution{
				What: "an earlier step makes it differently, and that one wins", Next: "give this target its own table_name or pipe_name",
			})
		}
		if unmakeable, ok := errors.AsType[*flow.Error](o.CannotCreate); ok && o.Kind == "table" && step.State.isToMake() {
			step.caution(catalog.Caution{What: unmakeable.What, Next: unmakeable.Next})
		}
		objects[i].Grants = slices.Concat(o.Grants, step.grants)
		p.Steps = append(p.Steps, step.Step)
		steps = append(steps, step)
		states[o.On+o.Name] = step.State
		seen[o.On+o.Create], seen[o.On+o.Kind+o.Name] = true, true
	}
	p.Grants, p.ApplyGrants = grantsFor(cfg, objects, states)
	return p, steps
}

func lookUpPlan(ctx context.Context, cfg *config.Config, create bool) (Plan, error) {
	services, done := open(cfg)
	defer done()
	routes, failures, err := resolve(ctx, services, "")
	if err != nil {
		return Plan{}, err
	}
	p, _ := lookUpObjects(ctx, services, routes, create)
	for _, f := range failures {
		step := Step{On: "kafka", Kind: "topics of", Name: f.route.Name, State: Unknown}
		step.Error, step.Fix = explain(f.err)
		if errors.Is(f.err, errNoTopic) {
			// This is only a caution, since a run waits for a topic.
			step.State = Exists
			step.Cautions, step.Error = []string{step.Error}, ""
		}
		p.Steps = append(p.Steps, step)
	}
	return p, nil
}

func lookUpObjects(ctx context.Context, services *wire.Services, routes []config.Route, create bool) (Plan, []plannedStep) {
	return plan(services.Config, routes, func(o catalog.Object, within StepState) plannedStep {
		if within == Missing || within == Unknown {
			return plannedStep{Step: Step{State: within}, advice: o.AdviceIfMissing()}
		}
		step, err := lookUpObject(ctx, services, o, create)
		if err != nil {
			step.State = Unknown
			step.Error, step.Fix = explain(err)
		}
		return step
	})
}

func lookUpObject(ctx context.Context, services *wire.Services, o catalog.Object, create bool) (plannedStep, error) {
	db, err := services.Database(o)
	if err != nil {
		return plannedStep{}, err
	}
	found, err := o.Inspect(ctx, db)
	var step plannedStep
	switch {
	case err != nil:
		return step, err
	case found.Misfits != nil:
		step.State, step.Misfits = Misfit, found.Misfits
		step.Alter, step.advice = found.Alter, found.Advice()
		step.Fix = cmp.Or(found.Fix, "Alter it, or name another in the settings; evsnow never changes a table")
	case found.Exists:
		step.State = Exists
	case !create:
		step.State, step.advice = Missing, o.AdviceIfMissing()
	default:
		step.State = Created
		err = o.Make(ctx, db)
	}
	step.caution(found.Cautions...)
	step.grants = found.Grants
	return step, err
}
