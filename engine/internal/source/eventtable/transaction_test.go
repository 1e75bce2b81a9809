package eventtable

import (
	"testing"
	"testing/synctest"
	"time"

	"evsnow/engine/internal/flow"
)

func TestOnlyATransactionNearItsLimitIsWarnedOf(t *testing.T) {
	for lasts, want := range map[time.Duration]int{2 * time.Hour: 0, 4 * time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			ended, warnings := make(chan struct{}), 0
			defer time.AfterFunc(lasts, func() { close(ended) }).Stop()
			warnIfLong(ended, func(*flow.Error) { warnings++ })
			if warnings != want {
				t.Errorf("%d warnings for one of %s", warnings, lasts)
			}
		})
	}
}
