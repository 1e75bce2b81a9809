package wire

import (
	"runtime/debug"

	"evsnow/engine/internal/flow"
)

const (
	// programBytes is what the process needs besides events: its connections, compressors and stacks.
	programBytes = 64 << 20
	// heapFactor is the memory that each byte of the budget needs, with room for the garbage collector.
	heapFactor = 3
	minBudget  = 4 << 20
)

// BudgetBytes is max_buffer_mb, or less if that does not fit in Go's memory limit.
func (s *Services) BudgetBytes() int {
	limit := debug.SetMemoryLimit(-1) // A negative value only reads it.
	return int(min(int64(s.Config.MaxBufferMB)<<20, max((limit-programBytes)/heapFactor, minBudget)))
}

// Budget is the memory for events, which all routes share.
func (s *Services) Budget() flow.Budget {
	budget, _ := s.budget.get(struct{}{}, func() (flow.Budget, error) { return flow.NewBudget(s.BudgetBytes()), nil })
	return budget
}

// ReadAhead implements [source.Env].
func (s *Services) ReadAhead() *flow.Share { return s.Budget().ReadAhead.Share() }
