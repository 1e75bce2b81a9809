package snow

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

const chunkHeader = "X-Amz-Server-Side-Encryption-Customer-Key"

// A result is rows or, for DML, one row that counts those changed.
type result struct {
	columns []string
	// types has the declared type of each column that has one. The others follow from the values.
	types []string
	rows  [][]any
	// Only the result of a SELECT may go as Arrow.
	selected, dml bool
	// instructions take the place of all that, for a PUT.
	instructions map[string]any
}

func changed(n int) result {
	return result{columns: []string{"number of rows changed"}, rows: [][]any{{number(n)}}, dml: true}
}

// chunks are the rest of a session's last large result.
type chunks struct {
	key    string
	rows   [][][]any
	encode func([][]any) ([]byte, error)
	age    atomic.Int64
}

// wire has the first rows, and says where the others are.
func (s *session) wire(r result) map[string]any {
	if r.instructions != nil {
		return r.instructions
	}
	fields := make([]field, len(r.columns))
	for i := range fields {
		fields[i] = r.field(i)
	}
	all := append(slices.Collect(slices.Chunk(r.rows, cmp.Or(s.opts.ChunkRows, 5000))), nil)
	data := map[string]any{
		"queryId": uuid.NewString(), "rowtype": fields, "total": len(r.rows), "returned": len(r.rows),
		"parameters": s.reportedParameters(), "statementTypeId": 0x1000,
		"finalDatabaseName": s.current.db, "finalSchemaName": s.current.schema, "finalWarehouseName": s.warehouse, "finalRoleName": s.role,
	}
	if r.dml {
		data["statementTypeId"] = 0x3100
	}
	indent := s.indent
	rest := &chunks{key: rand.Text()}
	if r.selected && s.takesArrow {
		rest.encode = func(rows [][]any) ([]byte, error) { return arrowStream(fields, rows, indent) }
		first, err := rest.encode(all[0])
		if err != nil {
			sqltext.Fail("000603", "XX000", "SQL execution internal error: %v", err)
		}
		data["queryResultFormat"], data["rowsetBase64"] = "arrow", first
	} else {
		// Cloud storage has rows with commas between them, and no brackets around.
		rest.encode = func(rows [][]any) ([]byte, error) {
			text, err := json.Marshal(rowset(fields, rows, indent))
			return text[1 : len(text)-1], err
		}
		data["queryResultFormat"], data["rowset"] = "json", rowset(fields, all[0], indent)
	}
	if len(all) > 2 {
		rest.rows = all[1 : len(all)-1]
		data["chunks"], data["chunkHeaders"] = s.publish(rest), map[string]string{chunkHeader: rest.key}
	}
	return data
}

// publish replaces the session's last large result, and lists the chunks of the new one. Their sizes are only estimates.
func (s *session) publish(rest *chunks) (listed []map[string]any) {
	s.results.Delete(s.resultID)
	s.resultID = uuid.NewString()
	s.results.Store(s.resultID, rest)
	for n, rows := range rest.rows {
		listed = append(listed, map[string]any{
			"url": fmt.Sprint(s.url, "/results/", s.resultID, "/", n), "rowCount": len(rows),
			"uncompressedSize": 100 * len(rows), "compressedSize": 10 * len(rows),
		})
	}
	return listed
}

func rowset(fields []field, rows [][]any, indent bool) [][]any {
	set := make([][]any, len(rows))
	for n, row := range rows {
		set[n] = make([]any, len(row))
		for i, value := range row {
			if value != nil {
				set[n][i] = fields[i].text(value, indent)
			}
		}
	}
	return set
}

func (s *Server) chunk(c *call) (action, error) {
	denied := refuse(http.StatusForbidden, "", "Access Denied")
	found, ok := s.results.Load(c.http.PathValue("result"))
	if !ok {
		return nil, denied
	}
	rest := found.(*chunks)
	n, err := strconv.ParseUint(c.http.PathValue("chunk"), 10, 31)
	if err != nil || int(n) >= len(rest.rows) || c.http.Header.Get(chunkHeader) != rest.key {
		return nil, denied
	}
	return func() (any, error) {
		if time.Duration(rest.age.Load()) > chunkLife {
			return nil, denied
		}
		body, err := rest.encode(rest.rows[n])
		return bareText(body), err
	}, nil
}
