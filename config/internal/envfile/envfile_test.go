package envfile

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func read(t testing.TB, text string) map[string]string {
	statements, mistakes := Parse(text)
	if mistakes != nil {
		t.Fatalf("%q: %v", text, mistakes)
	}
	values := map[string]string{"SET": "x"}
	for _, s := range statements {
		values[s.Name] = s.Value(func(name string) (string, bool) { value, ok := values[name]; return value, ok })
	}
	return values
}

func TestValuesAreReadAsPythonDotenvReadsThem(t *testing.T) {
	for line, want := range map[string]string{
		`V=$Default`: `$Default`, `V="$Default"`: `$Default`, `V=ab$CD1#x`: `ab$CD1#x`, `V=$(ls) $`: `$(ls) $`,
		`V=${SET}y`: `xy`, `V='${SET}'`: `x`, `V=${UNSET}`: ``, `V="${UNSET:-a b}"`: `a b`,
		`export V = a b  # one # two`: `a b`, `V=`: ``, `V= # nothing`: ``, `V=#a`: `#a`, `V="a" # c`: `a`, `V=""`: ``,
		`V="say \"hi\""`: `say "hi"`, `V="a\nb\tc\\"`: "a\nb\tc\\", `V="C:\keys\k.p8"`: `C:\keys\k.p8`, `V=C:\new\`: `C:\new\`,
		`V='it\'s \n'`: `it's \n`, "V=\"a\nb\"": "a\nb", "V=a\r\nW=b": `a`, "V=\"a\"\r\n": `a`, "V=\r\nW=b": ``, "BARE\n\n  # c\nV=é ": `é`,
		`V=Endpoint=sb://h/;Key=a+b=`: `Endpoint=sb://h/;Key=a+b=`, "V=1\nV=2": `2`,
	} {
		if got, ok := read(t, line)["V"]; got != want || !ok {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestAMistakeNamesItsLineAndNotItsText(t *testing.T) {
	for _, line := range []string{`V="SECRET`, `V="SECRET"x`, `a SECRET`, `V: SECRET`, "V=SECRET\xe9", `V=“SECRET”`, "V=SECRET\rW=b"} {
		_, mistakes := Parse("A='1\n2'\n" + line + "\nB=2\n")
		if len(mistakes) != 1 || mistakes[0].Line != 3 || strings.Contains(mistakes[0].Message, "SECRET") {
			t.Errorf("%q: %v", line, mistakes)
		}
	}
}

func readsBack(t testing.TB, value string) {
	for _, before := range []string{"", "A=1", "A=1\r\nV='old' # kept\r\n", "export V=\nA=1\n", "V= # kept\nA=1"} {
		after := Set(before, "V", value)
		values := read(t, after)
		if values["V"] != value || values["A"] != read(t, before)["A"] || strings.Count(after, "# kept") != strings.Count(before, "# kept") {
			t.Fatalf("%q with %q became %q, which reads as %q", before, value, after, values)
		}
		if _, left := read(t, Unset(after, "V"))["V"]; left {
			t.Fatalf("%q keeps V", after)
		}
	}
}

func TestAnySecretReadsBack(t *testing.T) {
	pieces := []string{`$`, `${`, `}`, `${SET}`, `"`, `'`, `\`, `\n`, "\n", "\r", "\t", ` `, `#`, `=`, `a`, `é`, "\u00a0", "“", "`", "\x1b"}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var secret string
		for range dice.IntN(8) {
			secret += pieces[dice.IntN(len(pieces))]
		}
		readsBack(t, secret)
	}
}

func FuzzValues(f *testing.F) {
	f.Add(`a\"${SET}'`)
	f.Fuzz(func(t *testing.T, text string) {
		if Parse(text); utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.Contains(text, "# kept") {
			readsBack(t, text)
		}
	})
}
