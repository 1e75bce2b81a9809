// Package task writes the SQL that has Snowflake run the export of an event table, on a schedule, in Snowpark Container Services.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"evsnow/config"
)

// A Step is a statement. Its comment may ask a person to do something.
type Step struct {
	Comment string `json:"comment,omitempty"`
	SQL     string `json:"sql"`
}

// A Plan is for one mapping.
type Plan struct {
	Mapping string `json:"mapping"`
	Steps   []Step `json:"steps"`
	// Settings is the job's TOML, and Specification its YAML. The steps have both.
	Settings      string `json:"settings"`
	Specification string `json:"specification"`
}

// Plans returns one for each mapping that exports an event table. version is the image's tag.
func Plans(cfg *config.Config, version string) (plans []Plan, _ error) {
	for _, r := range cfg.Routes {
		if r.EventTable == nil {
			continue
		}
		j, err := newJob(cfg, r, version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Name, err)
		}
		plans = append(plans, Plan{Mapping: r.Name, Steps: j.steps(), Settings: j.settings, Specification: j.specification()})
	}
	if plans == nil {
		return nil, errors.New("no mapping exports an event table, and only such a one can run as a task")
	}
	return plans, nil
}

const pool = `"EVSNOW_POOL"`

// object names one beside the stream.
func (j *job) object(suffix string) string {
	database, schema, stream := j.route.EventTable.Stream.Parts()
	return database.SQL() + "." + schema.SQL() + "." + stream.With("_EVSNOW_"+suffix).SQL()
}

var inQuotes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func literal(text string) string { return "'" + inQuotes.Replace(text) + "'" }

func (j *job) steps() []Step {
	r := j.route
	database, schema, stream := r.EventTable.Stream.Parts()
	inSchema, integration := database.SQL()+"."+schema.SQL(), stream.With("_EVSNOW_ACCESS").SQL()
	role := "YOUR_ROLE"
	if !slices.Contains([]string{"", "ACCOUNTADMIN", "SECURITYADMIN", "ORGADMIN"}, r.Connection.Role.Stored()) {
		role = r.Connection.Role.SQL()
	}
	steps := []Step{
		{"First run evsnow apply, for the stream and its scratch table. Then, as an administrator:", "USE ROLE ACCOUNTADMIN"},
		{"The machine that the job runs on. It costs credits until it is suspended.",
			"CREATE COMPUTE POOL IF NOT EXISTS " + pool + " MIN_NODES = 1 MAX_NODES = 1 INSTANCE_FAMILY = CPU_X64_XS AUTO_SUSPEND_SECS = 60"},
		{"The way out to Kafka. Add every broker that the cluster advertises, not only these first ones.",
			"CREATE NETWORK RULE IF NOT EXISTS " + j.object("HOSTS") + " MODE = EGRESS TYPE = HOST_PORT VALUE_LIST = (" + j.hosts() + ")"},
		{"", "CREATE EXTERNAL ACCESS INTEGRATION IF NOT EXISTS " + integration +
			" ALLOWED_NETWORK_RULES = (" + j.object("HOSTS") + ") ENABLED = TRUE"},
		{"The role that owns the job needs the grants of evsnow plan too. It must not be an administrator's.",
			"GRANT USAGE ON COMPUTE POOL " + pool + " TO ROLE " + role},
		{"", "GRANT USAGE ON INTEGRATION " + integration + " TO ROLE " + role},
		{"", "GRANT EXECUTE TASK, EXECUTE MANAGED TASK ON ACCOUNT TO ROLE " + role},
		{"", "GRANT CREATE IMAGE REPOSITORY, CREATE SECRET, CREATE SERVICE, CREATE TASK ON SCHEMA " + inSchema + " TO ROLE " + role},
		{"", "USE ROLE " + role},
		{"", "CREATE IMAGE REPOSITORY IF NOT EXISTS " + inSchema + "." + repository},
		{"Build the image for linux/amd64 with make image, and push it as evsnow:" + j.tag + " to the repository_url that this shows.",
			"SHOW IMAGE REPOSITORIES LIKE '" + repository + "' IN SCHEMA " + inSchema},
		{"The settings. They have no secret, but this is how a container gets a file.", j.createSecret(settingsSecret, j.settings)},
	}
	for _, m := range j.mounts {
		steps = append(steps, Step{
			"Put " + m.holds + " in place of the dots. Later, only ALTER SECRET changes it.", j.createSecret(m.secret, "..."),
		})
	}
	return append(steps,
		Step{"It looks every 5 minutes, and starts the job only if the stream has rows.", "CREATE TASK IF NOT EXISTS " + j.object("TASK") +
			"\n  SCHEDULE = '5 MINUTES'\n  WHEN SYSTEM$STREAM_HAS_DATA(" + literal(r.EventTable.Stream.SQL()) + ")\n" +
			"AS EXECUTE JOB SERVICE\n  IN COMPUTE POOL " + pool + "\n  EXTERNAL_ACCESS_INTEGRATIONS = (" + integration + ")\n" +
			"  FROM SPECIFICATION $$\n" + j.specification() + "$$"},
		Step{"Stop any other run of this mapping first.", "ALTER TASK " + j.object("TASK") + " RESUME"})
}

func (j *job) createSecret(suffix, text string) string {
	return "CREATE SECRET IF NOT EXISTS " + j.object(suffix) + " TYPE = GENERIC_STRING SECRET_STRING = " + literal(text)
}

func (j *job) hosts() string {
	hosts := slices.Clone(j.route.OTLP.Brokers)
	if u, err := url.Parse(j.route.OTLP.OAuthTokenURL); err == nil && u.Host != "" {
		hosts = append(hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443")))
	}
	for i, host := range hosts {
		hosts[i] = literal(host)
	}
	return strings.Join(hosts, ", ")
}
