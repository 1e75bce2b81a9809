package advisor

import (
	"testing"

	"evsnow/config"
)

func TestOnlyProseIsLeft(t *testing.T) {
	a := New(&config.Config{Values: map[string]config.Value{
		"password": {Value: config.Secret("swordfish")}, "hub": {Value: config.Secret("Endpoint=sb://h;SharedAccessKey=sesame")},
	}}, nil)
	for text, want := range map[string]string{
		"The shard isn't ready, try later.":                          "The shard isn't ready, try later.",
		"table CUSTOMER_SSN in PROD has 123":                         "table … in … has …",
		"Can't parse 'jane doe' as timestamp":                        "Can't parse … as timestamp",
		"bad login swordfish or sesame here":                         "bad login … or … here",
		`cannot parse {"card":"visa", "name": "jane doe`:             "cannot parse …",
		`value 'jane o'neil' and "a \" b" are too long`:              "value … and … are too long",
		"Failed to cast variant value jane doe to NUMBER":            "Failed to cast variant value … to …",
		"jane@example.com paid 4111111111111111 at https://h/?sig=1": "… paid … at …",
	} {
		if got := a.redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
