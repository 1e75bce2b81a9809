package ops

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
)

// A Rejection is a row that Snowflake took but did not load.
type Rejection struct {
	At     time.Time `json:"time"`
	Reason string    `json:"reason"`
	Column string    `json:"column,omitempty"`
	// Row is the line as it was sent.
	Row string `json:"row"`
}

// A window picks rows of an error table.
type window struct {
	since time.Time
	// containing is text that the row must have.
	containing string
	limit      int
}

// Rejections returns the newest rows, up to a limit, that a mapping's table has rejected since a time. It wakes the warehouse.
func Rejections(ctx context.Context, cfg *config.Config, mapping string, since time.Time, limit int) ([]Rejection, error) {
	routes, err := selected(cfg, mapping)
	if err != nil {
		return nil, err
	}
	services, done := open(cfg)
	defer done()
	return rejections(ctx, services, routes[0], window{since: since, limit: limit})
}

func rejections(ctx context.Context, services *wire.Services, r config.Route, w window) (found []Rejection, err error) {
	db, err := services.SQL()
	if err != nil {
		return nil, err
	}
	schema := wire.SchemaOf(r)
	rows, err := db.QueryContext(ctx, `SELECT timestamp, error_metadata:error_message::VARCHAR, error_metadata:error_source::VARCHAR, error_data:"$1"::VARCHAR`+
		" FROM ERROR_TABLE("+schema.Qualify(r.Target.Table)+") WHERE error_metadata:service::VARCHAR = 'snowpipe_streaming'"+
		` AND timestamp >= CAST(? AS TIMESTAMP_LTZ) AND CONTAINS(COALESCE(error_data:"$1"::VARCHAR, ''), ?) ORDER BY timestamp DESC LIMIT `+strconv.Itoa(w.limit),
		max(w.since.UTC().Format(time.RFC3339Nano), "1970-01-01T00:00:00Z"), w.containing)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "error logging") {
		return nil, &flow.Error{What: "error logging is off for " + r.Target.FullName(), Next: "Have its owner run: " + schema.ErrorLogging(r.Target)}
	}
	if err == nil {
		for err == nil && rows.Next() {
			var at time.Time
			var reason, column, row sql.NullString
			err = rows.Scan(&at, &reason, &column, &row)
			found = append(found, Rejection{at, reason.String, column.String, row.String})
		}
		err = errors.Join(err, rows.Err(), rows.Close())
	}
	return found, wire.Objects(r)[2].Explain(err)
}
