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

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

const connection = "snowflake_connection"

// A probe tries some settings before they are saved, and says in a few words what it has found.
type probe func(context.Context, *config.Config) (string, error)

func probeSource(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return ops.ProbeSource(ctx, cfg, keyOf(path))
	}
}

func probeTarget(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return ops.ProbeTarget(ctx, cfg, keyOf(path))
	}
}

func probeLogin(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return fmt.Sprint("logged in as ", cfg.Values[path+".user"].Value), ops.ProbeSnowflake(ctx, cfg, keyOf(path))
	}
}

// withSettings returns a task's work, which gets the settings as they are at this moment.
func withSettings[T any](w *wizard, work func(context.Context, *config.Config) (T, error)) func(context.Context) (T, error) {
	cfg := w.config
	return func(ctx context.Context) (none T, _ error) {
		if err := cfg.Export(); err != nil {
			return none, err
		}
		return work(ctx, cfg)
	}
}

func (f *form) done() *row {
	return button("Done", "Nothing is written until you review and save.", func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		return ui.Pop(f)
	})
}

// test returns a button that tries what the form holds.
func (f *form) test(help string, try probe) *row {
	return button("Test the connection", help, func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		return f.check.Start(withSettings(f.w, try))
	})
}

func (f *form) testSource(path string) *row {
	return f.test("Logs in, and looks at what is there. It reads no event.", probeSource(path))
}

func (f *form) testTarget(path string) *row {
	return f.test("Logs in, and looks for the topics. It sends nothing.", probeTarget(path))
}

func (f *form) testConnection(path string) *row {
	return f.test("Logs in. It wakes no warehouse.", probeLogin(path))
}

// keyButtons offer to make a key while there is none, and afterwards to show its statement again.
func (f *form) keyButtons() []*row {
	const path = connection + ".private_key_file"
	noToken := f.w.unset(connection + ".token")
	show := func() tea.Cmd {
		c := f.w.config.Snowflake
		statement, err := c.KeyStatement()
		switch {
		case c.User == "":
			return ui.Flash(ui.Warn, "Enter the user first: the statement names it.")
		case err != nil:
			return ui.Flash(ui.Bad, err.Error())
		}
		return ui.Push(keyPage(c.PrivateKeyFile, statement))
	}
	showing := button("Show the statement for this key", "The ALTER USER statement that gives the user its public key.", show)
	const help = "Writes a new private key, encrypted if a key password is set. An administrator must then give its public half to the user."
	making := button("Make a key pair", help, func() tea.Cmd {
		name, err := f.w.newKey()
		if err == nil {
			err = f.w.set(path, name)
		}
		if err != nil {
			return ui.Flash(ui.Bad, "No key was made: "+err.Error())
		}
		f.selected = showing
		f.sync()
		return show()
	})
	return []*row{
		making.when(func() bool { return noToken() && f.w.config.Snowflake.PrivateKeyFile == "" }),
		showing.when(func() bool { return f.w.config.Snowflake.PrivateKeyFile != "" }),
	}
}

// newKey writes the file now, since its statement may be run before anything is saved.
func (w *wizard) newKey() (name string, err error) {
	for n := 1; ; n++ {
		name = "snowflake_key.p8"
		if n > 1 {
			name = fmt.Sprintf("snowflake_key_%d.p8", n)
		}
		err = config.NewKey(filepath.Join(w.host.Settings.Dir, name), w.config.Snowflake.PrivateKeyPassword)
		if !errors.Is(err, fs.ErrExist) {
			return name, err
		}
	}
}

func keyPage(path, statement string) *ui.Page {
	warning := gitWarning(path)
	page := &ui.Page{Title: "The public key", Bare: true, Content: func(width int) []string {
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
