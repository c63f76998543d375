package hookcmd

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/cli/cmdutil"
)

const (
	maxTail  = 1 << 20
	maxInput = 16 << 20
	// outputLingers is how long a process that the command has left behind may keep its output open.
	outputLingers = 5 * time.Second
)

// command is a program that can be run again with the same input.
type command struct {
	genericiooptions.IOStreams
	args []string
	// input is nil for a terminal, which the program gets as it is.
	input *recordedInput
}

// commandExit is the failure of the command itself.
type commandExit struct {
	error
	code int
}

func newCommand(streams genericiooptions.IOStreams, args []string) command {
	c := command{IOStreams: streams, args: args}
	if file, ok := streams.In.(*os.File); streams.In != nil && (!ok || !term.IsTerminal(int(file.Fd()))) {
		c.input = &recordedInput{source: streams.In}
	}
	return c
}

// run passes on the program's streams and our signals, and returns the end of its output.
func (c command) run() (output string, err error) {
	var stdout, stderr tail
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = io.MultiWriter(&stdout, c.Out), io.MultiWriter(&stderr, c.ErrOut), outputLingers
	// With a pipe of our own, Wait does not wait for an input that never ends.
	var stdin io.WriteCloser
	if c.input == nil {
		cmd.Stdin = c.In
	} else if stdin, err = cmd.StdinPipe(); err != nil {
		return "", err
	}

	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return "", cmdutil.Usagef("cannot run the command: %w", err)
	}
	if stdin != nil {
		go c.input.copyTo(stdin)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for signalled := false; ; {
		select {
		case s := <-signals:
			signalled = true
			_ = cmd.Process.Signal(s) // it may have ended
		case err := <-done:
			if !signalled { // else it is not to be repeated, whatever it has printed
				output = stdout.String() + "\n" + stderr.String()
			}
			return output, c.failure(cmd.ProcessState, err)
		}
	}
}

// failure has the exit code that a shell would give.
func (c command) failure(state *os.ProcessState, err error) error {
	if state == nil {
		return err
	} else if state.Success() {
		return nil
	}
	code := state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	return commandExit{fmt.Errorf("%s ended with %s", c.args[0], state), code}
}

func (c command) checkRepeatable() error {
	if c.input != nil && len(c.input.recorded()) > maxInput {
		return cmdutil.Usagef("cannot repeat %s, since its standard input has more than %d MiB; have it read a file instead", c.args[0], maxInput>>20)
	}
	return nil
}

// tail keeps the last maxTail bytes.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.kept = append(t.kept, p...); len(t.kept) > 2*maxTail {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-maxTail:]...)
	}
	return len(p), nil
}

func (t *tail) String() string { return string(t.kept[max(0, len(t.kept)-maxTail):]) }

// recordedInput gives each try of a command the same input, as `kubectl apply -f -` needs.
type recordedInput struct {
	source io.Reader
	// reading is held by the copy that reads source. That of an earlier try ends only once its read returns.
	reading sync.Mutex

	mu   sync.Mutex
	kept []byte
}

// copyTo writes all the input so far, and then the rest as it comes. It ends early if the command does.
func (in *recordedInput) copyTo(w io.WriteCloser) {
	defer w.Close()
	first := in.recorded()
	if _, err := w.Write(first); err != nil {
		return
	}
	in.reading.Lock()
	defer in.reading.Unlock()
	if _, err := w.Write(in.recorded()[len(first):]); err == nil {
		_, _ = io.Copy(w, io.TeeReader(in.source, in))
	}
}

func (in *recordedInput) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.kept) <= maxInput {
		in.kept = append(in.kept, p...)
	}
	return len(p), nil
}

func (in *recordedInput) recorded() []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.kept
}
