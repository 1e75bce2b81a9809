//go:build unix

package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/youmark/pkcs8"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/rabbitmq"
	"evsnow/engine/internal/dev/standin/snow"
)

var (
	rabbit      *rabbitmq.Server
	startRabbit = sync.OnceValue(func() (err error) { rabbit, err = rabbitmq.Start(); return err })
)

const queueSettings = `
[snowflake_configs.RAW]
database = "DB"
schema_name = "PUBLIC"
table_name = "MESSAGES"

[[mappings]]
source = "EAST"
target = "RAW"

[amqp_sources.EAST]
`

var recordColumns = []snow.Column{{Name: "RECORD_CONTENT", Type: "VARIANT"}, {Name: "RECORD_METADATA", Type: "VARIANT"}}

// A queueRig is a rig whose mapping reads a queue. It is filled and looked into only over AMQP, so any broker will do.
type queueRig struct {
	*rig
	sent []string
	// These are nil on RabbitMQ.
	broker *queues.Broker
	queue  *queues.Queue
}

func newQueueRig(t testing.TB, route string, options queues.Options) *queueRig {
	q := &queueRig{}
	q.rig, _ = newRigWithoutMapping(t, route, snow.Options{})
	q.table, q.broker = q.Snow.CreateTable("DB", "PUBLIC", "MESSAGES", recordColumns...), must(queues.Start(options))
	t.Cleanup(q.broker.Close)
	maps.Copy(q.env, map[string]string{
		"EAST_URL": q.broker.URL(), "EAST_QUEUE": rand.Text(), "EAST_USERNAME": queues.User,
		"EAST_PASSWORD": queues.Password, "EAST_BATCH_TIMEOUT_SECONDS": "0.02",
	})
	q.queue = q.broker.Create(q.env["EAST_QUEUE"], "")
	q.writeSettings(queueSettings)
	return q
}

func (q *queueRig) useRabbitMQ(server *rabbitmq.Server, err error) *queueRig {
	if errors.Is(err, rabbitmq.ErrNotInstalled) {
		skipMissing(q.t, err)
	}
	q.env["EAST_URL"], q.broker, q.queue = must(server, err).URL, nil, nil
	must(0, server.CreateQueue(q.env["EAST_QUEUE"]))
	return q
}

// onBrokers runs a test on the stand-in and on RabbitMQ. The connection's channel mode is "named", which a queue ignores.
func onBrokers(t *testing.T, test func(t *testing.T, q *queueRig)) {
	t.Parallel()
	t.Run("sandbox", func(t *testing.T) { test(t, newQueueRig(t, "named", queues.Options{})) })
	t.Run("RabbitMQ", func(t *testing.T) {
		needsProcess(t)
		q := newQueueRig(t, "named", queues.Options{})
		err := startRabbit()
		test(t, q.useRabbitMQ(rabbit, err))
	})
}

func (q *queueRig) session() (*amqp.Session, func() error) {
	conn := must(amqp.Dial(context.Background(), q.env["EAST_URL"], &amqp.ConnOptions{
		SASLType: amqp.SASLTypePlain(queues.User, queues.Password),
	}))
	return must(conn.NewSession(context.Background(), nil)), conn.Close
}

func (q *queueRig) publish(messages ...*amqp.Message) {
	session, done := q.session()
	defer func() { _ = done() }()
	sender := must(session.NewSender(q.t.Context(), q.env["EAST_QUEUE"], &amqp.SenderOptions{
		TargetDurability: amqp.DurabilityConfiguration, SettlementMode: amqp.SenderSettleModeUnsettled.Ptr(),
	}))
	var receipts []amqp.SendReceipt
	for _, message := range messages {
		receipts = append(receipts, must(sender.SendWithReceipt(q.t.Context(), message, nil)))
	}
	for _, receipt := range receipts {
		must(receipt.Wait(q.t.Context()))
	}
}

func (q *queueRig) fill(n int) {
	var messages []*amqp.Message
	for range n {
		q.sent = append(q.sent, rand.Text())
		messages = append(messages, &amqp.Message{
			Data: [][]byte{[]byte(q.sent[len(q.sent)-1])}, Header: &amqp.MessageHeader{Durable: true},
		})
	}
	q.publish(messages...)
}

