package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Table is one that a store needs, laid out as Python EvSnow lays it out.
//
// Deprecated: This is for evsnow's own use; ops.MakePlan gives the statements that make the tables.
type Table struct {
	// Name is qualified and quoted.
	Name    string
	Columns []Column
	// Key is the primary key. It is empty where the database would not enforce one.
	Key    []string
	Hybrid bool
}

// A Column is one line of a CREATE TABLE. Rest is what follows the type.
//
// Deprecated: This is for evsnow's own use; ops.MakePlan gives the statements that make the tables.
type Column struct{ Name, Type, Rest string }

// Create returns the statement that makes the table if it is missing.
//
// Deprecated: This is for evsnow's own use; ops.MakePlan gives the statements that make the tables.
func (t Table) Create() string {
	var lines []string
	for _, c := range t.Columns {
		lines = append(lines, strings.TrimSpace(c.Name+" "+c.Type+" "+c.Rest))
	}
	if t.Key != nil {
		lines = append(lines, "PRIMARY KEY ("+strings.Join(t.Key, ", ")+")")
	}
	kind := "TABLE"
	if t.Hybrid {
		kind = "HYBRID TABLE"
	}
	return "CREATE " + kind + " IF NOT EXISTS " + t.Name + " (\n  " + strings.Join(lines, ",\n  ") + "\n)"
}

// Tables returns the checkpoint table and then the ownership table, if the store keeps them in a database of yours.
//
// Deprecated: This is for evsnow's own use; ops.MakePlan gives the statements that make the tables.
func (s *Store) Tables() []Table { return s.tables }

var (
	checkpointKey = []string{"eventhub_namespace", "eventhub", "target_db", "target_schema", "target_table", "partition_id"}
	leaseKey      = []string{
		"fully_qualified_namespace", "eventhub_name", "consumer_group", "target_db", "target_schema", "target_table", "partition_id",
	}
)

// The conditions that pick a mapping's rows. The methods below give their values.
const (
	whereMapping = "eventhub_namespace = ? AND eventhub = ? AND target_db = ? AND target_schema = ? AND target_table = ?"
	whereLease   = "fully_qualified_namespace = ? AND eventhub_name = ? AND consumer_group = ? " +
		"AND target_db = ? AND target_schema = ? AND target_table = ?"
)

func (k Key) values(more ...any) []any {
	return append([]any{k.Namespace, k.Hub, k.Database, k.Schema, k.Table}, more...)
}

func (k Key) valuesWith(rows []row) []any {
	values := k.values()
	for _, r := range rows {
		values = append(values, r.Partition, r.Waterlevel.Int64, r.Metadata.String)
	}
	return values
}

func (k Key) leaseValues(more ...any) []any {
	return append([]any{k.Namespace, k.Hub, k.Group, k.Database, k.Schema, k.Table}, more...)
}

// statementTimeout turns a server that has gone silent into an error. It allows for a warehouse to wake.
const statementTimeout = time.Minute

// A database runs statements whose values are marked with a question mark.
type database struct {
	*sql.DB
	// rewrite puts a statement into the driver's own notation.
	rewrite func(statement string) string
}

func unchanged(statement string) string { return statement }

