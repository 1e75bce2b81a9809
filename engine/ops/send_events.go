package ops

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	mathrand "math/rand/v2"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evsnow/engine/internal/capture"
	"evsnow/engine/internal/sample"
	"evsnow/engine/internal/source"
)

const (
	// maxLineBytes is the largest event that any tier of Event Hubs takes.
	maxLineBytes = 20 << 20
	typeJSON     = "application/json"
)

// An event has the number of its line, or else the name of its file.
type event struct {
	source.Message
	line int
	file string
}

type events = iter.Seq2[event, error]

func (o SendOptions) events() (events, error) {
	switch {
	case o.Lines != nil:
		return linesOf(o.Lines), nil
	case o.File == "":
		return generated(o.Count), nil
	}
	captured, err := capture.Files(o.File)
	if captured == nil {
		return linesIn(o.File), err
	}
	return func(yield func(event, error) bool) {
		for _, path := range captured {
			if m, err := capture.Read(path); !yield(event{Message: m, file: path}, err) {
				return
			}
		}
	}, err
}

func linesIn(path string) events {
	return func(yield func(event, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(event{}, err)
			return
		}
		defer func() { _ = file.Close() }()
		linesOf(file)(yield)
	}
}

func generated(count int) events {
	const size = 300
	run, dice := strings.ToLower(rand.Text()[:8]), mathrand.New(mathrand.NewPCG(mathrand.Uint64(), 0))
	return func(yield func(event, error) bool) {
		for n := 1; n <= count; n++ {
			body := sample.Order(dice, fmt.Sprintf("%s-%d", run, n), size)
			if !yield(event{source.Message{Body: body, ContentType: typeJSON}, n, ""}, nil) {
				return
			}
		}
	}
}

// linesOf skips blank lines, and leaves the others as they are but for their endings.
func linesOf(r io.Reader) events {
	return func(yield func(event, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxLineBytes)
		n := 1
		for ; lines.Scan(); n++ {
			line := lines.Bytes()
			if err := checkLine(n, line); len(bytes.TrimSpace(line)) > 0 && !yield(event{source.Message{Body: line}, n, ""}, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(event{}, fmt.Errorf("line %d is longer than the limit of %d MiB; give a file with one event on each line", n, maxLineBytes>>20))
		} else if err != nil {
			yield(event{}, err)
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
