package snow

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// parameters are the account's defaults for new sessions. A client sets them with ALTER ACCOUNT.
type parameters struct{ values sync.Map }

// assignedParameter reads what follows SET.
func assignedParameter(p *sqltext.Parser) (name, value any) {
	name = p.Name()
	p.Need("=")
	value = sqltext.Text(p.Expression()(noColumns))
	p.End()
	return name, value
}

// set changes a parameter of the session. Those that change nothing in the stand-in are taken and forgotten.
func (s *session) set(name, value any) {
	switch text := strings.ToLower(fmt.Sprint(value)); name {
	case "JSON_INDENT":
		s.indent = text != "0"
	case "AUTOCOMMIT":
		s.manualCommit = text == "false"
	case "ROWS_PER_RESULTSET":
		s.mostRows, _ = strconv.Atoi(text)
	case "GO_QUERY_RESULT_FORMAT", "PYTHON_CONNECTOR_QUERY_RESULT_FORMAT":
		s.takesArrow = text != "json"
	}
}

// reportedParameters are what a driver is told of its session. Node's cannot print a time without them.
func (s *session) reportedParameters() (reported []map[string]any) {
	const timestamp = "YYYY-MM-DD HH24:MI:SS.FF3"
	for name, value := range map[string]any{
		"AUTOCOMMIT": !s.manualCommit, "TIMEZONE": "UTC", "BINARY_OUTPUT_FORMAT": "HEX",
		"DATE_OUTPUT_FORMAT": "YYYY-MM-DD", "TIME_OUTPUT_FORMAT": "HH24:MI:SS", "TIMESTAMP_OUTPUT_FORMAT": timestamp + " TZHTZM",
		"TIMESTAMP_NTZ_OUTPUT_FORMAT": timestamp, "TIMESTAMP_LTZ_OUTPUT_FORMAT": "", "TIMESTAMP_TZ_OUTPUT_FORMAT": "",
		"CLIENT_TELEMETRY_ENABLED": false, "CLIENT_SESSION_KEEP_ALIVE": false, "CLIENT_RESULT_PREFETCH_THREADS": 1,
	} {
		reported = append(reported, map[string]any{"name": name, "value": value})
	}
	return reported
}
