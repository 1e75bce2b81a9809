package snow

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

const elasticChannel = "ELASTIC"

// What one named channel may take in a second.
const (
	requestsPerSecond = 10
	bytesPerSecond    = 20_000_000 // uncompressed; the smaller reading of "20 MB"
)

// limiter is a channel's rate limits, with one second of burst. Reopening the
// channel does not refill it.
type limiter struct{ requests, bytes *rate.Limiter }

func newLimiter() limiter {
	return limiter{
		requests: rate.NewLimiter(requestsPerSecond, requestsPerSecond),
		bytes:    rate.NewLimiter(bytesPerSecond, bytesPerSecond),
	}
}

// spend charges a request to both limits or to neither. One larger than the
// burst costs a full bucket, or it could never pass.
func (a limiter) spend(size int) bool {
	now := time.Now()
	return a.requests.TokensAt(now) >= 1 &&
		a.bytes.AllowN(now, min(size, bytesPerSecond)) &&
		a.requests.AllowN(now, 1)
}

// Throttled returns how many appends got 429 for really exceeding a rate limit,
// as opposed to by an injected fault.
func (s *Server) Throttled() int {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	return s.catalog.throttled
}

// appendNamed queues rows on a channel and returns its next token. If the token
// has been used before, it drops the rows, whatever they are, and says so.
func (c *catalog) appendNamed(
	pipe objectName, name string, token continuation, endToken string, rows []byte,
) (next continuation, reused bool, err error) {
	// Parsing is the costly part, so it runs outside the lock. Should the pipe
	// change meanwhile, so does the channel, and the checks below catch that.
	var parsed load
	if loader := c.channelLoader(pipe, name); loader != nil {
		parsed = c.evolved(loader, rows).parse(name, rows)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	p, ch, err := c.findChannel(pipe, name)
	if err != nil {
		return next, false, err
	}
	if !ch.limiter.spend(len(rows)) {
		c.throttled++
		return next, false, refuse(http.StatusTooManyRequests, codeThrottled,
			"Channel %s takes at most %d requests and %d bytes a second.", name, requestsPerSecond, bytesPerSecond)
	}
	switch {
	case token.client != ch.next.client:
		return next, false, refuse(http.StatusBadRequest, codeStaleToken, "Channel %s has been reopened since this token was issued.", name)
	case ch.invalid != "" && p.broken == nil:
		return next, false, ch.mustReopen()
	case token.row < ch.next.row:
		return ch.next, true, nil
	case token.row > ch.next.row:
		c.invalidate(ch, codeSequencerGap)
		return next, false, ch.mustReopen()
	}
	ch.next.row++
	// A broken pipe accepts rows that will never land, as the service does.
	if parsed.table != nil && p.broken == nil {
		ch.uncommitted += parsed.lines()
		c.enqueue(&batch{load: parsed, channel: ch, sequencer: token.row, endToken: endToken})
	}
	return ch.next, false, nil
}

// appendElastic queues rows. Nothing recognises a retry, which lands again.
func (c *catalog) appendElastic(pipe objectName, makeDefaultPipe bool, rows []byte) error {
	loader, err := c.loaderOf(pipe, makeDefaultPipe)
	if err != nil {
		return err
	}
	parsed := c.evolved(loader, rows).parse(elasticChannel, rows)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.enqueue(&batch{load: parsed})
	return nil
}

// channelLoader is nil if there is no such channel, or if its pipe is broken.
func (c *catalog) channelLoader(pipe objectName, name string) *loader {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ch, err := c.findChannel(pipe, name)
	if err != nil || p.broken != nil {
		return nil
	}
	return ch.loader
}

func (c *catalog) loaderOf(pipe objectName, makeDefault bool) (*loader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.findWorkingPipe(pipe, makeDefault)
	if err != nil {
		return nil, err
	}
	return p.loader, nil
}
