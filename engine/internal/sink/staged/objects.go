package staged

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/table"
)

// tableOf returns the table with its stage and, for Snowpipe, its pipe.
func tableOf(o sink.Options) *table.Table {
	t := table.New(o)
	t.Objects = append(t.Objects, stageObject(t.Schema, t.Target))
	if t.Target.Load == "snowpipe" {
		t.Objects = append(t.Objects, pipeObject(t))
	}
	return t
}

func stageObject(s catalog.Schema, t *config.Target) catalog.Object {
	create := "CREATE STAGE IF NOT EXISTS " + s.Qualify(t.Stage())
	privileges, url := "READ, WRITE", ""
	integration := cmp.Or(t.S3.StorageIntegration, "YOUR_INTEGRATION").SQL()
	if t.Route == "s3" {
		privileges, url = "USAGE", "s3://"+t.S3.Bucket+"/"+t.S3.Prefix
		create += " URL = " + snowflake.Text(url) + " STORAGE_INTEGRATION = " + integration
	}
	o := s.Object("stage", t.Stage(), create, privileges)
	if t.Route == "s3" {
		o.Prerequisites = []string{s.Grant("USAGE ON INTEGRATION " + integration)}
	}
	if t.Route == "s3" && t.S3.StorageIntegration == "" {
		o.CannotCreate = &flow.Error{
			What: "the stage " + o.Name + " does not exist, and nothing says how Snowflake may read the bucket",
			Next: "Set s3.storage_integration, or name an external stage on " + url + " with stage_name. If it exists, it needs: " + o.Grants[0],
		}
	}
	o.Find = func(ctx context.Context, db *sql.DB) (catalog.Finding, error) {
		shown, err := catalog.Show(ctx, db, "STAGES", t.Stage(), "IN SCHEMA "+s.SQL())
		f := catalog.Finding{Exists: shown != nil}
		// A store other than AWS has a scheme of its own.
		location := func(url string) string {
			_, rest, _ := strings.Cut(url, "://")
			return strings.TrimSuffix(rest, "/")
		}
		if f.Exists && location(shown["url"]) != location(url) {
			have, want := cmp.Or(shown["url"], "Snowflake"), cmp.Or(url, "Snowflake")
			f.Misfits = []string{fmt.Sprintf("its files are in %s, and not in %s", have, want)}
		}
		return f, err
	}
	return o
}

func pipeObject(t *table.Table) catalog.Object {
	stage := t.Target.Stage()
	from := snowflake.Text("@"+t.Qualify(stage)) + "\n  " + snowflake.FileOptions
	return t.PipeObject(from, "OPERATE, MONITOR", func(definition string) (f catalog.Finding) {
		unquoted := strings.NewReplacer(`'`, "", `"`, "", `\`, "")
		if !strings.Contains(unquoted.Replace(strings.ToUpper(definition)), unquoted.Replace(strings.ToUpper(stage.Stored()))) {
			f.Misfits = []string{"it does not read the stage " + stage.Stored()}
		}
		return f
	})
}
