package standin

import (
	"errors"
	"net"
	"os/exec"
	"sync"
	"time"
)

// StartListener starts a program, and waits until it listens on an address.
func StartListener(process *exec.Cmd, address string) (stop func(), err error) {
	if err := process.Start(); err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(func() {
		// It may have ended already, and otherwise says that it was killed.
		_, _ = process.Process.Kill(), process.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return stop, conn.Close()
		}
		if time.Now().After(deadline) {
			stop()
			return nil, errors.Join(errors.New(process.Path+" does not listen"), err)
		}
	}
}
