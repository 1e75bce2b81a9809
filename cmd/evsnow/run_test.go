package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"evsnow/engine"
)

func TestSignalsThatComeTogetherAreOneStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal, 3)
		go func() {
			for _, after := range []time.Duration{time.Hour, 20 * time.Millisecond, 300 * time.Millisecond} {
				time.Sleep(after)
				signals <- syscall.SIGTERM
			}
		}()
		awaitStop(signals)
		time.Sleep(time.Hour)
		if len(signals) != 1 {
			t.Errorf("%d signals are left to count as the second, want 1", len(signals))
		}
	})
}

func TestASummaryShowsAnUnknownLagAsUnknown(t *testing.T) {
	for _, test := range []struct {
		json bool
		lag  int64
		want string
	}{{false, -1, " -\n"}, {false, 0, " 0\n"}, {true, -1, `"lag": null`}, {true, 0, `"lag": 0`}} {
		var m engine.Mapping
		m.State, m.Received, m.Lag = engine.Failed, 1, test.lag
		var out strings.Builder
		a := newApp()
		a.json = test.json
		a.root.SetOut(&out)
		if err := a.summarise(engine.Snapshot{Mappings: []engine.Mapping{m}}); err != nil || !strings.Contains(out.String(), test.want) {
			t.Errorf("want %q in:\n%s%v", test.want, &out, err)
		}
	}
}
