//go:build unix

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"

	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

// These tests have clients that other people wrote use the stand-ins. They show that those are not fitted to evsnow's own.

// An outsideClient gives the program that runs a script, or skips the test.
type outsideClient func(testing.TB) string

func pythonIn(variable string) outsideClient {
	return func(t testing.TB) string {
		if os.Getenv(variable) == "" {
			skipMissing(t, variable+" does not name a Python")
		}
		return os.Getenv(variable)
	}
}

func debianPython(modules ...string) outsideClient {
	return func(t testing.TB) string {
		for _, module := range modules {
			if _, err := os.Stat("/usr/lib/python3/dist-packages/" + module); err != nil {
				skipMissing(t, "Debian's Python has no "+module)
			}
		}
		return "/usr/bin/python3"
	}
}

func node(t testing.TB) string {
	program, err := exec.LookPath("node")
	if err != nil || os.Getenv("NODE_CLIENTS") == "" {
		skipMissing(t, "it needs node, and NODE_CLIENTS: a folder with the packages of testdata/clients")
	}
	return program
}

// outside runs a script with only the rig's variables, so with no proxy, and returns its lines.
func (r *rig) outside(client outsideClient, script string, args ...string) []string {
	r.t.Helper()
	needsProcess(r.t)
	ctx, cancel := context.WithTimeout(r.t.Context(), waitTimeout)
	defer cancel()
	c := exec.CommandContext(ctx, client(r.t), append([]string{must(filepath.Abs(filepath.Join("testdata", "clients", script)))}, args...)...)
	var errs bytes.Buffer
	c.Dir, c.Stderr = r.dir, &errs
	c.Env = append(r.environ(), "HOME="+r.dir, "TZ=UTC", "PYTHONUTF8=1", "NODE_PATH="+filepath.Join(os.Getenv("NODE_CLIENTS"), "node_modules"))
	out, err := c.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s%s", script, err, out, &errs)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

const typedRow = `[snowflake_configs.SNOWFLAKE_1]
columns = [
  { name = "ID", from = ".id", type = "NUMBER(38,0)" },
  { name = "TOTAL", from = ".total", type = "NUMBER(12,2)" },
  { name = "RATIO", from = ".ratio", type = "FLOAT" },
  { name = "PAID", from = ".paid", type = "BOOLEAN" },
  { name = "WHO", from = ".who", type = "VARCHAR" },
  { name = "DAY", from = ".day", type = "DATE" },
  { name = "CLOCK", from = ".clock", type = "TIME" },
  { name = "PLACED", from = ".placed", type = "TIMESTAMP_LTZ" },
  { name = "ZONED", from = ".placed", type = "TIMESTAMP_TZ" },
  { name = "TAGS", from = ".tags", type = "VARIANT" },
]`

func TestSnowflakesOwnDriversReadTheRows(t *testing.T) {
	t.Parallel()
	const first = `{"id":18446744073709551617,"total":184.5,"ratio":0.25,"paid":true,"who":"é😀","day":"2026-01-31",` +
		`"clock":"08:00:01","placed":"2026-01-31T08:00:00.123Z","tags":["a"]}`
	for script, driver := range map[string]struct {
		client outsideClient
		row    string
	}{
		"query.py": {pythonIn("SNOWFLAKE_PYTHON"), "18446744073709551617|184.50|0.25|True|é😀|2026-01-31|08:00:01|" +
			`2026-01-31 08:00:00.123000+00:00|2026-01-31 08:00:00.123000+00:00|["a"]`},
		"query.js": {node, "18446744073709551617|184.50|0.25|TRUE|é😀|2026-01-31|08:00:01|" +
			`2026-01-31 08:00:00.123 +0000|2026-01-31 08:00:00.123 +0000|["a"]`},
	} {
		t.Run(script, func(t *testing.T) {
			r := newRig(t, setup{snow: snow.Options{ChunkRows: 4}, env: map[string]string{"SNOWFLAKE_1_TABLE": "typed"}})
			r.write("config/evsnow.toml", typedRow)
			r.apply()
			must(r.hub.Publish("0", amqp.NewMessage([]byte(first))))
			for id := range 10 {
				must(r.hub.Publish("0", amqp.NewMessage(fmt.Appendf(nil, `{"id":%d,"who":"w%d","total":1.25}`, id, id%2))))
			}
			r.catchUp()
			steps := [][2]string{
				{"use db.public;", "Statement executed successfully."},
				{"alter session set json_indent = 0", "Statement executed successfully."},
				{"select * from typed where paid", driver.row},
				{"select id, paid from typed where id < 10 order by 1", "0|;1|;2|;3|;4|;5|;6|;7|;8|;9|"},
				{"select who, count(*), sum(total) from typed where who like 'w%' group by who order by who", "w0|5|6.25;w1|5|6.25"},
				{"select count(distinct who), max(id) from typed where id in (1, 2, 3)", "2|3"},
				{"select * from typed where false", ""},
				{"select * from nowhere", "2003"},
			}
			var statements []string
			for _, step := range steps {
				statements = append(statements, step[0])
			}
			lines := r.outside(driver.client, script, statements...)
			for i, step := range steps {
				var rows [][]string
				must(0, json.Unmarshal([]byte(lines[i]), &rows))
				var got []string
				for _, row := range rows {
					got = append(got, strings.Join(row, "|"))
				}
				if strings.Join(got, ";") != step[1] {
					t.Errorf("%s\n got %s\nwant %s", step[0], strings.Join(got, ";"), step[1])
				}
			}
		})
	}
}

func TestWhatAzuresSDKsSendAndReceiveAgreesWithTheRows(t *testing.T) {
	t.Parallel()
	for script, client := range map[string]outsideClient{"hub.py": debianPython("azure/eventhub", "websocket"), "hub.js": node} {
		t.Run(script, func(t *testing.T) {
			// This release of Python's SDK knows no emulator.
			r := newRig(t, setup{tls: script == "hub.py"})
			r.produce(2)
			type seen struct {
				Sequence, Millis int64
				Offset, Body     string
			}
			var received, landed []seen
			for _, line := range r.outside(client, script, r.Hubs.Addr()) {
				received = append(received, seen{})
				must(0, json.Unmarshal([]byte(line), &received[len(received)-1]))
			}
			r.catchUp()
			rows := r.table.Rows()
			for _, row := range rows {
				v := row.Values
				at := must(time.Parse(time.RFC3339Nano, text(v["ENQUEUED_TIME"])))
				landed = append(landed, seen{must(json.Number(v["SEQUENCE_NUMBER"]).Int64()), at.UnixMilli(), text(v["OFFSET"]), text(v["BODY"])})
			}
			if diff := cmp.Diff(received, landed); diff != "" || len(landed) != 4 {
				t.Fatalf("%d rows (-received +landed):\n%s", len(landed), diff)
			}
			last := rows[3].Values
			wantText(t, text(last["BODY"])+text(last["PROPERTIES"])+text(last["CONTENT_TYPE"]),
				`{"n":1,"who":"é"}{"n": 1, "ok": true, "ratio": 0.5, "text": "\u00e9"}application/json`)
			wantText(t, text(last["SYSTEM_PROPERTIES"]), `"x-opt-partition-key": "k"`)
		})
	}
}

func TestProtonsTypesReachTheRowsOfAHubAndOfAQueue(t *testing.T) {
	r := newRig(t, setup{})
	_, key, _ := strings.Cut(strings.TrimSuffix(r.Hubs.ConnectionString(), ";UseDevelopmentEmulator=true"), "SharedAccessKey=")
	r.outside(debianPython("proton"), "amqp.py", "amqp://"+r.Hubs.Addr(), "orders", "sandbox", key)
	r.catchUp()
	row := r.table.Rows()[0].Values
	wantText(t, text(row["BODY"])+text(row["PROPERTIES"]), `{"from":"proton"}{"char": "\u00e9", "decimal32": "1.23", "decimal64": "12.34", `+
		`"symbol": "s", "time": 1769846400000, "ulong": 18446744073709551615, "uuid": "00000000-0000-0000-0000-000000000001"}`)

	q := newQueueRig(alreadyParallel{t}, "named", queues.Options{})
	q.writeSettings(queueSettings + `headers = { c = "char", d = "decimal64", u = "ulong" }`)
	q.outside(debianPython("proton"), "amqp.py", q.broker.URL(), q.env["EAST_QUEUE"], queues.User, queues.Password)
	q.catchUp()
	q.awaitRows(1)
	row = q.table.Rows()[0].Values
	wantText(t, string(row["RECORD_CONTENT"])+string(row["RECORD_METADATA"]),
		`{"from":"proton"}{"c": "\u00e9", "d": "12.34", "u": 18446744073709551615}`)
}

func TestEachOfLibrdkafkasCodecsIsRead(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	var codecs sync.Map
	k.kafka.RefuseProduce(func(codec int) *kerr.Error { codecs.Store(codec, true); return nil })
	k.outside(pythonIn("CONFLUENT_PYTHON"), "produce.py", k.kafka.Brokers())
	for codec, name := range []string{"gzip", "snappy", "lz4", "zstd"} {
		if _, used := codecs.Load(codec + 1); !used {
			t.Errorf("no batch was compressed with %s", name)
		}
		for n := range 20 {
			k.produced["shop.a/0"] = append(k.produced["shop.a/0"], fmt.Sprint(name, " ", n, " ", strings.Repeat("é", 200)))
		}
	}
	k.catchUp()
	k.wantDelivered()
}
