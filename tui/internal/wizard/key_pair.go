package wizard

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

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