func (q *queueRig) awaitEveryID() {
	q.t.Helper()
	eventually(q.t, "every id has landed, and no other", func() bool {
		landed := map[string]bool{}
		for _, row := range q.table.Rows() {
			landed[text(row.Values["RECORD_CONTENT"])] = true
		}
		return slices.Equal(slices.Sorted(maps.Keys(landed)), slices.Sorted(slices.Values(q.sent)))
	})
}

// wantEmpty sends a last message, which any that was left would come before.
func (q *queueRig) wantEmpty() {
	q.t.Helper()
	q.publish(amqp.NewMessage([]byte("last")))
	session, done := q.session()
	defer func() { _ = done() }()
	receiver := must(session.NewReceiver(q.t.Context(), q.env["EAST_QUEUE"], &amqp.ReceiverOptions{
		SourceDurability: amqp.DurabilityConfiguration, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	}))
	if first := must(receiver.Receive(q.t.Context(), nil)); string(first.GetData()) != "last" {
		q.t.Errorf("the queue still has %.40q", first.GetData())
	}
}

func (e *run) awaitLink(what string, condition func(engine.Link) bool) {
	e.t.Helper()
	e.awaitPartition(what, func(p engine.Partition) bool { return condition(*p.Link) })
}

func TestNoMessageIsAcceptedBeforeItIsDurable(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		// The first request is held, and later ones are acknowledged.
		held := q.Snow.Inject(snow.Rule{Op: snow.Elastic, Hold: true, Times: 1})
		q.fill(100)
		p := q.spawn("run")
		awaitFired(t, held, 1)
		q.fill(100)
		q.awaitRows(100)
		p.kill()
		before := q.rows()
		q.evsnow(0, "run", "--until-caught-up")
		q.awaitRows(before + 200)
		q.awaitEveryID()
		q.wantEmpty()
	})
}

func TestMessagesAreHeldThroughAnOutageAndACleanStopRepeatsNone(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		q.env["EAST_MAX_UNSETTLED"], q.env["EAST_LINKS"] = "40", "2"
		outage := q.Snow.Inject(snow.Rule{Op: snow.Elastic, Status: http.StatusServiceUnavailable})
		q.fill(300)
		e := q.start()
		awaitFired(t, outage, 6)
		m := e.mapping()
		p := m.Partitions[0]
		if m.Lag != -1 || p.Head != -1 || p.Link.Unsettled > 40 || p.Link.Unsettled+m.Partitions[1].Link.Unsettled == 0 {
			t.Errorf("%+v, %+v", m, p.Link)
		}
		outage.Remove()
		e.awaitDurable(300)
		e.stop()
		q.awaitEveryID()
		if q.rows() != 300 || (q.queue != nil && q.queue.Counts() != queues.Counts{Published: 300, Accepted: 300}) {
			t.Errorf("%d rows", q.rows())
		}
		q.wantEmpty()
	})
}

func TestARequestThatIsTooLargeIsSentAgainFromWhatIsHeld(t *testing.T) {
	onBrokers(t, func(_ *testing.T, q *queueRig) {
		q.Snow.SetBodyLimit(1500)
		q.fill(400)
		q.catchUp()
		q.awaitEveryID()
		q.wantEmpty()
	})
}

