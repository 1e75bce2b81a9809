package amqp

import (
	"bytes"
	"context"
	"fmt"

	"github.com/Azure/go-amqp"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// maxUnconfirmed is how many messages are sent before the producer waits for their outcomes.
const maxUnconfirmed = 500

type producer struct {
	*broker
	connection connection
	sender     *amqp.Sender
	receipts   []amqp.SendReceipt
	sent       int
}

func (b *broker) Producer(ctx context.Context, _ config.Route, _ string) (source.Producer, error) {
	c, err := b.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sender, err := c.NewSender(ctx, b.address(), &amqp.SenderOptions{
		SettlementMode:   amqp.SenderSettleModeUnsettled.Ptr(),
		TargetDurability: amqp.DurabilityConfiguration, TargetExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	if err != nil {
		c.close()
		return nil, b.explain(err, b.URL)
	}
	return &producer{broker: b, connection: c, sender: sender}, nil
}

func (p *producer) Add(ctx context.Context, m source.Message) error {
	message := &amqp.Message{
		Data: [][]byte{bytes.Clone(m.Body)}, ApplicationProperties: m.Properties,
		Header: &amqp.MessageHeader{Durable: true, Priority: defaultPriority},
	}
	if m.ContentType != "" {
		message.Properties = &amqp.MessageProperties{ContentType: &m.ContentType}
	}
	if limit := p.sender.MaxMessageSize(); limit > 0 && uint64(len(m.Body)) > limit {
		return fmt.Errorf("a message of %d bytes is %w", len(m.Body), source.ErrTooLarge)
	}
	sending, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	receipt, err := p.sender.SendWithReceipt(sending, message, nil)
	if err != nil {
		return p.explain(err, p.URL)
	}
	p.receipts = append(p.receipts, receipt)
	if len(p.receipts) < maxUnconfirmed {
		return nil
	}
	return p.Flush(ctx)
}

func (p *producer) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	receipts := p.receipts
	p.receipts = nil
	for _, receipt := range receipts {
		outcome, err := receipt.Wait(ctx)
		if err != nil {
			return p.explain(err, p.URL)
		}
		if _, accepted := outcome.(*amqp.StateAccepted); !accepted {
			return &flow.Error{
				What: "the broker refused a message",
				Next: "Check the queue's quota and size limit, and the user's right to publish", Err: fmt.Errorf("%v", outcome),
			}
		}
		p.sent++
	}
	return nil
}

func (p *producer) Sent() int { return p.sent }
func (p *producer) Close()    { p.connection.close() }
