package snow

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"
)

const maxChannelsPerPipe = 2000

// continuation is a continuation token. Each open raises the client sequencer,
// which fences earlier writers; each append raises the row sequencer.
type continuation struct{ client, row int }

func parseContinuation(token string) (continuation, error) {
	var c continuation
	if _, err := fmt.Sscanf(token, "%d_%d", &c.client, &c.row); err != nil || c.String() != token || c.row < 1 {
		return c, badRequest("continuationToken %q is missing or malformed.", token)
	}
	return c, nil
}

func (c continuation) String() string { return fmt.Sprintf("%d_%d", c.client, c.row) }

// channel is a named channel.
type channel struct {
	channelState
	opens       int
	uncommitted int // rows
	wedged      bool
	limiter     limiter
	// loader is the pipe's at the last open. Whether the service shows an open channel a new column is not known.
	loader *loader
}

// channelState is the part of a channel that clients can see.
type channelState struct {
	name    string
	next    continuation
	invalid string // the status code while it must be reopened
	history
}

// history survives a reopen, but not the loss of the pipe or the table.
type history struct {
	created          time.Time
	offset           *string // nil before the first commit
	landed, rejected int64
	lastError        rowError
}

type rowError struct {
	at      time.Time
	offset  string // the end token of the row's batch
	message string // redacted
}

// ChannelInfo describes a named channel.
type ChannelInfo struct {
	Pipe, Name  string // unqualified, in upper case
	Token       string // the committed offset token; empty if there is none
	Opens       int
	Uncommitted int // rows
}

// Channels lists the named channels, by pipe and then by name.
func (s *Server) Channels() []ChannelInfo {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	var infos []ChannelInfo
	for pipe, ch := range c.allChannels() {
		info := ChannelInfo{Pipe: pipe.name, Name: ch.name, Opens: ch.opens, Uncommitted: ch.uncommitted}
		if ch.offset != nil {
			info.Token = *ch.offset
		}
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b ChannelInfo) int {
		return cmp.Or(cmp.Compare(a.Pipe, b.Pipe), cmp.Compare(a.Name, b.Name))
	})
	return infos
}

// Invalidate makes every named channel lose its uncommitted rows and, until it
// is reopened, report statusCode and refuse appends with 409 and that code. It
// returns the number of channels.
func (s *Server) Invalidate(statusCode string) int {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for _, ch := range c.allChannels() {
		c.invalidate(ch, cmp.Or(statusCode, codeMustReopen))
		n++
	}
	return n
}

// Wedge stops every named channel that is open now from committing until it is
// reopened, while it goes on accepting appends and reporting good health. It
// returns the number of channels.
func (s *Server) Wedge() int {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for _, ch := range c.allChannels() {
		if ch.invalid == "" {
			ch.wedged = true
			n++
		}
	}
	return n
}

// allChannels needs c.mu.
func (c *catalog) allChannels() iter.Seq2[objectName, *channel] {
	return func(yield func(objectName, *channel) bool) {
		for name, p := range c.pipes {
			for _, ch := range p.channels {
				if !yield(name, ch) {
					return
				}
			}
		}
	}
}

// invalidate needs c.mu.
func (c *catalog) invalidate(ch *channel, code string) {
	c.discardUncommitted(ch)
	ch.invalid = code
}

// openChannel creates or reopens a channel. A non-nil offset overwrites the
// committed one; a guarded open refuses to discard rows.
func (c *catalog) openChannel(pipe objectName, name string, offset *string, guarded bool) (channelState, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.findWorkingPipe(pipe, true)
	if err != nil {
		return channelState{}, err
	}
	ch := p.channels[name]
	if ch == nil {
		if len(p.channels) >= maxChannelsPerPipe {
			return channelState{}, badRequest("Pipe %s already has %d channels.", pipe, maxChannelsPerPipe)
		}
		ch = &channel{limiter: newLimiter()}
		ch.name, ch.created = name, time.Now()
		p.channels[name] = ch
	}
	if guarded && ch.uncommitted > 0 {
		return channelState{}, ch.hasUncommitted()
	}
	c.discardUncommitted(ch)
	ch.next = continuation{client: ch.opens, row: 1}
	ch.opens++
	ch.loader = p.loader
	ch.invalid, ch.wedged = "", false
	ch.offset = cmp.Or(offset, ch.offset)
	return ch.channelState, nil
}

func (c *catalog) dropChannel(pipe objectName, name string, guarded bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ch, err := c.findChannel(pipe, name)
	if err != nil {
		return err
	}
	if guarded && ch.uncommitted > 0 {
		return ch.hasUncommitted()
	}
	c.discardUncommitted(ch)
	delete(p.channels, name)
	return nil
}

// channelStates leaves out the names that it does not know.
func (c *catalog) channelStates(pipe objectName, names []string) ([]channelState, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.findPipe(pipe, false)
	if err != nil {
		return nil, err
	}
	var states []channelState
	for _, name := range names {
		if ch := p.channels[name]; ch != nil {
			states = append(states, ch.channelState)
		}
	}
	return states, nil
}

// findChannel needs c.mu.
func (c *catalog) findChannel(pipe objectName, name string) (*pipe, *channel, error) {
	p, err := c.findPipe(pipe, false)
	if err != nil {
		return nil, nil, err
	}
	ch := p.channels[name]
	if ch == nil {
		return nil, nil, refuse(http.StatusBadRequest, codeNoChannel, "Channel %s does not exist or is not authorized.", name)
	}
	return p, ch, nil
}

func (ch *channel) hasUncommitted() *apiError {
	return refuse(http.StatusConflict, codeUncommitted, "Channel %s has %d uncommitted rows.", ch.name, ch.uncommitted)
}

func (ch *channel) mustReopen() *apiError {
	return refuse(http.StatusConflict, ch.invalid, "Channel %s is invalid and must be reopened.", ch.name)
}

// ExpireChannels drops every named channel with its token, as the service does to one that has been idle for 30 days.
func (s *Server) ExpireChannels() {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	for pipe, ch := range c.allChannels() {
		c.discardUncommitted(ch)
		delete(c.pipes[pipe].channels, ch.name)
	}
}
