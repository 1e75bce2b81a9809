package eventhubs

import (
	"slices"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/capture"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
)

// preset is Python EvSnow's row: its 14 keys, in its order, and in lower case as its pipes expect.
var preset = []row.Column{
	{Name: "timestamp_ns", Field: "timestamp_ns", Type: "NUMBER(19,0)"},
	{Name: "eventhub_namespace", Field: "eventhub_namespace", Type: "VARCHAR"},
	{Name: "eventhub_name", Field: "eventhub_name", Type: "VARCHAR"},
	{Name: "consumer_group", Field: "consumer_group", Type: "VARCHAR"},
	{Name: "partition_id", Field: "partition_id", Type: "VARCHAR"},
	{Name: "offset", Field: "offset", Type: "VARCHAR"},
	{Name: "sequence_number", Field: "sequence_number", Type: "NUMBER(19,0)"},
	{Name: "enqueued_time", Field: "enqueued_time", Type: "TIMESTAMP_LTZ(6)"},
	{Name: "content_type", Field: "content_type", Type: "VARCHAR"},
	{Name: "body", Field: "body", Type: "VARCHAR"},
	{Name: "properties", Field: "properties", Type: "VARCHAR"},
	{Name: "system_properties", Field: "system_properties", Type: "VARCHAR"},
	{Name: "ingestion_timestamp", Field: "ingestion_timestamp", Type: "TIMESTAMP_LTZ(6)"},
	{Name: "event_body", Field: "body", Type: "VARCHAR"},
}

var fields = map[string]row.Field[*rowWriter]{
	"timestamp_ns":        func(w *rowWriter) row.Value { return row.Int(w.now.UnixNano()) },
	"ingestion_timestamp": func(w *rowWriter) row.Value { return row.Time(w.now) },
	"eventhub_namespace":  func(w *rowWriter) row.Value { return row.Text(w.hub.Namespace) },
	"eventhub_name":       func(w *rowWriter) row.Value { return row.Text(w.hub.Name) },
	"consumer_group":      func(w *rowWriter) row.Value { return row.Text(w.hub.Group) },
	"partition_id":        func(w *rowWriter) row.Value { return row.Text(w.partition) },
	"offset":              func(w *rowWriter) row.Value { return row.Text(w.event.Offset) },
	"sequence_number":     func(w *rowWriter) row.Value { return row.Int(w.event.SequenceNumber) },
	"enqueued_time":       func(w *rowWriter) row.Value { return optional(w.event.EnqueuedTime, row.Time) },
	"content_type":        func(w *rowWriter) row.Value { return optional(w.event.ContentType, row.Text) },
	"partition_key":       func(w *rowWriter) row.Value { return optional(w.event.PartitionKey, row.Text) },
	"message_id":          func(w *rowWriter) row.Value { return optional(w.event.MessageID, row.Text) },
	"body":                (*rowWriter).body,
	"event_body":          (*rowWriter).body,
	"properties":          (*rowWriter).properties,
	"system_properties":   (*rowWriter).systemProperties,
}

func optional[T any](v *T, value func(T) row.Value) row.Value {
	if v == nil {
		return row.Value{}
	}
	return value(*v)
}

// records implements [flow.Records].
type records struct {
	events []*azeventhubs.ReceivedEventData
	rows   *rowWriter
}

func (r records) Len() int { return len(r.events) }

func (r records) At(i int) (position flow.Position, enqueued time.Time) {
	event := r.events[i]
	if event.EnqueuedTime != nil {
		enqueued = *event.EnqueuedTime
	}
	return flow.Position{Sequence: event.SequenceNumber, Offset: event.Offset}, enqueued
}

func (r records) AppendRow(dst []byte, i int) ([]byte, error) {
	r.rows.event, r.rows.now = r.events[i], time.Now()
	return r.rows.encoder.Append(dst, r.rows), nil
}

func (r records) Body(i int) []byte {
	return (&rowWriter{event: r.events[i]}).body().Bytes()
}

func (r records) Details(i int) capture.Details {
	w := rowWriter{event: r.events[i]}
	return capture.Details{ContentType: w.event.ContentType, Properties: row.AppendPython(nil, w.event.Properties), SystemProperties: w.systemProperties().Bytes()}
}

