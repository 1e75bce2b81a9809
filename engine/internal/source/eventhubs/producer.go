package eventhubs

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/source"
)

// A Producer sends events to a hub, in batches. It is not safe for concurrent use.
type Producer struct {
	hub    *Hub
	client *azeventhubs.ProducerClient
	// options choose the partition. With none, the service does.
	options azeventhubs.EventDataBatchOptions
	batch   *azeventhubs.EventDataBatch
	sent    int
}

// maxBatchEvents keeps a modest number of events from all going to one partition.
const maxBatchEvents = 25

// Producer returns a producer for one partition, or if that is empty for all in turn.
func (h *Hub) Producer(partition string) (*Producer, error) {
	p := &Producer{hub: h}
	if partition != "" {
		p.options.PartitionID = &partition
	}
	options := &azeventhubs.ProducerClientOptions{ApplicationID: h.ApplicationID, RetryOptions: noRetries}
	options.NewWebSocketConn = func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) { return h.dial(ctx) }
	connectionString, err := h.readConnectionString()
	if err != nil {
		return nil, err
	}
	if connectionString != "" {
		p.client, err = azeventhubs.NewProducerClientFromConnectionString(connectionString, h.nameArgument(connectionString), options)
	} else {
		p.client, err = azeventhubs.NewProducerClient(h.Namespace, h.Name, h.Credential, options)
	}
	return p, err
}

// Add queues an event, and sends the batch when it is full.
func (p *Producer) Add(ctx context.Context, m source.Message) error {
	event := &azeventhubs.EventData{Body: m.Body, Properties: m.Properties}
	if m.ContentType != "" {
		event.ContentType = &m.ContentType
	}
	if p.batch == nil {
		batch, err := withTimeout(ctx, callTimeout, func(ctx context.Context) (*azeventhubs.EventDataBatch, error) {
			return p.client.NewEventDataBatch(ctx, &p.options)
		})
		if err != nil {
			return p.hub.explain(err)
		}
		p.batch = batch
	}
	switch err := p.batch.AddEventData(event, nil); {
	case err == nil && p.batch.NumEvents() < int32(max(maxBatchEvents, p.sent/10)):
		return nil
	case err == nil:
		return p.Flush(ctx)
	case !errors.Is(err, azeventhubs.ErrEventDataTooLarge):
		return err
	case p.batch.NumEvents() == 0:
		return fmt.Errorf("an event of %d bytes is %w", len(event.Body), source.ErrTooLarge)
	}
	if err := p.Flush(ctx); err != nil {
		return err
	}
	return p.Add(ctx, m)
}

// Flush sends what is queued.
func (p *Producer) Flush(ctx context.Context) error {
	batch := p.batch
	p.batch = nil
	if batch == nil || batch.NumEvents() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	if err := p.client.SendEventDataBatch(ctx, batch, nil); err != nil {
		return p.hub.explain(err)
	}
	p.sent += int(batch.NumEvents())
	return nil
}

// Sent is the number of events that the hub has accepted.
func (p *Producer) Sent() int { return p.sent }

// Close drops anything that has not been flushed.
func (p *Producer) Close() { closeQuietly(p.client) }
