package tomlfile

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// styles are the ways in which people write the same tables.
var styles = []string{
	"",
	"# only a comment",
	"#:schema x\n\n# about a\n[a] # after\n",
	"top = 1 # one\n\n[a]\n  # inside\n  x = 'é' # two\n[a.b]\ny = \"\"\"\n[not.a.table]\n\"\"\"\n\n[[list]]\nx = 1\n\n# three\n[[list]]\nx = 2",
	"top = 1\r\n[a.b]\r\n'y' = 2 # one\r\n[[a.list]]\r\nx = 1\r\n[c]\r\n",
	"a.x = 1 # one\na.b.y = 2\nlist = []\ntop = [1, [2]]\n",
	"a = { x = 1, b.y = 2, b.z = 3 } # one\nc = {}\nlist = [{ x = 1 }, {}]\n",
	"[a]\nb = { y = 1 }\nlist = [ # one\n  { x = 1, y = '}' }, # two\n  { x = 2 } # three\n]\n",
}

func leaves(value any, path string, into map[string]any) map[string]any {
	if table, ok := value.(map[string]any); ok {
		for key, member := range table {
			leaves(member, strings.TrimPrefix(path+"."+key, "."), into)
		}
	} else if items := Items(value); items != nil {
		for i, item := range items {
			leaves(item, path+"."+strconv.Itoa(i), into)
		}
	} else {
		into[path] = value
	}
	return into
}

func parse(t testing.TB, text string) *Document {
	t.Helper()
	d, err := Parse(text)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return d
}

// set checks all that Set promises.
func set(t testing.TB, text, path string, value any) string {
	t.Helper()
	before := parse(t, text)
	after := before.Set(path, value, strings.Contains(path, "list."))
	want := leaves(before.Values, "", map[string]any{})
	maps.DeleteFunc(want, func(key string, _ any) bool { return strings.HasPrefix(key, path+".") })
	want[path] = value
	if got := leaves(parse(t, after).Values, "", map[string]any{}); !maps.Equal(got, want) {
		t.Fatalf("%s = %#v made\n%s\nfrom\n%s", path, value, after, text)
	}

	// The text differs in one stretch: the old value's, or none at all.
	var old entry
	for _, e := range before.entries {
		if e.kind != header && strings.Join(e.path, ".") == path {
			old = e
		}
	}
	common := 0
	for common < min(len(text), len(after)) && text[common] == after[common] {
		common++
	}
	if old.end > 0 && (common < old.value || !strings.HasSuffix(after, text[old.end:])) || old.end == 0 && !strings.HasSuffix(after, text[common:]) {
		t.Fatalf("%s changed more than its value:\n%q\n%q", path, text, after)
	}
	return after
}

func TestAnyEditParsesHoldsItsValueAndTouchesNothingElse(t *testing.T) {
	values := []any{"plain", "", "a\"b'\\\n\t#]}\x1b é😀", true, int64(-7), 0.25}
	for seed := range uint64(400) {
		dice := rand.New(rand.NewPCG(seed, 0))
		text := styles[dice.IntN(len(styles))]
		for range 10 {
			path := []string{"top", "new", "a.x", "a.new", "a.b.y", "a.b.new", "a.d.e.x", "c.x", "list", "a.list"}[dice.IntN(10)]
			d := parse(t, text)
			if strings.HasSuffix(path, "list") {
				path = fmt.Sprint(path, ".", dice.IntN(len(Items(d.Get(path)))+1), ".", []string{"x", "y"}[dice.IntN(2)])
			}
			if dice.IntN(4) > 0 {
				text = set(t, text, path, values[dice.IntN(len(values))])
				continue
			}
			if cut := strings.LastIndex(path, "."); cut > 0 && dice.IntN(2) == 0 {
				path = path[:cut]
			}
			after := d.Delete(path)
			want := leaves(d.Values, "", map[string]any{})
			maps.DeleteFunc(want, func(key string, _ any) bool { return key == path || strings.HasPrefix(key, path+".") })
			got := leaves(parse(t, after).Values, "", map[string]any{})
			// Removing an item renumbers the rest.
			if renumbers := regexp.MustCompile(`\d$`).MatchString(path); len(got) != len(want) || (!renumbers && !maps.Equal(got, want)) {
				t.Fatalf("seed %d: removing %s made\n%s\nfrom\n%s", seed, path, after, text)
			}
			text = after
		}
	}
}

func FuzzEdits(f *testing.F) {
	for _, style := range styles {
		f.Add(style, "value")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		d, err := Parse(text)
		if err != nil || !utf8.ValidString(value) {
			return
		}
		// An edit may be impossible, as under a key that is a number. Then it must not parse into something else.
		if after, err := Parse(d.Set("a.x", value, false)); err == nil && after.Get("a.x") != value && Items(d.Get("a")) == nil {
			t.Errorf("a.x is %#v", after.Get("a.x"))
		}
		d.Delete("a")
	})
}

func TestNewLinesGoWhereAPersonWouldPutThem(t *testing.T) {
	text := "#:schema x\n\n# About hubs.\n[hubs.A]\nname = 'a'\n\n# About the rest.\n[rest]\n"
	for _, path := range []string{"top", "hubs.A.group", "hubs.B.name", "list.0.x"} {
		text = set(t, text, path, "v")
	}
	want := "#:schema x\n\ntop = \"v\"\n\n# About hubs.\n[hubs.A]\nname = 'a'\ngroup = \"v\"\n\n[hubs.B]\nname = \"v\"\n\n# About the rest.\n[rest]\n\n[[list]]\nx = \"v\"\n"
	if text != want {
		t.Errorf("got:\n%s", text)
	}
}

func TestAnErrorNamesItsLineAndItsCause(t *testing.T) {
	for line, want := range map[string]string{
		`password = SECRET`:                      "goes in quotes",
		`password = "SECRET`:                     "not TOML",
		`key = "C:\Users\SECRET"`:                "single quotes",
		`name = “SECRET”`:                        "curly",
		"name = \"SECRET\xe9\"":                  "UTF-8",
		`a = "SECRET"`:                           "keep only one",
		"x = " + strings.Repeat("[", 1<<20):      "nest more than 32",
		strings.Repeat("x.", 1<<19) + "x = 1":    "nest more than 32",
		"[" + strings.Repeat("x.", 1<<19) + "x]": "nest more than 32",
		"x = " + strings.Repeat("{x=", 99) + "1" + strings.Repeat("}", 99): "nest more than 32",
	} {
		_, err := Parse("a = 1\n\n" + line + "\n")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "line 3: ") || !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%.30s: got %s, want %s", line, got, want)
		}
	}
}
