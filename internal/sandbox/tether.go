package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"interlock.dev/interlock/internal/text"
)

// A tether ties programs and their directory to the life of this process.
//
// Deferred calls do not run after a test timeout or kill -9, and macOS has no
// parent-death signal. But the kernel always closes our files. So beside each program a shell
// waits for the end of a FIFO that only we hold open for writing, and then kills the program.
type tether struct {
	dir      string
	lifeline *os.File

	janitor      *exec.Cmd // removes dir at the end of its input
	janitorInput io.Closer
}

// launcher becomes the program, which must lead a process group. The watcher is in that group,
// so the group's ID cannot have been reused by the time it is killed.
const launcher = `#!/bin/sh
# Being a writer for a moment keeps the open from blocking if the parent is dead already.
exec 4<>%[1]s 3<%[1]s 4>&-
(trap '' TERM; read -r _ <&3; kill -s KILL -- -$$) >/dev/null 2>&1 &
exec %[2]s "$@" 3<&-
`

// janitor tries twice because a program that is being killed may still create a file.
const janitor = `read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`

func newTether() (*tether, error) {
	dir, err := os.MkdirTemp("", "interlock-sandbox-")
	if err != nil {
		return nil, err
	}
	t := &tether{dir: dir, janitor: exec.Command("/bin/sh", "-c", janitor, "janitor", dir)}
	if err := t.start(); err != nil {
		t.cut()
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return t, nil
}

func (t *tether) start() (err error) {
	fifo := filepath.Join(t.dir, "lifeline")
	if err := makeFIFO(fifo); err != nil {
		return fmt.Errorf("creating FIFO %s: %w", fifo, err)
	}
	if t.lifeline, err = os.OpenFile(fifo, os.O_RDWR, 0); err != nil {
		return err
	}
	if t.janitorInput, err = t.janitor.StdinPipe(); err != nil {
		return err
	}
	t.janitor.SysProcAttr = ownProcessGroup() // out of the reach of Ctrl-C
	return t.janitor.Start()
}

// wrap returns a script that runs program until the tether is cut.
func (t *tether) wrap(program string) (string, error) {
	dir, err := os.MkdirTemp(t.dir, "launcher-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(program))
	script := fmt.Appendf(nil, launcher, text.ShellWord(t.lifeline.Name()), text.ShellWord(program))

	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, script, 0o700)
}

func (t *tether) cut() {
	_ = t.lifeline.Close()
}

func (t *tether) removeDir() {
	_ = t.janitorInput.Close()
	_ = t.janitor.Wait()
}
