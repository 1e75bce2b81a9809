//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// sampleDescriptors counts the first instance's descriptors, where the system shows them. Its log has its goroutines and heap.
func (t *testbed) sampleDescriptors(ctx context.Context) {
	t.lock.Lock()
	folder := fmt.Sprint("/proc/", t.instances[0].cmd.Process.Pid, "/fd")
	t.lock.Unlock()
	for sleep(ctx, 5*time.Second) {
		if open, err := os.ReadDir(folder); err == nil {
			t.descriptors = append(t.descriptors, len(open))
		}
	}
}

func (i *instance) logged(key string) (values []int) {
	for _, match := range regexp.MustCompile(key+`=(\d+)`).FindAllStringSubmatch(i.log(), -1) {
		values = append(values, must(strconv.Atoi(match[1])))
	}
	return values
}

// checkGrowth bounds an instance by what its partitions need. In a long soak its use must also be flat.
func (t *testbed) checkGrowth(i *instance) {
	partitions := t.workload.partitions()
	for _, measure := range []struct {
		name    string
		samples []int
		bound   int
	}{
		// For a moment after a fault there are about twice as many goroutines as usual.
		{"goroutines", i.logged("goroutines"), 100 + 25*partitions},
		{"MB of heap", i.logged("heap_mb"), 300},
		{"descriptors", t.descriptors, 60 + 6*partitions},
	} {
		var peaks, medians []int
		for quarter := range slices.Chunk(measure.samples, len(measure.samples)/4+1) {
			slices.Sort(quarter)
			peaks, medians = append(peaks, quarter[len(quarter)-1]), append(medians, quarter[len(quarter)/2])
		}
		log.Printf("%s: the oldest instance's %s, by quarter of its life: medians %v, peaks %v", t.name, measure.name, medians, peaks)
		if len(peaks) > 0 && slices.Max(peaks) > measure.bound {
			t.fail(fmt.Errorf("%s had %d %s", i.logFile, slices.Max(peaks), measure.name))
		}
		// Topics and partitions are added in the first quarter. After it, use varies with the number of instances that share them.
		if *duration >= 3*longSoak && len(peaks) == 4 && medians[3] > peaks[1] {
			t.fail(fmt.Errorf("in %s the %s grow: the last quarter's median is over the second's peak", i.logFile, measure.name))
		}
	}
}
