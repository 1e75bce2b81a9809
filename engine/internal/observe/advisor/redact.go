package advisor

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"evsnow/config"
	"evsnow/engine/internal/client/snowflake"
)

const gap = "…"

// hideSecrets replaces each secret in the settings or now in its file, and the key within a connection string.
func (a *Adviser) hideSecrets(text string) string {
	var secrets, pairs []string
	cfg := a.config.Load()
	for path, v := range cfg.Values {
		loaded, _ := v.Value.(config.Secret)
		now, _ := cfg.ReadSecret(path) // What cannot be read has not been sent either.
		for _, secret := range []string{string(loaded), string(now)} {
			_, key, _ := strings.Cut(secret, "SharedAccessKey=")
			key, _, _ = strings.Cut(key, ";")
			secrets = append(secrets, secret, key)
		}
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	// The longest come first, since one secret may begin with another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		pairs = append(pairs, secret, gap)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

var (
	// A message may have been cut short, so what opens and never closes runs to its end.
	enclosed = regexp.MustCompile(`(?s)[{[<].*|"(.*"|.*)|\B'(.*'|.*)|\x60(.*\x60|.*)`)
	// plain is a word of prose.
	plain = regexp.MustCompile(`^\(?[A-Za-z]?[a-z]{1,19}('t)?\)?[.,:;]?$`)
	code  = regexp.MustCompile(`^[A-Z0-9_]{1,80}$`)
	gaps  = regexp.MustCompile(gap + `( ` + gap + `)+`)
)

// partsOf separates a service's error code, which is safe to send, from its message, which may quote a user's data.
func partsOf(err error) (string, string) {
	if r, ok := errors.AsType[*snowflake.Refusal](err); ok {
		return fmt.Sprint("HTTP ", r.Status, " ", code.FindString(r.Code)), r.Message
	}
	if k, ok := errors.AsType[*kerr.Error](err); ok {
		return "Kafka " + k.Message, k.Description
	}
	return "none", fmt.Sprint(err)
}

// redact keeps of a service's message only what reads as prose, since the service may quote a row, a name or a token.
func (a *Adviser) redact(text string) string {
	const most = 80
	text = strings.ReplaceAll(snowflake.Redact(a.hideSecrets(text)), snowflake.Redacted, gap)
	words := strings.Fields(enclosed.ReplaceAllString(text, " "+gap+" "))
	for i, word := range words {
		if !plain.MatchString(word) {
			words[i] = gap
		}
	}
	return gaps.ReplaceAllString(strings.Join(words[:min(len(words), most)], " "), gap)
}
