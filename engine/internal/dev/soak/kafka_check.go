//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/ops"
)

type landedRecord struct {
	Partition int32  `json:"KAFKA_PARTITION"`
	Offset    int64  `json:"KAFKA_OFFSET"`
	Value     string `json:"VALUE"`
}

// landed leaves out the first rows of the topic's table.
func (w *kafkaWorkload) landed(topic string, skip int) (all []landedRecord) {
	if table := w.Snow.Tables("DB", "KAFKA")[strings.ToUpper(topic)]; table != nil {
		for _, row := range table.RowsAfter(skip) {
			var r landedRecord
			must(0, json.Unmarshal(must(json.Marshal(row.Values)), &r))
			all = append(all, r)
		}
	}
	return all
}

// commits returns the next offset of each partition.
func (w *kafkaWorkload) commits(topic string) map[int32]int64 {
	next := map[int32]int64{}
	if group := w.kafka.GroupInfo("evsnow-" + topic); group != nil {
		for partition, commit := range group.Commits[topic] {
			next[partition] = commit.Offset
		}
	}
	return next
}

// watch reads each commit first, and only then the table.
func (w *kafkaWorkload) watch(ctx context.Context) {
	checked, read := map[string]int64{}, map[string]int{}
	// there has the records that have landed, and that no commit has passed yet.
	there := map[string]bool{}
	for sleep(ctx, 500*time.Millisecond) {
		for _, topic := range w.allTopics() {
			commits := w.commits(topic)
			for _, r := range w.landed(topic, read[topic]) {
				there[fmt.Sprint(topic, "/", r.Partition, "/", r.Offset)] = true
				read[topic]++
			}
			w.producing.Lock()
			for partition, next := range commits {
				name := fmt.Sprint(topic, "/", partition)
				if next < checked[name] {
					w.fail(fmt.Errorf("%s: the commit moved back from %d to %d", name, checked[name], next))
				}
				for offset := checked[name]; offset < next; offset++ {
					at := fmt.Sprint(name, "/", offset)
					if r, isRecord := w.records[name][offset]; isRecord && !r.optional && !r.aborted && !there[at] {
						w.fail(fmt.Errorf("%s: the commit at %d is ahead of %d, which has not landed", name, next, offset))
					}
					delete(there, at)
				}
				checked[name] = next
			}
			w.producing.Unlock()
		}
	}
}

func (w *kafkaWorkload) caughtUp() bool {
	for _, topic := range w.allTopics() {
		commits := w.commits(topic)
		for _, p := range w.kafka.PartitionInfos(topic) {
			if commits[p.Partition] != p.HighWatermark {
				return false
			}
		}
	}
	return true
}

func (w *kafkaWorkload) check() {
	const topic = "named_" + recreatedTopic
	out, _ := w.command("run", "--until-caught-up").CombinedOutput()
	if !strings.Contains(string(out), "was made again") || len(w.landed(topic, 0)) != 3 {
		w.fail(fmt.Errorf("the topic that was made again was not refused:\n%s", out))
	}
	w.runToEnd("reset", "--mapping", "named/"+topic, "--to", "earliest", "--yes")
	w.runToEnd("run", "--until-caught-up")
	if landed := w.landed(topic, 0); len(landed) != 13 {
		w.fail(fmt.Errorf("after its reset, %s has %v", topic, landed))
	}
	verified := w.verify()
	for _, topic := range w.topics {
		route, _, _ := strings.Cut(topic, "_")
		w.wantVerified(topic, verified[route+"/"+topic], w.tally(topic, w.checkTopic(topic)))
	}
}

// tally counts the records that compaction has left in a topic, by the copies of each that have landed.
func (w *kafkaWorkload) tally(topic string, copies map[string]map[int64]int) (tally ops.Tally) {
	client := must(w.kafka.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())))
	defer client.Close()
	// Compaction never takes a partition's last record, so each ends with one that the ledger knows.
	last := map[string]int64{}
	for name, records := range w.records {
		for offset, r := range records {
			if strings.HasPrefix(name, topic+"/") && !r.aborted {
				last[name] = max(last[name], offset)
			}
		}
	}
	for len(last) > 0 && w.ctx.Err() == nil {
		for r := range client.PollFetches(w.ctx).RecordsAll() {
			name := fmt.Sprint(topic, "/", r.Partition)
			tally.Landed += int64(min(copies[name][r.Offset], 1))
			if copies[name][r.Offset] > 1 {
				tally.Duplicated++
			}
			if r.Offset == last[name] {
				delete(last, name)
			}
		}
	}
	return tally
}

// checkTopic returns how often each record has landed, by partition and offset.
func (w *kafkaWorkload) checkTopic(topic string) map[string]map[int64]int {
	copies, last, landed := map[string]map[int64]int{}, map[string]int64{}, w.landed(topic, 0)
	for _, r := range landed {
		name := fmt.Sprint(topic, "/", r.Partition)
		if want, isRecord := w.records[name][r.Offset]; !isRecord || want.aborted || want.value != r.Value {
			w.fail(fmt.Errorf("%s: %d was never committed as it landed: %.200s", name, r.Offset, r.Value))
		}
		if copies[name] == nil {
			copies[name] = map[int64]int{}
		} else if strings.HasPrefix(topic, "named") && r.Offset <= last[name] {
			w.fail(fmt.Errorf("%s: %d landed after %d", name, r.Offset, last[name]))
		}
		copies[name][r.Offset]++
		last[name] = r.Offset
	}
	var distinct, compacted int
	for name, records := range w.records {
		for offset, r := range records {
			switch {
			case !strings.HasPrefix(name, topic+"/") || r.aborted:
			case copies[name][offset] > 0:
				distinct++
			case r.optional:
				compacted++
			default:
				w.fail(fmt.Errorf("%s: %d is lost", name, offset))
			}
		}
	}
	log.Printf("kafka, %s: %d committed = %d landed + %d compacted; %d rows came twice",
		topic, distinct+compacted, distinct, compacted, len(landed)-distinct)
	return copies
}
