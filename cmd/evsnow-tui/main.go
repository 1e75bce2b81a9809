// Evsnow-tui is the console: it runs the pipeline, and shows live where every event is.
package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/engine"
	"evsnow/tui"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := cli.Execute(ctx, newRoot())
	stop()
	os.Exit(status)
}

func newRoot() *cobra.Command {
	var options tui.Options
	root := &cobra.Command{
		Use:     "evsnow-tui",
		Short:   "Stream Event Hubs, Kafka and Solace into Snowflake, and its event tables out; and watch every event on its way",
		Args:    cobra.NoArgs,
		Version: engine.Version(),
	}
	settings := cli.SettingsFlags(root)
	root.Flags().BoolVar(&options.Demo, "demo", false, "run against local stand-ins with made-up traffic; no account is needed")
	root.Flags().BoolVar(&options.Wizard, "wizard", false, "set up a pipeline, or edit its settings")
	root.Flags().BoolVar(&options.Paused, "paused", false, "connect, but read nothing until resumed")
	root.Flags().BoolVar(&options.Attach, "attach", false, "join an evsnow run with these settings, with every control; q leaves it running")
	root.Flags().BoolVar(&options.Monitor, "monitor", false, "only watch a pipeline that runs elsewhere")
	root.Flags().StringVar(&options.Theme, "theme", "auto", "auto, dark or light")
	cli.RunFlags(root, settings, &options.Capture, &options.MetricsListen)
	root.MarkFlagsMutuallyExclusive("demo", "monitor", "smart")
	root.MarkFlagsMutuallyExclusive("demo", "monitor", "capture")
	root.MarkFlagsMutuallyExclusive("monitor", "metrics-listen")
	root.MarkFlagsMutuallyExclusive("demo", "config-file")
	root.MarkFlagsMutuallyExclusive("demo", "wizard", "monitor")
	root.MarkFlagsMutuallyExclusive("paused", "monitor")
	root.MarkFlagsMutuallyExclusive("demo", "env-file")
	for _, ofItsOwnRun := range []string{"demo", "wizard", "paused", "monitor", "capture", "metrics-listen", "smart"} {
		root.MarkFlagsMutuallyExclusive("attach", ofItsOwnRun)
	}
	root.RunE = func(c *cobra.Command, _ []string) error {
		if !slices.Contains([]string{"auto", "dark", "light"}, options.Theme) {
			return cli.UsageError("--theme must be auto, dark or light")
		}
		options.Settings = *settings
		return tui.Run(c.Context(), options)
	}
	return root
}
