//go:build linux

// Bench measures the real programs beside a bare loop. This process holds the
// stand-ins, so none of their work is counted. Run it with `make bench`.
package main

import (
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
)

var (
	binDir  = flag.String("bin", "bin", "the folder of the programs")
	only    = flag.String("only", "", "run the measures whose names match this")
	rounds  = flag.Int("rounds", 5, "how often each side of a comparison runs")
	profile = flag.String("profile", "", "measure nothing, and write a CPU profile of the engine to this file")
)

var measures = []struct {
	name string
	run  func()
}{
	{"cpu", measureCPU},
	{"variants", measureVariants},
	{"shaping-hub", measureShaping},
	{"shaping-kafka", measureKafkaShaping},
	{"shaping-sizes", measureShapingSizes},
	{"schemas-avro", measureAvro},
	{"schemas-protobuf", measureProtobuf},
	{"partitions", measurePartitions},
	{"delay", measureDelay},
	{"memory-refused", measureRefused},
	{"memory-catching-up", measureCatchingUp},
	{"memory-large", measureLargeEvents},
	{"memory-growing", measureGrowingEvents},
	{"memory-queue", measureLargeMessages},
	{"memory-compressed", measureCompressedRecords},
	{"memory-inflating", measureInflating},
	{"memory-schemas", measureManySchemas},
	{"memory-limit", measureUnderLimit},
	{"released-hub", compareHubCPU},
	{"released-kafka", compareKafkaCPU},
	{"verify", measureVerify},
	{"latency", measureLatency},
	{"idle", measureIdle},
	{"console", measureConsole},
	{"attached", measureAttached},
	{"frame", measureFrame},
	{"browser", measureBrowser},
	{"observers", measureObservers},
	{"python", measurePython},
	{"postgres", measurePostgres},
	{"kafka", measureKafka},
	{"topics", measureTopics},
	{"queue", measureQueue},
	{"export", measureExport},
}

// children are what this program runs in a process of its own, so that the stand-ins' work is not counted.
var children = map[string]func(args []string){"hub": hubFloor, "kafka": kafkaFloor, "queue": queueFloor, "engine": profiledEngine}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() > 0 {
		children[flag.Arg(0)](flag.Args()[1:])
		return
	}
	if *profile != "" {
		writeProfile(*profile)
		return
	}
	for _, m := range measures {
		if must(regexp.MatchString(*only, m.name)) {
			fmt.Printf("\n%s\n", m.name)
			m.run()
		}
	}
}

// must panics on an error, since a benchmark that cannot run has nothing to recover.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// samples are one figure from each round.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) String() string {
	return fmt.Sprintf("%.4g (%.4g to %.4g)", s.median(), slices.Min(s), slices.Max(s))
}

// dividedBy pairs each round with the same round of base, since the machine's speed drifts.
func (s samples) dividedBy(base samples) samples {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// interleave runs each side in turn, round after round.
func interleave(sides ...func() float64) []samples {
	results := make([]samples, len(sides))
	for range *rounds {
		for i, side := range sides {
			results[i] = append(results[i], side())
		}
	}
	return results
}

func show(what string, figure any) { fmt.Printf("  %-58s %v\n", what, figure) }

// showWithGoal shows a figure beside its target.
func showWithGoal(what string, figure any, met bool, target string) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	show(what, fmt.Sprintf("%-28v %s: %s", figure, target, verdict))
}
