package streaming

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
)

func (c Client) fromErrorTable() string {
	return " FROM ERROR_TABLE(" + c.Name() + ")" +
		" WHERE error_metadata:service::VARCHAR = 'snowpipe_streaming' AND timestamp >= CAST(? AS TIMESTAMP_LTZ)"
}

// CountRejections implements [sink.RejectionLog].
func (c Client) CountRejections(ctx context.Context, since time.Time) (count int64, err error) {
	scan := func(rows *sql.Rows) error { return rows.Scan(&count) }
	err = c.Select(ctx, scan, "SELECT COUNT(*)"+c.fromErrorTable(), since.UTC().Format(time.RFC3339Nano))
	return count, err
}

const rejectedRow = `COALESCE(error_data:"$1"::VARCHAR, '')`

// cut shortens a text in Snowflake, since it may be megabytes.
func cut(text string) string { return "LEFT(" + text + ", " + strconv.Itoa(flow.ShownBytes) + ")" }

// Rejections implements [sink.RejectionLog].
func (c Client) Rejections(ctx context.Context, since time.Time, containing string, limit int) (found []sink.Rejection, err error) {
	rest := " AND CONTAINS(" + rejectedRow + ", ?) ORDER BY timestamp DESC LIMIT " + strconv.Itoa(limit)
	err = c.selectRejections(ctx, cut(rejectedRow), rest, func(one sink.Rejection) error {
		found = append(found, one)
		return nil
	}, since.UTC().Format(time.RFC3339Nano), containing)
	return found, err
}

// EachRejection implements [sink.RejectionLog]. A table that a run has yet to make has none.
func (c Client) EachRejection(ctx context.Context, since time.Time, yield func(sink.Rejection) error) error {
	err := c.selectRejections(ctx, rejectedRow, " ORDER BY timestamp DESC", yield, since.UTC().Format(time.RFC3339Nano))
	if snowflake.IsMissing(err) && c.MadeByRun() {
		return nil
	}
	return err
}

func (c Client) selectRejections(ctx context.Context, row, rest string, yield func(sink.Rejection) error, values ...any) error {
	query := "SELECT timestamp, " + cut("error_metadata:error_message::VARCHAR") + ", error_metadata:error_source::VARCHAR, " +
		"error_metadata:details:channel_name::VARCHAR, " + row + c.fromErrorTable() + rest
	return c.Select(ctx, func(rows *sql.Rows) error {
		var one sink.Rejection
		var reason, column, channel sql.NullString
		if err := rows.Scan(&one.At, &reason, &column, &channel, &one.Row); err != nil {
			return err
		}
		one.Reason, one.Column, one.Channel = reason.String, column.String, channel.String
		one.SafeReason = snowflake.Redact(one.Reason)
		return yield(one)
	}, query, values...)
}
