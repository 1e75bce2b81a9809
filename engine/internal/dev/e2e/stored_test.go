//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"evsnow/config"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/internal/sink/staged"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/wire"
)

// A release is a folder of what the programs wrote, from the first five events of a hub or a topic. Never change one.
type release string

const (
	firstRelease release = "testdata/stored/1"
	// shapingRelease is still format 1. It has what was added to that.
	shapingRelease release = "testdata/stored/1.1"
)

func (r release) path(name string) string { return filepath.Join(string(r), name) }
func (r release) read(name string) string { return string(must(os.ReadFile(r.path(name)))) }

// restore copies a stored folder to a place in the state folder.
func (r *rig) restore(from, to string) {
	must(0, os.CopyFS(filepath.Join(r.dir, ".evsnow", to), os.DirFS(from)))
}

func (r *rig) restoreFirstLetters() { r.restore(firstRelease.path("dead-letters"), "dead-letters") }

type storedChannel struct{ Name, Token string }

type storedPositions struct {
	Hub, Topic                    storedChannel
	Group, StagedFile             string
	StreamingCommit, StagedCommit json.RawMessage
}

// positions returns the stored positions with this topic ID, which differs with each run of the stand-in.
func (r release) positions(topicID [16]byte) (p storedPositions) {
	must(0, json.Unmarshal([]byte(strings.ReplaceAll(r.read("positions.json"), "TOPIC_ID", fmt.Sprintf("%x", topicID))), &p))
	return p
}

func streamingClient(services *wire.Services, r config.Route) streaming.Client {
	return services.Sink(r).(streaming.Client)
}

// servicesAndRoute returns the services, and the route of the rig's mapping or, for Kafka, of its stream.
func (r *rig) servicesAndRoute() (*wire.Services, config.Route) {
	services := wire.New(r.config())
	r.t.Cleanup(func() { _ = services.Close() })
	route := services.Config.Routes[0]
	if route.HasStreams() {
		route = route.Streams(route.Place([]string{"shop.a"}))[0]
	}
	return services, route
}

// commitToken commits a token to a channel, with one row that has no values.
func (r *rig) commitToken(c storedChannel) {
	services, route := r.servicesAndRoute()
	client, pipe := must(services.REST(route.Connection)), streamingClient(services, route).Pipe()
	continuation, _, err := client.Open(r.t.Context(), pipe, c.Name)
	rows := snowflake.Rows{
		Body: must(streamingClient(services, route).Sink()).Pack([][]byte{[]byte("{}\n")}), RequestID: "00000000-0000-4000-8000-000000000000",
	}
	must(client.Append(r.t.Context(), pipe, c.Name, must(continuation, err), c.Token, c.Token, rows))
	eventually(r.t, "the token is committed", func() bool { return r.Snow.Channels()[0].Token == c.Token })
}

func TestAHubResumesFromWhatWasStored(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"sqlite", "postgres", "snowflake", "a channel"} {
		t.Run(on, func(t *testing.T) {
			r := newRig(t, setup{hub: hubs.HubOptions{Created: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}})
			r.produce(8)
			switch on {
			case "a channel":
				r.commitToken(firstRelease.positions([16]byte{}).Hub)
			case "sqlite":
				r.write(".evsnow/checkpoints.db", firstRelease.read("checkpoints.db"))
			default:
				r.keepCheckpoints(on)
				for statement := range strings.SplitSeq(firstRelease.read(on+".sql"), ";\n") {
					r.execute(statement)
				}
			}
			r.catchUp()
			if diff := cmp.Diff(r.produced["0"][5:], r.landed()["0"]); diff != "" {
				t.Fatalf("(-want +landed):\n%s", diff)
			}
			if on == "a channel" {
				return
			}
			r.produce(1)
			const newer = `'{"evsnow_format": 2, "sequence_number": 7}'`
			switch on {
			case "sqlite":
				db := r.sqlite()
				must(db.Exec("UPDATE ingestion_status SET metadata = " + newer))
				must(0, db.Close())
			case "postgres":
				r.controlSQL("UPDATE STATUS SET metadata = " + newer)
			default:
				r.controlSQL("UPDATE STATUS SET metadata = PARSE_JSON(" + newer + ")")
			}
			wantText(t, r.start().wait(), "from a newer evsnow", "format 2")
			if r.rows() != 3 {
				t.Error("it went on from a row that it cannot know")
			}
		})
	}
}

