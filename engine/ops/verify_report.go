package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Tally counts events. Each that was checked is one of landed, filtered, a dead letter, rejected and missing.
// It may be duplicated or altered as well.
type Tally struct {
	Checked     int64 `json:"checked"`
	Landed      int64 `json:"landed"`
	Filtered    int64 `json:"filtered"`
	DeadLetters int64 `json:"dead_letters"`
	Rejected    int64 `json:"rejected"`
	Missing     int64 `json:"missing"`
	Duplicated  int64 `json:"duplicated"`
	Altered     int64 `json:"altered"`
}

func (t *Tally) add(other Tally) {
	*t = Tally{
		t.Checked + other.Checked, t.Landed + other.Landed, t.Filtered + other.Filtered, t.DeadLetters + other.DeadLetters,
		t.Rejected + other.Rejected, t.Missing + other.Missing, t.Duplicated + other.Duplicated, t.Altered + other.Altered,
	}
}

func (t *Tally) count(fate string) {
	t.Checked++
	switch fate {
	case fateLanded:
		t.Landed++
	case fateFiltered:
		t.Filtered++
	case fateDeadLetter:
		t.DeadLetters++
	case fateRejected:
		t.Rejected++
	case fateMissing:
		t.Missing++
	}
}

// A Finding is a run of events, with no gap in their sequence numbers, that have the same thing wrong.
type Finding struct {
	// Kind is missing, rejected, duplicated or altered.
	Kind      string `json:"kind"`
	Partition string `json:"partition"`
	First     int64  `json:"first"`
	Last      int64  `json:"last"`
	Detail    string `json:"detail,omitempty"`
}

func (f Finding) String() string {
	text := fmt.Sprintf("%s: partition %s, sequence number %d", f.Kind, f.Partition, f.First)
	if f.Last > f.First {
		text = fmt.Sprintf("%s: partition %s, sequence numbers %d to %d", f.Kind, f.Partition, f.First, f.Last)
	}
	return strings.TrimSuffix(text+": "+f.Detail, ": ")
}

// addFinding lengthens the last finding of its kind, if the new one follows it. An event has at most three.
func addFinding(findings []Finding, f Finding) []Finding {
	for i := len(findings) - 1; i >= max(len(findings)-3, 0); i-- {
		if last := &findings[i]; last.Kind == f.Kind && last.Detail == f.Detail && last.Last+1 == f.First {
			last.Last = f.Last
			return findings
		}
	}
	return append(findings, f)
}

// A VerifiedPartition is the range of one partition that was checked. That is empty if Last is before First.
type VerifiedPartition struct {
	Partition string `json:"partition"`
	First     int64  `json:"first"`
	Last      int64  `json:"last"`
	Tally
	// Map cuts the range into up to 100 equal parts. Each has the first letter of the worst finding in it, or else a dot.
	Map string `json:"map"`
}

// worstFirst orders the kinds of finding.
var worstFirst = []string{fateMissing, fateRejected, rowsAltered, rowsDuplicated}

func mapOf(first, last int64, findings []Finding) string {
	const parts = 100
	length := max(last-first+1, 0)
	cells := []byte(strings.Repeat(".", int(min(length, parts))))
	cellOf := func(sequence int64) int {
		return min(int(float64(sequence-first)*float64(len(cells))/float64(length)), len(cells)-1)
	}
	for _, kind := range slices.Backward(worstFirst) {
		for _, f := range findings {
			for i := cellOf(f.First); f.Kind == kind && i <= cellOf(f.Last); i++ {
				cells[i] = kind[0]
			}
		}
	}
	return string(cells)
}

// A Verification is what was found for one mapping or stream.
type Verification struct {
	Mapping string `json:"mapping"`
	Target  string `json:"target"`
	// OK is false if an event is missing, rejected or altered, or is duplicated on a route that is exactly once; and with an Error.
	OK bool `json:"ok"`
	Tally
	// Repaired counts the events that a repair has sent. The other counts are from after that.
	Repaired int64 `json:"repaired"`
	// Findings has the worst kinds first, and is cut off at 10,000.
	Findings   []Finding           `json:"findings"`
	Partitions []VerifiedPartition `json:"partitions"`
	// RemoveDuplicates are statements for a person to run, in one session.
	RemoveDuplicates []string `json:"remove_duplicates,omitempty"`
	// Notes say what was left out, and why.
	Notes []string `json:"notes"`
	// Skipped says why there is nothing to compare with, and Error why the comparison or the repair could not be finished.
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// A VerifyReport is OK if every mapping is.
type VerifyReport struct {
	OK       bool           `json:"ok"`
	Mappings []Verification `json:"mappings"`
}

const maxFindings = 10_000

func (v *verifier) report() Verification {
	r := Verification{
		Mapping: v.route.Name, Target: v.route.TargetName(), Repaired: v.repaired, Findings: []Finding{}, Partitions: []VerifiedPartition{},
	}
	if v.err == errKeepsNothing { //nolint:errorlint // It is never wrapped.
		r.OK, r.Skipped = true, v.err.Error()+", so there is nothing to compare the table with"
	} else if v.err != nil {
		r.Error = v.err.Error()
	}
	if v.isCompared {
		v.addResults(&r)
	}
	r.Notes = append([]string{}, v.notes...)
	if r.Duplicated > 0 && !isExactlyOnce(v.route) {
		r.Notes = append(r.Notes, duplicatesAllowedNote)
	}
	if len(r.Findings) > maxFindings {
		r.Notes = append(r.Notes, fmt.Sprintf("only the first %d of %d findings are listed", maxFindings, len(r.Findings)))
		r.Findings = r.Findings[:maxFindings]
	}
	return r
}

func (v *verifier) addResults(r *Verification) {
	for _, p := range v.partitions {
		verified := VerifiedPartition{Partition: p.Partition, First: p.from, Last: p.through}
		var findings []Finding
		for _, b := range v.blocksOf[p.Partition].inOrder() {
			verified.add(b.tally)
			for _, f := range b.findings {
				findings = addFinding(findings, f)
			}
		}
		verified.Map = mapOf(p.from, p.through, findings)
		r.add(verified.Tally)
		r.Partitions, r.Findings = append(r.Partitions, verified), append(r.Findings, findings...)
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(worstFirst, a.Kind), slices.Index(worstFirst, b.Kind))
	})
	r.RemoveDuplicates = v.removeDuplicates(r.Findings)
	r.OK = v.err == nil && r.Missing+r.Rejected+r.Altered == 0 && (r.Duplicated == 0 || !isExactlyOnce(v.route))
}
