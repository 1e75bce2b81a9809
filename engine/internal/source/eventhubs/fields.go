package eventhubs

import (
	"slices"
	"strconv"

	"evsnow/config"
	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/source"
)

// preset is Python EvSnow's row: its 14 keys, in its order, and in lower case as its pipes expect.
var preset = []config.Column{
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

var positionColumns = []config.Column{
	{Name: "PARTITION_ID", Field: "partition_id", Type: "VARCHAR"},
	{Name: "SEQUENCE_NUMBER", Field: "sequence_number", Type: "NUMBER"},
}

var fieldRoles = source.FieldRoles{
	Known: []string{
		"eventhub_namespace", "eventhub_name", "consumer_group", "partition_id", "content_type", "properties", "body", "event_body",
	},
	Changing:  []string{"timestamp_ns", "ingestion_timestamp", "consumer_group"},
	Partition: []string{"eventhub_namespace", "eventhub_name", "partition_id"},
	Sequence:  "sequence_number",
}

var fields = event.FieldsOf(map[string]func(*record) event.Value{
	"timestamp_ns":        func(r *record) event.Value { return event.Int(r.decodedAt.UnixNano()) },
	"ingestion_timestamp": func(r *record) event.Value { return event.Time(r.decodedAt) },
	"eventhub_namespace":  func(r *record) event.Value { return event.Text(r.hub.Namespace) },
	"eventhub_name":       func(r *record) event.Value { return event.Text(r.hub.Name) },
	"consumer_group":      func(r *record) event.Value { return event.Text(r.hub.Group) },
	"partition_id":        func(r *record) event.Value { return event.Text(r.Partition) },
	"offset":              func(r *record) event.Value { return event.Text(r.Offset) },
	"sequence_number":     func(r *record) event.Value { return event.Int(r.Sequence) },
	"enqueued_time":       (*record).enqueuedTime,
	"content_type":        (*record).contentType,
	"partition_key":       func(r *record) event.Value { return textIf(r.partitionKey()) },
	"message_id":          (*record).messageID,
	"body":                func(r *record) event.Value { return r.Body },
	"event_body":          func(r *record) event.Value { return r.Body },
	"properties":          (*record).properties,
	"system_properties":   (*record).systemProperties,
})

func textIf(text string, present bool) event.Value {
	if !present {
		return event.Value{}
	}
	return event.Text(text)
}

func (r *record) enqueuedTime() event.Value {
	if r.Time.IsZero() {
		return event.Value{}
	}
	return event.Time(r.Time)
}

func (r *record) contentType() event.Value { return r.property(amqpmsg.ContentType) }
func (r *record) messageID() event.Value   { return r.property(amqpmsg.MessageID) }

func (r *record) property(field int) event.Value {
	if value := r.decoded.Properties.At(field); value != nil {
		return event.Text(amqpmsg.Text(value))
	}
	return event.Value{}
}

func (r *record) properties() event.Value {
	r.scratch = jsonenc.AppendPython(r.scratch[:0], r.decoded.ApplicationProperties)
	return event.JSON(r.scratch)
}

// propertyNames are those of a message's properties, in their order.
var propertyNames = [...]string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

// systemProperties has the AMQP properties and then the annotations, in the order that Python EvSnow's rows do.
func (r *record) systemProperties() event.Value {
	b := append(r.scratch[:0], '{')
	for i, value := range r.decoded.Properties[:min(len(r.decoded.Properties), len(propertyNames))] {
		if isID := i == amqpmsg.MessageID || i == amqpmsg.CorrelationID; isID || !isEmpty(value) {
			b = appendAny(b, propertyNames[i], value)
		}
	}
	b = appendAny(b, epochKey, r.decoded.Annotations[epochKey])
	b = strconv.AppendInt(jsonenc.AppendPythonKey(b, sequenceKey), r.Sequence, 10)
	b = appendText(b, offsetKey, r.Offset)
	b = appendAny(b, enqueuedKey, r.decoded.Annotations[enqueuedKey])
	key, _ := r.partitionKey()
	b = appendText(b, partitionKeyKey, key)

	others := make([]string, 0, 8)
	for name := range r.decoded.Annotations {
		switch name {
		case epochKey, sequenceKey, offsetKey, enqueuedKey, partitionKeyKey:
		default:
			others = append(others, name)
		}
	}
	slices.Sort(others)
	for _, name := range others {
		b = jsonenc.AppendPython(jsonenc.AppendPythonKey(b, name), r.decoded.Annotations[name])
	}
	r.scratch = append(b, '}')
	return event.JSON(r.scratch)
}

func isEmpty(value any) bool {
	bytes, isBytes := value.([]byte)
	return value == "" || (isBytes && len(bytes) == 0)
}

func appendAny(b []byte, key string, value any) []byte {
	if value == nil {
		return b
	}
	return jsonenc.AppendPython(jsonenc.AppendPythonKey(b, key), value)
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return jsonenc.AppendPythonString(jsonenc.AppendPythonKey(b, key), text)
}