func (d database) exec(ctx context.Context, statement string, values ...any) (changed int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	result, err := d.ExecContext(ctx, d.rewrite(statement), values...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// query makes one T of each row, through the pointers that fields returns.
func query[T any](ctx context.Context, d database, fields func(*T) []any, statement string, values ...any) (items []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, err := d.QueryContext(ctx, d.rewrite(statement), values...)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		var item T
		err = rows.Scan(fields(&item)...)
		items = append(items, item)
	}
	return items, errors.Join(err, rows.Err(), rows.Close())
}

// A checkpointTable is the statements that every backend has in common.
type checkpointTable struct {
	database
	name string
}

// load returns the newest row last. A partition may have several rows: in a table whose key is not enforced, or
// under each spelling of the names, which is stored as it was configured but does not make another table.
func (t checkpointTable) load(ctx context.Context, key Key) ([]row, error) {
	type stored struct {
		row
		Key
	}
	all, err := query(ctx, t.database, func(r *stored) []any {
		return []any{&r.Database, &r.Schema, &r.Table, &r.Partition, &r.Waterlevel, &r.Metadata}
	},
		"SELECT target_db, target_schema, target_table, partition_id, waterlevel, metadata FROM "+t.name+
			" WHERE UPPER(eventhub_namespace) = UPPER(?) AND UPPER(eventhub) = UPPER(?) ORDER BY ts_inserted NULLS FIRST",
		key.Namespace, key.Hub)
	var rows []row
	for _, r := range all {
		if r.target() == key.target() {
			rows = append(rows, r.row)
		}
	}
	return rows, err
}

func (t checkpointTable) keys(ctx context.Context, hub string) (keys []Key, _ error) {
	all, err := query(ctx, t.database, func(k *Key) []any { return []any{&k.Namespace, &k.Hub, &k.Database, &k.Schema, &k.Table} },
		"SELECT eventhub_namespace, eventhub, target_db, target_schema, target_table FROM "+t.name+
			" WHERE UPPER(eventhub) = UPPER(?) ORDER BY ts_inserted NULLS FIRST", hub)
	// The newest first.
	for _, key := range slices.Backward(all) {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// target is the table's names as Snowflake stores them.
func (k Key) target() [3]string {
	names := [...]string{k.Database, k.Schema, k.Table}
	for i, name := range names {
		names[i] = strings.ToUpper(name)
		if len(name) > 1 && name[0] == '"' {
			names[i] = name[1 : len(name)-1]
		}
	}
	return names
}

func (t checkpointTable) prune(ctx context.Context, key Key, keep []any) error {
	_, err := t.exec(ctx, "DELETE FROM "+t.name+" WHERE "+whereMapping+" AND partition_id NOT IN ("+repeat("?", len(keep))+")",
		key.values(keep...)...)
	return err
}

func repeat(text string, n int) string { return strings.TrimSuffix(strings.Repeat(text+", ", n), ", ") }

// A leaseTable keeps leases where other processes see them.
type leaseTable struct {
	database
	name string
	// now is the dialect's clock, and isDuplicate knows its error for a key that is taken.
	now         string
	isDuplicate func(error) bool
}

func (t leaseTable) list(ctx context.Context, key Key) ([]Lease, error) {
	type stored struct {
		Lease
		seconds float64
	}
	rows, err := query(ctx, t.database, func(l *stored) []any { return []any{&l.Partition, &l.Owner, &l.ETag, &l.seconds} },
		"SELECT partition_id, owner_id, etag, last_modified_time FROM "+t.name+" WHERE "+whereLease, key.leaseValues()...)
	leases := make([]Lease, len(rows))
	for i, r := range rows {
		leases[i] = r.Lease
		leases[i].Renewed = time.UnixMicro(int64(r.seconds * 1e6))
	}
	return leases, err
}

// claim uses a statement for each lease, whose count of changed rows then says who won.
func (t leaseTable) claim(ctx context.Context, key Key, claims []Lease) (won []Lease, err error) {
	for _, claim := range claims {
		old := claim.ETag
		claim.ETag, claim.Renewed = newETag(), time.Now()
		values := []any{claim.Owner, claim.ETag, unixSeconds(claim.Renewed)}
		var changed int64
		if old == "" {
			changed, err = t.exec(ctx, "INSERT INTO "+t.name+
				" (owner_id, etag, last_modified_time, "+strings.Join(leaseKey, ", ")+", ts_modified) "+
				"SELECT ?, ?, CAST(? AS FLOAT), "+repeat("?", len(leaseKey))+", "+t.now,
				append(values, key.leaseValues(claim.Partition)...)...)
		} else {
			changed, err = t.exec(ctx, "UPDATE "+t.name+
				" SET owner_id = ?, etag = ?, last_modified_time = CAST(? AS FLOAT), ts_modified = "+t.now+
				" WHERE "+whereLease+" AND partition_id = ? AND etag = ?", append(values, key.leaseValues(claim.Partition, old)...)...)
		}
		if err != nil && !t.isDuplicate(err) {
			return won, err
		}
		if changed == 1 {
			won = append(won, claim)
		}
	}
	return won, nil
}

// unixSeconds is text, so that no driver rounds it.
func unixSeconds(t time.Time) string {
	return strconv.FormatFloat(float64(t.UnixMicro())/1e6, 'f', 6, 64)
}
