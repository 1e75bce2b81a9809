package kafka

import (
	"strings"
	"testing"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// kfake cannot give a record the broker's time, so these come from dead letters.
func TestMetadataNamesATimestampByItsType(t *testing.T) {
	r := config.Route{Kafka: &config.KafkaSource{}, Target: &config.Target{RowFormat: "record"}}
	for timestampType, want := range map[string]string{"0": `"CreateTime":5,`, "1": `"LogAppendTime":5,`, "-1": ""} {
		letter := flow.DeadLetter{Partition: "t/0", Record: []byte(`{"timestamp":5,"timestamp_type":` + timestampType + "}")}
		row := string(must(must(revive(r, preset(r), letter)).AppendRow(nil, 0)))
		if !strings.Contains(row, `"offset":0,`+want+`"SnowflakeConnectorPushTime":`) {
			t.Errorf("type %s gives %s", timestampType, row)
		}
	}
}