func (r records) Original(i int) ([]byte, error) {
	raw := r.events[i].RawAMQPMessage
	message := amqp.Message{
		DeliveryAnnotations: raw.DeliveryAnnotations, Annotations: raw.MessageAnnotations,
		ApplicationProperties: raw.ApplicationProperties, Footer: raw.Footer,
		Data: raw.Body.Data, Sequence: raw.Body.Sequence, Value: raw.Body.Value,
	}
	if h := raw.Header; h != nil {
		message.Header = &amqp.MessageHeader{Durable: h.Durable, Priority: h.Priority, TTL: h.TTL, FirstAcquirer: h.FirstAcquirer, DeliveryCount: h.DeliveryCount}
	}
	if p := raw.Properties; p != nil {
		message.Properties = &amqp.MessageProperties{
			MessageID: p.MessageID, UserID: p.UserID, To: p.To, Subject: p.Subject, ReplyTo: p.ReplyTo, CorrelationID: p.CorrelationID,
			ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, AbsoluteExpiryTime: p.AbsoluteExpiryTime,
			CreationTime: p.CreationTime, GroupID: p.GroupID, GroupSequence: p.GroupSequence, ReplyToGroupID: p.ReplyToGroupID,
		}
	}
	return message.MarshalBinary()
}

// A rowWriter is one partition's encoder, with the event that it is working on.
type rowWriter struct {
	encoder   *row.Encoder[*rowWriter]
	hub       *Hub
	partition string

	event   *azeventhubs.ReceivedEventData
	now     time.Time
	scratch []byte
}

// body reads the raw message: the SDK's Body is nil for anything but a single data section.
func (w *rowWriter) body() row.Value {
	body := w.event.RawAMQPMessage.Body
	return row.AMQPBody(body.Data, body.Sequence, body.Value)
}

func (w *rowWriter) properties() row.Value {
	w.scratch = row.AppendPython(w.scratch[:0], w.event.Properties)
	return row.JSON(w.scratch)
}

// systemProperties has the AMQP properties and then the annotations, in the order that Python EvSnow's rows do.
func (w *rowWriter) systemProperties() row.Value {
	const epochKey = "x-opt-sequence-number-epoch"
	event, b := w.event, append(w.scratch[:0], '{')
	if p := event.RawAMQPMessage.Properties; p != nil {
		b = appendAny(b, "message-id", p.MessageID)
		if len(p.UserID) > 0 {
			b = appendAny(b, "user-id", p.UserID)
		}
		b = appendText(b, "to", p.To)
		b = appendText(b, "subject", p.Subject)
		b = appendText(b, "reply-to", p.ReplyTo)
		b = appendAny(b, "correlation-id", p.CorrelationID)
		b = appendText(b, "content-type", p.ContentType)
		b = appendText(b, "content-encoding", p.ContentEncoding)
		b = appendTime(b, "absolute-expiry-time", p.AbsoluteExpiryTime)
		b = appendTime(b, "creation-time", p.CreationTime)
		b = appendText(b, "group-id", p.GroupID)
		if p.GroupSequence != nil {
			b = appendAny(b, "group-sequence", *p.GroupSequence)
		}
		b = appendText(b, "reply-to-group-id", p.ReplyToGroupID)
	}
	b = appendAny(b, epochKey, event.SystemProperties[epochKey])
	b = strconv.AppendInt(row.AppendPythonKey(b, "x-opt-sequence-number"), event.SequenceNumber, 10)
	b = appendText(b, "x-opt-offset", &event.Offset)
	b = appendTime(b, "x-opt-enqueued-time", event.EnqueuedTime)
	b = appendText(b, "x-opt-partition-key", event.PartitionKey)

	others := make([]string, 0, 8)
	for key := range event.SystemProperties {
		if key != epochKey {
			others = append(others, key)
		}
	}
	slices.Sort(others)
	for _, key := range others {
		b = row.AppendPython(row.AppendPythonKey(b, key), event.SystemProperties[key])
	}
	w.scratch = append(b, '}')
	return row.JSON(w.scratch)
}

func appendAny(b []byte, key string, value any) []byte {
	if value == nil {
		return b
	}
	return row.AppendPython(row.AppendPythonKey(b, key), value)
}

func appendText(b []byte, key string, text *string) []byte {
	if text == nil || *text == "" {
		return b
	}
	return row.AppendPythonString(row.AppendPythonKey(b, key), *text)
}

func appendTime(b []byte, key string, t *time.Time) []byte {
	if t == nil {
		return b
	}
	return strconv.AppendInt(row.AppendPythonKey(b, key), t.UnixMilli(), 10)
}
