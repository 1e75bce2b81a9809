package snow

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"testing"
)

const rejected, isNull = "rejected", "NULL"

// Each case has a column's type, the value sent, and what the column then holds.
// copied and selected are set where COPY loads, or SELECT shows, something else.
var conversions = []struct{ kind, sent, held, copied, selected string }{
	{kind: "NUMBER", sent: `99999999999999999999999999999999999999`, held: `99999999999999999999999999999999999999`},
	{kind: "NUMBER", sent: `100000000000000000000000000000000000000`, held: rejected},
	{kind: "NUMBER(38,9)", sent: `"-12345678901234567890123456789.123456789"`, held: `-12345678901234567890123456789.123456789`},
	{kind: "NUMBER", sent: `2.5`, held: `3`},
	{kind: "NUMBER", sent: `1.2e2`, held: `120`},
	{kind: "NUMBER(5,2)", sent: `1.005`, held: `1.01`},
	{kind: "NUMBER(5,2)", sent: `-1.004`, held: `-1`, selected: `-1.00`},
	{kind: "NUMBER(5,2)", sent: `100`, held: `100`, selected: `100.00`},
	{kind: "NUMBER(5,2)", sent: `0.005`, held: `0.01`},
	{kind: "NUMBER(5,2)", sent: `-1e-999999999`, held: `0`, selected: `0.00`},
	{kind: "NUMBER(2,2)", sent: `0`, held: `0`, selected: `0.00`},
	{kind: "NUMBER(5,2)", sent: `999.995`, held: rejected},
	{kind: "NUMBER(5,2)", sent: `1000`, held: rejected},
	{kind: "NUMBER", sent: `1e999999999`, held: rejected},
	{kind: "NUMBER", sent: `"ten"`, held: rejected},
	{kind: "NUMBER", sent: `[1]`, held: rejected},
	{kind: "NUMBER", sent: `{}`, held: rejected},
	{kind: "NUMBER", sent: `null`, held: isNull},

	{kind: "FLOAT", sent: `0.1`, held: `0.1`},
	{kind: "FLOAT", sent: `9007199254740993`, held: `9007199254740992`},
	{kind: "FLOAT", sent: `"NaN"`, held: `"NaN"`},
	{kind: "FLOAT", sent: `"Infinity"`, held: `"Infinity"`, selected: `inf`},
	{kind: "FLOAT", sent: `"-Infinity"`, held: `"-Infinity"`, selected: `-inf`},
	{kind: "FLOAT", sent: `"inf"`, held: rejected},
	{kind: "FLOAT", sent: `1e999`, held: rejected},

	{kind: "VARCHAR(3)", sent: `"é😀\n"`, held: `"é😀\n"`},
	{kind: "VARCHAR(3)", sent: `"four"`, held: rejected},
	{kind: "CHAR", sent: `"ab"`, held: rejected},
	{kind: "VARCHAR(9)", sent: `{ "a": [ 1 ] }`, held: `"{\"a\":[1]}"`},
	{kind: "VARCHAR", sent: `9007199254740993`, held: `"9007199254740993"`},
	{kind: "VARCHAR", sent: `true`, held: `"true"`},

	{kind: "BOOLEAN", sent: `true`, held: `true`},
	{kind: "BOOLEAN", sent: `"yes"`, held: `true`},
	{kind: "BOOLEAN", sent: `"off"`, held: `false`},
	{kind: "BOOLEAN", sent: `0`, held: rejected},
	{kind: "BOOLEAN", sent: `1`, held: rejected},
	{kind: "BOOLEAN", sent: `"maybe"`, held: rejected},

	{kind: "DATE", sent: `"2026-03-04"`, held: `"2026-03-04"`, selected: `2026-03-04T00:00:00Z`},
	{kind: "DATE", sent: `"2026-03-04T23:06:07-05:00"`, held: `"2026-03-04"`, selected: `2026-03-04T00:00:00Z`},
	{kind: "DATE", sent: `"86400"`, held: `"1970-01-02"`, selected: `1970-01-02T00:00:00Z`},
	{kind: "DATE", sent: `86400`, held: rejected},
	{kind: "DATE", sent: `"2026-02-30"`, held: rejected},

	{kind: "TIME", sent: `"05:06:07.123456789"`, held: `"05:06:07.123456789"`},
	{kind: "TIME(3)", sent: `"05:06:07.1239"`, held: `"05:06:07.123"`},
	{kind: "TIME", sent: `"05:06:07.1234567891"`, held: rejected},
	{kind: "TIME", sent: `"05:06:07Z"`, held: rejected},
	{kind: "TIME", sent: `"05:06:07+01:00"`, held: rejected},
	{kind: "TIME", sent: `"25:00:00"`, held: rejected},

	{kind: "TIMESTAMP_LTZ", sent: `"2026-03-04T05:06:07.123456789Z"`, held: `"2026-03-04T05:06:07.123456789Z"`},
	{kind: "TIMESTAMP_LTZ(3)", sent: `"2026-03-04T05:06:07.1239Z"`, held: `"2026-03-04T05:06:07.123Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `"2026-03-04T05:06:07+02:00"`, held: `"2026-03-04T03:06:07Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `"2026-03-04T05:06:07"`, held: `"2026-03-04T13:06:07Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `1767225600`, held: `"2026-01-01T00:00:00Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `"1767225600123"`, held: `"2026-01-01T00:00:00.123Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `"1767225600123456"`, held: `"2026-01-01T00:00:00.123456Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `"1767225600123456789"`, held: `"2026-01-01T00:00:00.123456789Z"`},
	// These were meant as the milliseconds of the second day of 1970.
	{kind: "TIMESTAMP_LTZ", sent: `"86400000"`, held: `"1972-09-27T00:00:00Z"`},
	{kind: "TIMESTAMP_LTZ", sent: `1767225600.5`, held: rejected},
	{kind: "TIMESTAMP_LTZ", sent: `"soon"`, held: rejected},
	{kind: "TIMESTAMP_TZ", sent: `"2026-03-04 05:06:07 +0200"`, held: `"2026-03-04T05:06:07+02:00"`, selected: `2026-03-04T03:06:07Z`},
	{kind: "TIMESTAMP_NTZ", sent: `"2026-03-04T05:06:07+02:00"`, held: `"2026-03-04T05:06:07"`, selected: `2026-03-04T05:06:07Z`},
	{kind: "TIMESTAMP", sent: `"2026-03-04T05:06:07"`, held: `"2026-03-04T05:06:07"`, selected: `2026-03-04T05:06:07Z`},
	{kind: "TIMESTAMP_NTZ", sent: `"1767225600"`, held: `"2026-01-01T00:00:00"`, selected: `2026-01-01T00:00:00Z`},
	{kind: "TIMESTAMP_NTZ", sent: `1767225600`, held: `"2025-12-31T16:00:00"`, selected: `2025-12-31T16:00:00Z`},

	{kind: "BINARY", sent: `"yv4="`, held: `"CAFE"`, copied: rejected},
	{kind: "BINARY", sent: `"cafe"`, held: `"71A7DE"`, copied: `"CAFE"`},
	{kind: "BINARY(1)", sent: `"cafe"`, held: rejected},
	{kind: "BINARY", sent: `1234`, held: rejected},

	{kind: "VARIANT", sent: `{"n":9007199254740993}`, held: `{"n":9007199254740993}`},
	{kind: "VARIANT", sent: `"{\"a\":1}"`, held: `"{\"a\":1}"`},
	{kind: "VARIANT", sent: `null`, held: `null`},
	{kind: "OBJECT", sent: `{"a":1}`, held: `{"a":1}`},
	{kind: "OBJECT", sent: `"{\"a\": 1}"`, held: `{"a":1}`},
	{kind: "OBJECT", sent: `"[1]"`, held: rejected},
	{kind: "OBJECT", sent: `"{oops"`, held: rejected},
	{kind: "ARRAY", sent: `[1]`, held: `[1]`},
	{kind: "ARRAY", sent: `"[1]"`, held: `["[1]"]`},
}

