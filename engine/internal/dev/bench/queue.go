//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/rabbitmq"
	"evsnow/engine/internal/dev/standin/snow"
)

const queueName, queueMessages = "orders", 120_000

func sessionAt(url string) (*amqp.Conn, *amqp.Session) {
	conn := must(amqp.Dial(context.Background(), url, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(queues.User, queues.Password)}))
	return conn, must(conn.NewSession(context.Background(), nil))
}

func fillQueue(url string) {
	ctx, random := context.Background(), rand.New(rand.NewPCG(1, 0))
	conn, session := sessionAt(url)
	sender := must(session.NewSender(ctx, queueName, &amqp.SenderOptions{
		TargetDurability: amqp.DurabilityConfiguration, SettlementMode: amqp.SenderSettleModeUnsettled.Ptr(),
	}))
	var receipts []amqp.SendReceipt
	for n := range queueMessages {
		receipts = append(receipts, must(sender.SendWithReceipt(ctx, amqp.NewMessage(sample.Order(random, strconv.Itoa(n), kib)), nil)))
		if len(receipts) == 500 || n == queueMessages-1 {
			for _, receipt := range receipts {
				must(receipt.Wait(ctx))
			}
			receipts = nil
		}
	}
	check(conn.Close())
}

// queueFloor receives and accepts each message, and has credit for them all.
func queueFloor(args []string) {
	ctx := context.Background()
	_, session := sessionAt(args[0])
	receiver := must(session.NewReceiver(ctx, queueName, &amqp.ReceiverOptions{
		Credit: queueMessages, SourceDurability: amqp.DurabilityConfiguration,
	}))
	for range queueMessages {
		check(receiver.AcceptMessage(ctx, must(receiver.Receive(ctx, nil))))
	}
	check(session.Close(ctx))
}

// newQueueSetup reads a broker's queue in place of the hub.
func newQueueSetup(url string) *setup {
	s := newSetup(setupOptions{partitions: 1})
	s.Snow.CreateTable("DB", "PUBLIC", "MESSAGES",
		snow.Column{Name: "RECORD_CONTENT", Type: "VARIANT"}, snow.Column{Name: "RECORD_METADATA", Type: "VARIANT"})
	s.env = slices.DeleteFunc(s.env, func(pair string) bool { return strings.HasPrefix(pair, "EVENTHUBNAME_") })
	s.env = append(s.env, "SNOWFLAKE_1_TABLE=MESSAGES",
		"EAST_URL="+url, "EAST_QUEUE="+queueName, "EAST_USERNAME="+queues.User, "EAST_PASSWORD="+queues.Password)
	s.write("config/evsnow.toml", []byte(`mappings = [{ source = "EAST", target = "SNOWFLAKE_1" }]`+"\namqp_sources.EAST = {}"))
	return s
}

// measureQueue times each side from its start until it has ended, with every message accepted.
func measureQueue() {
	broker, err := rabbitmq.Start()
	if errors.Is(err, rabbitmq.ErrNotInstalled) {
		show("skipped", err)
		return
	}
	check(err)
	defer func() { check(broker.Close()) }()
	check(broker.CreateQueue(queueName))
	s := newQueueSetup(broker.URL)
	defer s.close()
	s.Snow.Inject(snow.Rule{Op: snow.Elastic, Delay: 200 * time.Millisecond})
	rate := func(run func()) func() float64 {
		return func() float64 {
			fillQueue(broker.URL)
			began := time.Now()
			run()
			return queueMessages / time.Since(began).Seconds()
		}
	}
	r := interleave(rate(func() { s.startFloor("queue", broker.URL).wait() }), rate(func() {
		// The last batch is not a full one, and a second's wait for it would swamp so short a run.
		before, c := s.landed(), s.start([]string{"EAST_BATCH_TIMEOUT_SECONDS=0.1"})
		for s.landed() < before+queueMessages {
			time.Sleep(5 * time.Millisecond)
		}
		check(c.Process.Signal(syscall.SIGTERM))
		c.wait()
	}))
	show("a bare loop on RabbitMQ, messages a second", r[0])
	show("evsnow, with 200 ms acknowledgements", r[1])
	ratio := r[1].dividedBy(r[0])
	showWithGoal("against the bare loop", ratio, ratio.median() >= 0.8, "at least 0.8")
}
