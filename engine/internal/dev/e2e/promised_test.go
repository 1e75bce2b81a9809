//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evsnow/schemas"
)

var add = flag.Bool("add", false, "add what is new to the lists in testdata/promised")

// wantPromised compares what there is with a list, which can only grow.
func wantPromised(t *testing.T, list string, present []string) {
	t.Helper()
	path := filepath.Join("testdata", "promised", list+".txt")
	promised := strings.FieldsFunc(string(must(os.ReadFile(path))), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("a promise is broken: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
	if *add {
		must(0, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600))
		return
	}
	for _, line := range all {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new; if it is to be kept for good, run make promises: %s", line)
		}
	}
}

func TestPromisedCommandsAndFlags(t *testing.T) {
	t.Parallel()
	flags := regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \w)?`)
	var present []string
	var walk func(command ...string)
	walk = func(command ...string) {
		help := string(must(exec.Command(binary(t, command[0]), append(command[1:], "--help")...).Output()))
		name := strings.Join(command, " ")
		present = append(present, name)
		for _, f := range flags.FindAllStringSubmatch(help, -1) {
			for _, spelling := range f[1:3] {
				if spelling != "" && f[2] != "--help" {
					usage := name + " " + spelling
					if f[3] != "" {
						usage += " VALUE"
					}
					present = append(present, usage)
				}
			}
		}
		_, children, _ := strings.Cut(help, "Available Commands:\n")
		children, _, _ = strings.Cut(children, "\n\n")
		for line := range strings.Lines(children) {
			// These two are cobra's own.
			if child := strings.Fields(line)[0]; child != "completion" && child != "help" {
				walk(slices.Concat(command, []string{child})...)
			}
		}
	}
	walk("evsnow")
	walk("evsnow-tui")
	wantPromised(t, "commands", present)
}

// A setting is a node of the JSON Schema.
type setting struct {
	Properties           map[string]*setting
	Items                *setting
	AdditionalProperties json.RawMessage
	Enum                 []any
	Variables            []string `json:"x-env"`
	Secret               bool     `json:"x-secret"`
}

// eachSetting visits the whole schema. In a path, * is any key or index.
func eachSetting(visit func(path string, s *setting)) {
	var walk func(path string, s *setting)
	walk = func(path string, s *setting) {
		visit(strings.TrimPrefix(path, "."), s)
		for key, child := range s.Properties {
			walk(path+"."+key, child)
		}
		if entry := s.Items; entry != nil || json.Unmarshal(s.AdditionalProperties, &entry) == nil {
			walk(path+".*", entry)
		}
	}
	var root setting
	must(0, json.Unmarshal(schemas.JSON(), &root))
	for key, child := range root.Properties {
		walk(key, child)
	}
}

func TestPromisedSettings(t *testing.T) {
	var present []string
	eachSetting(func(path string, s *setting) {
		present = append(present, path)
		for _, name := range s.Variables {
			present = append(present, path+" $"+name)
		}
		for _, choice := range s.Enum {
			present = append(present, fmt.Sprintf("%s = %v", path, choice))
		}
	})
	wantPromised(t, "settings", present)
}

// keysOf lists the paths in a JSON value. The keys under "settings", and those of a row or a body, are a user's own.
func keysOf(path string, value any) (paths []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			paths = append(paths, keysOf(path+"[]", item)...)
		}
	case map[string]any:
		for key, member := range value {
			if strings.HasSuffix(path, ".settings") || strings.HasSuffix(path, ".rows[]") {
				key = "*"
			}
			paths = append(paths, path+"."+key)
			if key != "value" && key != "body" {
				paths = append(paths, keysOf(path+"."+key, member)...)
			}
		}
	}
	return paths
}

// The keys that appear only after a failure are in the list of Go names, as tags.
func TestPromisedJSONKeysMetricsAndRoutes(t *testing.T) {
	t.Parallel()
	r, box := sandboxed(t, "", "--json")
	var keys []string
	note := func(command string, p *process) {
		var value any
		must(0, json.NewDecoder(strings.NewReader(p.stdout.String())).Decode(&value))
		keys = append(keys, keysOf(command+" ", value)...)
	}
	for _, command := range []string{
		"version", "validate-config --show-rbac", "run --dry-run", "tables", "plan", "apply", "send --count 5", "run --until-caught-up",
		"preview --mapping orders", "smoke --yes", "doctor", "status", "verify --mapping orders", "events --mapping orders --count 1 --check",
		"rejected --mapping orders", "reset --mapping orders --to earliest --yes",
	} {
		name := regexp.MustCompile(`^\S+( --dry-run)?`).FindString(command)
		note(name, r.evsnow(0, append(strings.Fields(command), "--json", "-c", "all.toml")...))
	}
	monitor := r.spawn("monitor", "--json", "-c", "evsnow.toml")
	eventually(t, "the monitor has a line", func() bool { return strings.Contains(monitor.stdout.String(), "\n") })
	note("monitor", monitor)

	var served []string
	address := r.spawn("run", "-c", "evsnow.toml", "--metrics-listen", "127.0.0.1:0").metricsAddress()
	var metrics string
	eventually(t, "every metric is known", func() bool {
		_, metrics = get(address, "/metrics")
		return strings.Contains(metrics, "evsnow_partition_lag_events{") && strings.Contains(metrics, "evsnow_lag_events{") &&
			strings.Contains(metrics, "evsnow_rows_rejected_total{")
	})
	values := regexp.MustCompile(`="[^"]*"`)
	for _, series := range regexp.MustCompile(`(?m)^(# TYPE evsnow_.*|evsnow_.*\})`).FindAllString(metrics, -1) {
		served = append(served, values.ReplaceAllString(strings.TrimPrefix(series, "# TYPE "), ""))
	}
	for _, route := range []string{"/metrics", "/healthz", "/readyz"} {
		status, _ := get(address, route)
		served = append(served, fmt.Sprint("GET ", route, " ", status))
	}
	wantPromised(t, "metrics", served)
	for _, command := range []string{"pause", "resume", "reload"} {
		note(command, r.evsnow(0, command, "--json", "-c", "evsnow.toml"))
	}

	note("plan --task", r.evsnow(0, "plan", "--task", "--json", "-c", "all.toml"))
	note("import", r.evsnow(0, "import", must(filepath.Abs(checkout+"/internal/importer/testdata/sqlload.toml")), "--json"))
	box.signal(os.Interrupt)
	box.wantStatus(0)
	note("sandbox", box)
	letters := newRig(alreadyParallel{t}, setup{})
	letters.restoreFirstLetters()
	note("dead-letters", letters.evsnow(0, "dead-letters", "--json"))
	wantPromised(t, "json", keys)
}

