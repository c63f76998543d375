//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// errPlatform says why the sandbox cannot run on this operating system. Here it can.
var errPlatform error

// tryLock fails with EWOULDBLOCK if another process has the lock.
func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

func makeFIFO(path string) error { return syscall.Mkfifo(path, 0o600) }

func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
