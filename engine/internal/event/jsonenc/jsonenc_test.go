package jsonenc

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEachASCIIByteComesBackFromEachPlaceInAString(t *testing.T) {
	for _, filler := range []string{"a", `"`, "\x01"} {
		for c := range rune(128) {
			for _, before := range []int{0, 7, 8, 126, 127, 128, 300} {
				text := strings.Repeat(filler, before) + string(c) + "é" + strings.Repeat(filler, before)
				var back string
				if err := json.Unmarshal(AppendString(nil, text), &back); err != nil || back != text {
					t.Fatalf("%q came back as %q: %v", text, back, err)
				}
			}
		}
	}
}