func TestEveryBodyForm(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		q.env["EAST_HEADERS"] = "id=solace_correlationId, type=solace_applicationMessageType, " +
			"sent=solace_senderTimestamp, to=solace_destination, tenant=tenant"
		forms := map[string]*amqp.Message{
			`{"n":9007199254740993}`:  amqp.NewMessage([]byte(`{"n":9007199254740993}`)),
			`"plain"`:                 amqp.NewMessage([]byte("plain")),
			`{"$base64":"rO0ABQ=="}`:  amqp.NewMessage([]byte("\xac\xed\x00\x05")),
			`[1,2]`:                   {Value: "[1, 2]"},
			`"text"`:                  {Value: "text"},
			`{"a":{"b":1.5}}`:         {Value: map[string]any{"a": map[string]any{"b": 1.5}}},
			`{"1":"one","true":null}`: {Value: map[any]any{int64(1): "one", true: nil}},
			`["x",3]`:                 {Sequence: [][]any{{"x", int64(3)}}},
			`[42]`:                    {Data: [][]byte{[]byte("[4"), []byte("2]")}},
			`["y",false]`:             {Value: []any{"y", false}},
		}
		var want []string
		for content, message := range forms {
			q.publish(message)
			want = append(want, `{"RECORD_CONTENT":`+content+`,"RECORD_METADATA":{}}`)
		}
		properties := map[string]any{"tenant": "t1", "unmapped": "x"}
		q.publish(&amqp.Message{Value: "headed", ApplicationProperties: properties, Properties: &amqp.MessageProperties{
			CorrelationID: "c1", Subject: new("order"), CreationTime: new(time.UnixMilli(1772445600000)),
			To: new("topic://a/b"), MessageID: "unmapped",
		}})
		want = append(want,
			`{"RECORD_CONTENT":"headed","RECORD_METADATA":{"id":"c1","sent":1772445600000,"tenant":"t1","to":"a/b","type":"order"}}`)
		if q.queue != nil {
			// AMQP requires a body, so only the sandbox is sent a message without one.
			q.publish(&amqp.Message{Header: &amqp.MessageHeader{Durable: true}})
			want = append(want, `{"RECORD_METADATA":{}}`)
		}
		q.catchUp()
		q.awaitRows(len(want))
		var got []string
		for _, row := range q.table.Rows() {
			got = append(got, jsonOf(row))
		}
		if diff := gocmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAMessageTooLargeBecomesADeadLetterAndTheQueueMovesOn(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		noise := make([]byte, 5<<20)
		must(rand.Read(noise))
		q.fill(2)
		q.publish(amqp.NewMessage(noise))
		q.fill(2)
		// A run until caught up ends after 2 s with no message, and on a busy machine the large one takes longer.
		e := q.start()
		q.awaitEveryID()
		e.stop()
		q.wantEmpty()
		wantText(t, &q.evsnow(0, "dead-letters").stdout, "east", "5242880")
	})
}

func TestQueueOperations(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		q.Snow.DropTable("DB", "PUBLIC", "MESSAGES")
		wantText(t, &q.evsnow(0, "plan").stdout, `"RECORD_CONTENT" VARIANT`)
		q.evsnow(0, "apply")
		wantText(t, &q.evsnow(0, "send", "--count", "5").stdout, "sent 5 events")
		wantText(t, &q.evsnow(0, "doctor").stdout, "takes a link", "may create a mistyped queue in silence")
		wantText(t, &q.evsnow(0, "status").stderr, "a queue has no positions")
		wantText(t, &q.evsnow(1, "reset", "--to", "latest", "--yes").stderr, "no position that can be moved")
		wantText(t, &q.evsnow(0, "smoke", "--yes").stdout, "east: PASS")
		wantText(t, &q.evsnow(0, "run", "--until-caught-up", "--json").stdout, `"received": 0`, `"lag": null`)
		q.env["EAST_PASSWORD"] = "not-the-one"
		out := q.evsnow(1, "run").stderr.String()
		if !strings.Contains(out, "refused the login") || !strings.Contains(out, "EAST_PASSWORD") || strings.Contains(out, "not-the-one") {
			t.Error(out)
		}
	})
}

func TestRabbitMQRestartsInMidStream(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	own, err := rabbitmq.Start()
	q.useRabbitMQ(own, err)
	t.Cleanup(func() { _ = own.Close() })
	q.env["EAST_MAX_UNSETTLED"] = "100"
	q.fill(1000)
	held := q.Snow.Inject(snow.Rule{Op: snow.Elastic, Skip: 5, Hold: true})
	e := q.start()
	defer func() {
		if m := e.mapping(); t.Failed() {
			t.Logf("%d rows: %+v, %+v", q.rows(), m, m.Partitions[0].Link)
		}
	}()
	awaitFired(t, held, 1)
	must(0, own.Restart())
	held.Remove()
	q.awaitEveryID()
	e.stop()
	// Some that had landed may yet come again.
	q.catchUp()
	q.wantEmpty()
}

