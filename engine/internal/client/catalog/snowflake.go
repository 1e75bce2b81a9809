package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/client/snowflake"
)

// A Schema is where Snowflake objects are, and the login that uses them.
type Schema struct {
	// Account is the key of the account, or empty for the main one.
	Account          string
	Database, Schema config.Identifier
	Connection       *config.Connection
}

// On is the [Object.On] of its objects.
func (s Schema) On() string { return strings.TrimSpace("snowflake " + s.Account) }

// SQL returns the schema's full name, for a statement.
func (s Schema) SQL() string { return s.Database.SQL() + "." + s.Schema.SQL() }

func (s Schema) name() string { return s.Database.Stored() + "." + s.Schema.Stored() }

// Qualify returns an object's full name, for a statement.
func (s Schema) Qualify(name config.Identifier) string { return s.SQL() + "." + name.SQL() }

// Grant returns the statement that gives the login's role a privilege on something.
func (s Schema) Grant(what string) string {
	return "GRANT " + what + " TO ROLE " + cmp.Or(s.Connection.Role, "YOUR_ROLE").SQL()
}

// WarehouseGrant lets a login's role run SQL.
func WarehouseGrant(c *config.Connection) string {
	return Schema{Connection: c}.Grant("USAGE ON WAREHOUSE " + c.Warehouse.SQL())
}

// Object returns an object in the schema. The caller sets its Find.
func (s Schema) Object(kind string, name config.Identifier, create, privileges string) Object {
	return Object{
		On: s.On(), Connection: s.Connection, Kind: kind, Name: s.name() + "." + name.Stored(), Within: s.name(),
		Create: create, explain: snowflake.ExplainSQL,
		Grants: []string{s.Grant(privileges + " ON " + strings.ToUpper(kind) + " " + s.Qualify(name))},
		Making: []string{s.Grant("CREATE " + strings.ToUpper(kind) + " ON SCHEMA " + s.SQL())},
	}
}

var notInPatterns = regexp.MustCompile(`[^A-Za-z0-9]`)

// Show returns what SHOW says of one object, or nil if it does not list it.
func Show(ctx context.Context, db *sql.DB, kinds string, name config.Identifier, in string) (map[string]string, error) {
	// With a wildcard in place of each special character, nothing needs escaping.
	pattern := notInPatterns.ReplaceAllString(name.Stored(), "_")
	listed, err := snowflake.Records(ctx, db, strings.TrimSpace("SHOW "+kinds+" LIKE '"+pattern+"' "+in))
	if i := slices.IndexFunc(listed, func(r map[string]string) bool { return r["name"] == name.Stored() }); i >= 0 {
		return listed[i], nil
	}
	return nil, err
}

// Containers returns the database and the schema.
func (s Schema) Containers() []Object {
	shown := func(kinds string, name config.Identifier, in string) func(context.Context, *sql.DB) (Finding, error) {
		return func(ctx context.Context, db *sql.DB) (Finding, error) {
			record, err := Show(ctx, db, kinds, name, in)
			return Finding{Exists: record != nil}, err
		}
	}
	database := s.Database.SQL()
	return []Object{{
		On: s.On(), Connection: s.Connection, Kind: "database", Name: s.Database.Stored(),
		Create: "CREATE DATABASE IF NOT EXISTS " + database,
		Grants: []string{s.Grant("USAGE ON DATABASE " + database)}, Making: []string{s.Grant("CREATE DATABASE ON ACCOUNT")},
		Find: shown("DATABASES", s.Database, ""), explain: snowflake.ExplainSQL,
	}, {
		On: s.On(), Connection: s.Connection, Kind: "schema", Name: s.name(), Within: s.Database.Stored(),
		Create: "CREATE SCHEMA IF NOT EXISTS " + s.SQL(),
		Grants: []string{s.Grant("USAGE ON SCHEMA " + s.SQL())}, Making: []string{s.Grant("CREATE SCHEMA ON DATABASE " + database)},
		Find: shown("SCHEMAS", s.Schema, "IN DATABASE "+database), explain: snowflake.ExplainSQL,
	}}
}

// ForCreating returns the database and the schema among some objects, with the grants by which a run makes the others.
func ForCreating(objects []Object) []Object {
	database, schema := OfKind(objects, "database"), OfKind(objects, "schema")
	for _, o := range objects {
		if o.Within == schema.Name {
			schema.Grants = slices.Concat(schema.Grants, o.Making, o.Prerequisites)
		}
	}
	return []Object{database, schema}
}

// LookUpTable returns what SHOW says of a table, and its columns. Both are nil if it is not there, or with an error.
func (s Schema) LookUpTable(ctx context.Context, db *sql.DB, name config.Identifier) (map[string]string, []Column, error) {
	shown, err := Show(ctx, db, "TABLES", name, "IN SCHEMA "+s.SQL())
	if shown == nil {
		return nil, nil, err
	}
	columns, err := s.Describe(ctx, db, name)
	if err != nil {
		return nil, nil, err
	}
	return shown, columns, nil
}

// Describe returns a table's columns. It is an error if there is no such table.
func (s Schema) Describe(ctx context.Context, db *sql.DB, table config.Identifier) (columns []Column, _ error) {
	described, err := snowflake.Records(ctx, db, "DESCRIBE TABLE "+s.Qualify(table))
	for _, d := range described {
		c := Column{
			Name: d["name"], Type: d["type"], NotNull: d["null?"] == "N", Virtual: d["kind"] == "VIRTUAL", HasDefault: d["default"] != "",
		}
		c.Required = c.NotNull && !c.HasDefault && !c.Virtual
		columns = append(columns, c)
	}
	return columns, err
}

// ControlTable returns one of a store's tables, which has the given name.
func (s Schema) ControlTable(name config.Identifier, t checkpoint.Table, mustBeHybrid bool) Object {
	o := s.Object("table", name, t.Create(), controlPrivileges(t))
	if t.Hybrid {
		o.Making = []string{s.Grant("CREATE HYBRID TABLE ON SCHEMA " + s.SQL())}
	}
	o.Find = func(ctx context.Context, db *sql.DB) (Finding, error) {
		shown, have, err := s.LookUpTable(ctx, db, name)
		if shown == nil {
			return Finding{}, err
		}
		f := Compare(have, columnsOf(t), true)
		if mustBeHybrid && shown["is_hybrid"] == "N" {
			f.Misfits = append(f.Misfits, "it is not a hybrid table, so two instances could both win a partition")
		}
		return f, err
	}
	return o
}

// controlPrivileges are those that a store needs on one of its tables. A reset deletes the checkpoints of partitions that are gone.
func controlPrivileges(t checkpoint.Table) string {
	if slices.ContainsFunc(t.Columns, func(c checkpoint.Column) bool { return c.Name == "waterlevel" }) {
		return "SELECT, INSERT, UPDATE, DELETE"
	}
	return "SELECT, INSERT, UPDATE"
}

func columnsOf(t checkpoint.Table) (columns []Column) {
	for _, c := range t.Columns {
		columns = append(columns, Column{Name: c.Name, Type: c.Type})
	}
	return columns
}
