//go:build unix

// Package rabbitmq starts a real RabbitMQ with its AMQP 1.0 plugin, on loopback ports only, for the tests and the benchmarks.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/standin"
	"evsnow/engine/internal/standin/queues"
)

// program is Debian's, without the wrapper that would run it as the system's user.
const program = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// ErrNotInstalled says that this machine has no RabbitMQ.
var ErrNotInstalled = errors.New("RabbitMQ is not installed")

// A Server takes the same user and password as the stand-in, and makes any queue that a link names.
type Server struct {
	URL string

	dir           string
	env           []string
	names, broker *exec.Cmd
}

// Start makes a new node in a temporary folder.
func Start() (s *Server, err error) {
	if _, err := os.Stat(program); err != nil {
		return nil, ErrNotInstalled
	}
	var ports [3]string
	for i := range ports {
		address, err := standin.FreeAddress()
		if err != nil {
			return nil, err
		}
		_, ports[i], _ = net.SplitHostPort(address) // It is a listener's.
	}
	s = &Server{URL: "amqp://127.0.0.1:" + ports[0]}
	if s.dir, err = os.MkdirTemp("", "evsnow-rabbitmq-"); err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(s.dir, name) }
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + ports[1], "RABBITMQ_DIST_PORT=" + ports[2],
		"RABBITMQ_NODENAME=evsnow@localhost", "RABBITMQ_CONF_ENV_FILE=" + in("none"), "RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"),
		"RABBITMQ_MNESIA_BASE=" + in("data"), "RABBITMQ_LOG_BASE=" + in("log"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
	}
	settings := fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%s\ndistribution.listener.interface = 127.0.0.1\ndefault_user = %s\ndefault_pass = %s\n", ports[0], queues.User, queues.Password)
	// Its own, or Erlang would leave one running as a daemon.
	s.names = s.command("epmd")
	if err = errors.Join(os.WriteFile(in("rabbitmq.conf"), []byte(settings), 0o600), os.WriteFile(in("plugins"), []byte("[rabbitmq_amqp1_0]."), 0o600), s.names.Start()); err == nil {
		err = s.boot()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) command(program string) *exec.Cmd {
	c := exec.Command(program)
	c.Dir, c.Env, c.SysProcAttr = s.dir, s.env, &syscall.SysProcAttr{Setpgid: true}
	return c
}

func (s *Server) boot() error {
	if s.broker = s.command(program); s.broker.Start() != nil {
		return errors.New("RabbitMQ cannot be started")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		conn, err := amqp.Dial(ctx, s.URL, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(queues.User, queues.Password)})
		if err == nil {
			return conn.Close()
		}
		if ctx.Err() != nil {
			return fmt.Errorf("RabbitMQ did not start: %w", err)
		}
	}
}

func kill(c *exec.Cmd) {
	if c != nil && c.Process != nil {
		// Its whole group, since the program is a script. It may have ended already.
		_, _ = syscall.Kill(-c.Process.Pid, syscall.SIGKILL), c.Wait()
	}
}

// Restart stops the broker, and starts it again on what it had stored. Killed, it would itself lose messages that it has just confirmed.
func (s *Server) Restart() error {
	if err := s.broker.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	_ = s.broker.Wait() // However it ended, the next start shows whether it can go on.
	return s.boot()
}

// Close stops the node, and removes its files.
func (s *Server) Close() error {
	kill(s.broker)
	kill(s.names)
	return os.RemoveAll(s.dir)
}
