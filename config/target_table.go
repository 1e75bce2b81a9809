package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// tableKind is the target that fills a Snowflake table.
type tableKind struct{ targetDefaults }

func (tableKind) section() string                          { return "snowflake_configs" }
func (tableKind) keys(s *Settings) []string                { return sortedKeys(s.Targets) }
func (tableKind) isIn(r Route) bool                        { return r.Target != nil }
func (tableKind) attach(s *Settings, key string, r *Route) { r.Target = new(s.Targets[key]) }

func (tableKind) check(l *loader, key, at string) {
	entry := l.Targets[key]
	l.checkTarget(at, &entry)
	l.Targets[key] = entry
}

func (tableKind) name(r Route) string            { return r.Target.FullName() }
func (tableKind) mainSetting(path string) string { return path + ".table_name" }

func (tableKind) mode(r Route) string {
	if r.Streaming() {
		return r.Target.ChannelMode
	}
	return r.Target.Route
}

func (tableKind) needsWarehouse(r Route) string {
	if !r.Streaming() && r.Target.Load == "copy" {
		return "to load files by COPY"
	}
	return ""
}

// A tableSource is a kind of source that can feed a Snowflake table.
type tableSource interface {
	row() rowKind
	// bindTable checks the source against the route's table, and calls [loader.checkRow].
	bindTable(l *loader, r *Route)
}

func (tableKind) takes(source sourceKind) bool {
	_, ok := source.(tableSource)
	return ok
}

func (tableKind) bind(l *loader, r *Route, source sourceKind) {
	r.Connection, r.ConnectionPath = l.connectionOf(r.Target.Account)
	source.(tableSource).bindTable(l, r)
}

// A rowKind is what one kind of source can put in a row.
type rowKind struct {
	// preset is the default row_format, and alternative is another, if there is one.
	preset, alternative, of string
	// fields gives how the types begin that each fits, besides text and VARIANT. With "" it may hold anything.
	fields map[string]string
}

// allFields returns the fields that a column can take from any source.
func allFields() (names []string) {
	for _, kind := range sourceKinds {
		if source, ok := kind.(tableSource); ok {
			names = append(names, source.row().names()...)
		}
	}
	return names
}

func (k rowKind) names() []string { return slices.Sorted(maps.Keys(k.withItemFields())) }

func (k rowKind) withItemFields() map[string]string {
	fields := maps.Clone(k.fields)
	maps.Copy(fields, itemFields)
	return fields
}

const numberTypes, timeTypes = "NUMBER|DECIMAL|NUMERIC|INT|BIGINT|FLOAT|DOUBLE", "TIMESTAMP_LTZ|TIMESTAMP|DATE"

// A file costs a statement or a notification, so it waits far longer for rows than an append does.
const fileRows, fileSeconds = 100_000, 60

// checkTarget checks what does not depend on the source.
func (l *loader) checkTarget(at string, t *Target) {
	l.checkAccountKey(at+"account", &t.Account)
	if connection, path := l.connectionOf(t.Account); !l.isSet(at + "channel_mode") {
		t.ChannelMode, l.Values[at+"channel_mode"] = connection.ChannelMode, l.Values[path+".channel_mode"]
	} else {
		l.warnIfUnused(t.Route == "streaming", `route = "streaming"`, at, "channel_mode")
	}
	if t.RowFormat != "" && t.Columns != nil {
		l.fail(at+"row_format", "columns takes the place of a preset; remove one of them")
	}
	l.checkAutoColumns(at, t)
	if t.ExternalVolume != "" && t.TableFormat != "iceberg" {
		l.fail(at+"external_volume", `is only for an Iceberg table; add table_format = "iceberg"`)
	}
	l.warnIfUnused(t.TableFormat == "iceberg", `table_format = "iceberg"`, at, "iceberg_version", "use_default_volume")
	if t.ExternalVolume != "" && t.UseDefaultVolume {
		l.fail(at+"use_default_volume", "external_volume names another volume; remove one of them")
	}
	if t.Columns != nil {
		l.checkColumns(at, t.Columns)
	}

	staged := t.Route == "stage" || t.Route == "s3"
	l.warnIfUnused(staged, `route = "stage" or "s3"`, at, "load", "stage_name", "max_file_mb", "max_pending_files", "on_load_error")
	l.warnIfUnused(t.Route == "s3", `route = "s3"`, at+"s3.", schema().Properties["snowflake_configs"].Entries.Properties["s3"].Order...)
	if staged {
		l.checkStaging(at, t)
	}
}

