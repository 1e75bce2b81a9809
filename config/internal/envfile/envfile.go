// Package envfile reads and edits .env files by python-dotenv's rules.
package envfile

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
)

// A Statement sets one variable.
type Statement struct {
	Name string
	Line int
	// raw is the value as written, from start to end; its whole lines run from first to last.
	raw         string
	start, end  int
	first, last int
}

// A Mistake is a line that is not a statement. Its message never quotes the line, which may hold a secret.
type Mistake struct {
	Line    int
	Message string
}

// Statements are found here because godotenv gives no positions, and its errors quote the rest of the file.
var (
	statement = regexp.MustCompile(`\A[\t\pZ]*(?:export[ \t]+)?([\w.-]+)[\t\pZ]*=[ \t]*?` +
		`(?:[ \t]*("(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\(?s:.))*')[\t\pZ]*(?:#.*)?|[ \t]+#.*|[ \t]*([^'"\s].*?)?[\t\pZ]*?(?:[ \t]#.*)?)\r?(?:\n|\z)`)
	// As in python-dotenv, a name without a value sets nothing.
	nothing = regexp.MustCompile(`\A[\s\pZ]*(?:#.*|(?:export[ \t]+)?[\w.-]+\s*)?\z`)
)

// Parse returns the statements in order.
func Parse(text string) (statements []Statement, mistakes []Mistake) {
	// Each unclosed quote is searched to the end of the file, so there is a limit to them.
	const mostMistakes = 10
	for at, line := 0, 1; at < len(text) && len(mistakes) < mostMistakes; {
		whole, _, _ := strings.Cut(text[at:], "\n")
		length := len(whole) + 1
		if strings.Contains(strings.TrimRight(whole, "\r"), "\r") {
			mistakes = append(mistakes, Mistake{line, "a line ends in a bare carriage return; save the file with LF or CRLF line endings"})
		} else if m := statement.FindStringSubmatchIndex(text[at:]); m != nil {
			s := Statement{
				Name: text[at+m[2] : at+m[3]], Line: line,
				start: at + max(m[4], m[6]), end: at + max(m[5], m[7]), first: at, last: at + m[1],
			}
			if s.start < at {
				s.start = at + strings.Index(whole, "=") + 1
				s.end = s.start
			}
			s.raw, length = text[s.start:s.end], m[1]
			if message := s.mistake(); message != "" {
				mistakes = append(mistakes, Mistake{line, message})
			}
			statements = append(statements, s)
		} else if !nothing.MatchString(whole) {
			mistakes = append(mistakes, Mistake{line, explain(whole)})
		}
		line += strings.Count(text[at:min(at+length, len(text))], "\n")
		at += length
	}
	return statements, mistakes
}

func (s Statement) mistake() string {
	switch {
	case !utf8.ValidString(s.raw):
		return "the value of " + s.Name + " is not UTF-8; save the file as UTF-8"
	case strings.HasPrefix(s.raw, "“") || strings.HasPrefix(s.raw, "‘"):
		return "the value of " + s.Name + ` begins with a curly quote; use a straight one (")`
	}
	return ""
}

var quotedValue = regexp.MustCompile(`^[^=]*=\s*['"]`)

func explain(line string) string {
	if quotedValue.MatchString(line) {
		return `a quote is not closed, or more follows it; write NAME="value", with \" for a quote inside`
	}
	return "this line is not NAME=value; begin it with # if it is a comment"
}

// godotenv expands a bare $NAME, and loses or misreads several escapes. Each is
// hidden from it behind a NUL, which no file that is read here contains.
var (
	hideUnquoted = strings.NewReplacer("$", "\x00d")
	hideSingle   = strings.NewReplacer("$", "\x00d", `\\`, "\x00b", `\'`, "\x00s")
	hideDouble   = strings.NewReplacer(`\${`, "\x00l{", "$", "\x00d", `\\`, "\x00b", `\'`, "\x00s", `\"`, "\x00q",
		`\n`, `\n`, `\r`, `\r`, `\t`, "\t", `\a`, "\a", `\b`, "\b", `\f`, "\f", `\v`, "\v", `\`, "\x00b")
	reveal    = strings.NewReplacer("\x00d", "$", "\x00l", "$", "\x00b", `\`, "\x00s", "'", "\x00q", `"`)
	reference = regexp.MustCompile("\x00d" + `\{([^}:]*)(?::-([^}]*))?\}`)
)

// Value returns the value, with ${NAME} and ${NAME:-default} expanded. A bare $ is only a dollar sign.
func (s Statement) Value(lookUp func(name string) (string, bool)) string {
	hide := hideUnquoted
	if strings.HasPrefix(s.raw, `"`) {
		hide = hideDouble
	} else if strings.HasPrefix(s.raw, "'") {
		hide = hideSingle
	}
	// Parse has seen that the quotes match, which is all that could fail.
	values, _ := godotenv.Unmarshal("V=" + hide.Replace(s.raw))
	// A value can name itself twice, so without a bound each line could double it.
	room := 1 << 20
	return reveal.Replace(reference.ReplaceAllStringFunc(values["V"], func(match string) string {
		parts := reference.FindStringSubmatch(match)
		value, ok := lookUp(parts[1])
		if !ok {
			return parts[2]
		}
		if room -= len(value); room < 0 {
			return match
		}
		return value
	}))
}

var (
	plain  = regexp.MustCompile(`^[\w.,:/@+=-]*$`)
	escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "${", `\${`)
)

// quote prefers single quotes, in which a shell that sources the file reads the same value.
func quote(value string) string {
	switch {
	case plain.MatchString(value):
		return value
	case !strings.ContainsAny(value, "'\\\r\n") && !strings.Contains(value, "${"):
		return "'" + value + "'"
	}
	return `"` + escape.Replace(value) + `"`
}

// Set changes the value in the variable's last statement, or adds a line. The value must be UTF-8 without a NUL.
func Set(text, name, value string) string {
	statements, _ := Parse(text)
	for _, s := range slices.Backward(statements) {
		if s.Name == name {
			after := text[s.end:]
			if strings.HasPrefix(after, "#") {
				after = " " + after
			}
			return text[:s.start] + quote(value) + after
		}
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	return text + name + "=" + quote(value) + newline
}

// Unset removes every statement of the variable, in whatever case.
func Unset(text, name string) string {
	statements, _ := Parse(text)
	for _, s := range slices.Backward(statements) {
		if strings.EqualFold(s.Name, name) {
			text = text[:s.first] + text[s.last:]
		}
	}
	return text
}

// Mask returns the text with each value, as it is written, replaced by what shown returns for it.
func Mask(text string, shown func(name, raw string) string) string {
	statements, _ := Parse(text)
	var b strings.Builder
	at := 0
	for _, s := range statements {
		b.WriteString(text[at:s.start] + shown(s.Name, s.raw))
		at = s.end
	}
	return b.String() + text[at:]
}
