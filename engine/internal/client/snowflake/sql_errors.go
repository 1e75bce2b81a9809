package snowflake

import (
	"errors"
	"strconv"
	"strings"

	"github.com/snowflakedb/gosnowflake/v2"

	"evsnow/engine/internal/flow"
)

// ExplainSQL turns an error from a statement into a [flow.Error]. grant is the advice for a missing object or privilege.
func ExplainSQL(err error, grant string) error {
	if _, explained := errors.AsType[*flow.Error](err); err == nil || explained {
		return err
	}
	e := &flow.Error{Err: err}
	s, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	if !ok {
		s = &gosnowflake.SnowflakeError{}
	} else {
		// Snowflake breaks its messages over lines.
		e.Err = errors.New(strings.Join(strings.Fields(s.Error()), " "))
	}
	const noWarehouse, overQuota = 606, 90073
	switch known := loginRefusals[strconv.Itoa(s.Number)]; {
	case known.What != "":
		e.What, e.Next = known.What, known.Next
	case s.Number == overQuota:
		e.Reaction, e.What = flow.Retry, "a resource monitor has suspended the warehouse, which has used its quota of credits"
		e.Next = "Nothing is lost while it waits. Have an administrator raise the monitor's quota, or name another warehouse"
	case s.Number == noWarehouse:
		e.What, e.Next = "SQL needs a warehouse, and the session has none", "Set SNOWFLAKE_WAREHOUSE, and grant the role USAGE on it"
	case s.Number/1000 == 390 || s.Number/1000 == 394 || s.Number == gosnowflake.ErrCodeFailedToConnect:
		e.What, e.Next = errCredential.What, errCredential.Next
	case s.SQLState == "42501" || s.SQLState == "42710":
		e.What, e.Next = "the role lacks a privilege", grant
	case IsMissing(err):
		e.What, e.Next = "an object does not exist, or the role may not see it", grant
	case lacksHybridTables(err):
		e.What = "this account has no hybrid tables, which durable ownership on Snowflake needs"
		e.Next = `Under [control], set backend = "postgres" for several instances; or for one, backend = "sqlite", ` +
			`or ownership_mode = "local_single_consumer_smoke" without use_hybrid_table`
	case IsRefused(err):
		e.What, e.Next = "Snowflake refused a statement", "Run evsnow plan, which compares each table with what is needed"
	case !ok && strings.Contains(err.Error(), "HTTP Status: 429."):
		// When the driver ends its own retries, only its text has the status.
		e.Reaction, e.Throttled = flow.Retry, true
		e.What, e.Next = "Snowflake is throttling requests", "The statement is repeated until Snowflake takes it"
	default:
		e.Reaction = flow.Retry
		e.What = "Snowflake does not answer SQL"
		e.Next = "If this lasts, check SNOWFLAKE_ACCOUNT (or SNOWFLAKE_URL) and the network"
	}
	return e
}

// IsMissing reports whether a statement failed on an object that does not exist, or that the role may not see.
func IsMissing(err error) bool {
	e, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	return ok && (e.Number == 2003 || e.Number == 2043)
}

// IsForbidden reports whether a statement failed for want of a privilege.
func IsForbidden(err error) bool {
	e, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	return ok && e.SQLState == "42501"
}

// IsRefused reports whether the fault is in a statement, so that it has done nothing.
func IsRefused(err error) bool {
	e, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	return ok && (strings.HasPrefix(e.SQLState, "42") || strings.HasPrefix(e.SQLState, "22") || strings.HasPrefix(e.SQLState, "0A"))
}

// IsErrorLoggingOff reports whether ERROR_TABLE was asked of a table that keeps none.
// Snowflake documents no number for that error, so only its text shows it.
func IsErrorLoggingOff(err error) bool { return mentions(err, "error logging") }

// lacksHybridTables also needs the state of a feature that is not supported, since any name may have those words in it.
func lacksHybridTables(err error) bool {
	e, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	return ok && (e.Number == 391404 || (strings.HasPrefix(e.SQLState, "0A") && mentions(err, "hybrid table")))
}

func mentions(err error, words string) bool {
	e, ok := errors.AsType[*gosnowflake.SnowflakeError](err)
	return ok && strings.Contains(strings.ToLower(e.Message), words)
}
