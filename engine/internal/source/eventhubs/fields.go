package eventhubs

import (
	"slices"
	"strconv"
	"time"

	"evsnow/engine/internal/row"
	"evsnow/engine/internal/source/amqpmsg"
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
	"sequence_number":     func(w *rowWriter) row.Value { return row.Int(w.event.Sequence) },
	"enqueued_time":       (*rowWriter).enqueuedTime,
	"content_type":        (*rowWriter).contentType,
	"partition_key":       func(w *rowWriter) row.Value { return textIf(w.event.partitionKey()) },
	"message_id":          (*rowWriter).messageID,
	"body":                func(w *rowWriter) row.Value { return w.event.Body() },
	"event_body":          func(w *rowWriter) row.Value { return w.event.Body() },
	"properties":          (*rowWriter).properties,
	"system_properties":   (*rowWriter).systemProperties,
}

// A rowWriter is one partition's encoder, with the event that it is working on.
type rowWriter struct {
	encoder   *row.Encoder[*rowWriter]
	hub       *Hub
	partition string

	event   decodedEvent
	now     time.Time
	scratch []byte
}

func textIf(text string, present bool) row.Value {
	if !present {
		return row.Value{}
	}
	return row.Text(text)
}

func (w *rowWriter) enqueuedTime() row.Value {
	if w.event.enqueued.IsZero() {
		return row.Value{}
	}
	return row.Time(w.event.enqueued)
}

func (w *rowWriter) contentType() row.Value { return w.property(amqpmsg.ContentType) }
func (w *rowWriter) messageID() row.Value   { return w.property(amqpmsg.MessageID) }

func (w *rowWriter) property(field int) row.Value {
	if value := w.event.Properties.At(field); value != nil {
		return row.Text(amqpmsg.Text(value))
	}
	return row.Value{}
}

func (w *rowWriter) properties() row.Value {
	w.scratch = row.AppendPython(w.scratch[:0], w.event.ApplicationProperties)
	return row.JSON(w.scratch)
}

// propertyNames are those of a message's properties, in their order.
var propertyNames = [...]string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

// systemProperties has the AMQP properties and then the annotations, in the order that Python EvSnow's rows do.
func (w *rowWriter) systemProperties() row.Value {
	e, b := &w.event, append(w.scratch[:0], '{')
	for i, value := range e.Properties[:min(len(e.Properties), len(propertyNames))] {
		if isID := i == amqpmsg.MessageID || i == amqpmsg.CorrelationID; isID || !isEmpty(value) {
			b = appendAny(b, propertyNames[i], value)
		}
	}
	b = appendAny(b, epochKey, e.Annotations[epochKey])
	b = strconv.AppendInt(row.AppendPythonKey(b, sequenceKey), e.Sequence, 10)
	b = appendText(b, offsetKey, e.Offset)
	b = appendAny(b, enqueuedKey, e.Annotations[enqueuedKey])
	key, _ := e.partitionKey()
	b = appendText(b, partitionKeyKey, key)

	others := make([]string, 0, 8)
	for name := range e.Annotations {
		switch name {
		case epochKey, sequenceKey, offsetKey, enqueuedKey, partitionKeyKey:
		default:
			others = append(others, name)
		}
	}
	slices.Sort(others)
	for _, name := range others {
		b = row.AppendPython(row.AppendPythonKey(b, name), e.Annotations[name])
	}
	w.scratch = append(b, '}')
	return row.JSON(w.scratch)
}

func isEmpty(value any) bool {
	bytes, isBytes := value.([]byte)
	return value == "" || (isBytes && len(bytes) == 0)
}

func appendAny(b []byte, key string, value any) []byte {
	if value == nil {
		return b
	}
	return row.AppendPython(row.AppendPythonKey(b, key), value)
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return row.AppendPythonString(row.AppendPythonKey(b, key), text)
}
