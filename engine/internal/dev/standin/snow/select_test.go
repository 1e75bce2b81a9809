package snow

import (
	"fmt"
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	s, err := Start(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	s.CreateTable("D", "S", "T", Column{Name: "P", Type: "VARCHAR"}, Column{Name: "N", Type: "NUMBER"})
	s.Exec("INSERT INTO D.S.T SELECT * FROM VALUES ('a', 1), ('a', 1), ('a', 12), ('b', 3), ('b', NULL)")
	run := func(statement string) (got string) {
		defer func() {
			if refusal := recover(); refusal != nil {
				got = fmt.Sprint(refusal)
			}
		}()
		return fmt.Sprint(s.Exec(statement))
	}
	for statement, want := range map[string]string{
		"SELECT P, COUNT(*), COUNT(N), COUNT(DISTINCT N), SUM(N), MAX(N) FROM D.S.T GROUP BY P ORDER BY 1;": "[[a 3 3 2 14 12] [b 2 1 1 3 3]]",

		"SELECT COUNT(*), MIN(N) FROM D.S.T WHERE FALSE":                                                "[[0 <nil>]]",
		"SELECT N - MOD(N, 10) AS TENS FROM D.S.T GROUP BY TENS HAVING COUNT(*) > 1":                    "[[0]]",
		"SELECT DISTINCT N FROM D.S.T WHERE N NOT BETWEEN 2 AND 11 ORDER BY N DESC":                     "[[12] [1]]",
		"SELECT P FROM D.S.T WHERE N IS NULL OR (N IN (12, 99) AND P LIKE '_') ORDER BY P":              "[[a] [b]]",
		"SELECT COUNT(*) FROM D.S.T WHERE NOT N IN (1, NULL)":                                           "[[0]]",
		"SELECT N FROM D.S.T QUALIFY ROW_NUMBER() OVER (PARTITION BY P ORDER BY N DESC) = 2 ORDER BY N": "[[1] [3]]",
		"SELECT 1 + 2 * -3, 2 / 3, MOD(-7, 2), 'n' || 18446744073709551615 * 2":                         "[[-5 0.666667 -1 n36893488147419103230]]",
		// This example is in Snowflake's documentation.
		"SELECT MD5_NUMBER_LOWER64('Snowflake')": "[[9203306159527282910]]",

		"select lower(p) letter, avg(n) from d.s.t x where x.p ilike 'A' group by all -- a comment": "[[a 4.666667]]",
		"SELECT CASE WHEN N > 2 THEN 'big' ELSE 'small' END FROM D.S.T ORDER BY N LIMIT 2 OFFSET 1": "[[small] [big]]",
		"SELECT COUNT(*) FROM (SELECT P, MAX(N) M FROM D.S.T GROUP BY T.P) WHERE M > 3":             "[[1]]",
		`SELECT PARSE_JSON('{"a":{"b":[7,8]}}'):a.b[1]::INT, IFF(1 = 2, 'x', 'y'), ROUND(2.567, 1)`: "[[8 y 2.6]]",
		"SELECT DATEDIFF(hour, '2026-01-01 08:59:00', DATEADD('minute', 1, '2026-01-01 08:59:00'))": "[[1]]",
		"SELECT DATE_TRUNC('day', '2026-01-02 08:59:00'::TIMESTAMP) = TO_DATE('2026-01-02')":        "[[true]]",

		"SELECT * FROM T":                                 "or use a qualified name.",
		"SELECT P:a FROM D.S.T":                           "Text needs PARSE_JSON first.",
		"SELECT N, COUNT(*) FROM D.S.T GROUP BY P":        "[N] is not a valid group by expression",
		"SELECT 1 FROM D.S.T WHERE FALSE AND UNKNOWN = 1": "invalid identifier 'UNKNOWN'",
		"SELECT SUM(UNKNOWN) FROM D.S.T WHERE FALSE":      "invalid identifier 'UNKNOWN'",
	} {
		if got := run(statement); !strings.HasSuffix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", statement, got, want)
		}
	}
}
