//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

// basketsIn returns the rows of an append, by the ID of their basket.
func basketsIn(lines []byte) map[int][]string {
	rows := map[int][]string{}
	for line := range bytes.Lines(lines) {
		var values map[string]json.RawMessage
		must(0, json.Unmarshal(line, &values))
		id, row := sample.BasketRow(values)
		rows[id] = append(rows[id], row)
	}
	return rows
}

func (w *shapedWorkload) acknowledge(lines []byte) {
	w.acknowledging.Lock()
	defer w.acknowledging.Unlock()
	for _, rows := range basketsIn(lines) {
		for _, row := range rows {
			w.acknowledged[row] = true
		}
	}
}

func (w *shapedWorkload) produced(partition int) []sample.Basket {
	w.producing.Lock()
	defer w.producing.Unlock()
	return w.baskets[partition]
}

// committed is how many of a partition's events the commit has passed.
func (w *shapedWorkload) committed(route string, partition int) int {
	if group := w.kafka.GroupInfo("evsnow-" + route); group != nil {
		return int(group.Commits[basketTopic][int32(partition)].Offset)
	}
	return 0
}

// rowsAfter returns a table's rows but for the first n. The table may be made only for its first row.
func (w *shapedWorkload) rowsAfter(route string, n int) []snow.Row {
	if table := w.table(route); table != nil {
		return table.RowsAfter(n)
	}
	return nil
}

func (w *shapedWorkload) table(route string) *snow.Table {
	return w.Snow.Tables("DB", "SHAPED")[strings.ToUpper(route)]
}

// letterFiles returns the dead letters at a position. The pattern "*" is any.
func (w *shapedWorkload) letterFiles(route string, partition, offset any) []string {
	name := fmt.Sprint("*", partition, "_", offset, "_*.json")
	return must(filepath.Glob(filepath.Join(w.dir, ".evsnow", "dead-letters", route+"*", name)))
}

// watch reads each commit first, and only then what is durable. In that order, a correct commit never seems ahead.
func (w *shapedWorkload) watch(ctx context.Context) {
	type progress struct {
		checked [basketPartitions]int
		rows    int
		landed  map[string]bool
	}
	all := make([]progress, len(w.mappings))
	for i := range all {
		all[i].landed = map[string]bool{}
	}
	for sleep(ctx, 100*time.Millisecond) {
		for i, route := range w.mappings {
			p := &all[i]
			for partition, checked := range p.checked {
				commit := w.committed(route, partition)
				if commit < checked {
					w.fail(fmt.Errorf("%s/%d: the commit moved back from %d to %d", route, partition, checked, commit))
				}
				if commit <= checked {
					continue
				}
				for _, row := range w.rowsAfter(route, p.rows) {
					_, text := sample.BasketRow(row.Values)
					p.landed[text] = true
					p.rows++
				}
				for _, basket := range w.produced(partition)[checked:commit] {
					if !w.isDurable(route, basket, p.landed) {
						w.fail(fmt.Errorf("%s/%d: the commit at %d is ahead of %+v, which is not durable", route, partition, commit, basket))
					}
				}
				p.checked[partition] = commit
			}
		}
	}
}

func (w *shapedWorkload) isDurable(route string, basket sample.Basket, landed map[string]bool) bool {
	if basket.Misfit {
		return w.letterFiles(route, basket.ID%basketPartitions, basket.ID/basketPartitions) != nil
	}
	if route == "elastic" {
		w.acknowledging.Lock()
		defer w.acknowledging.Unlock()
		landed = w.acknowledged
	}
	return !slices.ContainsFunc(basket.Rows(), func(row string) bool { return !landed[row] })
}

func (w *shapedWorkload) caughtUp() bool {
	for _, route := range w.mappings {
		for partition := range basketPartitions {
			if w.committed(route, partition) != len(w.produced(partition)) {
				return false
			}
		}
	}
	return true
}

func (w *shapedWorkload) check() {
	// By then the Elastic rows show.
	sleep(w.ctx, commitDelay+time.Second)
	verified := w.verify()
	for _, route := range w.mappings {
		if w.ctx.Err() == nil {
			w.wantVerified(route, verified[route+"/"+route], w.checkRoute(route))
		}
	}
}

// checkRoute finds each event whole and with its values, or as one dead letter, or nowhere if it is filtered. It finds nothing else.
func (w *shapedWorkload) checkRoute(route string) (tally ops.Tally) {
	landed, last := map[int][]string{}, map[int]int{}
	rows := w.table(route).Rows()
	for _, row := range rows {
		id, text := sample.BasketRow(row.Values)
		if route == "named" && id < last[id%basketPartitions] {
			w.fail(fmt.Errorf("named: basket %d landed after %d", id, last[id%basketPartitions]))
		}
		landed[id], last[id%basketPartitions] = append(landed[id], text), id
	}
	var split, filtered, letters, wanted int
	for _, basket := range slices.Concat(w.baskets[:]...) {
		want, got := basket.Rows(), landed[basket.ID]
		delete(landed, basket.ID)
		copies := 1
		if route != "named" && want != nil {
			copies = max(len(got)/len(want), 1)
		}
		if !slices.Equal(got, slices.Repeat(want, copies)) {
			w.fail(fmt.Errorf("%s: %+v has %d rows, and landed as %d: %.500s", route, basket, len(want), len(got), fmt.Sprint(got)))
		}
		wanted += len(want)
		if copies > 1 {
			tally.Duplicated++
		}
		switch {
		case basket.Misfit:
			letters++
			w.checkLetter(route, basket)
		case want == nil:
			filtered++
		default:
			split++
		}
	}
	files, rejections := w.letterFiles(route, "*", "*"), w.table(route).Rejections()
	if len(landed) > 0 || len(files) != letters || len(rejections) > 0 {
		w.fail(fmt.Errorf("%s: %d baskets were never produced, %d rows were rejected, and there are %d dead letters for %d misfits",
			route, len(landed), len(rejections), len(files), letters))
	}
	if w.ctx.Err() == nil {
		log.Printf("%s, %s: %d produced = %d landed as %d rows + %d filtered + %d dead letters; %d rows came twice",
			w.name, route, split+filtered+letters, split, wanted, filtered, letters, len(rows)-wanted)
	}
	tally.Landed, tally.Filtered, tally.DeadLetters = int64(split), int64(filtered), int64(letters)
	return tally
}

func (w *shapedWorkload) checkLetter(route string, basket sample.Basket) {
	var letter struct {
		Reason string
		Record []byte
	}
	var record struct{ Value []byte }
	for _, file := range w.letterFiles(route, basket.ID%basketPartitions, basket.ID/basketPartitions) {
		must(0, json.Unmarshal(must(os.ReadFile(file)), &letter))
		must(0, json.Unmarshal(letter.Record, &record))
	}
	if !bytes.Equal(record.Value, w.body(basket)) || !strings.Contains(letter.Reason, fmt.Sprintf("item %d, column PRICE", basket.Lines)) {
		w.fail(fmt.Errorf("%s: the dead letter of %+v has the reason %q and the value %.200s", route, basket, letter.Reason, record.Value))
	}
}
