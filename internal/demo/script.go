package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/examples"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/loopback"
	"interlock.dev/interlock/internal/text"
)

// stepTimeout ends a step that hangs. A held kubectl would otherwise keep trying for minutes.
const stepTimeout = time.Minute

// script runs the commands of scenarios. After the first error every step does nothing,
// so a scenario needs no error handling.
type script struct {
	ctx     context.Context
	cluster *sandbox.Cluster
	out     io.Writer
	// dir is the commands' working directory, and bin has kubectl, interlock and helm.
	dir, bin string
	err      error
}

func (s *script) step(f func() error) {
	if s.err == nil {
		s.err = f()
	}
}

// say prints one line of narration.
func (s *script) say(line string) {
	s.step(func() error {
		_, err := fmt.Fprintf(s.out, "\n# %s\n", line)
		return err
	})
}

// copy gives the commands one of the examples, under its path in the checkout, with each old string replaced by its new one.
func (s *script) copy(path string, oldNew ...string) {
	s.step(func() error {
		data, err := examples.Manifests.ReadFile(strings.TrimPrefix(path, "examples/"))
		if err != nil {
			return err
		}
		for i := 0; i < len(oldNew); i += 2 {
			if !bytes.Contains(data, []byte(oldNew[i])) {
				return fmt.Errorf("%s lacks %q, which the demo replaces; put it back, or edit a copy", path, oldNew[i])
			}
		}
		to := filepath.Join(s.dir, path)
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		return os.WriteFile(to, []byte(strings.NewReplacer(oldNew...).Replace(string(data))), 0o600)
	})
}

// serve runs a subscriber until stop is called.
func (s *script) serve(handler http.Handler) (url string, stop func()) {
	stop = func() {}
	s.step(func() error {
		served, stopServing, err := loopback.Serve(handler)
		if err == nil {
			url, stop = served, stopServing
		}
		return err
	})
	return url, stop
}

// shell runs commands with one user's credentials.
type shell struct {
	script   *script
	name     string
	identity *sandbox.Identity
}

func (s *script) admin() shell { return shell{s, "admin", s.cluster.Identity} }

// user returns an ordinary user who works in namespace.
func (s *script) user(name, namespace string) shell {
	a := shell{script: s, name: name}
	s.step(func() (err error) {
		a.identity, err = s.cluster.User(name)
		return err
	})
	a.prepare("kubectl config set-context --current --namespace " + namespace)
	return a
}

// run shows a command that must succeed, and print all of want.
func (a shell) run(line string, want ...string) { a.show(line, 0, want) }

// fail shows a command that must exit with status 1, and print all of want.
func (a shell) fail(line string, want ...string) { a.show(line, 1, want) }

func (a shell) show(line string, status int, want []string) {
	a.script.step(func() error {
		fmt.Fprintf(a.script.out, "\n%s$ %s\n", a.name, line)
		return a.execute(a.script.out, line, status, want)
	})
}

// prepare runs a command without showing it.
func (a shell) prepare(line string) {
	a.script.step(func() error { return a.execute(io.Discard, line, 0, nil) })
}

// ask has a command held with a reason, without showing it.
func (a shell) ask(line, reason string) {
	const timedOut = 3
	a.script.step(func() error {
		return a.execute(io.Discard, "interlock request --timeout 0 --reason "+text.ShellWord(reason)+" -- "+line, timedOut, nil)
	})
}

// await repeats a command, without showing it, until it succeeds and prints all of want.
func (a shell) await(line string, want ...string) {
	a.script.step(func() error {
		for deadline := time.Now().Add(stepTimeout); ; time.Sleep(100 * time.Millisecond) {
			err := a.execute(io.Discard, line, 0, want)
			if err == nil || a.script.ctx.Err() != nil || time.Now().After(deadline) {
				return err
			}
		}
	})
}

func (a shell) execute(out io.Writer, line string, status int, want []string) error {
	ctx, cancel := context.WithTimeout(a.script.ctx, stepTimeout)
	defer cancel()
	// With exec, it is the command that is killed when ctx ends, and not just its shell.
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+line)
	cmd.Dir = a.script.dir
	cmd.Env = a.env()
	var output strings.Builder
	cmd.Stdout = io.MultiWriter(out, &output)
	cmd.Stderr = cmd.Stdout

	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ctx.Err()
	}
	if err == nil {
		err = check(cmd.ProcessState.ExitCode(), output.String(), status, want)
	}
	if err != nil {
		return fmt.Errorf("%s ran `%s`: %w. Its output:\n%s", a.name, line, err, &output)
	}
	return nil
}

// env keeps Helm from the user's plugins and settings, some of which would point it at another cluster.
func (a shell) env() []string {
	env := slices.DeleteFunc(a.identity.Env(), func(v string) bool { return strings.HasPrefix(v, "HELM_") })
	home := filepath.Join(a.script.dir, "helm")
	return append(env, "HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home,
		"PATH="+a.script.bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func check(status int, output string, wantStatus int, want []string) error {
	if status != wantStatus {
		return fmt.Errorf("it exited with status %d, not %d", status, wantStatus)
	}
	for _, wanted := range want {
		if !strings.Contains(output, wanted) {
			return fmt.Errorf("it did not print %q", wanted)
		}
	}
	return nil
}
