package sandbox

import (
	"errors"
	"os"
	"syscall"
)

var errPlatform = errors.New("the demo and the sandbox do not run on Windows, for which Kubernetes publishes no API server; use Interlock's Linux build in WSL")

func tryLock(*os.File) error { return errPlatform }

func makeFIFO(string) error { return errPlatform }

func ownProcessGroup() *syscall.SysProcAttr { return nil }
