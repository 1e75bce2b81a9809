package table

import (
	"fmt"
	"strconv"
	"strings"

	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

func (t *Table) icebergOptions() string {
	volume := "EXTERNAL_VOLUME = 'SNOWFLAKE_MANAGED' "
	switch {
	case t.Target.UseDefaultVolume:
		volume = ""
	case t.Target.ExternalVolume != "":
		volume = "EXTERNAL_VOLUME = " + snowflake.Text(t.Target.ExternalVolume.Stored()) +
			" BASE_LOCATION = " + snowflake.Text(t.Target.FullName()) + " "
	}
	return "CATALOG = 'SNOWFLAKE' " + volume + "ICEBERG_VERSION = " + strconv.Itoa(t.Target.IcebergVersion)
}

// checkIceberg refuses to make a table with a type that its version lacks.
func (t *Table) checkIceberg() error {
	if t.Target.TableFormat != "iceberg" || t.Target.IcebergVersion > 2 {
		return nil
	}
	for _, c := range t.Columns {
		if kind := parseType(t.ddlType(c)); kind.name == "VARIANT" || (kind.isTimestamp() && kind.size > microDigits) {
			return &flow.Error{
				What: fmt.Sprintf("the column %s is %s, which Iceberg 2 does not have", c.Name.Stored(), kind),
				Next: "Set iceberg_version = 3; or in columns, give JSON the type VARCHAR, and times 6 digits, as in TIMESTAMP_LTZ(6)",
			}
		}
	}
	return nil
}

// volumeAdvice is for a failure to make an Iceberg table. Some regions and accounts have no storage of Snowflake's.
const volumeAdvice = "If it is the volume that Snowflake refuses, name one in external_volume, or set use_default_volume = true"

// icebergType is the nearest type that Iceberg has.
func icebergType(kind string) string {
	_, size, _ := strings.Cut(strings.ReplaceAll(kind, " ", ""), "(")
	switch family := catalog.FamilyOf(kind); {
	case family == "text":
		return "STRING"
	case family == "number" && strings.Contains(size, ","):
		return "NUMBER(" + size
	case family == "number":
		return "NUMBER(38,0)"
	case family == "float":
		return "DOUBLE"
	case family == "time" && strings.Contains(kind, "NTZ"):
		return "TIMESTAMP_NTZ(6)"
	case family == "time":
		return "TIMESTAMP_LTZ(6)"
	case family == "TIME":
		return "TIME(6)"
	case family == "variant":
		return "VARIANT"
	}
	return kind
}
