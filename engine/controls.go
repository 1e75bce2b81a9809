package engine

import "fmt"

func errNoMapping(name string) error { return fmt.Errorf("no mapping is called %q", name) }

// Pause stops a mapping's reading, or with false resumes it. What was read still becomes durable, and its partitions are kept.
func (e *Engine) Pause(mapping string, paused bool) error {
	s := e.slotNamed(mapping)
	if s == nil {
		return errNoMapping(mapping)
	}
	for _, each := range e.allSlots() {
		if each == s || (each.memberOf != nil && each.memberOf == s.streams) {
			e.mappingOf(each).Pause(paused)
		}
	}
	return nil
}

// Restart runs a mapping that has failed again, once its drain is over.
// It needs [Options.KeepGoing], except for a stream or a mapping that a reload has started.
func (e *Engine) Restart(mapping string) error {
	switch s := e.slotNamed(mapping); {
	case s == nil:
		return errNoMapping(mapping)
	case !e.canRestart(s) || e.mappingOf(s).Status().State != Failed:
		return fmt.Errorf("%s has not failed", mapping)
	default:
		select {
		case s.restarts <- struct{}{}:
		default:
		}
		return nil
	}
}

// Recent returns the last few events that a partition has read, the newest first. It moves no position.
func (e *Engine) Recent(mapping, partition string) []Event {
	if s := e.slotNamed(mapping); s != nil {
		return e.mappingOf(s).Recent(partition)
	}
	return nil
}
