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
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evsnow/config"
	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/observe/capture"
	"evsnow/engine/internal/source"
)

const (
	// maxLineBytes is the largest event that any tier of Event Hubs takes.
	maxLineBytes = 20 << 20
	typeJSON     = "application/json"
	avroMagic    = "Obj\x01"
)

// An outgoing event has the number of its line, or else the name of its file.
type outgoing struct {
	source.Message
	line int
	file string
	// isBinary says that the body is as a producer has sent it, and must not be encoded. madeUpID is set if it is not the user's.
	isBinary bool
	madeUpID string
	// to is nil if it is for every source, and otherwise has their indexes.
	to []int
}

type outgoingSeq = iter.Seq2[outgoing, error]

func (o SendOptions) events(routes []config.Route) (outgoingSeq, error) {
	switch {
	case o.Lines != nil:
		return linesOf(o.Lines), nil
	case o.File == "":
		return generated(o.Count), nil
	}
	captured, err := capture.Files(o.File)
	if captured == nil || err != nil {
		return linesIn(o.File), err
	}
	playback := func(yield func(outgoing, error) bool) {
		for _, path := range captured {
			read, err := capture.Read(path)
			e := outgoing{Message: read.Message, file: path, isBinary: true}
			if err == nil && o.Mapping == "" {
				e.to = sourcesOf(read.Origin, routes)
				if e.to == nil {
					err = fmt.Errorf("%s was captured from %q, which no mapping reads; say where to send it with --mapping",
						path, read.Source)
				}
			}
			if !yield(e, err) {
				return
			}
		}
	}
	// A capture cannot be played from the middle, so all of it is checked first.
	for _, err := range playback {
		if err != nil {
			return nil, err
		}
	}
	return playback, nil
}

// sourcesOf returns the indexes of the routes whose source has the name that an event was captured from. It prefers
// those on the same server. A stream's source is a list of topics, which may have grown, so only the first is compared.
func sourcesOf(origin capture.Origin, routes []config.Route) []int {
	var named, sameServer []int
	name, _, _ := strings.Cut(origin.Source, ", ")
	for i, r := range routes {
		if facts := r.Facts(); slices.Contains(strings.Split(facts.Name, ", "), name) {
			named = append(named, i)
			if facts.Server == origin.Server {
				sameServer = append(sameServer, i)
			}
		}
	}
	if sameServer != nil {
		return sameServer
	}
	return named
}

func linesIn(path string) outgoingSeq {
	return func(yield func(outgoing, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(outgoing{}, err)
			return
		}
		defer func() { _ = file.Close() }()
		linesOf(file)(yield)
	}
}

func generated(count int) outgoingSeq {
	const size = 300
	run := strings.ToLower(rand.Text()[:8])
	random := mathrand.New(mathrand.NewPCG(mathrand.Uint64(), 0))
	return func(yield func(outgoing, error) bool) {
		for n := 1; n <= count; n++ {
			id := fmt.Sprintf("%s-%d", run, n)
			body := sample.Checkout(random, id, time.Now(), size)
			if !yield(outgoing{Message: source.Message{Body: body, ContentType: typeJSON}, line: n, madeUpID: id}, nil) {
				return
			}
		}
	}
}

// linesOf skips blank lines, and leaves the others as they are but for their endings. An Avro container is one event.
func linesOf(input io.Reader) outgoingSeq {
	return func(yield func(outgoing, error) bool) {
		r := bufio.NewReader(input)
		if start, _ := r.Peek(len(avroMagic)); string(start) == avroMagic {
			yield(wholeFile(r))
			return
		}
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxLineBytes)
		n := 1
		for ; lines.Scan(); n++ {
			line := lines.Bytes()
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			if !yield(outgoing{Message: source.Message{Body: line}, line: n}, checkLine(n, line)) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(outgoing{}, fmt.Errorf("line %d is longer than the limit of %d MiB; give a file with one event on each line",
				n, maxLineBytes>>20))
		} else if err != nil {
			yield(outgoing{}, err)
		}
	}
}

func wholeFile(r io.Reader) (outgoing, error) {
	body, err := io.ReadAll(io.LimitReader(r, maxLineBytes+1))
	if len(body) > maxLineBytes {
		err = fmt.Errorf("an Avro container is one event, which may have %d MiB; give a smaller one", maxLineBytes>>20)
	}
	return outgoing{Message: source.Message{Body: body}, line: 1, isBinary: true}, err
}

var errSpreadJSON = errors.New("the file is JSON spread over several lines; put one event on each line, as jq -c does")

// checkLine refuses what was surely not meant as one event.
func checkLine(n int, line []byte) error {
	switch text := string(bytes.TrimSpace(line)); {
	case n == 1 && compressedFile(line) != "":
		return fmt.Errorf("the file is compressed with %s; unpack it first", compressedFile(line))
	case strings.Contains(text, "\x00"):
		return fmt.Errorf("line %d holds NUL bytes, so the file is binary, or UTF-16 with no byte order mark; save it as UTF-8", n)
	case n == 1 && (text == "[" || text == "{"):
		return errSpreadJSON
	case utf8.ValidString(text) && strings.Contains(text, "\r"):
		return fmt.Errorf("line %d holds a bare carriage return; save the file with LF or CRLF line endings", n)
	}
	return nil
}

// compressedFile names the program that has made a file, by how it begins; or returns "".
func compressedFile(start []byte) string {
	for magic, program := range map[string]string{"\x1f\x8b": "gzip", "\x28\xb5\x2f\xfd": "zstd", "PK\x03\x04": "zip"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return program
		}
	}
	return ""
}
