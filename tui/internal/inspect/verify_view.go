package inspect

import (
	"fmt"
	"slices"
	"strings"

	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

// shownFindings is how many of a mapping's findings are listed.
const shownFindings = 50

func reportLines(report ops.VerifyReport, width int) []string {
	var checked int64
	var lines []string
	for _, m := range report.Mappings {
		checked += m.Checked
		lines = append(lines, verificationLines(m, width)...)
	}
	verdict := ui.Bad.Bold("✗ FAILED")
	switch events := repairable(report); {
	case report.OK && checked == 0:
		verdict = ui.Warn.Bold("○ OK") + ", but there was no event to check."
	case report.OK:
		verdict = ui.Good.Bold("✓ OK") + ": " + ui.Count(checked, "event") + " accounted for."
	case events > 0:
		verdict += ": r sends " + ui.Count(events, "event") + " again."
	}
	return append([]string{verdict}, lines...)
}

func verificationLines(m ops.Verification, width int) []string {
	lines := ui.Heading(m.Mapping + " → " + m.Target)
	say := func(tone ui.Tone, text string) {
		if text != "" {
			lines = append(lines, ui.Wrap(tone, text, width)...)
		}
	}
	say(ui.Bad, m.Error)
	say(ui.Faint, m.Skipped)
	say(ui.Good, ui.If(m.Repaired > 0, "Sent "+ui.Count(m.Repaired, "event")+" again."))
	if len(m.Partitions) > 0 {
		say(ui.Plain, tallyText(m.Tally))
		lines = append(lines, mapLines(m.Partitions, width)...)
		say(ui.Faint, ui.If(len(m.Findings) > 0, "■ whole   M missing   R rejected   D duplicated   A altered"))
	}
	for _, f := range m.Findings[:min(len(m.Findings), shownFindings)] {
		say(ui.Warn, f.String())
	}
	more := len(m.Findings) - shownFindings
	say(ui.Faint, ui.If(more > 0, "and "+ui.Number(more)+" more, which evsnow verify --json lists"))
	for _, note := range m.Notes {
		say(ui.Faint, note)
	}
	if m.RemoveDuplicates != nil {
		say(ui.Plain, "\nevsnow never deletes. To remove the duplicates, run this in one session; Y copies it:")
		say(ui.Faint, strings.Join(m.RemoveDuplicates, ";\n")+";")
	}
	return lines
}

func tallyText(t ops.Tally) string {
	text := ui.Number(t.Checked) + " checked: " + ui.Number(t.Landed) + " landed"
	for _, part := range []struct {
		count int64
		words string
	}{
		{t.Filtered, "filtered"}, {t.DeadLetters, "in dead letters"}, {t.Rejected, "rejected"},
		{t.Missing, "missing"}, {t.Duplicated, "duplicated"}, {t.Altered, "altered"},
	} {
		text += ui.If(part.count > 0, ", "+ui.Number(part.count)+" "+part.words)
	}
	return text
}

// mapLines draws each partition's range as a bar, between its first and last sequence numbers.
func mapLines(partitions []ops.VerifiedPartition, width int) (lines []string) {
	const mostCells = 100
	const name, first, last = "PART", "FIRST", "LAST"
	nameWidth, firstWidth, lastWidth := len(name), len(first), len(last)
	for _, p := range partitions {
		nameWidth = min(max(nameWidth, ui.Width(ui.Safe(p.Partition))), width/4)
		firstWidth, lastWidth = max(firstWidth, len(ui.Number(p.First))), max(lastWidth, len(ui.Number(p.Last)))
	}
	cells := min(width-nameWidth-firstWidth-lastWidth-4, mostCells)
	lines = append(lines, ui.Faint.Paint(fmt.Sprintf("%s  %*s %s %s", ui.Fit(name, nameWidth), firstWidth, first, ui.Spaces(cells), last)))
	for _, p := range partitions {
		line := ui.Fit(ui.Safe(p.Partition), nameWidth) + "  "
		if p.Last < p.First || p.Map == "" {
			line += ui.Faint.Paint("no event to check")
		} else {
			line += fmt.Sprintf("%*s %s %s", firstWidth, ui.Number(p.First), bar(p.Map, cells), ui.Number(p.Last))
		}
		lines = append(lines, line)
	}
	return lines
}

// bar stretches or squeezes a map. A cell has the worst finding of its parts, so that none is hidden.
func bar(parts string, cells int) string {
	var b strings.Builder
	for cell := range cells {
		from := cell * len(parts) / cells
		some := parts[from:max((cell+1)*len(parts)/cells, from+1)]
		worstFirst := []string{"m", "r", "a", "d"}
		if i := slices.IndexFunc(worstFirst, func(letter string) bool { return strings.Contains(some, letter) }); i >= 0 {
			b.WriteString(ui.Bad.Bold(strings.ToUpper(worstFirst[i])))
		} else {
			b.WriteString(ui.Good.Paint("■"))
		}
	}
	return b.String()
}