func TestAFailoverAndABrokersOwnCap(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{MaxUnsettled: 7})
	standby := must(queues.Start(queues.Options{}))
	t.Cleanup(standby.Close)
	standby.Create(q.env["EAST_QUEUE"], "")
	q.env["EAST_FAILOVER_URLS"] = standby.URL()
	held := q.Snow.Inject(snow.Rule{Op: snow.Elastic, Hold: true})
	q.fill(30)
	e := q.start()
	e.awaitLink("the broker's cap is reached", func(l engine.Link) bool { return l.Unsettled == 7 })
	q.broker.DropConnections()
	held.Remove()
	e.awaitLink("those have come again", func(l engine.Link) bool { return l.Redelivered == 7 })
	q.awaitEveryID()
	q.broker.Outage()
	q.env["EAST_URL"] = standby.URL()
	q.fill(5)
	q.awaitEveryID()
	e.stop()
}

func TestAStandbyThatRefusesTheLinkIsLeftAgain(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	standby := must(queues.Start(queues.Options{}))
	t.Cleanup(standby.Close)
	q.env["EAST_FAILOVER_URLS"] = standby.URL()
	q.fill(1)
	e := q.start()
	q.awaitEveryID()
	end := q.broker.Outage()
	e.awaitProblem(strings.TrimPrefix(standby.URL(), "amqp://"))
	end()
	q.fill(1)
	q.awaitEveryID()
	e.stop()
}

func TestAQueueThroughAStage(t *testing.T) {
	q := newQueueRig(t, "copy", queues.Options{})
	q.evsnow(0, "apply")
	held := q.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), Hold: true})
	q.fill(50)
	p := q.spawn("run")
	awaitFired(t, held, 1)
	p.kill()
	if q.queue.Counts().Accepted != 0 {
		t.Errorf("%+v", q.queue.Counts())
	}
	held.Remove()
	q.catchUp()
	q.awaitEveryID()
	q.wantEmpty()
}

func TestQueueLoginsAndEndpoints(t *testing.T) {
	server, serverPEM := must2(standin.SelfSigned())
	client, clientPEM := must2(standin.SelfSigned())
	server.ClientAuth, server.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
	server.ClientCAs.AppendCertsFromPEM(clientPEM)
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(client.Certificates[0].PrivateKey))})
	q := newQueueRig(t, "elastic", queues.Options{TLS: server, VPN: "localhost"})
	q.broker.Create("#special", "")
	q.broker.Create("kept", "orders/>")
	q.env["EAST_TLS_CA_FILE"], q.env["EAST_TLS_SERVER_NAME"] = q.write("ca.pem", string(serverPEM)), "localhost"
	plain := maps.Clone(q.env)
	with := func(changes string) {
		q.env = maps.Clone(plain)
		for _, pair := range strings.Fields(changes) {
			name, value, _ := strings.Cut(pair, "=")
			q.env["EAST_"+name] = value
		}
	}
	for _, right := range []string{
		"USERNAME= TLS_CERT_FILE=" + q.write("me.pem", string(clientPEM)) +
			" TLS_KEY_FILE=" + q.write("me.key", string(key)) + " QUEUE=#special",
		"OAUTH_TOKEN_URL=" + tokenServer(t) + " OAUTH_CLIENT_ID=me OAUTH_CLIENT_SECRET=right " +
			"PASSWORD= QUEUE= TOPIC=orders/> TOPIC_ENDPOINT=kept",
	} {
		with(right)
		q.evsnow(0, "smoke", "--yes", "--count", "2")
	}
	for wrong, want := range map[string]string{
		"TLS_SERVER_NAME=":          "picks the right Message VPN",
		"USERNAME=":                 "does not take this kind of login",
		"OAUTH_TOKEN=stale":         "refused the login",
		"QUEUE=mistyped":            "refused a link to mistyped",
		"URL=tcp://solace:55555":    `"amqp://solace:5672"`,
		"HEADERS=a=solace_senderId": "cannot be read over AMQP",
	} {
		with(wrong)
		wantText(t, &q.evsnow(1, "run").stderr, want)
	}
	with("")
	q.env["RAW_CHANNEL_MODE"] = "named"
	q.writeSettings(queueSettings)
	wantText(t, &q.evsnow(1, "validate-config").stdout, "resumes from an offset, and the queue of EAST has none")
}

