//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

// A grantedRoute has events waiting. Its schemas exist, but none of its other objects.
type grantedRoute struct {
	*rig
	wantDelivered func()
	// grow adds a topic, for which a run must make the objects. It is nil for other sources.
	grow func()
}

func grantedHub(env map[string]string) func(testing.TB) grantedRoute {
	return func(t testing.TB) grantedRoute {
		r := newRig(t, setup{env: env})
		r.env["SNOWFLAKE_1_TABLE"] = "new"
		r.Snow.Exec("CREATE DATABASE IF NOT EXISTS CONTROL")
		r.produce(2)
		return grantedRoute{rig: r, wantDelivered: func() {
			r.table = r.Snow.Tables("DB", "PUBLIC")["NEW"]
			r.awaitRows(2)
		}}
	}
}

func grantedKafka(route string) func(testing.TB) grantedRoute {
	return func(t testing.TB) grantedRoute {
		k := newKafkaRig(t, route, snow.Options{})
		k.Snow.Exec("CREATE DATABASE IF NOT EXISTS RAW", "CREATE SCHEMA IF NOT EXISTS RAW.KAFKA")
		k.fill("shop.a", 1)
		return grantedRoute{k.rig, k.wantDelivered, func() { k.fill("shop.b", 1) }}
	}
}

var grantedRoutes = map[string]func(testing.TB) grantedRoute{
	"hub, by default":  grantedHub(map[string]string{"CONTROL_TABLE_BACKEND": "snowflake"}),
	"hub, by own pipe": grantedHub(map[string]string{"SNOWFLAKE_PIPE_NAME": "p", "SNOWFLAKE_CHANNEL_MODE": "elastic"}),
	"hub, to Iceberg":  grantedHub(map[string]string{"SNOWFLAKE_1_TABLE_FORMAT": "iceberg", "SNOWFLAKE_1_EXTERNAL_VOLUME": "v"}),
	"hub, auto":        grantedHub(map[string]string{"SNOWFLAKE_1_AUTO_COLUMNS": "true"}),
	"Kafka, named":     grantedKafka("named"),
	"Kafka, copy":      grantedKafka("copy"),
	"Kafka, snowpipe":  grantedKafka("snowpipe"),
	"Kafka, s3":        grantedKafka("s3 copy"),
	"queue": func(t testing.TB) grantedRoute {
		q := newQueueRig(t, "named", queues.Options{})
		q.Snow.DropTable("DB", "PUBLIC", "MESSAGES")
		q.fill(2)
		return grantedRoute{rig: q.rig, wantDelivered: func() {
			q.table = q.Snow.Tables("DB", "PUBLIC")["MESSAGES"]
			q.awaitRows(2)
		}}
	},
	"event table": func(t testing.TB) grantedRoute {
		x := newExportRigWithoutStream(t, snow.Options{})
		return grantedRoute{rig: x.rig, wantDelivered: func() {
			x.stream = x.Snow.Stream("OBS", "PUBLIC", "EVENTS_STREAM")
			x.emitCalls(1)
			x.catchUp()
			x.wantExported(1)
		}}
	},
}

var grantSyntax = regexp.MustCompile(`^GRANT (.*?)( ON .*)$`)

// oneByOne gives each privilege a statement of its own.
func oneByOne(statements []string) (single []string) {
	for _, statement := range statements {
		m := grantSyntax.FindStringSubmatch(statement)
		if m == nil {
			single = append(single, statement)
			continue
		}
		for privilege := range strings.SplitSeq(m[1], ", ") {
			single = append(single, "GRANT "+privilege+m[2])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(single)))
}

// names reports whether a text has a statement, or one that grants its privilege together with others.
func names(text, statement string) bool {
	m := grantSyntax.FindStringSubmatch(statement)
	if m == nil {
		return strings.Contains(text, statement)
	}
	return regexp.MustCompile(`GRANT ([A-Z ]+, )*` + m[1] + `(, [A-Z ]+)*` + regexp.QuoteMeta(m[2])).MatchString(text)
}

// advice is all that apply, doctor and a run have to say. It stops at the first of them that names a statement.
func (r *rig) advice(statement string) (text string) {
	for _, step := range must(ops.Apply(r.t.Context(), r.config())).Steps {
		text += step.Error + " " + step.Fix + "\n"
	}
	if !names(text, statement) {
		must(0, ops.Doctor(r.t.Context(), r.config(), func(c ops.Check) { text += c.Detail + " " + c.Fix + "\n" }))
	}
	if !names(text, statement) {
		text += fmt.Sprint(r.startWith(engine.Options{UntilCaughtUp: true}).wait())
	}
	return text
}

// There are two ways to set up. Either the role makes the objects, or an administrator runs the plan, and the role only uses them.
func TestThePrintedGrantsSufficeAndEachIsNamedWhenItIsMissing(t *testing.T) {
	t.Parallel()
	for _, route := range slices.Sorted(maps.Keys(grantedRoutes)) {
		for _, maker := range []string{"role", "administrator"} {
			// prepare gives the role all that is printed but for one statement, and returns all that is printed.
			prepare := func(t *testing.T, without string) (grantedRoute, []string) {
				r := grantedRoutes[route](alreadyParallel{t})
				plan := must(ops.MakePlan(t.Context(), r.config()))
				printed := plan.ApplyGrants["snowflake"]
				if maker == "administrator" {
					printed = plan.Grants["snowflake"]
					for _, step := range plan.Steps {
						if step.State == ops.Missing {
							r.Snow.Exec(step.SQL)
						}
					}
				}
				if r.grow != nil {
					r.grow()
				}
				r.Snow.RevokeAll()
				printed = oneByOne(printed)
				r.Snow.Exec(slices.DeleteFunc(slices.Clone(printed), func(s string) bool { return s == without })...)
				return r, printed
			}
			t.Run(route+", made by the "+maker, func(t *testing.T) {
				t.Parallel()
				r, printed := prepare(t, "")
				if plan := must(ops.Apply(t.Context(), r.config())); !plan.OK() {
					t.Fatalf("with %q: %+v", printed, plan.Steps)
				}
				must(0, ops.Doctor(t.Context(), r.config(), func(c ops.Check) {
					if strings.Contains(c.Fix, "GRANT") || c.Verdict == ops.Failed {
						t.Errorf("%+v", c)
					}
				}))
				r.catchUp()
				r.wantDelivered()
				for _, statement := range printed {
					t.Run(statement, func(t *testing.T) {
						r, _ := prepare(t, statement)
						if text := r.advice(statement); !names(text, statement) {
							t.Errorf("it is not named in:\n%s", text)
						}
					})
				}
			})
		}
	}
}
