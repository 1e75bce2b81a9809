package ui

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// A Page is a screen of text that scrolls. Its content is asked for with each frame, so it can be live.
type Page struct {
	Title   string
	Content func(width int) []string
	// Actions are the page's own keys. They come before those that every page has.
	Actions func() []Key
	// Follow keeps the end in view until the reader scrolls away from it.
	Follow bool
	// Bare leaves out the frame's sides, so that the text can be selected with the mouse.
	Bare bool
	// OnClose cancels whatever the page was waiting for.
	OnClose func()
	// Sending, if set, says what leaving the page would interrupt. See [Sender].
	Sending func() string
	// OnPoll, if set, is called at each refresh.
	OnPoll func() tea.Cmd

	top, last, height int
}

// Keys implements [Screen].
func (p *Page) Keys() []Key {
	var own []Key
	if p.Actions != nil {
		own = p.Actions()
	}
	return slices.Concat(own, []Key{Back(p), On("copy", "copy the text", p.copy, "y")}, Moves(p.height, p.scroll))
}

func (p *Page) scroll(by int) { p.top = min(max(p.top+by, 0), p.last) }

// Text is the content without colour, and with its long lines unbroken.
func (p *Page) Text() string {
	const unbroken = 4096
	lines := slices.Clone(p.Content(unbroken))
	for i, line := range lines {
		lines[i] = strings.TrimRight(ansi.Strip(line), " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

func (p *Page) copy() tea.Cmd { return Send(CopyMsg(p.Text())) }

// Update implements [Screen].
func (p *Page) Update(msg tea.Msg) tea.Cmd {
	p.scroll(3 * Wheel(msg))
	return nil
}

// Poll implements [Poller].
func (p *Page) Poll() tea.Cmd {
	if p.OnPoll == nil {
		return nil
	}
	return p.OnPoll()
}

// Unfinished implements [Sender].
func (p *Page) Unfinished() string {
	if p.Sending == nil {
		return ""
	}
	return p.Sending()
}

// Close implements [Closer].
func (p *Page) Close() {
	if p.OnClose != nil {
		p.OnClose()
	}
}

// View implements [Screen].
func (p *Page) View(width, height int) []string {
	lines := p.Content(width - BoxMargin)
	following := p.Follow && p.top == p.last
	p.height = height - 2
	p.last = max(len(lines)-p.height, 0)
	p.scroll(0)
	if following {
		p.top = p.last
	}
	box := Box{Title: p.Title, Focused: true, Open: p.Bare, Scroll: Scroll{p.top, p.height, len(lines)}}
	if p.last > 0 {
		box.Note = fmt.Sprintf("lines %d–%d of %d", p.top+1, p.top+p.height, len(lines))
	}
	return box.Draw(lines[p.top:], width, height)
}

// Ask returns a page with a question. Only y answers yes.
func Ask(title, question, yes string, do func() tea.Cmd) *Page {
	p := &Page{Title: title}
	p.Content = func(width int) []string {
		return slices.Concat([]string{""}, Wrap(Plain, question, width), []string{
			"", Accent.Bold("y") + " " + yes + "     " + Accent.Bold("n") + " go back",
		})
	}
	p.Actions = func() []Key {
		return []Key{
			On(yes, yes, func() tea.Cmd { return tea.Batch(Pop(p), do()) }, "y"),
			On("go back", "go back", func() tea.Cmd { return Pop(p) }, "n", "esc"),
		}
	}
	return p
}

// Facts lines up labels and their values. A fact with no value is left out.
func Facts(width int, facts ...[2]string) []string {
	widest := 0
	for _, fact := range facts {
		widest = max(widest, Width(fact[0]))
	}
	var lines []string
	for _, fact := range facts {
		if fact[1] != "" {
			lines = append(lines, Hang(Faint.Paint(Fit(Safe(fact[0]), min(widest, width/2))+"  "), Plain, fact[1], width)...)
		}
	}
	return lines
}

// Heading is a blank line and a title.
func Heading(title string) []string { return []string{"", Strong.Paint(Safe(title))} }
