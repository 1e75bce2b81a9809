//go:build unix

package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
)

// withoutAWSLogin makes AWS's chain end at a server on this machine that has no role to give.
func (r *rig) withoutAWSLogin() {
	server := httptest.NewServer(http.NotFoundHandler())
	r.t.Cleanup(server.Close)
	r.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"], r.env["AWS_EC2_METADATA_DISABLED"] = server.URL, "true"
}

func TestMSKTakesAWSsCredentials(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 2)
	k.kafka.AcceptIAM(aws.Credentials{AccessKeyID: "ID", SecretAccessKey: "right", SessionToken: "a+b/c"}, "eu-west-1")
	k.withoutAWSLogin()
	maps.Copy(k.env, map[string]string{"SHOP_SECURITY_PROTOCOL": "SASL_PLAINTEXT", "SHOP_SASL_MECHANISM": "AWS_MSK_IAM", "AWS_REGION": "eu-west-1"})
	wantText(t, &k.evsnow(1, "tables").stderr, "no AWS credential")
	maps.Copy(k.env, map[string]string{"AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "wrong", "AWS_SESSION_TOKEN": "a+b/c"})
	wantText(t, &k.evsnow(1, "tables").stderr, "Kafka refused the login", "kafka-cluster:Connect")
	k.env["AWS_SECRET_ACCESS_KEY"] = "right"
	k.evsnow(0, "run", "--until-caught-up")
	k.wantDelivered()
}

func TestACredentialsFailureIsNotBlamedOnTheBucket(t *testing.T) {
	k := newKafkaRig(t, "s3 copy", snow.Options{})
	k.fill("shop.a", 1)
	k.evsnow(0, "apply")
	delete(k.env, "RAW_S3_ACCESS_KEY_ID")
	delete(k.env, "RAW_S3_SECRET_ACCESS_KEY")
	k.withoutAWSLogin()
	wantText(t, &k.evsnow(1, "doctor").stdout, "no AWS credential")
}

func TestCompressionIsChosenAndEventHubsRefusalsAreUnderstood(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	var allowed, throttled atomic.Int64
	x.kafka.RefuseProduce(func(codec int) *kerr.Error {
		switch {
		case int64(codec) != allowed.Load():
			return kerr.UnsupportedForMessageFormat
		case throttled.Add(-1) >= 0:
			return kerr.PolicyViolation
		}
		return nil
	})
	x.emitCalls(5)
	wantText(t, x.start().wait(), "does not take snappy", `compression = "none"`)
	for codec, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		allowed.Store(int64(codec))
		x.env["COLLECTOR_COMPRESSION"] = name
		x.emitCalls(5)
		x.catchUp()
	}
	x.wantExported(1)

	// This user name marks a cluster as Event Hubs.
	x.kafka.AcceptLogins("PLAIN", func([]byte) bool { return true })
	delete(x.env, "COLLECTOR_COMPRESSION")
	maps.Copy(x.env, map[string]string{
		"COLLECTOR_SECURITY_PROTOCOL": "SASL_PLAINTEXT", "COLLECTOR_SASL_USERNAME": "$ConnectionString", "COLLECTOR_SASL_PASSWORD": "p",
	})
	allowed.Store(0)
	throttled.Store(2)
	x.emitCalls(1)
	x.catchUp()
	x.wantExported(2)
}

func TestMembersThatShareAStreamDoNotKeepAskingWhoOwnsIt(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 1)
	first := k.start()
	k.env["EVSNOW_STATE_DIR"] = "second"
	for _, e := range []*run{first, k.start()} {
		e.awaitStream("shop/a", "it knows both owners", func(m engine.Mapping) bool {
			return len(m.Partitions) == 2 && m.Partitions[0].Owner != "" && m.Partitions[1].Owner != "" && m.Partitions[0].Owner != m.Partitions[1].Owner
		})
	}
	count := func(key kmsg.Key) func() int {
		return k.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Count: -1, Observe: true, TopLevel: key == kmsg.Heartbeat}).Hits
	}
	described, beats := count(kmsg.DescribeGroups), count(kmsg.Heartbeat)
	eventually(t, "there have been twenty heartbeats", func() bool { return beats() >= 20 })
	if described() > 2 {
		t.Errorf("the group was described %d times", described())
	}
}

func TestAnOpenTransactionIsShownAndACommitInsideItIsKept(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	producer := must(k.kafka.Client(kgo.TransactionalID("slow"), kgo.TransactionTimeout(waitTimeout)))
	defer producer.Close()
	must(0, producer.BeginTransaction())
	for _, value := range []string{"0", "1", "2"} {
		must(0, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "shop.a", Value: []byte(value)}).FirstErr())
	}
	// An earlier consumer, which read uncommitted records too, has had the first two.
	var offsets kadm.Offsets
	offsets.AddOffset("shop.a", 0, 2, -1)
	must(0, kadm.NewClient(k.kafka.Producer).CommitAllOffsets(t.Context(), "evsnow-a", offsets))

	k.env["INGESTION_TIMEOUT_SECONDS"] = "3"
	e := k.start()
	e.awaitStream("shop/a", "it names the transaction", hasProblem("open transaction"))
	must(0, producer.EndTransaction(t.Context(), kgo.TryCommit))
	k.awaitRows(1)
	e.stop()
	if got := k.landed()["shop.a/0"]; !slices.Equal(got, []string{"2"}) {
		t.Errorf("landed %v", got)
	}
}

func TestAPartitionWithNoLeaderHoldsUpNoOther(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 1)
	e := k.start()
	k.awaitRows(2)
	leaderless := k.kafka.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "shop.a", Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1,
	})
	// After this error, the other partition must be opened again.
	moved := k.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "shop.a", Partitions: []int32{0}, Err: kerr.OffsetOutOfRange})
	eventually(t, "a fetch has failed", func() bool { return moved.Hits() > 0 })
	must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: "shop.a", Partition: 0, Value: []byte("next")}))
	k.awaitRows(3)
	leaderless.Remove()
	e.stop()
}
