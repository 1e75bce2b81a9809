package config

// warnPythonUsers names the settings of a hub that do something else in Python EvSnow.
func (l *loader) warnPythonUsers(at string, hub *EventHub) {
	const start = "starting_position_on_no_checkpoint"
	if shared := "eventhub_defaults." + start; hub.StartingPosition == "@latest" && l.Values[at+start] == l.Values[shared] {
		l.warnOnce(shared, "did nothing in Python EvSnow, which then started at the oldest event; here a hub with no checkpoint "+
			"skips all that it holds. Remove it, or if that is meant, set it for each hub")
	}
	const pythonsDefault = 300
	if hub.BatchTimeout == pythonsDefault {
		l.warnOnce(at+"batch_timeout_seconds",
			"did nothing in Python EvSnow, but here makes an event on a quiet hub wait 5 minutes; remove it for 1 s")
	}
	// Only a file that was written for Python EvSnow has settings that are ignored here.
	if len(l.Ignored) == 0 {
		return
	}
	for path, effect := range map[string]string{
		at + "batch_timeout_seconds":       "is the longest that an event waits for others",
		at + "checkpoint_interval_seconds": "is the least time between checkpoints",
		"ingestion_timeout_seconds":        "fails a mapping whose batch takes longer to become durable",
	} {
		if l.isSet(path) {
			l.warnOnce(path, "did nothing in Python EvSnow; here it %s", effect)
		}
	}
}
