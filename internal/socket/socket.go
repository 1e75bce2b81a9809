// Package socket is where a run listens for the programs of its own user: a Unix socket under state_dir, which speaks HTTP.
package socket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	ending = ".sock"
	// maxPath is the longest that every system takes for a socket.
	maxPath = 103
)

// Folder is where the sockets of a state folder are. Each run has its own.
func Folder(stateDir string) string { return filepath.Join(stateDir, "sockets") }

// List returns their paths. Some may be stale: left by a run that was killed, or by one on another machine.
func List(stateDir string) (paths []string, err error) {
	entries, err := os.ReadDir(Folder(stateDir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ending) {
			paths = append(paths, filepath.Join(Folder(stateDir), entry.Name()))
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return paths, err
}

// Name is a socket's host and process, with a few letters that make it unique.
func Name(path string) string { return strings.TrimSuffix(filepath.Base(path), ending) }

// IsStale reports whether an error of [Client] means that nothing listens there.
func IsStale(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, os.ErrNotExist)
}

// Serve listens until stop is called, which ends every request and removes the socket.
func Serve(stateDir string, handler http.Handler) (path string, stop func(), err error) {
	folder := Folder(stateDir)
	// It is the folder that keeps others out, from the socket's first moment, and on every system.
	if err := cmp.Or(os.MkdirAll(folder, 0o700), os.Chmod(folder, 0o700)); err != nil {
		return "", nil, err
	}
	host, _ := os.Hostname()
	prefix := fmt.Sprintf("%.32s-", host)
	removeStale(stateDir, prefix)
	path = filepath.Join(folder, fmt.Sprintf("%s%d-%.4s%s", prefix, os.Getpid(), strings.ToLower(rand.Text()), ending))
	listener, err := byShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return "", nil, err
	}
	listener.SetUnlinkOnClose(false)
	_ = os.Chmod(path, 0o600) // Not every file system can.
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		// Junk must not reach the run's log, or a console's screen.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // It ends only at stop.
	}()
	return path, func() {
		_, _ = os.Remove(path), server.Close()
		<-done
	}, nil
}

// removeStale leaves the sockets of other machines, which refuse this one even while they are in use.
func removeStale(stateDir, prefix string) {
	// A run that has just made its socket may not be listening yet.
	const young = 2 * time.Second
	paths, _ := List(stateDir)
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || !strings.HasPrefix(Name(path), prefix) || time.Since(info.ModTime()) < young {
			continue
		}
		if conn, err := dial(context.Background(), path); err == nil {
			_ = conn.Close()
		} else if IsStale(err) {
			_ = os.Remove(path)
		}
	}
}

// Client sends every request to one socket, whatever its URL. The caller closes its idle connections.
func Client(path string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, path) }, DisableCompression: true,
	}}
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	return byShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

// byShortPath gives use another way to a path that is too long for a socket. That way lasts only for the call.
func byShortPath[T any](path string, use func(string) (T, error)) (none T, _ error) {
	if len(path) <= maxPath {
		return use(path)
	}
	folder, name := filepath.Split(path)
	if runtime.GOOS == "linux" {
		// This needs no folder that can be written, which a container may not have.
		opened, err := os.Open(folder)
		if err != nil {
			return none, err
		}
		defer func() { _ = opened.Close() }()
		return use(fmt.Sprint("/proc/self/fd/", opened.Fd(), "/", name))
	}
	temporary, err := os.MkdirTemp("/tmp", "")
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	folder, err = filepath.Abs(folder)
	if err := errors.Join(err, os.Symlink(folder, filepath.Join(temporary, "s"))); err != nil {
		return none, err
	}
	return use(filepath.Join(temporary, "s", name))
}
