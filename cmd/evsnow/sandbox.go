package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/engine/sandbox"
)

// maxPartitions is what a dedicated Event Hubs cluster allows one hub.
const maxPartitions = 1024

func (a *app) sandbox() *cobra.Command {
	var options sandbox.Options
	var faults []string
	c := a.jsonCommand("sandbox", "Run local stand-ins for the sources and Snowflake", func(ctx context.Context) error {
		if options.Partitions < 1 || options.Partitions > maxPartitions || options.Rate < 0 || options.CommitDelay <= 0 {
			return cli.UsageError(fmt.Sprintf(
				"--partitions must be from 1 to %d, --commit-delay above 0, and --rate 0 or more", maxPartitions))
		}
		script, err := readScript(faults, &options)
		if err != nil {
			return err
		}
		return a.runSandbox(ctx, options, script)
	})
	c.Long = "Run local stand-ins for the sources and Snowflake until stopped, and write an evsnow.toml\n" +
		"and a .env that point at them. The faults are:\n"
	for _, f := range sandbox.Faults() {
		c.Long += fmt.Sprintf("\n  %-17s%s", f, f.About())
	}
	c.Flags().StringVar(&options.Dir, "dir", "", "the `folder` for the files (required)")
	c.Flags().IntVar(&options.Partitions, "partitions", 4, "partitions in each hub and topic")
	c.Flags().IntVar(&options.Rate, "rate", 0, "events a second that arrive by themselves")
	c.Flags().StringSliceVar(&faults, "fault", nil,
		"a `fault` to inject now and then, or once at a time after the start, as in throttle@30s; may be repeated")
	c.Flags().DurationVar(&options.CommitDelay, "commit-delay", 500*time.Millisecond, "how long Snowflake takes to commit")
	c.Flags().Uint64Var(&options.Seed, "seed", 1, "decides the traffic and the faults' timing")
	c.Flags().BoolVar(&options.TLS, "tls", false, "use TLS, with a certificate that the .env names")
	c.Flags().StringVar(&options.S3Endpoint, "s3-endpoint", "",
		"the `URL` of a MinIO for external stages to read, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	options.S3KeyID, options.S3Secret = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	cobra.CheckErr(c.MarkFlagRequired("dir"))
	return c
}

// A timedFault is injected once, at a fixed time after the start.
type timedFault struct {
	fault sandbox.Fault
	at    time.Duration
}

// readScript returns the faults that have a time, and adds the others to options.
func readScript(faults []string, options *sandbox.Options) (script []timedFault, err error) {
	for _, text := range faults {
		name, when, timed := strings.Cut(text, "@")
		fault := sandbox.Fault(name)
		at, err := time.ParseDuration(when)
		if fault.About() == "" || (timed && err != nil) {
			return nil, cli.UsageError(fmt.Sprintf(
				"--fault %q is not one of %v, with or without a time such as @30s", text, sandbox.Faults()))
		}
		if timed {
			script = append(script, timedFault{fault, at})
		} else {
			options.Faults = append(options.Faults, fault)
		}
	}
	return script, nil
}

func (a *app) runSandbox(ctx context.Context, options sandbox.Options, script []timedFault) error {
	s, err := sandbox.Start(options)
	if err != nil {
		return err
	}
	for _, c := range script {
		defer time.AfterFunc(c.at, func() { _ = s.Inject(c.fault) }).Stop() // readScript has checked it.
	}
	flags := fmt.Sprintf("-c %s -e %s", filepath.Join(options.Dir, "evsnow.toml"), filepath.Join(options.Dir, ".env"))
	a.note("The sandbox is ready; Ctrl+C stops it. In another terminal:\n\n  evsnow send %[1]s\n  evsnow run %[1]s\n  evsnow-tui %[1]s\n\n"+
		"That is Event Hubs. The other .toml files there are for shaping, schemas and the other sources. The .env serves them all.\n", flags)

	<-ctx.Done()
	if err := s.Close(); err != nil {
		return err
	}
	counts := s.Counts()
	return a.report(map[string]any{"sources": counts}, func() {
		rows := [][]string{{"SOURCE", "PRODUCED", "LANDED", "REJECTED"}}
		for _, c := range counts {
			rows = append(rows, []string{c.Source, number(c.Produced), number(c.Landed), number(c.Rejected)})
		}
		a.table(rows)
	})
}
