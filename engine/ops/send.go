package ops

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evsnow/config"
	"evsnow/engine/internal/sample"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// maxLineBytes is the largest event that any tier of Event Hubs takes.
const maxLineBytes = 20 << 20

// SendOptions say what to send, and where.
type SendOptions struct {
	// Mapping is empty for every mapping's source.
	Mapping string
	// Lines holds one event on each line. Without it, Count events are made up.
	Lines io.Reader
	Count int
}

// Sent is how many events one source has accepted.
type Sent struct {
	Mapping string `json:"mapping"`
	Source  string `json:"source"`
	Events  int    `json:"sent"`
}

// Send sends the same events to each source. After an error too, it returns what was accepted.
func Send(ctx context.Context, cfg *config.Config, options SendOptions) ([]Sent, error) {
	services, done := open(cfg)
	defer done()
	routes, err := resolveAll(ctx, services, options.Mapping)
	if err != nil {
		return nil, err
	}
	if others := slices.DeleteFunc(slices.Clone(routes), func(r config.Route) bool { return r.EventTable != nil }); len(others) > 0 {
		// Nothing can be sent to an event table, which is an error only if there is nothing else.
		routes = others
	}
	var sent []Sent
	var producers []source.Producer
	seen := map[string]bool{}
	for _, r := range routes {
		// Two mappings may read one source, and each must see an event once.
		name := r.Server() + "/" + r.SourceName()
		if r.Hub != nil {
			name = strings.ToLower(name)
		}
		if seen[name] {
			continue
		}
		producer, err := producerOf(ctx, services, r, "")
		if err != nil {
			return nil, err
		}
		defer producer.Close()
		seen[name], sent, producers = true, append(sent, Sent{Mapping: r.Name, Source: r.SourceName()}), append(producers, producer)
	}

	events := generated(options.Count)
	if options.Lines != nil {
		events = linesOf(options.Lines)
	}
	err = sendAll(ctx, producers, events)
	for i, producer := range producers {
		// Whatever came before a bad line is sent, so that the count says where to go on from.
		if flushed := producer.Flush(ctx); err == nil {
			err = flushed
		}
		sent[i].Events = producer.Sent()
	}
	return sent, err
}

func producerOf(ctx context.Context, services *wire.Services, r config.Route, partition string) (source.Producer, error) {
	server, err := services.Server(r)
	if err != nil {
		return nil, err
	}
	return server.Producer(ctx, r, partition)
}

// A numbered event has the number of its line.
type numbered struct {
	number      int
	body        []byte
	contentType string
}

const typeJSON = "application/json"

func sendAll(ctx context.Context, producers []source.Producer, events iter.Seq2[numbered, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		for _, producer := range producers {
			if err := producer.Add(ctx, event.body, event.contentType); errors.Is(err, source.ErrTooLarge) {
				return fmt.Errorf("line %d: %w; shorten it, and send from there", event.number, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func generated(count int) iter.Seq2[numbered, error] {
	const size = 300
	run, dice := strings.ToLower(rand.Text()[:8]), mathrand.New(mathrand.NewPCG(mathrand.Uint64(), 0))
	return func(yield func(numbered, error) bool) {
		for n := 1; n <= count; n++ {
			body := sample.Order(dice, fmt.Sprintf("%s-%d", run, n), size)
			if !yield(numbered{n, body, typeJSON}, nil) {
				return
			}
		}
	}
}

// linesOf skips blank lines, and leaves the others as they are but for their endings.
func linesOf(r io.Reader) iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxLineBytes)
		n := 1
		for ; lines.Scan(); n++ {
			line := lines.Bytes()
			if err := checkLine(n, line); len(bytes.TrimSpace(line)) > 0 && !yield(numbered{n, line, ""}, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(numbered{}, fmt.Errorf("line %d is longer than the limit of %d MiB; give a file with one event on each line", n, maxLineBytes>>20))
		} else if err != nil {
			yield(numbered{}, err)
		}
	}
}

// checkLine refuses what was surely not meant as one event.
func checkLine(n int, line []byte) error {
	switch text := string(bytes.TrimSpace(line)); {
	case n == 1 && (text == "[" || text == "{"):
		return errors.New("the file is JSON spread over several lines; put one event on each line, as jq -c does")
	case utf8.ValidString(text) && strings.Contains(text, "\r"):
		return fmt.Errorf("line %d holds a bare carriage return; save the file with LF or CRLF line endings", n)
	}
	return nil
}
