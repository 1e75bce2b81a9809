package eventtable

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"evsnow/engine/internal/flow"
)

// rollbackTimeout is short, since Snowflake also rolls back a transaction that was abandoned.
const rollbackTimeout = 10 * time.Second

var errTransactionLost = &flow.Error{What: "Snowflake ended a transaction before it was committed", Next: "Its rows are exported again"}

// A transaction has a session to itself.
type transaction struct {
	*sql.Conn
	// committing says that a COMMIT may already have reached Snowflake.
	committing bool
}

func (t *transaction) isOpen(ctx context.Context) (bool, error) {
	var id sql.NullString
	err := t.QueryRowContext(ctx, "SELECT CURRENT_TRANSACTION()").Scan(&id)
	return id.Valid, err
}

// keepAlive keeps the transaction from looking abandoned while its rows are sent. Otherwise another exporter that waits for the
// lock would have it aborted, and would then be aborted in the same way itself. It wakes no warehouse.
func (t *transaction) keepAlive(interval time.Duration, ended <-chan struct{}) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ended:
			return
		case <-ticks:
			ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
			_, _ = t.isOpen(ctx) // The commit asks again.
			cancel()
		}
	}
}

// longTransaction is an hour short of the age at which Snowflake may roll a transaction back, however busy it is.
const longTransaction = 3 * time.Hour

func warnIfLong(ended <-chan struct{}, report func(*flow.Error)) {
	select {
	case <-ended:
	case <-time.After(longTransaction):
		report(&flow.Error{
			What: "a transaction has been open for 3 hours, and Snowflake may roll it back at 4",
			Next: "Nothing is lost then, but all its rows are exported again. Resume a pause, or fix what holds Kafka up",
		})
	}
}

// commit may be repeated after any error but errTransactionLost, since with no transaction a COMMIT does nothing.
func (t *transaction) commit(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !t.committing {
		t.committing, err = t.isOpen(ctx)
		if err == nil && !t.committing {
			return errTransactionLost
		}
	}
	if err == nil {
		_, err = t.ExecContext(ctx, "COMMIT")
	}
	if errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) {
		return errTransactionLost
	}
	return err
}

// rollBack releases the stream's lock at once. If it fails, the lock is released when the session ends.
func (t *transaction) rollBack() {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
	defer cancel()
	_, _ = t.ExecContext(ctx, "ROLLBACK")
}
