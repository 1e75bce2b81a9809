//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"log"

	"evsnow/engine/ops"
)

// verify runs the command once every process has stopped, and returns the counts by mapping or stream.
func (t *testbed) verify() map[string]ops.Tally {
	tallies := map[string]ops.Tally{}
	for _, flags := range [][]string{nil, {"--deep"}} {
		// Its status is 1 if a row was rejected, as some are here.
		out, _ := t.command(append([]string{"verify", "--json"}, flags...)...).Output()
		var report ops.VerifyReport
		if err := json.Unmarshal(out, &report); err != nil {
			t.fail(fmt.Errorf("verify %v gave no report: %w", flags, err))
		}
		for _, m := range report.Mappings {
			if first, seen := tallies[m.Mapping]; m.Error != "" || (seen && first != m.Tally && m.Mapping != recreatedStream) {
				t.fail(fmt.Errorf("%s: verify counts %+v, and with %v %+v. %s %.500s", m.Mapping, first, flags, m.Tally, m.Error, fmt.Sprint(m.Findings)))
			}
			tallies[m.Mapping] = m.Tally
		}
	}
	return tallies
}

// wantVerified compares what verify has counted with the soak's own ledger.
func (t *testbed) wantVerified(mapping string, got, ledger ops.Tally) {
	ledger.Checked = ledger.Landed + ledger.Filtered + ledger.DeadLetters + ledger.Rejected
	if got != ledger {
		t.fail(fmt.Errorf("%s: verify counts %+v, and the ledger %+v", mapping, got, ledger))
	} else {
		log.Printf("%s, %s: verify agrees: %+v", t.name, mapping, got)
	}
}
