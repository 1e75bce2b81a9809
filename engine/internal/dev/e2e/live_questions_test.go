//go:build unix

package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowflakedb/gosnowflake/v2"

	"evsnow/config"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/wire"
)

// The tests here ask what Snowflake's documentation leaves open. `make test-live` prints the answers as a report.

// liveReport has a line for each question and each test. An answer is made of fixed words and of
// error codes, never of a message, so the report holds no secret and no name from the account.
var liveReport sync.Map

func answer(t testing.TB, question, text string) {
	liveReport.Store(question, text)
	t.Log(question, text)
}

var codeSyntax = regexp.MustCompile(`^(ERR_[A-Z_]+|\d{1,6})$`)

// codeOf is the part of an error that may be in the report.
func codeOf(err error) string {
	if e, ok := errors.AsType[*gosnowflake.SnowflakeError](err); ok {
		return fmt.Sprintf("error %06d", e.Number)
	}
	if r, ok := errors.AsType[*snowflake.Refusal](err); ok {
		return strings.TrimSpace(fmt.Sprint("HTTP ", r.Status, " ", codeSyntax.FindString(r.Code)))
	}
	if err != nil {
		return "an error with no code"
	}
	return "ok"
}

func reportOutcome(t testing.TB) {
	t.Cleanup(func() {
		outcome := "passed"
		if t.Failed() {
			outcome = "FAILED"
		} else if t.Skipped() {
			outcome = "skipped"
		}
		liveReport.Store(t.Name()+":", outcome)
	})
}

func liveReportText() string {
	lines := map[string]bool{}
	liveReport.Range(func(question, text any) bool {
		lines[fmt.Sprintln(question, text)] = true
		return true
	})
	return "---- The report. It has no secret and no name, so it is safe to send. ----\n" + strings.Join(slices.Sorted(maps.Keys(lines)), "")
}

