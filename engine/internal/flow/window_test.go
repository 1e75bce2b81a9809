package flow

import (
	"math/rand/v2"
	"testing"
)

// Batches are sealed, acknowledged, failed and retried in any order. The position
// must always stand exactly at the end of the unbroken run of durable ones.
func TestThePositionNeverPassesABatchThatIsNotDurable(t *testing.T) {
	for seed := range uint64(2000) {
		dice := rand.New(rand.NewPCG(seed, 0))
		w := window{position: Position{Sequence: Nowhere}}
		// A step is a batch, or with none a position that needs no delivery.
		type step struct {
			batch *batch
			end   int64
		}
		var steps []step
		end := Nowhere
		for range 80 {
			switch action := dice.IntN(10); {
			case action < 3:
				end += 1 + dice.Int64N(50)
				b := &batch{end: Position{Sequence: end}, state: Sending}
				w.push(b)
				steps = append(steps, step{b, end})
			case action < 4:
				end += 1 + dice.Int64N(3)
				w.pass(Position{Sequence: end})
				steps = append(steps, step{nil, end})
			case len(steps) > 0:
				if b := steps[dice.IntN(len(steps))].batch; b != nil && b.state != Acked {
					b.state = []AckState{Acked, Acked, Acked, Acked, Queued, Sending, Retained, Accepted, Refused}[dice.IntN(9)]
				}
			}
			w.advance()

			want := Nowhere
			for _, s := range steps {
				if s.batch != nil && s.batch.state != Acked {
					break
				}
				want = s.end
			}
			if w.position.Sequence != want {
				t.Fatalf("seed %d: the position is %d, want %d", seed, w.position.Sequence, want)
			}
		}
	}
}
