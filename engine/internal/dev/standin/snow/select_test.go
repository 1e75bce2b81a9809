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

		"SELECT N, COUNT(*) FROM D.S.T GROUP BY P":        "[N] is not a valid group by expression",
		"SELECT 1 FROM D.S.T WHERE FALSE AND UNKNOWN = 1": "invalid identifier 'UNKNOWN'",
		"SELECT SUM(UNKNOWN) FROM D.S.T WHERE FALSE":      "invalid identifier 'UNKNOWN'",
	} {
		if got := run(statement); !strings.HasSuffix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", statement, got, want)
		}
	}
}