func TestATopicResumesFromWhatWasStored(t *testing.T) {
	t.Parallel()
	for on, route := range map[string]string{"a channel": "named", "a commit": "named", "a staged file": "copy"} {
		t.Run(on, func(t *testing.T) {
			k := newKafkaRig(t, route, snow.Options{})
			k.createNarrowTable("VARCHAR")
			must(0, k.kafka.CreateTopic("shop.a", 1, nil))
			k.fill("shop.a", 8)
			was, want := firstRelease.positions(k.kafka.TopicInfo("shop.a").TopicID), k.produced["shop.a/0"][5:]
			client := must(k.kafka.Client())
			defer client.Close()
			commit := func(next int64, note string) {
				offsets := kadm.Offsets{"shop.a": {0: {Topic: "shop.a", At: next, LeaderEpoch: -1, Metadata: note}}}
				must(0, kadm.NewClient(client).CommitAllOffsets(t.Context(), was.Group, offsets))
			}
			switch on {
			case "a channel":
				k.commitToken(was.Topic)
			case "a commit":
				commit(5, string(was.StreamingCommit))
			default:
				commit(4, string(was.StagedCommit))
				k.evsnow(0, "apply")
				services, stream := k.servicesAndRoute()
				files := must(services.Sink(stream).OpenSink(t.Context(), slog.Default())).(*staged.Sink).Store
				must(0, files.Put(t.Context(), was.StagedFile, []byte(firstRelease.read("staged.ndjson.gz"))))
				want = append([]string{`{"from":"a file"}`}, want...)
			}
			k.catchUp()
			if diff := cmp.Diff(want, k.landed()["shop.a/0"]); diff != "" {
				t.Fatalf("(-want +landed):\n%s", diff)
			}
			commit(0, `{"evsnow":2}`)
			wantText(t, &k.evsnow(1, "run", "--until-caught-up").stderr, "from a newer evsnow", "format 2")
		})
	}
}

func TestStoredDeadLettersReplayWhole(t *testing.T) {
	t.Parallel()
	replay := func(t *testing.T, r *rig, landed func() string, parts ...string) {
		r.restoreFirstLetters()
		r.evsnow(0, "dead-letters", "replay")
		eventually(t, "the last has landed", func() bool { return strings.Contains(landed(), parts[0]) })
		wantText(t, landed(), parts...)
	}
	textOf := func(rows []snow.Row) (all string) {
		for _, row := range rows {
			all += strings.ReplaceAll(jsonOf(row), `\`, "")
		}
		return all
	}
	t.Run("of a hub", func(t *testing.T) {
		r := newRig(t, setup{})
		replay(t, r, func() string { return textOf(r.table.Rows()) }, `{"from":"a hub"}`, `"tenant": "u00e9"`, `"SEQUENCE_NUMBER":0`)
	})
	t.Run("of a topic, and of a file", func(t *testing.T) {
		k := newKafkaRig(t, "named", snow.Options{})
		k.createNarrowTable("VARCHAR")
		replay(t, k.rig, func() string { return textOf(k.tableRows("A")) },
			`{"from":"a file"}`, `"KEY":"long key"`, `{"from":"a topic"}`, `"KEY":"k"`, `"KAFKA_TIMESTAMP":1798233930456`)
	})
	t.Run("of a queue", func(t *testing.T) {
		q := newQueueRig(t, "named", queues.Options{})
		replay(t, q.rig, func() string { return textOf(q.table.Rows()) }, `{"from":"a queue","id":"0d48aad080f9d173859bef66962c7191"}`)
	})
	t.Run("of an event table", func(t *testing.T) {
		x := newExportRig(t, snow.Options{})
		replay(t, x.rig, x.allMessages, "from an event table"+strings.Repeat(".", 2000),
			`"timeUnixNano":"1767225600000000001"`, `"severityText":"WARN"`, `"hot"`)
	})
}

func TestAStoredCapturePlaysBack(t *testing.T) {
	r := newRig(t, setup{})
	r.evsnow(0, "send", "--file", must(filepath.Abs(firstRelease.path("messages"))))
	r.catchUp()
	wantText(t, jsonOf(r.table.Rows()[0]), `"BODY":"captured"`, `"CONTENT_TYPE":"text/plain"`, `\"n\": 7`)
}

// A default is part of what a file means, and a route's ID names its dead letters' folder.
func (r release) meaning() (lines []string) {
	cfg := must(config.Load(config.Options{Dir: string(r), File: "evsnow.toml", EnvFile: "variables.env"}))
	for path, v := range cfg.Values {
		lines = append(lines, fmt.Sprintf("%s = %s", path, must(json.Marshal(v.Value))))
	}
	for _, r := range cfg.Routes {
		lines = append(lines, fmt.Sprintf("mapping %s is %s: %s to %s by %s", r.Name, r.ID, r.Facts().Name, r.TargetName(), r.Mode()))
	}
	return lines
}

func TestStoredSettingsMeanWhatTheyDid(t *testing.T) {
	for _, from := range []release{firstRelease, shapingRelease} {
		meaning := from.meaning()
		for line := range strings.Lines(from.read("meaning.txt")) {
			if !slices.Contains(meaning, strings.TrimSpace(line)) {
				t.Errorf("in %s it no longer holds that %s", from, line)
			}
		}
	}
	newer := filepath.Join(t.TempDir(), "evsnow.toml")
	must(0, os.WriteFile(newer, []byte("format_version = 2\nunheard_of = true"), 0o600))
	_, err := config.Load(config.Options{Dir: string(firstRelease), File: newer})
	if err == nil || strings.Contains(err.Error(), "unheard_of") || !strings.Contains(err.Error(), "from a newer evsnow") {
		t.Errorf("a newer file gives: %v", err)
	}
}