func heldBy(table *Table) string {
	rows := table.Rows()
	if len(rows) == 0 {
		return rejected
	}
	return cmp.Or(string(rows[0].Values["V"]), isNull)
}

func TestEachTypeConvertsOrRejects(t *testing.T) {
	for _, c := range conversions {
		t.Run(c.kind+" "+c.sent, func(t *testing.T) {
			t.Parallel()
			a, line := newAccount(t, Options{}), fmt.Sprintf("{\"v\":%s}\n", c.sent)
			streamed := a.CreateTable("D", "S", "U", Column{Name: "V", Type: c.kind})
			const channel = "databases/D/schemas/S/pipes/U-STREAMING/channels/V"
			a.want("200", "PUT", channel, "{}")
			a.want("200", "POST", "data/"+channel+"/rows?continuationToken=0_1&endOffsetToken=1", line)
			a.CommitThrough("V", "1")
			if got := heldBy(streamed); got != c.held || (got == rejected) != (len(streamed.Rejections()) == 1) {
				t.Errorf("streamed: got %s and the rejections %v, want %s", got, streamed.Rejections(), c.held)
			}
			if c.held != rejected && c.held != isNull {
				if got, want := a.Exec("SELECT V FROM D.S.U")[0][0], cmp.Or(c.selected, text([]byte(c.held))); got != want {
					t.Errorf("selected: got %s, want %s", got, want)
				}
			}

			var file bytes.Buffer
			zip := gzip.NewWriter(&file)
			_, _ = zip.Write([]byte(line))
			_ = zip.Close()
			copied := a.CreateTable("D", "S", "F", Column{Name: "V", Type: c.kind})
			_, rows := readFile("copy", copied, nil, "f.json.gz", stagedFile{body: file.Bytes()}, nil)
			copied.store(rows)
			if got, want := heldBy(copied), cmp.Or(c.copied, c.held); got != want {
				t.Errorf("copied: got %s, want %s", got, want)
			}
		})
	}
}
