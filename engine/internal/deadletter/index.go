package deadletter

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"evsnow/engine/internal/flow"
)

// An Index says which events have letters, by partition.
type Index map[string]*partitionIndex

type partitionIndex struct {
	events map[int64]string
	files  []fileRange
}

// A fileRange is the letter of a staged file, with the sequence numbers that it spans.
type fileRange struct {
	id          string
	first, last int64
}

// Index finds the letters of some partitions, and leaves out those of an earlier source of the same name.
// It opens only the letters of staged files.
func (f Folder) Index(extents []flow.Extent) (Index, error) {
	ids, err := f.IDs()
	index, byName := Index{}, map[string]flow.Extent{}
	for _, extent := range extents {
		byName[escape(extent.Partition)] = extent
		index[extent.Partition] = &partitionIndex{events: map[int64]string{}}
	}
	for _, id := range ids {
		// A topic's name may have underscores too.
		parts := strings.Split(id, "_")
		for _, after := range []int{2, 3} {
			n := max(len(parts)-after, 0)
			extent, known := byName[strings.Join(parts[:n], "_")]
			sequence, notNumber := strconv.ParseInt(parts[n], 10, 64)
			switch p := index[extent.Partition]; {
			case !known || notNumber != nil || parts[n+1] != generationOf(extent.SourceID, extent.Created):
			case after == 2:
				p.events[sequence] = id
			default:
				p.files = append(p.files, fileRange{id, sequence, f.lastOf(id, sequence)})
			}
		}
	}
	for _, p := range index {
		slices.SortFunc(p.files, func(a, b fileRange) int { return cmp.Compare(a.first, b.first) })
	}
	return index, err
}

// lastOf is before first for a letter that is damaged, since no replay can send its events.
func (f Folder) lastOf(id string, first int64) int64 {
	if letter, err := f.Describe(id); err == nil && letter.Last > 0 {
		return letter.Last
	}
	// The first release did not store it, and made one row of each event.
	letter, _ := f.Read(id)
	rows, _ := letter.Rows()
	return first + int64(bytes.Count(rows, []byte("\n"))) - 1
}

// Find returns the ID of the letter that has an event, or "". inFile says that this is the letter of a staged file, which spans
// the filtered events among its own too.
func (x Index) Find(partition string, sequence int64) (id string, inFile bool) {
	p := x[partition]
	if p == nil {
		return "", false
	}
	if id := p.events[sequence]; id != "" {
		return id, false
	}
	for _, file := range p.files {
		if file.first > sequence {
			break
		}
		if sequence <= file.last {
			return file.id, true
		}
	}
	return "", false
}

// CountIn counts the IDs whose partitions begin with a prefix.
func CountIn(ids []string, prefix string) (count int64) {
	prefix = escape(prefix)
	for _, id := range ids {
		if strings.HasPrefix(id, prefix) {
			count++
		}
	}
	return count
}
