package checkpoint

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// rowFormat is in the metadata of each row that evsnow writes. A change to its meaning needs a new one.
const rowFormat = 1

// A row is a position as every backend stores it, without the key.
type row struct {
	Partition  string
	Waterlevel sql.NullInt64
	Metadata   sql.NullString
}

// metadata has Python EvSnow's five keys, and then ours.
type metadata struct {
	Sequence  json.Number `json:"sequence_number"`
	Offset    string      `json:"offset_string"`
	Namespace string      `json:"fully_qualified_namespace"`
	Hub       string      `json:"eventhub_name"`
	Group     string      `json:"consumer_group"`

	Format     int       `json:"evsnow_format"`
	HubCreated time.Time `json:"eventhub_created_at,omitzero"`
	Account    string    `json:"snowflake_account,omitempty"`
	Channel    string    `json:"channel,omitempty"`
	Pipe       string    `json:"pipe,omitempty"`
	First      *int64    `json:"first_sequence_number,omitempty"`

	// OldOffset is only read: early rows have it, as text or as a number, in place of Offset.
	OldOffset json.RawMessage `json:"offset,omitempty"`
}

func rowOf(key Key, p Position) (row, error) {
	text, err := json.Marshal(metadata{
		Sequence: json.Number(strconv.FormatInt(p.Sequence, 10)), Offset: p.Offset, Namespace: key.Namespace, Hub: key.Hub, Group: key.Group,
		Format: rowFormat, HubCreated: p.HubCreated.UTC(), Account: p.Account, Channel: p.Channel, Pipe: p.Pipe, First: p.First,
	})
	return row{p.Partition, sql.NullInt64{Int64: p.Sequence, Valid: true}, sql.NullString{String: string(text), Valid: true}}, err
}

// position trusts the metadata first, because in early rows the waterlevel is a byte offset.
func (r row) position(key Key) (Position, error) {
	var m metadata
	err := json.Unmarshal([]byte(cmp.Or(r.Metadata.String, "{}")), &m)
	if m.Format > rowFormat {
		return Position{}, fmt.Errorf("the checkpoint of %s partition %s is %w: it has format %d, and this one reads up to %d",
			key.Hub, r.Partition, ErrNewer, m.Format, rowFormat)
	}
	if old := strings.Trim(string(m.OldOffset), `"`); m.Offset == "" && old != "null" {
		m.Offset = old
	}
	if level := strconv.FormatInt(r.Waterlevel.Int64, 10); m.Sequence == "" && r.Waterlevel.Valid && (level != m.Offset || level == "0") {
		m.Sequence = json.Number(level)
	}
	sequence, notWhole := m.Sequence.Int64()
	if err != nil || notWhole != nil || sequence < -1 {
		return Position{}, fmt.Errorf("the checkpoint of %s partition %s is %w: it has no sequence number, and its metadata is %.200q",
			key.Hub, r.Partition, ErrDamaged, strings.Join(strings.Fields(r.Metadata.String), " "))
	}
	return Position{
		Partition: r.Partition, Sequence: sequence, Offset: m.Offset,
		HubCreated: m.HubCreated, Account: m.Account, Channel: m.Channel, Pipe: m.Pipe, First: m.First,
	}, nil
}
