package snow

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// arrowStream encodes rows as the service does for the drivers that take Arrow. With no rows it is empty.
func arrowStream(fields []field, rows [][]any, indent bool) ([]byte, error) {
	if len(rows) == 0 {
		return []byte{}, nil
	}
	described := make([]arrow.Field, len(fields))
	for i, f := range fields {
		described[i] = arrow.Field{Name: f.Name, Type: f.arrowType(), Nullable: true, Metadata: arrow.MetadataFrom(map[string]string{
			"logicalType": strings.ToUpper(f.Type), "precision": strconv.Itoa(f.Precision), "scale": strconv.Itoa(f.Scale),
			"charLength": strconv.Itoa(f.Length), "byteLength": strconv.Itoa(cmp.Or(f.Bytes, 16)),
		})}
	}
	schema := arrow.NewSchema(described, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, row := range rows {
		for i, value := range row {
			if value == nil {
				builder.Field(i).AppendNull()
			} else if err := fields[i].appendTo(builder.Field(i), value, indent); err != nil {
				return nil, err
			}
		}
	}
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	err := errors.Join(writer.Write(builder.NewRecord()), writer.Close())
	return stream.Bytes(), err
}

// arrowType is the widest form that the service uses for a type. It picks a narrower one where the values allow.
func (f field) arrowType() arrow.DataType {
	parts := []arrow.Field{
		{Name: "epoch", Type: arrow.PrimitiveTypes.Int64}, {Name: "fraction", Type: arrow.PrimitiveTypes.Int32},
		{Name: "timezone", Type: arrow.PrimitiveTypes.Int32},
	}
	switch f.Type {
	case "fixed":
		if f.Precision <= 18 {
			return arrow.PrimitiveTypes.Int64
		}
		return &arrow.Decimal128Type{Precision: maxPrecision, Scale: int32(f.Scale)}
	case "real":
		return arrow.PrimitiveTypes.Float64
	case "boolean":
		return arrow.FixedWidthTypes.Boolean
	case "binary":
		return arrow.BinaryTypes.Binary
	case "date":
		return arrow.FixedWidthTypes.Date32
	case "time":
		return arrow.PrimitiveTypes.Int64
	case "timestamp_ltz", "timestamp_ntz":
		return arrow.StructOf(parts[:2]...)
	case "timestamp_tz":
		return arrow.StructOf(parts...)
	}
	return arrow.BinaryTypes.String
}

func (f field) appendTo(builder array.Builder, value any, indent bool) (err error) {
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.Append(f.text(value, indent))
	case *array.BooleanBuilder:
		b.Append(value == true)
	case *array.BinaryBuilder:
		var decoded []byte
		decoded, err = hex.DecodeString(sqltext.Text(value))
		b.Append(decoded)
	case *array.Date32Builder:
		seconds, _, _ := instant(value)
		b.Append(arrow.Date32(seconds / secondsInDay))
	case *array.StructBuilder:
		seconds, nanoseconds, zone := instant(value)
		b.Append(true)
		b.FieldBuilder(0).(*array.Int64Builder).Append(seconds)
		for i, part := range []int32{nanoseconds, zone}[:b.NumField()-1] {
			b.FieldBuilder(i + 1).(*array.Int32Builder).Append(part)
		}
	case *array.Int64Builder:
		if f.Type == "time" {
			seconds, nanoseconds, _ := instant(value)
			b.Append((seconds*1e9 + int64(nanoseconds)) / int64(math.Pow10(maxFractionDigits-f.Scale)))
			break
		}
		var n decimal128.Num
		n, err = f.unscaled(value)
		b.Append(int64(n.LowBits()))
	case *array.Decimal128Builder:
		var n decimal128.Num
		n, err = f.unscaled(value)
		b.Append(n)
	default:
		err = b.AppendValueFromString(sqltext.Text(value))
	}
	return err
}

func (f field) unscaled(value any) (decimal128.Num, error) {
	whole, fraction, _ := strings.Cut(sqltext.Text(value), ".")
	digits := whole + fraction + strings.Repeat("0", max(f.Scale-len(fraction), 0))
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return decimal128.FromI64(n), nil
	}
	return decimal128.FromString(digits, maxPrecision, 0)
}
