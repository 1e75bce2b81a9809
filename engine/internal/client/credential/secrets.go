package credential

import (
	"cmp"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// Secrets are those of one table of the settings. A login reads them anew, so a file that holds one can be changed under a run.
type Secrets struct {
	Config *config.Config
	// Table is a path in [config.Config.Values].
	Table string
}

// Read returns the secret of a key as its file now has it, or else the one that was loaded.
func (s Secrets) Read(key string, loaded config.Secret) (string, error) {
	path := s.Table + "." + key
	now, err := s.Config.ReadSecret(path)
	if err != nil {
		// The program that renews the file may be about to write it.
		return "", &flow.Error{
			Reaction: flow.Retry, What: "the file with " + key + " cannot be read",
			Next: "Check " + s.Config.Values[path].From.Variable, Err: err,
		}
	}
	return string(cmp.Or(now, loaded)), nil
}
