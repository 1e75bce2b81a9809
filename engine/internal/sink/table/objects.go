package table

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"evsnow/engine/internal/client/catalog"
)

func (t *Table) newTableObject() catalog.Object {
	privileges := "INSERT, SELECT"
	if t.Target.Route == "streaming" {
		privileges += ", SELECT ERROR TABLE"
	}
	o := t.Object("table", t.Target.Table, t.createTable(), privileges)
	if t.Target.AutoColumns {
		o.Grants = []string{t.ownershipGrant()}
	}
	if t.Target.TableFormat == "iceberg" {
		o.Making = []string{t.Grant("CREATE ICEBERG TABLE ON SCHEMA " + t.SQL())}
		o.MakingAdvice = volumeAdvice
	}
	if t.Target.ExternalVolume != "" {
		o.Prerequisites = []string{t.Grant("USAGE ON EXTERNAL VOLUME " + t.Target.ExternalVolume.SQL())}
		o.Grants = append(o.Grants, o.Prerequisites...)
	}
	o.Find, o.CannotCreate = t.findTable, cmp.Or(t.checkIceberg(), t.checkClustering())
	return o
}

// ErrorLogging is the statement that makes a table keep the rows that it rejects.
func (t *Table) ErrorLogging() string {
	return t.alter("SET ERROR_LOGGING = TRUE")
}

// EvolutionGrant is what streaming needs on a table that has ENABLE_SCHEMA_EVOLUTION, even if no key is new.
func (t *Table) EvolutionGrant() string { return t.Grant("EVOLVE SCHEMA ON TABLE " + t.Name()) }

func (t *Table) sqlKind() string {
	if t.Target.TableFormat == "iceberg" {
		return "ICEBERG TABLE"
	}
	return "TABLE"
}

func (t *Table) findTable(ctx context.Context, db *sql.DB) (f catalog.Finding, err error) {
	shown, have, err := t.LookUpTable(ctx, db, t.Target.Table)
	if shown == nil {
		return f, err
	}
	if t.Target.AutoColumns {
		f, err = t.compareAuto(ctx, db, have)
		f.Misfits = append(f.Misfits, t.unusedDefaults(have)...)
	} else {
		f, err = t.compareFixed(ctx, db, shown, have)
	}
	f.Cautions = append(f.Cautions, t.compareClustering(shown["cluster_by"])...)
	if t.Target.Route == "streaming" && evolves(shown) {
		f.Grants = []string{t.EvolutionGrant()}
	}
	if t.Target.Route == "streaming" && slices.Contains([]string{"N", "OFF", "FALSE"}, strings.ToUpper(shown["error_logging"])) {
		f.Cautions = append(f.Cautions, catalog.Caution{
			What: "error logging is off, so a rejected row is lost", Next: "run: " + t.ErrorLogging(),
		})
	}
	return f, err
}

// compareFixed is for a table whose row always has the same columns.
func (t *Table) compareFixed(
	ctx context.Context, db *sql.DB, shown map[string]string, have []catalog.Column,
) (f catalog.Finding, err error) {
	var pipe map[string]string
	if t.Target.PipeName != "" {
		if pipe, err = t.showPipe(ctx, db); err != nil {
			return f, err
		}
	}
	f.Exists = true
	// A pipe with a SELECT of its own decides what each column gets.
	if pipe == nil || strings.Contains(strings.ToUpper(pipe["definition"]), "MATCH_BY_COLUMN_NAME") {
		f = compareRow(have, t.withoutCastTypes(have), t.Target.Columns == nil, evolves(shown))
		casts, sizes := t.compareCasts(have), t.compareSizes(have)
		f.Misfits = slices.Concat(f.Misfits, casts.Misfits, sizes.Misfits, t.unusedDefaults(have))
		f.Cautions = slices.Concat(f.Cautions, casts.Cautions, sizes.Cautions)
		f.Fix, f.Alter = casts.Fix, append(t.additions(have), casts.Alter...)
	}
	if advice := recordAdvice(have, t.Columns); f.Misfits != nil && advice != "" {
		f.Fix, f.Alter = advice, nil
	}
	return f, nil
}

func (t *Table) createTable() string {
	var options string
	if t.Target.ClusterBy != nil {
		options = t.clusterBy() + " "
	}
	if t.Target.TableFormat == "iceberg" {
		options += t.icebergOptions() + " "
	}
	lines := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		lines[i] = c.Name.SQL() + " " + t.ddlType(c)
	}
	return "CREATE " + t.sqlKind() + " IF NOT EXISTS " + t.Name() + " (\n  " + strings.Join(lines, ",\n  ") + "\n) " +
		options + "ERROR_LOGGING = TRUE"
}