func (l *loader) checkColumns(at string, columns []Column) {
	seen := map[string]bool{}
	for i, column := range columns {
		// A pipe matches keys to columns whatever their case.
		name := strings.ToUpper(column.Name.Bare())
		if seen[name] {
			l.fail(fmt.Sprintf("%scolumns.%d.name", at, i), "there is already a column %s", name)
		}
		seen[name] = true
		l.checkColumnSource(fmt.Sprintf("%scolumns.%d.", at, i), column)
	}
}

func (l *loader) checkStaging(at string, t *Target) {
	connection, _ := l.connectionOf(t.Account)
	hasKey := !connection.isKeyless()
	switch {
	case !l.isSet(at + "load"):
		t.Load = "copy"
		if hasKey {
			t.Load = "snowpipe"
		}
		l.infer(at+"load", t.Load, "the kind of login")
	case t.Load == "snowpipe" && !hasKey:
		l.fail(at+"load", `evsnow logs in to Snowpipe only with a key pair; write "copy", or log in with a key`)
	}
	l.warnIfUnused(t.Load == "snowpipe", `load = "snowpipe"`, at, "pipe_name")
	if !l.isSet(at + "batch_size") {
		t.BatchSize = fileRows
		l.infer(at+"batch_size", int64(fileRows), "route")
	}
	if t.Route != "s3" {
		return
	}
	l.require(at+"s3.bucket", " for the s3 route")
	l.require(at+"s3.region", " for the s3 route")
	if t.S3.AccessKeyID != "" || t.S3.SecretAccessKey != "" {
		l.require(at+"s3.access_key_id", " with a secret_access_key")
		l.require(at+"s3.secret_access_key", " with an access_key_id")
	}
	t.S3.Prefix = strings.Trim(t.S3.Prefix, "/")
	if t.S3.Prefix != "" {
		t.S3.Prefix += "/"
	}
}

// checkRow checks a route's columns against its source, and paces it for its target.
func (l *loader) checkRow(r *Route, kind rowKind) {
	t, at := r.Target, r.TargetPath+"."
	if t.RowFormat != "" && t.RowFormat != kind.preset && t.RowFormat != kind.alternative {
		l.fail(at+"row_format", "%q is not a row of %s; write %q, or give columns", t.RowFormat, kind.of, kind.preset)
	}
	for i, column := range t.Columns {
		at := fmt.Sprintf("%scolumns.%d.", at, i)
		if column.Field == "" {
			continue
		}
		if fits, known := kind.withItemFields()[column.Field]; !known {
			l.fail(at+"field", "%s has no field %q; the nearest is %q", kind.of, column.Field, nearest(column.Field, kind.names()))
		} else if column.Type != "" && !typeFits(column.Type, fits) {
			l.fail(at+"type", "Snowflake would reject every row, since %s is no %s; write %q",
				column.Field, column.Type, strings.Split(fits, "|")[0])
		}
	}
	if path := r.SourcePath + ".batch_timeout_seconds"; t.Route != "streaming" && !l.isSet(path) {
		r.Pacing.BatchTimeout = fileSeconds
		l.infer(path, float64(fileSeconds), "the target's route")
	}
}

// typeFits reports whether a column's type can hold a field. fits is the field's entry in [rowKind.fields].
func typeFits(columnType, fits string) bool {
	return fits == "" || regexp.MustCompile("^(?i)(VARIANT|VARCHAR|STRING|TEXT|"+fits+")").MatchString(columnType)
}

// Streaming reports whether rows go by Snowpipe Streaming.
//
// Deprecated: This is for evsnow's own use; use [Route.Mode].
func (r Route) Streaming() bool { return r.Target != nil && r.Target.Route == "streaming" }

// FullName is the table's full name, for people to read. It ends in * if topics choose the table.
func (t *Target) FullName() string {
	return t.Database.Stored() + "." + t.Schema.Stored() + "." + cmp.Or(t.Table.Stored(), "*")
}

// Pipe is the pipe that rows go through: the target's own, or else the table's default one or the one made for Snowpipe.
func (t *Target) Pipe() Identifier {
	if t.Route == "streaming" {
		return cmp.Or(t.PipeName, t.Table.With("-STREAMING"))
	}
	return cmp.Or(t.PipeName, t.Table.With("_EVSNOW_PIPE"))
}

// Stage is where a staged route's files go.
func (t *Target) Stage() Identifier { return cmp.Or(t.StageName, t.Table.With("_EVSNOW_STAGE")) }
