package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// CheckReplay refuses a table that would lose the rows of a replay, and one that cannot be checked. Snowflake silently
// drops a key that has no column, so the replay would seem to succeed, and remove the dead letter.
func (t *Table) CheckReplay(ctx context.Context) error {
	d, err := t.destination(ctx)
	if snowflake.IsMissing(err) && t.MadeByRun() {
		return nil
	}
	if err != nil {
		return &flow.Error{
			What: "the table " + t.Target.FullName() + " cannot be checked", Err: errors.New(oneLine(err)),
			Next: "A replay needs SQL, and a role that may describe the table",
		}
	}
	return t.misfit(d)
}

func (t *Table) destination(ctx context.Context) (destination, error) {
	reader, err := t.Pool.Catalog(t.Connection)
	if err != nil {
		return destination{}, err
	}
	return catalog.LookUp(ctx, reader, t.findDestination)
}

// misfit is nil for a table that loses no row.
func (t *Table) misfit(d destination) error {
	if d.Misfits == nil {
		return nil
	}
	return &flow.Error{
		What: "the table " + t.Target.FullName() + " has the wrong shape: " + strings.Join(d.Misfits, "; "),
		Next: cmp.Or(d.Fix, "Alter it, name another, or give the target columns that fit it; evsnow plan --offline prints the right shape"),
	}
}

// Inspect is the check at the start of a run. It refuses a table or a pipe that would lose every row, and warns of other differences.
func (t *Table) Inspect(ctx context.Context, saved []flow.Checkpoint) (flow.Findings, error) {
	warnings, err := t.inspect(ctx, saved)
	return flow.Findings{Warnings: warnings}, err
}

func (t *Table) inspect(ctx context.Context, saved []flow.Checkpoint) ([]flow.Warning, error) {
	reader, err := t.Pool.Catalog(t.Connection)
	if err != nil {
		return nil, err
	}
	d, err := t.destination(ctx)
	table := "the table " + t.Target.FullName()
	unchecked := "Rows are sent all the same, and Snowflake drops any key that has no column; evsnow plan compares the tables"
	if t.Target.AutoColumns {
		unchecked = "With auto_columns, rows wait until the table can be described; evsnow doctor says more"
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case snowflake.IsMissing(err) && t.MadeByRun():
		return nil, nil
	case snowflake.IsMissing(err) || snowflake.IsForbidden(err):
		return []flow.Warning{{
			What: table + " is not checked, since the role may not describe it", Detail: oneLine(err), Next: unchecked,
		}}, nil
	case err != nil:
		return []flow.Warning{{
			What: "the tables are not checked, since SQL cannot be had", Detail: oneLine(err), Next: unchecked, Once: &reader.Warned,
		}}, nil
	case d.Elsewhere != "":
		return t.checkOtherTable(d.Elsewhere, saved)
	case d.Misfits != nil:
		return nil, t.misfit(d)
	}
	const sentAnyway = "Rows are sent all the same. If this is intended, list the table's columns in the target's columns"
	var warnings []flow.Warning
	if d.Cautions != nil {
		warnings = append(warnings, flow.Warning{
			What: table + " differs from the row: " + strings.Join(d.Cautions, "; "), Next: cmp.Or(d.Fix, sentAnyway),
		})
	}
	for _, w := range d.Warnings {
		warnings = append(warnings, flow.Warning{What: "in " + table + ", " + w.What, Next: w.Next})
	}
	return warnings, nil
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// checkOtherTable is for a pipe that writes to another table than the target's. It lets the mapping go on only if that may have
// used the pipe before. For a new mapping the whole source would land there, perhaps for the second time.
func (t *Table) checkOtherTable(into string, saved []flow.Checkpoint) ([]flow.Warning, error) {
	what := fmt.Sprintf("the pipe %s writes to %s, and not to %s", t.Pipe(), into, t.Target.FullName())
	next := "Give the target a pipe_name that writes to its table, or set table_name to the pipe's table"
	usedBefore := slices.ContainsFunc(saved, func(c flow.Checkpoint) bool {
		// Python's checkpoints name no account and no channel. Those of a reset name only the account.
		fromReset := c.Account != "" && c.Channel == ""
		return !fromReset && (c.Pipe == "" || c.Pipe == StoredPipe(t.Target))
	})
	// A queue has no checkpoint that could show this, and it never delivers old events again.
	if usedBefore || t.FromQueue {
		return []flow.Warning{{What: what + ", so rows go there", Next: next}}, nil
	}
	return nil, &flow.Error{What: what, Next: next}
}

// Pipes names the pipes that write to the table. It is empty if the look-up fails.
func (t *Table) Pipes(ctx context.Context) []string {
	reader, err := t.Pool.Catalog(t.Connection)
	if err != nil {
		return nil
	}
	pipes, _ := catalog.LookUp(ctx, reader, t.findPipes)
	return pipes
}
