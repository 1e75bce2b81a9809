//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readFile(path ...string) string { return string(must(os.ReadFile(filepath.Join(path...)))) }

// filesUnder returns the paths that end in a suffix.
func filesUnder(root, suffix string) (paths []string) {
	must(0, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// lineLike matches a line of output, with any text for each … and any spacing.
func lineLike(shown string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.Join(strings.Fields(shown), " "))
	return regexp.MustCompile("(?m)^ *" + strings.NewReplacer(" ", " +", "…", ".*").Replace(pattern) + " *$")
}

// An sh block is run, toml is the settings, diff changes them, and text is in the output of the last commands.
func TestTheTutorialDoesWhatItSays(t *testing.T) {
	t.Parallel()
	blocks := fencedBlock.FindAllStringSubmatch(readFile(checkout, "docs", "tutorial.md"), -1)
	r := &rig{t: t, dir: t.TempDir()}
	box := r.spawn(strings.Fields(blocks[0][2])[1:]...)
	eventually(t, "the sandbox is ready", func() bool { return strings.Contains(box.stdout.String()+box.stderr.String(), "is ready") })
	var printed string
	for i, block := range blocks {
		switch kind, text := block[1], block[2]; {
		case i == 0:
		case kind == "toml":
			r.write("config/evsnow.toml", text)
		case kind == "diff":
			removed, added, _ := strings.Cut(text[1:], "\n+")
			r.write("config/evsnow.toml", strings.Replace(readFile(r.dir, "config", "evsnow.toml"), removed, strings.ReplaceAll(added, "\n+", "\n"), 1))
		case kind == "sh":
			shell := exec.Command("sh", "-ec", text)
			shell.Dir, shell.Env = r.dir, []string{"PATH=" + binDir, "HOME=" + r.dir}
			out, err := shell.CombinedOutput()
			if printed = string(out); (err != nil) != strings.Contains(blocks[i+1][2], "FAILED") {
				t.Fatalf("%s: %v\n%s", text, err, out)
			}
		default:
			for line := range strings.Lines(text) {
				if !lineLike(line).MatchString(printed) {
					t.Errorf("no %q in:\n%s", line, printed)
				}
			}
		}
	}
}

func TestEachMessageInTroubleshootingIsOneOfOurs(t *testing.T) {
	t.Parallel()
	var code strings.Builder
	for _, path := range filesUnder(filepath.Join(checkout, "engine"), ".go") {
		if !strings.Contains(path, "/dev/") {
			code.WriteString(readFile(path))
		}
	}
	_, page, _ := strings.Cut(readFile(checkout, "docs", "troubleshooting.md"), "## By message")
	cells := regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(page, -1)
	if len(cells) < 20 {
		t.Fatalf("only %d rows were understood", len(cells))
	}
	for _, cell := range cells {
		for _, part := range regexp.MustCompile("`, `|…").Split(cell[1], -1) {
			if !strings.Contains(code.String(), part) {
				t.Errorf("no message has %q", part)
			}
		}
	}
}

var link, notInAnchors = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`), regexp.MustCompile(`[^\w\n# -]`)

func TestEachLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range append(filesUnder(filepath.Join(checkout, "docs"), ".md"), filepath.Join(checkout, "README.md")) {
		for _, found := range link.FindAllStringSubmatch(fencedBlock.ReplaceAllString(readFile(page), ""), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" {
				anchors := strings.NewReplacer("# ", "#", " ", "-").Replace(notInAnchors.ReplaceAllString(strings.ToLower(readFile(target)), ""))
				if !strings.Contains(anchors, found[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", page, target, found[2])
				}
			}
		}
	}
}
