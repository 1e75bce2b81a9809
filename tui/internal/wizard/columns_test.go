package wizard

import (
	"slices"
	"testing"

	"evsnow/config"
)

func TestASplitChangesNoColumnsValueAndTakesItsOwnColumnsWithIt(t *testing.T) {
	before := shaping{columns: []config.Column{{From: ".a.b"}, {From: `.a + "-" + .b`}, {From: `."a b"`}, {Field: "body"}}}
	split := before.withSplit(".items[]")
	if want := []config.Column{{From: "$root.a.b"}, {From: `$root | (.a + "-" + .b)`}, {From: `$root | (."a b")`}, {Field: "body"}}; !slices.Equal(
		split.columns, want) {
		t.Errorf("got %+v", split.columns)
	}
	if after := split.with(config.Column{From: ".sku"}).withSplit(""); !slices.Equal(after.columns, before.columns) {
		t.Errorf("got %+v", after.columns)
	}
}