func TestPromisedGoNames(t *testing.T) {
	t.Parallel()
	archives := map[string]string{}
	var public []string
	listing := must(exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "evsnow/...").Output())
	for line := range strings.Lines(string(listing)) {
		listed := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if listed[1] != "main" && !strings.Contains(listed[0], "/internal") {
			public, archives[listed[0]] = append(public, listed[0]), listed[2]
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	var present []string
	for _, path := range public {
		scope := must(packages.Import(path)).Scope()
		for _, name := range scope.Names() {
			if object := scope.Lookup(name); object.Exported() {
				present = append(present, describe(object.Pkg().Name()+"."+name, object)...)
			}
		}
	}
	wantPromised(t, "go", present)
}

// describe gives a line to an object, and to each of a type's fields and methods.
func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{name + " = " + object.Val().ExactString()}
	case *types.TypeName:
	default:
		return []string{name + " " + formatType(object.Type())}
	}
	lines := []string{name + " " + formatType(object.Type().Underlying())}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines[0] = name + " struct"
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				key := regexp.MustCompile(`json:"[^",]*`).FindString(fields.Tag(i))
				lines = append(lines, strings.TrimSpace(name+"."+f.Name()+" "+formatType(f.Type())+" "+strings.Replace(key, `"`, "", 1)))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, describe(name+"."+method.Obj().Name(), method.Obj())...)
		}
	}
	return lines
}

// formatType leaves out the names of parameters, which no caller depends on.
func formatType(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(all *types.Tuple) *types.Tuple {
			var list []*types.Var
			for v := range all.Variables() {
				list = append(list, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(list...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
