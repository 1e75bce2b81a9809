package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// fileSuffix turns a secret's variable NAME into NAME_FILE, which names a file that holds the secret.
const fileSuffix = "_FILE"

// fileVariables returns the variables that give a setting by a file. A token and a key have settings of their own for that.
func fileVariables(n *node, path string, names []string) (fileNames []string) {
	if own, _ := schema().find(path + "_file"); !n.Secret || own != nil {
		return nil
	}
	for _, name := range names {
		fileNames = append(fileNames, name+fileSuffix)
	}
	return fileNames
}

// variableOf returns the variable that gives a setting. For a secret that may be NAME_FILE, whose value is then the file's text.
func (l *loader) variableOf(n *node, path string, names []string) (variable, bool) {
	direct, isDirect := l.findVariable(names)
	named, isNamed := l.findVariable(fileVariables(n, path, names))
	switch hasBoth := isDirect && direct.value != ""; {
	case !isNamed || named.value == "" || (hasBoth && direct.layer > named.layer):
		return direct, isDirect
	case hasBoth && direct.layer == named.layer:
		l.refuse(named.from, path, fmt.Errorf("%s is set too; remove one of them", direct.from.Variable))
		return direct, true
	}
	named.from.SecretFile = localPath(l.dir, named.value)
	secret, err := readSecret(named.from.SecretFile)
	err = withoutSecret(err, named.value, named.from.SecretFile)
	if err != nil && !l.offline {
		l.refuse(named.from, path, err)
	}
	named.value = secret
	return named, err == nil
}

// ReadSecret reads the secret at a path of [Config.Values] again, from the file that its NAME_FILE variable names.
// It is empty for a secret that was given in another way.
func (c *Config) ReadSecret(path string) (Secret, error) {
	file := c.Values[path].From.SecretFile
	if file == "" {
		return "", nil
	}
	secret, err := readSecret(file)
	return Secret(secret), err
}

// readSecret leaves out the line ending that editors and echo add. Other spaces may be part of a password.
func readSecret(path string) (string, error) {
	file, err := readText(path)
	secret := strings.TrimRight(file.text, "\r\n")
	switch {
	case err != nil:
		return "", fmt.Errorf("%s %w", path, err)
	case secret == "":
		return "", fmt.Errorf("%s is empty; write the secret into it", path)
	}
	return secret, nil
}

// withoutSecret replaces an error that would quote text, if that does not look like a path. It may be the secret itself, set by mistake.
func withoutSecret(err error, text, path string) error {
	if _, noFile := os.Stat(path); err != nil && noFile != nil && !pathSyntax.MatchString(text) {
		return errors.New("names no file; give the path of one that holds the secret, or leave _FILE off the variable's name")
	}
	return err
}

// pathSyntax matches text that is clearly a path: it starts like one, has a plain folder name, or ends in an extension.
var pathSyntax = regexp.MustCompile(`^([/.~]|[A-Za-z]:\\|[a-z_-]+/)[^=;]*$|^[^=;]*\.[a-z][a-z0-9]{1,3}$`)
