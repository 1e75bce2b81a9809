//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"evsnow/engine/internal/dev/standin"
)

// ErrNoPgBouncer says that this machine has none.
var ErrNoPgBouncer = errors.New("PgBouncer is not installed")

// StartPgBouncer puts one in front of the server, in transaction mode. All its clients of a database share one session there.
func (s *Server) StartPgBouncer() (port string, stop func(), err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		return "", nil, ErrNoPgBouncer
	}
	address, err := standin.FreeAddress()
	if err != nil {
		return "", nil, err
	}
	_, port, _ = net.SplitHostPort(address)
	file := filepath.Join(s.dir, "pgbouncer-"+port)
	settings := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
		"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = %s.users\npool_mode = transaction\ndefault_pool_size = 1\n", s.Port, port, file)
	users := `"admin" "` + strings.ReplaceAll(s.Password, `"`, `""`) + `"` + "\n"
	if err := errors.Join(os.WriteFile(file+".ini", []byte(settings), 0o644), os.WriteFile(file+".users", []byte(users), 0o644)); err != nil {
		return "", nil, err
	}
	process := exec.Command(program, file+".ini")
	process.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	stop, err = standin.StartListener(process, address)
	return port, stop, err
}
