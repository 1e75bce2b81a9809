package eventhubs

import (
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
)

// revive turns a dead letter's record back into the event that it was, to be encoded in the given columns.
func revive(r config.Route, columns []row.Column, letter flow.DeadLetter) (flow.Records, error) {
	encoder, err := row.NewEncoder(columns, fields)
	if err != nil {
		return nil, err
	}
	var m amqp.Message
	if err := m.UnmarshalBinary(letter.Record); err != nil {
		return nil, err
	}
	event := &azeventhubs.ReceivedEventData{
		SequenceNumber: letter.Sequence, Offset: letter.Offset, SystemProperties: map[string]any{},
		EventData:      azeventhubs.EventData{Properties: m.ApplicationProperties},
		RawAMQPMessage: &azeventhubs.AMQPAnnotatedMessage{Body: azeventhubs.AMQPAnnotatedMessageBody{Data: m.Data, Sequence: m.Sequence, Value: m.Value}},
	}
	if p := m.Properties; p != nil {
		event.RawAMQPMessage.Properties = &azeventhubs.AMQPAnnotatedMessageProperties{
			MessageID: p.MessageID, UserID: p.UserID, To: p.To, Subject: p.Subject, ReplyTo: p.ReplyTo, CorrelationID: p.CorrelationID,
			ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, AbsoluteExpiryTime: p.AbsoluteExpiryTime,
			CreationTime: p.CreationTime, GroupID: p.GroupID, GroupSequence: p.GroupSequence, ReplyToGroupID: p.ReplyToGroupID,
		}
		if id, ok := p.MessageID.(string); ok {
			event.MessageID = &id
		}
		event.ContentType = p.ContentType
	}
	for key, value := range m.Annotations {
		name, _ := key.(string)
		at, _ := value.(time.Time)
		text, _ := value.(string)
		switch name {
		case "x-opt-enqueued-time":
			event.EnqueuedTime = &at
		case "x-opt-partition-key":
			event.PartitionKey = &text
		case "x-opt-sequence-number", "x-opt-offset", "":
		default:
			event.SystemProperties[name] = value
		}
	}
	return records{[]*azeventhubs.ReceivedEventData{event}, &rowWriter{encoder: encoder, hub: &Hub{Namespace: r.Hub.Namespace, Name: r.Hub.Name, Group: r.Hub.ConsumerGroup}, partition: letter.Partition}}, nil
}
