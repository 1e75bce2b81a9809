package wizard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

const connection = "snowflake_connection"

// test returns a button that tries what the form holds, before anything is saved.
func (f *form) test(help string, probe func(context.Context, *config.Config) (string, error)) *row {
	return button("Test the connection", help, func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		cfg := f.w.config
		return f.check.Start(func(ctx context.Context) (string, error) {
			if err := cfg.Export(); err != nil {
				return "", err
			}
			return probe(ctx, cfg)
		})
	})
}

func (f *form) testSource(path string) *row {
	return f.test("Logs in and lists the partitions. It reads no event.", func(ctx context.Context, cfg *config.Config) (string, error) {
		const listed = 32
		partitions, err := ops.ProbeSource(ctx, cfg, keyOf(path))
		return fmt.Sprintf("it has %s: %s", ui.Count(len(partitions), "partition"), strings.Join(partitions[:min(len(partitions), listed)], ", ")), err
	})
}

func (f *form) testConnection() *row {
	return f.test("Logs in. It wakes no warehouse.", func(ctx context.Context, cfg *config.Config) (string, error) {
		return "logged in as " + cfg.Snowflake.User, ops.ProbeSnowflake(ctx, cfg, &cfg.Snowflake)
	})
}

func (f *form) makeKeyPair() *row {
	const help = "Writes a new private key, encrypted if a password is given above, and shows the statement that gives the user its public key."
	return button("Make a key pair", help, func() tea.Cmd {
		c := f.w.config.Snowflake
		if c.User == "" {
			return ui.Flash(ui.Warn, "Enter the user first: the statement names it.")
		}
		// The file is written now, since the statement may be run before anything is saved.
		name, statement, err := "snowflake_key.p8", "", fs.ErrExist
		for n := 1; errors.Is(err, fs.ErrExist); n++ {
			if n > 1 {
				name = fmt.Sprintf("snowflake_key_%d.p8", n)
			}
			statement, err = config.NewKeyPair(filepath.Join(f.w.options.Dir, name), c.PrivateKeyPassword, c.User)
		}
		if err == nil {
			err = f.w.set(connection+".private_key_file", name)
		}
		if err != nil {
			return ui.Flash(ui.Bad, "No key was made: "+err.Error())
		}
		f.sync()
		return ui.Push(keyPage(filepath.Join(f.w.options.Dir, name), statement))
	})
}

func keyPage(path, statement string) *ui.Page {
	warning := gitWarning(path)
	page := &ui.Page{Title: "A new key pair", Bare: true, Content: func(width int) []string {
		return slices.Concat(
			ui.Wrap(ui.Plain, "The private key is in "+path+". Have an administrator run this in Snowflake. "+
				"It replaces the user's key; to keep that one too, write RSA_PUBLIC_KEY_2.", width),
			[]string{""}, ui.Wrap(ui.Accent, statement, width), []string{""}, ui.Wrap(ui.Warn, warning, width),
		)
	}}
	page.Actions = func() []ui.Key {
		return []ui.Key{ui.On("copy the statement", "copy the statement", func() tea.Cmd { return ui.Send(ui.CopyMsg(statement)) }, "y")}
	}
	return page
}

// gitWarning is empty unless the file is in a repository that does not ignore it.
func gitWarning(path string) string {
	check := exec.Command("git", "check-ignore", "--quiet", "--", filepath.Base(path))
	check.Dir = cmp.Or(filepath.Dir(path), ".")
	if exit, ok := errors.AsType[*exec.ExitError](check.Run()); ok && exit.ExitCode() == 1 {
		return "git would commit " + path + ", which holds secrets. Add it to .gitignore."
	}
	return ""
}
