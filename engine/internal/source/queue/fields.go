package queue

import (
	"cmp"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/config"
	"evsnow/engine/internal/capture"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
)

// preset has the columns of Solace's Micro-Integration.
func preset(config.Route) []row.Column {
	return []row.Column{{Name: "RECORD_CONTENT", Field: "content", Type: "VARIANT"}, {Name: "RECORD_METADATA", Field: "metadata", Type: "VARIANT"}}
}

var fields = map[string]row.Field[*rowWriter]{
	"content":     func(w *rowWriter) row.Value { return w.content() },
	"metadata":    (*rowWriter).metadata,
	"queue":       func(w *rowWriter) row.Value { return row.Text(cmp.Or(w.source.Queue, w.source.TopicEndpoint)) },
	"received_at": func(w *rowWriter) row.Value { return row.Time(w.received) },
}

// A rowWriter is one link's encoder, with the message that it is working on.
type rowWriter struct {
	encoder *row.Encoder[*rowWriter]
	source  *config.AMQPSource

	delivery
	mapped  map[string]any
	scratch []byte
}

func newRowWriter(source *config.AMQPSource, columns []row.Column) (*rowWriter, error) {
	encoder, err := row.NewEncoder(columns, fields)
	return &rowWriter{encoder: encoder, source: source, mapped: map[string]any{}}, err
}

func (d delivery) content() row.Value {
	if d.Value == nil && d.Data == nil && d.Sequence == nil {
		return row.Value{}
	}
	return row.AMQPBody(d.Data, d.Sequence, d.Value)
}

func (d delivery) redelivered() bool { return d.Header != nil && d.Header.DeliveryCount > 0 }

// metadata leaves out a header that the message does not have.
func (w *rowWriter) metadata() row.Value {
	clear(w.mapped)
	for key, name := range w.source.Headers {
		if value := w.header(name); value != nil {
			w.mapped[key] = value
		}
	}
	w.scratch = row.AppendPython(w.scratch[:0], w.mapped)
	return row.JSON(w.scratch)
}

func present[T any](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

// header pairs Solace's names with AMQP's fields as the JMS mapping does. Times are written as milliseconds.
func (d delivery) header(name string) any {
	p, h := cmp.Or(d.Properties, &amqp.MessageProperties{}), cmp.Or(d.Header, &amqp.MessageHeader{})
	switch name {
	case "solace_destination":
		if p.To != nil {
			return strings.TrimPrefix(strings.TrimPrefix(*p.To, "topic://"), "queue://")
		}
	case "solace_applicationMessageId":
		return p.MessageID
	case "solace_correlationId":
		return p.CorrelationID
	case "solace_applicationMessageType":
		return present(p.Subject)
	case "solace_senderTimestamp":
		return present(p.CreationTime)
	case "solace_expiration":
		return present(p.AbsoluteExpiryTime)
	case "solace_httpContentEncoding":
		return present(p.ContentEncoding)
	case "solace_timeToLive":
		if h.TTL > 0 {
			return h.TTL.Milliseconds()
		}
	case "solace_priority":
		if d.Header != nil {
			return h.Priority
		}
	case "solace_deliveryCount":
		return int64(h.DeliveryCount) + 1
	case "solace_redelivered":
		return d.redelivered()
	case "solace_receiveTimestamp":
		return d.received
	default:
		return d.ApplicationProperties[name]
	}
	return nil
}

// records implements [flow.Records].
type records struct {
	all  []delivery
	rows *rowWriter
}

func (r records) Len() int                       { return len(r.all) }
func (r records) Body(i int) []byte              { return r.all[i].content().Bytes() }
func (r records) Original(i int) ([]byte, error) { return r.all[i].MarshalBinary() }

func (r records) Details(i int) capture.Details {
	details := capture.Details{Properties: row.AppendPython(nil, r.all[i].ApplicationProperties)}
	if p := r.all[i].Properties; p != nil {
		details.ContentType = p.ContentType
	}
	return details
}

func (r records) At(i int) (flow.Position, time.Time) {
	return flow.Position{Sequence: r.all[i].number}, r.all[i].received
}

func (r records) AppendRow(dst []byte, i int) ([]byte, error) {
	r.rows.delivery = r.all[i]
	return r.rows.encoder.Append(dst, r.rows), nil
}

func revive(r config.Route, columns []row.Column, letter flow.DeadLetter) (flow.Records, error) {
	d := delivery{Message: &amqp.Message{}, number: letter.Sequence, received: time.Now()}
	rows, err := newRowWriter(r.Queue, columns)
	return records{[]delivery{d}, rows}, cmp.Or(err, d.UnmarshalBinary(letter.Record))
}
