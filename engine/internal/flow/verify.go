package flow

import (
	"fmt"
	"time"
)

// VerifyToken refuses a token from an earlier source of the same name.
func (cfg *Config) VerifyToken(extent Extent, token Progress) error {
	if token.Through != Nowhere && (extent.isNot(token.SourceID) || (!token.Created.IsZero() && token.Created.Before(extent.Created))) {
		return cfg.errRecreated(extent, "the token of channel "+token.Channel, token.Through)
	}
	return nil
}

// Verify refuses a checkpoint that was not made for this source and this target.
func (cfg *Config) Verify(extent Extent, c Checkpoint) error {
	switch {
	case c.Account != "" && c.Account != cfg.Account:
		return &Error{
			What: fmt.Sprintf("the checkpoints were written for account %s, and this is %s", c.Account, cfg.Account),
			Next: "Give each account its own state_dir, control table or Kafka consumer group. " +
				"Or, to start afresh here, " + cfg.resetAdvice(),
		}
	case c.Table != "" && c.Table != cfg.TargetName:
		return &Error{
			What: fmt.Sprintf("the checkpoints were written for the table %s, and this is %s", c.Table, cfg.TargetName),
			Next: "Give each table its own consumer_group. Or, to start afresh here, " + cfg.resetAdvice(),
		}
	case extent.cameAfter(c):
		return cfg.errRecreated(extent, "the checkpoint", c.Sequence)
	case c.Sequence > extent.end():
		return cfg.errBeyond(extent, "the checkpoint", c.Sequence)
	}
	return nil
}

// end is the last position that has been given out. Another program's checkpoint may be among those that are withheld.
func (e Extent) end() int64 { return e.Newest.Sequence + e.Withheld }

// cameAfter reports whether the checkpoint is from an earlier source of the same name.
func (e Extent) cameAfter(c Checkpoint) bool {
	return (!c.SourceCreated.IsZero() && !c.SourceCreated.Equal(e.Created)) || e.isNot(c.SourceID)
}

func (e Extent) isNot(sourceID string) bool {
	return sourceID != "" && e.SourceID != "" && sourceID != e.SourceID
}

func (cfg *Config) errRecreated(extent Extent, whose string, sequence int64) error {
	var when string
	if !extent.Created.IsZero() {
		when = " at " + extent.Created.UTC().Format(time.RFC3339)
	}
	return &Error{
		What: fmt.Sprintf("%s was made again%s: in partition %s, %s is at %d from before that, and the new one ends at %d",
			cfg.SourceName, when, extent.Partition, whose, sequence, extent.Newest.Sequence),
		Next: "To read the new one, " + cfg.resetAdvice(),
	}
}

func (cfg *Config) errBeyond(extent Extent, whose string, sequence int64) error {
	e := &Error{
		What: fmt.Sprintf("in partition %s of %s, %s is at %d, beyond the end at %d",
			extent.Partition, cfg.SourceName, whose, sequence, extent.Newest.Sequence),
		Next: "It was probably deleted and made again. To read it as it now is, " + cfg.resetAdvice(),
	}
	if extent.Replicated {
		e.Next = "A forced failover has probably lost its newest events. To go on, run: evsnow reset --mapping " + cfg.Name +
			" --to TIME, with a time just before the failover"
	}
	return e
}

func (cfg *Config) resetAdvice() string {
	return "run: evsnow reset --mapping " + cfg.Name + " --to earliest"
}