// The second account is given as Solace's users have it: a file:// path to an encrypted key, and a host with its port.
func TestTwoBrokersIntoOneTableAndAnotherAccountThatGoesDown(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	west, far := newQueueRig(alreadyParallel{t}, "elastic", queues.Options{}), newQueueRig(alreadyParallel{t}, "elastic", queues.Options{})
	block, _ := pem.Decode(far.KeyPEM)
	encrypted := must(pkcs8.MarshalPrivateKey(must(x509.ParsePKCS8PrivateKey(block.Bytes)).(*rsa.PrivateKey), []byte("open sesame"), nil))
	key := q.write("far.p8", string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: encrypted})))
	settings := queueSettings + fmt.Sprintf(`[snowflake_accounts.ABROAD]
account = "%s.east-us-2.azure.snowflakecomputing.com:443"
url = %q
user = %q
warehouse = "COMPUTE_WH"
private_key_file = "file://%s"
[snowflake_configs.OTHER]
account = "ABROAD"
database = "DB"
schema_name = "PUBLIC"
table_name = "MESSAGES"
`, standin.Account, far.Snow.URL(), standin.User, filepath.ToSlash(key))
	for source, other := range map[[2]string]*queueRig{{"WEST", "RAW"}: west, {"FAR", "OTHER"}: far} {
		settings += fmt.Sprintf("[[mappings]]\nsource = %[1]q\ntarget = %[2]q\n[amqp_sources.%[1]s]\n", source[0], source[1])
		for name, value := range other.env {
			if rest, ok := strings.CutPrefix(name, "EAST"); ok {
				q.env[source[0]+rest] = value
			}
		}
	}
	q.writeSettings(settings)
	wantText(t, &q.evsnow(1, "validate-config").stdout, "ABROAD_PRIVATE_KEY_PASSWORD")
	q.env["ABROAD_PRIVATE_KEY_PASSWORD"] = "open sesame"
	far.Snow.DropTable("DB", "PUBLIC", "MESSAGES")
	wantText(t, &q.evsnow(0, "apply").stdout,
		"snowflake table DB.PUBLIC.MESSAGES: exists", "snowflake ABROAD table DB.PUBLIC.MESSAGES: created")
	wantText(t, &q.evsnow(0, "doctor").stdout, "Snowflake login (ABROAD)", "far: streaming")
	far.table = far.Snow.Tables("DB", "PUBLIC")["MESSAGES"]

	e := q.start()
	far.fill(5)
	far.awaitEveryID()
	outage := far.Snow.Inject(snow.Rule{Op: snow.Elastic, Status: http.StatusServiceUnavailable})
	far.fill(5)
	e.awaitStream("far", "it waits", func(m engine.Mapping) bool { return m.State == engine.Waiting })
	q.fill(20)
	west.fill(20)
	q.sent = append(q.sent, west.sent...)
	q.awaitEveryID()
	if far.queue.Counts().Accepted > 5 {
		t.Errorf("%+v", far.queue.Counts())
	}
	outage.Remove()
	far.awaitEveryID()
	e.stop()
}

// With EVSNOW_LIVE, the variables of EAST name a scratch queue on a real broker.
func TestLiveQueue(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	if q.goLive() && os.Getenv("EAST_URL") == "" {
		t.Skip("EAST_URL is not set")
	}
	q.env["EAST_HEADERS"] = cmp.Or(q.env["EAST_HEADERS"], "count=solace_deliveryCount")
	q.writeSettings(q.liveTarget(queueSettings))
	q.evsnow(0, "apply")
	q.evsnow(0, "doctor")
	q.evsnow(0, "smoke", "--yes", "--timeout", "80s")
}

// A busy quorum queue holds acceptances back, and forgets them if the session ends first.
func TestAStopRightAfterManyAcceptancesLeavesNoneBehind(t *testing.T) {
	onBrokers(t, func(t *testing.T, q *queueRig) {
		for range 3 {
			q.fill(2000)
			e := q.start()
			e.awaitDurable(2000)
			e.stop()
		}
		q.awaitEveryID()
		if q.rows() != 6000 {
			t.Errorf("%d rows", q.rows())
		}
		q.wantEmpty()
	})
}

func TestAnOAuthTokenThatExpiresFailsNoQueue(t *testing.T) {
	q := newQueueRig(t, "named", queues.Options{})
	q.fill(3)
	delete(q.env, "EAST_USERNAME")
	delete(q.env, "EAST_PASSWORD")
	q.env["EAST_OAUTH_TOKEN"] = queues.Token
	e := q.start()
	e.awaitDurable(3)
	q.broker.ExpireTokens()
	q.fill(3)
	e.awaitDurable(6)
	q.awaitEveryID()
}
