// Package catalog describes the objects that evsnow needs in a database, such as schemas and tables:
// how to make each, and whether one that exists will do. Each source and sink lists its own.
package catalog

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// An Object is one thing in a database. Its statement never replaces anything.
type Object struct {
	// On names the server: "postgres", or "snowflake" followed by the key of the account if that is not the main one.
	On, Kind, Name string
	Create         string
	// Within is the name of the object that contains this one.
	Within string
	// Grants are what a role needs to use the object. To make it, a role needs Making on what contains it,
	// unless it owns that, and the Prerequisites, which are about other things.
	Grants, Making, Prerequisites []string
	// MakingAdvice follows the grants if Create fails. It may be empty.
	MakingAdvice string

	// Connection is the login to its Snowflake account. It is nil for Postgres.
	Connection *config.Connection

	// CannotCreate, if not nil, says why Create cannot be run as it is.
	CannotCreate error
	// Find looks the object up. Callers use [Object.Inspect], which explains its errors.
	Find    func(context.Context, *sql.DB) (Finding, error)
	explain func(err error, grant string) error
}

// A Finding is the result of looking an object up.
type Finding struct {
	Exists bool
	// Misfits are differences that would lose rows or checkpoints. Cautions are those that would not.
	Misfits  []string
	Cautions []Caution
	// Fix is what to do about the misfits, if not to alter the object.
	Fix string
	// Alter has statements that fix some or all of the misfits. evsnow never runs them.
	Alter []string
	// Grants are what this object needs besides those of its kind.
	Grants []string
}

// Advice is Alter and Fix as one text. It may be empty.
func (f Finding) Advice() string {
	if f.Alter == nil {
		return f.Fix
	}
	run := "Have the table's owner run: " + strings.Join(f.Alter, "; ")
	if f.Fix == "" {
		return run
	}
	return run + ". " + f.Fix
}

// A Caution is something that a person should know of an object. Next may be empty.
type Caution struct{ What, Next string }

func (c Caution) String() string {
	if c.Next == "" {
		return c.What
	}
	return c.What + "; " + c.Next
}

// Texts returns each caution as one line.
func Texts(cautions []Caution) (texts []string) {
	for _, c := range cautions {
		texts = append(texts, c.String())
	}
	return texts
}

// Inspect looks the object up. It changes nothing, and wakes no warehouse.
func (o Object) Inspect(ctx context.Context, db *sql.DB) (Finding, error) {
	finding, err := o.Find(ctx, db)
	return finding, o.explain(err, Advise(o.Grants))
}

// Make makes the object if it is missing.
func (o Object) Make(ctx context.Context, db *sql.DB) error {
	if o.CannotCreate != nil {
		return o.CannotCreate
	}
	_, err := db.ExecContext(ctx, o.Create)
	advice := Advise(slices.Concat(o.Making, o.Prerequisites, o.Grants))
	if o.MakingAdvice != "" {
		advice += ". " + o.MakingAdvice
	}
	return o.explain(err, advice)
}

// Explain turns an error from using the object into a [flow.Error], with the grants as its advice.
func (o Object) Explain(err error) error { return o.explain(err, Advise(o.Grants)) }

// Advise asks for statements that only an administrator can run.
func Advise(statements []string) string {
	return "Have an administrator run: " + strings.Join(statements, "; ")
}

// AdviceIfMissing is for an object that the role does not find. Snowflake does not say whether it exists.
func (o Object) AdviceIfMissing() string {
	return "Run evsnow apply; evsnow plan shows the statements. If it exists, have an administrator run: " + strings.Join(o.Grants, "; ")
}

// OfKind returns the first object of a kind, which must be among them.
func OfKind(objects []Object, kind string) Object {
	return objects[slices.IndexFunc(objects, func(o Object) bool { return o.Kind == kind })]
}

// Ensure makes whichever objects are missing, and refuses any that does not fit.
func Ensure(ctx context.Context, db *sql.DB, objects []Object) error {
	return check(ctx, db, objects, func(o Object) error { return o.Make(ctx, db) })
}

// Require refuses any object that is missing or does not fit.
func Require(ctx context.Context, db *sql.DB, objects []Object) error {
	return check(ctx, db, objects, func(o Object) error {
		return &flow.Error{
			What: "the " + o.Kind + " " + o.Name + " does not exist, or the role may not see it",
			Next: o.AdviceIfMissing(),
		}
	})
}

func check(ctx context.Context, db *sql.DB, objects []Object, missing func(Object) error) error {
	for _, o := range objects {
		finding, err := o.Inspect(ctx, db)
		if err == nil && !finding.Exists {
			err = missing(o)
		}
		if err != nil {
			return err
		}
		if finding.Advice() != "" {
			what := "the " + o.Kind + " " + o.Name + " cannot be used: " + strings.Join(finding.Misfits, "; ")
			return &flow.Error{What: what, Next: finding.Advice()}
		}
		if finding.Misfits != nil {
			return &flow.Error{
				What: "the " + o.Kind + " " + o.Name + " has the wrong shape: " + strings.Join(finding.Misfits, "; "),
				Next: "Alter it, or name another in the settings; evsnow plan --offline prints the right shape",
			}
		}
	}
	return nil
}
