package pipeline

import (
	"context"

	"evsnow/config"
	"evsnow/engine/ops"
)

// operation defines a method that loads the settings again. They may be newer than those that the engine runs.
func operation[Request, Step, Result any](
	name string, run func(context.Context, *config.Config, Request, func(Step)) (Result, error),
) Method[Request, Step, Result] {
	return define(name, func(ctx context.Context, l *Local, request Request, report func(Step)) (none Result, _ error) {
		cfg, err := config.Load(l.Settings)
		if err == nil && l.Rerun == nil {
			// A console's wizard may have saved variables that libraries read. A headless run keeps those that it started with.
			err = cfg.Export()
		}
		if err != nil {
			return none, err
		}
		return run(ctx, cfg, request, report)
	})
}

// plainOperation is operation for one that reports no steps.
func plainOperation[Request, Result any](
	name string, run func(context.Context, *config.Config, Request) (Result, error),
) Method[Request, None, Result] {
	return operation(name, func(ctx context.Context, cfg *config.Config, request Request, _ func(None)) (Result, error) {
		return run(ctx, cfg, request)
	})
}

// A LettersRequest names a mapping, or with no name all of them. With IDs it means only those letters.
type LettersRequest struct {
	Mapping string
	IDs     []string
}

// A VerifyRequest has a Repair flag in place of the options' callback, which cannot be sent. A console asks the user first.
type VerifyRequest struct {
	Options ops.VerifyOptions
	Repair  bool
}

// The operations, each as in [ops].
var (
	Doctor = operation("doctor", func(ctx context.Context, cfg *config.Config, _ None, report func(ops.Check)) (None, error) {
		return None{}, ops.Doctor(ctx, cfg, report)
	})
	Plan = plainOperation("plan", func(ctx context.Context, cfg *config.Config, _ None) (ops.Plan, error) {
		return ops.MakePlan(ctx, cfg)
	})
	Apply = plainOperation("apply", func(ctx context.Context, cfg *config.Config, _ None) (ops.Plan, error) {
		return ops.Apply(ctx, cfg)
	})
	DeadLetters = plainOperation("dead-letters", func(ctx context.Context, cfg *config.Config, r LettersRequest) ([]ops.DeadLetter, error) {
		return ops.DeadLetters(ctx, cfg, r.Mapping, r.IDs...)
	})
	Replay = plainOperation("replay", func(ctx context.Context, cfg *config.Config, r LettersRequest) ([]ops.DeadLetter, error) {
		return ops.Replay(ctx, cfg, r.Mapping, r.IDs...)
	})
	Rejected = plainOperation("rejected", ops.RejectedRows)
	Resend   = plainOperation("resend", ops.Resend)
	Verify   = operation("verify", verify)
)

func verify(ctx context.Context, cfg *config.Config, r VerifyRequest, report func(ops.Progress)) (ops.VerifyReport, error) {
	r.Options.Progress = report
	if r.Repair {
		r.Options.Repair = func(ops.VerifyReport) bool { return true }
	}
	return ops.Verify(ctx, cfg, r.Options)
}

// An EventsStep has one of its fields.
type EventsStep struct {
	Event    *ops.Event    `json:",omitempty"`
	Progress *ops.Progress `json:",omitempty"`
	Note     string        `json:",omitempty"`
}

// Events uses the settings that are running, so that fates are judged by those.
var Events = define("events", func(ctx context.Context, l *Local, o ops.EventsOptions, report func(EventsStep)) (None, error) {
	now, err := l.running()
	if err != nil {
		return None{}, err
	}
	o.Live = now.engine
	o.Progress = func(p ops.Progress) { report(EventsStep{Progress: &p}) }
	o.Note = func(text string) { report(EventsStep{Note: text}) }
	return None{}, ops.Events(ctx, now.config, o, func(e ops.Event) error {
		report(EventsStep{Event: &e})
		return ctx.Err()
	})
})

// Smoke does a smoke run on a mapping that is running.
var Smoke = define("smoke", func(ctx context.Context, l *Local, mapping string, report func(ops.SmokeReport)) (ops.SmokeReport, error) {
	now, err := l.running()
	if err != nil {
		return ops.SmokeReport{}, err
	}
	return ops.Smoke(ctx, now.config, ops.SmokeOptions{Mapping: mapping, Count: SmokeEvents, Engine: now.engine, Progress: report})
})

// CheckRejected has the engine count what a mapping's table has rejected in this run.
var CheckRejected = plain("check-rejected", func(ctx context.Context, l *Local, mapping string) (None, error) {
	now, err := l.running()
	if err != nil {
		return None{}, err
	}
	return None{}, now.engine.CheckRejected(ctx, mapping)
})