func TestTheReportTakesOnlyCodesFromAnError(t *testing.T) {
	for want, err := range map[string]error{
		"error 390144":          &gosnowflake.SnowflakeError{Number: 390144, Message: "MARKER"},
		"HTTP 401":              &snowflake.Refusal{Status: 401, Code: "MARKER", Message: "MARKER"},
		"an error with no code": errors.New("MARKER"),
	} {
		if got := codeOf(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// liveSQL returns the connections of a live rig, and the full name of its table.
func liveSQL(services *wire.Services) (*sql.DB, string) {
	route := services.Config.Routes[0]
	return must(services.SQL(route.Connection)), streamingClient(services, route).Name()
}

func TestLiveStatementsOnAHybridTable(t *testing.T) {
	_, services := liveRig(t)
	db, table := liveSQL(services)
	table = strings.TrimSuffix(table, `"`) + `_HYBRID"`
	_, err := db.Exec("CREATE HYBRID TABLE IF NOT EXISTS " + table + " (id VARCHAR NOT NULL, other VARCHAR NOT NULL, PRIMARY KEY (id, other))")
	answer(t, "Can a hybrid table be made?", codeOf(err))
	if err != nil {
		t.Skip(err)
	}
	for question, statement := range map[string][]any{
		"Does MERGE take binds in FROM VALUES?": {
			"MERGE INTO " + table + " AS t USING (SELECT ? AS other, column1 AS id FROM VALUES (?), (?)) AS s ON t.id = s.id " +
				"WHEN NOT MATCHED THEN INSERT (id, other) VALUES (s.id, s.other)", "x", "a", "b",
		},
		"May an INSERT of no rows leave out a key column?": {"INSERT INTO " + table + " (id) SELECT id FROM " + table + " WHERE FALSE"},
	} {
		_, err := db.Exec(statement[0].(string), statement[1:]...)
		if answer(t, question, codeOf(err)); err != nil {
			t.Error(err)
		}
	}

	const rounds = 10
	outcomes := make([]string, 2*rounds)
	for round := range rounds {
		var racing sync.WaitGroup
		for n := range 2 {
			racing.Go(func() {
				_, err := db.Exec("INSERT INTO "+table+" (id, other) SELECT ?, 'race'", fmt.Sprint(round))
				outcomes[2*round+n] = codeOf(err)
			})
		}
		racing.Wait()
	}
	slices.Sort(outcomes)
	answer(t, "What do two racing INSERTs of one key get?", strings.Join(slices.Compact(slices.Clone(outcomes)), ", "))
	if want := slices.Concat(slices.Repeat([]string{"error 200001"}, rounds), slices.Repeat([]string{"ok"}, rounds)); !slices.Equal(outcomes, want) {
		t.Errorf("%v", outcomes)
	}
}

func TestLiveDroppingAChannelThatIsNotThere(t *testing.T) {
	_, services := liveRig(t)
	route := services.Config.Routes[0]
	client, pipe := must(services.REST(route.Connection)), streamingClient(services, route).Pipe()
	// This makes the table's default pipe.
	if _, _, err := client.Open(t.Context(), pipe, "OTHER"); err != nil {
		t.Fatal(err)
	}
	answer(t, "What does dropping a channel that is not there get?", codeOf(client.Drop(t.Context(), pipe, "NONE")))
	if err := must(streamingClient(services, route).Sink()).Drop(t.Context(), "NONE"); err != nil {
		t.Error("reset would fail:", err)
	}
}

// EVSNOW_LIVE_OTHER_ROLE is a role of the user's that has only USAGE, on the database and the schema.
func TestLiveDescribeWithOnlyInsert(t *testing.T) {
	r, services := liveRig(t)
	db, table := liveSQL(services)
	if other := os.Getenv("EVSNOW_LIVE_OTHER_ROLE"); os.Getenv("EVSNOW_LIVE") == "" {
		r.Snow.RevokeAll()
		r.Snow.Exec("GRANT USAGE ON DATABASE DB TO ROLE R", "GRANT USAGE ON SCHEMA DB.PUBLIC TO ROLE R", "GRANT INSERT ON TABLE "+table+" TO ROLE R")
	} else if other == "" {
		t.Skip("EVSNOW_LIVE_OTHER_ROLE is not set")
	} else {
		must(db.Exec("GRANT INSERT ON TABLE " + table + " TO ROLE " + config.Identifier(other).SQL()))
		// Its secondary roles would bring the owner's privileges along.
		db.SetMaxOpenConns(1)
		must(db.Exec("USE ROLE " + config.Identifier(other).SQL()))
		must(db.Exec("USE SECONDARY ROLES NONE"))
	}
	_, err := db.Exec("DESCRIBE TABLE " + table)
	if answer(t, "Does DESCRIBE TABLE work with only INSERT?", codeOf(err)); err != nil {
		t.Error(err)
	}
}

func TestLiveStreamingAsAccountAdmin(t *testing.T) {
	_, services := liveRig(t)
	login := services.Config.Snowflake
	login.Role = "ACCOUNTADMIN"
	answer(t, "May the user be ACCOUNTADMIN in SQL?", codeOf(must(services.SQL(&login)).Ping()))
	err := must(services.REST(&login)).Login(t.Context())
	answer(t, "Does the token exchange take ACCOUNTADMIN?", codeOf(err))
	if _, refused := errors.AsType[*snowflake.Refusal](err); err != nil && !refused {
		t.Error(err)
	}
}

func TestLiveArrowResultsKeepEveryDigit(t *testing.T) {
	_, services := liveRig(t)
	db, _ := liveSQL(services)
	var whole, fraction string
	var at time.Time
	err := db.QueryRow("SELECT 18446744073709551617, 184.50::NUMBER(12,2), '2026-01-31T08:00:00.123456789Z'::TIMESTAMP_LTZ").
		Scan(&whole, &fraction, &at)
	exact := whole == "18446744073709551617" && fraction == "184.50" && at.UnixNano() == 1769846400123456789
	answer(t, "Does an Arrow result keep every digit?", fmt.Sprint(codeOf(err), ", ", exact))
	if !exact {
		t.Error(whole, fraction, at, err)
	}
}

func TestLiveAStageAndQuotedNames(t *testing.T) {
	t.Parallel()
	for question, env := range map[string]map[string]string{
		"Do PUT and COPY load a table with a quoted name?": {"SNOWFLAKE_1_ROUTE": "stage", "SNOWFLAKE_1_LOAD": "copy"},
		"Does Snowpipe take a quoted name?":                {"SNOWFLAKE_1_ROUTE": "stage", "SNOWFLAKE_1_LOAD": "snowpipe"},
		"Does a Named channel take a quoted name?":         {},
		"Does the Elastic channel take a quoted name?":     {"SNOWFLAKE_1_CHANNEL_MODE": "elastic"},
	} {
		t.Run(question, func(t *testing.T) {
			r, _ := liveRig(t)
			maps.Copy(r.env, env)
			r.env["SNOWFLAKE_1_TABLE"] = `"` + strings.ToLower(r.env["SNOWFLAKE_1_TABLE"]) + `"`
			r.env["EVENTHUBNAME_1_STARTING_POSITION_ON_NO_CHECKPOINT"], r.env["EVENTHUB_BATCH_TIMEOUT_SECONDS"] = "@latest", "0.2"
			r.apply()
			r.evsnow(0, "smoke", "--yes", "--timeout", "80s")
		})
	}
}
