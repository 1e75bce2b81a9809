package checkpoint

import (
	"encoding/json"
	"fmt"
	"time"
)

// A row is a position as every backend stores it, less the key.
type row struct {
	Partition  string `json:"partition"`
	Waterlevel int64  `json:"waterlevel"`
	Metadata   string `json:"metadata"`
}

// metadata has Python EvSnow's five keys, and then ours.
type metadata struct {
	Sequence  *int64 `json:"sequence_number"`
	Offset    string `json:"offset_string"`
	Namespace string `json:"fully_qualified_namespace"`
	Hub       string `json:"eventhub_name"`
	Group     string `json:"consumer_group"`

	HubCreated time.Time `json:"eventhub_created_at,omitzero"`
	Account    string    `json:"snowflake_account,omitempty"`
	Channel    string    `json:"channel,omitempty"`
}

func rowOf(key Key, p Position) (row, error) {
	text, err := json.Marshal(metadata{
		Sequence: &p.Sequence, Offset: p.Offset, Namespace: key.Namespace, Hub: key.Hub, Group: key.Group,
		HubCreated: p.HubCreated.UTC(), Account: p.Account, Channel: p.Channel,
	})
	return row{Partition: p.Partition, Waterlevel: p.Sequence, Metadata: string(text)}, err
}

func (r row) position(key Key) (Position, error) {
	var m metadata
	if err := json.Unmarshal([]byte(r.Metadata), &m); err != nil || m.Sequence == nil || *m.Sequence < -1 {
		return Position{}, fmt.Errorf("the checkpoint of %s partition %s is %w: its metadata is %.200q", key.Hub, r.Partition, ErrDamaged, r.Metadata)
	}
	return Position{
		Partition: r.Partition, Sequence: *m.Sequence, Offset: m.Offset,
		HubCreated: m.HubCreated, Account: m.Account, Channel: m.Channel,
	}, nil
}
