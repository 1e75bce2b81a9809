// Dist builds both programs for some platforms, and packs an archive for each. Run it with `make dist`.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	version = flag.String("version", "dev", "goes into the archives' names")
	ldflags = flag.String("ldflags", "", "for go build")
	pgo     = flag.String("pgo", "off", "for go build")
	out     = flag.String("out", "dist", "the folder for the archives")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	check(os.MkdirAll(*out, 0o755))
	var sums []byte
	for _, platform := range flag.Args() {
		name, archive := pack(platform)
		check(os.WriteFile(filepath.Join(*out, name), archive, 0o644))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(*out, name))
	}
	check(os.WriteFile(filepath.Join(*out, "checksums.txt"), sums, 0o644))
}

func pack(platform string) (name string, content []byte) {
	system, arch, _ := strings.Cut(platform, "/")
	root, err := os.MkdirTemp("", "evsnow-dist-")
	check(err)
	defer func() { check(os.RemoveAll(root)) }()
	name = strings.Join([]string{"evsnow", *version, system, arch}, "_")
	dir := filepath.Join(root, name)

	build := exec.Command("go", "build", "-trimpath", "-pgo", *pgo, "-ldflags", *ldflags, "-o", dir+"/", "./cmd/evsnow", "./cmd/evsnow-tui")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	check(build.Run())
	check(os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")))
	for _, file := range []string{"README.md", "LICENSE", "config/evsnow.example.toml", "config/example.env"} {
		text, err := os.ReadFile(file)
		to := filepath.Join(dir, file)
		check(errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, text, 0o644)))
	}

	var archive bytes.Buffer
	if system == "windows" {
		w := zip.NewWriter(&archive)
		check(errors.Join(w.AddFS(os.DirFS(root)), w.Close()))
		return name + ".zip", archive.Bytes()
	}
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	check(errors.Join(w.AddFS(os.DirFS(root)), w.Close(), compressed.Close()))
	return name + ".tar.gz", archive.Bytes()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
