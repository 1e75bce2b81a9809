package kafka

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/source"
)

func preset(r config.Route) []config.Column {
	if r.Target.RowFormat == "record" {
		// The table of Snowflake's own connector.
		return []config.Column{
			{Name: "RECORD_METADATA", Field: "metadata", Type: "VARIANT"},
			{Name: "RECORD_CONTENT", Field: "value", Type: "VARIANT"},
		}
	}
	return envelope(r)
}

// envelope has the columns of SQLLoad's exporter, so that evsnow can go on filling that program's tables.
func envelope(r config.Route) []config.Column {
	columns := []config.Column{
		{Name: "TOPIC", Field: "topic", Type: "VARCHAR"},
		{Name: "KAFKA_TIMESTAMP", Field: "timestamp", Type: "NUMBER(38,0)"},
		{Name: "KAFKA_TIMESTAMP_TYPE", Field: "timestamp_type", Type: "NUMBER(38,0)"},
		{Name: "KAFKA_OFFSET", Field: "offset", Type: "NUMBER(38,0)"},
		{Name: "KAFKA_PARTITION", Field: "partition", Type: "NUMBER(38,0)"},
		{Name: "KEY", Field: "key", Type: "VARCHAR"},
		{Name: "VALUE", Field: "value", Type: "VARCHAR"},
		{Name: "EXPORTED_AT", Field: "exported_at", Type: "TIMESTAMP_TZ"},
		{Name: "DATE", Field: "date", Type: "DATE"},
	}
	if r.Kafka.IncludeHeaders {
		columns = append(columns, config.Column{Name: "HEADERS", Field: "headers", Type: "VARIANT"})
	}
	return columns
}

var positionColumns = []config.Column{
	{Name: "TOPIC", Field: "topic", Type: "VARCHAR"},
	{Name: "KAFKA_PARTITION", Field: "partition", Type: "NUMBER"},
	{Name: "KAFKA_OFFSET", Field: "offset", Type: "NUMBER"},
}

var fieldRoles = source.FieldRoles{
	Known:     []string{"topic", "partition", "key", "value", "headers", "null"},
	Partition: []string{"topic", "partition"},
	Sequence:  "offset",
	Changing:  []string{"exported_at", "date", "metadata"},
	Holder:    "metadata",
}

var fields = event.FieldsOf(map[string]func(*record) event.Value{
	"topic":          func(r *record) event.Value { return event.Text(r.Topic) },
	"partition":      func(r *record) event.Value { return event.Int(int64(r.Partition)) },
	"offset":         func(r *record) event.Value { return event.Int(r.Offset) },
	"timestamp":      func(r *record) event.Value { return r.ifHasTimestamp(millisOf(r.Record)) },
	"timestamp_type": func(r *record) event.Value { return r.ifHasTimestamp(int64(r.timestampType)) },
	"key":            func(r *record) event.Value { return r.event.Key },
	"value":          func(r *record) event.Value { return payload(r.Value) },
	"exported_at":    func(r *record) event.Value { return event.Time(r.readAt) },
	"date":           (*record).date,
	"headers":        (*record).headers,
	"metadata":       (*record).metadata,
	"null":           func(*record) event.Value { return event.Value{} },
})

// payload keeps a tombstone apart from an empty value.
func payload(b []byte) event.Value {
	if b == nil {
		return event.Value{}
	}
	return event.Payload(b)
}

// millisOf undoes the client's multiplication by a million, which overflows for a producer that gives microseconds.
// A million is 64 times 15,625, and this inverse of 15,625 cancels that whether or not it overflowed.
func millisOf(r *kgo.Record) int64 {
	const inverse = 0x790fb65668c26139
	return int64(uint64(r.Timestamp.UnixNano())*inverse) >> 6
}

// logAppendTime is the type of a timestamp that the broker gave.
const logAppendTime = 1

func (r *record) hasTimestamp() bool { return r.timestampType >= 0 && millisOf(r.Record) >= 0 }

func (r *record) ifHasTimestamp(n int64) event.Value {
	if !r.hasTimestamp() {
		return event.Value{}
	}
	return event.Int(n)
}

// date is the record's timestamp. If Snowflake could not store that, as when the producer gave microseconds, it is the time of export.
func (r *record) date() event.Value {
	const lastYear = 9999
	if t := time.UnixMilli(millisOf(r.Record)); r.hasTimestamp() && t.Year() < lastYear {
		return event.Time(t)
	}
	return event.Time(r.readAt)
}

// metadata has the keys of Snowflake's own connector. Like that connector, it leaves out what the record does not have.
func (r *record) metadata() event.Value {
	b := jsonenc.AppendPythonString(append(r.scratch[:0], `{"topic":`...), r.Topic)
	b = strconv.AppendInt(append(b, `,"partition":`...), int64(r.Partition), 10)
	b = strconv.AppendInt(append(b, `,"offset":`...), r.Offset, 10)
	if r.hasTimestamp() {
		key := `,"CreateTime":`
		if r.timestampType == logAppendTime {
			key = `,"LogAppendTime":`
		}
		b = strconv.AppendInt(append(b, key...), millisOf(r.Record), 10)
	}
	b = strconv.AppendInt(append(b, `,"SnowflakeConnectorPushTime":`...), r.readAt.UnixMilli(), 10)
	switch key := r.event.Key; key.Type {
	case event.PayloadType:
		b = jsonenc.AppendPythonString(append(b, `,"key":`...), string(key.Bytes))
	case event.TextType:
		b = jsonenc.AppendPythonString(append(b, `,"key":`...), key.Text)
	case event.JSONType:
		b = append(append(b, `,"key":`...), key.Bytes...)
	}
	if len(r.Headers) > 0 {
		b = r.appendHeaders(append(b, `,"headers":`...))
	}
	r.scratch = append(b, '}')
	return event.JSON(r.scratch)
}

func (r *record) headers() event.Value {
	r.scratch = r.appendHeaders(r.scratch[:0])
	return event.JSON(r.scratch)
}

// appendHeaders gives a name that is repeated a list of its values.
func (r *record) appendHeaders(dst []byte) []byte {
	members := make(map[string]any, len(r.Headers))
	for _, h := range r.Headers {
		var value any
		if h.Value != nil {
			value = h.Value
		}
		earlier, repeated := members[h.Key]
		if list, ok := earlier.([]any); ok {
			value = append(list, value)
		} else if repeated {
			value = []any{earlier, value}
		}
		members[h.Key] = value
	}
	return jsonenc.AppendPython(dst, members)
}
