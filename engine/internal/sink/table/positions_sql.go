package table

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"slices"
	"strings"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/sink"
)

// spansPerStatement keeps a statement far below Snowflake's limit on its size.
const spansPerStatement = 500

// partitionTexts are the SQL for the values by which a partition is known.
func (r *positionReader) partitionTexts() []string {
	texts := make([]string, len(r.partition))
	for i, field := range r.partition {
		texts[i] = field.text
		if r.ignoresCase {
			texts[i] = "UPPER(" + field.text + ")"
		}
	}
	return texts
}

// within is the condition for the rows of some spans. It binds no value, since a person may be given it to run.
func (r *positionReader) within(spans []sink.Span) string {
	var partitions []string
	for len(spans) > 0 {
		var conditions, ranges []string
		partition := spans[0].Partition
		for i, text := range r.partitionTexts() {
			conditions = append(conditions, text+" = "+snowflake.Text(r.values[partition][i]))
		}
		for ; len(spans) > 0 && spans[0].Partition == partition; spans = spans[1:] {
			ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", r.sequence.number, spans[0].First, spans[0].Last))
		}
		partitions = append(partitions, "("+strings.Join(conditions, " AND ")+" AND ("+strings.Join(ranges, " OR ")+"))")
	}
	return strings.Join(partitions, " OR ")
}

func (r *positionReader) itemOr(none int) string {
	if r.item == nil {
		return fmt.Sprint(none)
	}
	return fmt.Sprintf("COALESCE(%s, %d)", r.item.number, none)
}

func (r *positionReader) Digests(ctx context.Context, spans []sink.Span, width int64, yield func(sink.Span, sink.Digest)) error {
	partition, sequence := strings.Join(r.partitionTexts(), " || '/' || "), r.sequence.number
	hash := fmt.Sprintf("MD5_NUMBER_LOWER64(TO_VARCHAR(%s) || ':' || TO_VARCHAR(%s))", sequence, r.itemOr(0))
	for some := range slices.Chunk(spans, spansPerStatement) {
		// The sum has over 64 bits, so it comes as text.
		statement := fmt.Sprintf("SELECT %[1]s, MIN(%[2]s), MAX(%[2]s), COUNT(*), TO_VARCHAR(SUM(%[3]s)) FROM %[4]s "+
			"WHERE %[5]s GROUP BY 1, %[2]s - MOD(%[2]s, %[6]d)", partition, sequence, hash, r.table.Name(), r.within(some), width)
		if err := r.table.Select(ctx, func(rows *sql.Rows) error {
			var name, digits string
			var span sink.Span
			var d sink.Digest
			if err := rows.Scan(&name, &span.First, &span.Last, &d.Rows, &digits); err != nil {
				return err
			}
			if sum, ok := new(big.Int).SetString(digits, 10); ok {
				d.Sum = sum.And(sum, lower64Bits).Uint64()
			}
			span.Partition = r.partitions[name]
			yield(span, d)
			return nil
		}, statement); err != nil {
			return err
		}
	}
	return nil
}

var lower64Bits = new(big.Int).SetUint64(1<<64 - 1)

var errEnough = errors.New("no more rows are wanted")

func (r *positionReader) RowsIn(ctx context.Context, spans []sink.Span, withValues bool) iter.Seq2[sink.StoredRow, error] {
	selected := r.sequence.number + ", " + r.itemOr(sink.NoItem)
	if withValues {
		selected += ", " + r.selections()
	}
	return func(yield func(sink.StoredRow, error) bool) {
		for some := range slices.Chunk(spans, spansPerStatement) {
			wantsMore := true
			err := r.table.Select(ctx, func(rows *sql.Rows) (err error) {
				row := sink.StoredRow{Partition: some[0].Partition}
				if withValues {
					row.Values, err = r.scan(rows, &row.Sequence, &row.Item)
				} else {
					err = rows.Scan(&row.Sequence, &row.Item)
				}
				if err == nil && !yield(row, nil) {
					wantsMore, err = false, errEnough
				}
				return err
			}, "SELECT "+selected+" FROM "+r.table.Name()+" WHERE "+r.within(some)+" ORDER BY 1")
			if err != nil {
				if wantsMore {
					yield(sink.StoredRow{}, err)
				}
				return
			}
		}
	}
}

func (r *positionReader) CountUnplaced(ctx context.Context) (count int64, err error) {
	scan := func(rows *sql.Rows) error { return rows.Scan(&count) }
	err = r.table.Select(ctx, scan, "SELECT COUNT(*) FROM "+r.table.Name()+" WHERE "+r.sequence.number+" IS NULL")
	return count, err
}

// RemoveDuplicates copies the rows to keep, since a row has no ID by which one copy could be deleted.
// The copy is made before the transaction, because DDL would commit that.
func (r *positionReader) RemoveDuplicates(spans []sink.Span, columns []int) (statements []string) {
	alike := append(r.partitionTexts(), r.sequence.number)
	for _, i := range columns {
		alike = append(alike, r.names[i])
	}
	table, kept := r.table.Name(), r.table.Qualify("EVSNOW_KEPT_ROWS")
	for some := range slices.Chunk(spans, spansPerStatement) {
		condition := r.within(some)
		statements = append(statements,
			"CREATE OR REPLACE TEMPORARY TABLE "+kept+" AS SELECT * FROM "+table+"\n  WHERE "+condition+
				"\n  QUALIFY ROW_NUMBER() OVER (PARTITION BY "+strings.Join(alike, ", ")+" ORDER BY "+r.sequence.number+") = 1",
			"BEGIN", "DELETE FROM "+table+" WHERE "+condition, "INSERT INTO "+table+" SELECT * FROM "+kept, "COMMIT",
		)
	}
	return statements
}
