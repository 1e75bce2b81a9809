package panes

const (
	// chrome is the lines of a pane that are not rows: two edges and the titles.
	chrome = 3
	// From this width on, partitions and acks stand side by side.
	wide = 110
	// partitionsWidth has room for all their columns, with the usual names and numbers.
	partitionsWidth = 100
	// chartLines is the least that charts are given.
	chartLines = 7
)

type area struct{ x, y, width, height int }

func (a area) holds(x, y int) bool {
	return x >= a.x && x < a.x+a.width && y >= a.y && y < a.y+a.height
}

// A band is a stripe of the screen. With one line it shows only its title.
type band struct{ wants, height int }

// A lineBudget gives out the lines of the screen, first come, first served.
type lineBudget struct{ left int }

// grow gives a band up to most rows, if it wants them. It gives nothing if that would not show a row.
func (s *lineBudget) grow(b *band, most int) {
	more := min(min(b.wants, most)+chrome-b.height, s.left)
	if b.wants > 0 && more > 0 && b.height+more > chrome {
		b.height, s.left = b.height+more, s.left-more
	}
}

// arrange sizes the panes by what they hold. The focused one comes first, and the charts take what is left.
// It does not follow the number of acks, which changes with every frame.
func (d *Dashboard) arrange(width, height int) {
	d.areas, d.chartArea = [paneCount]area{}, area{}
	if d.zoomed {
		d.areas[d.focus] = area{0, 0, width, height}
		return
	}
	const some, listedIncidents = 4, 8
	mappings, partitions := &band{max(d.mappings.Len(), 1), 1}, &band{max(d.partitions.Len(), 1), 1}
	acks, errors := &band{max(height/4-2, some), 1}, &band{d.incidents.Len(), 1}
	if !d.live || d.Outside {
		acks.wants = 1
	}
	nextStep := len(d.nextStep(width - 4))
	if d.focus != errorsPane {
		errors.wants = min(errors.wants, max(d.active, listedIncidents))
	}
	errors.wants += nextStep
	bands := []*band{mappings, partitions, acks, errors}
	byPane := [...]*band{mappings, partitions, acks, errors}
	if width >= wide {
		partitions.wants, byPane[acksPane], bands = max(partitions.wants, acks.wants), partitions, []*band{mappings, partitions, errors}
	}
	focused := byPane[d.focus]
	focused.wants = max(focused.wants, 1)

	s := lineBudget{height - len(bands)}
	s.grow(focused, 1)
	s.grow(mappings, 1)
	if d.active > 0 {
		s.grow(errors, min(d.active, 2)+nextStep)
	}
	s.grow(focused, max(height*2/5, some))
	s.grow(mappings, height/3)
	s.grow(partitions, some)
	s.grow(errors, 1+nextStep)
	s.grow(byPane[acksPane], 1)
	s.grow(errors, 2+nextStep)
	s.grow(byPane[acksPane], 2)
	charts := 0
	if s.left >= chartLines && d.Mapping() != nil {
		// On a tall screen they keep a quarter, however many rows there are.
		charts = min(max(chartLines, height/4), s.left)
		s.left -= charts
	}
	for rows := 1; rows < height; rows++ {
		for _, b := range append([]*band{focused}, bands...) {
			s.grow(b, rows)
		}
	}
	switch {
	case charts > 0:
		charts += s.left
	case acks.wants > 1 && byPane[acksPane].height > 1:
		byPane[acksPane].height += s.left
	default:
		focused.height += s.left
	}

	y := 0
	for _, b := range bands {
		for pane := range paneCount {
			if byPane[pane] == b {
				d.areas[pane] = area{0, y, width, b.height}
			}
		}
		y += b.height
	}
	if width >= wide {
		left := min(width*11/20, partitionsWidth)
		d.areas[partitionsPane].width, d.areas[acksPane].x, d.areas[acksPane].width = left, left, width-left
	}
	d.chartArea = area{0, y, width, charts}
}
