package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// process is a program that the sandbox runs.
type process struct {
	name string
	log  string
	cmd  *exec.Cmd
	done chan struct{}
	err  error // how it exited; set before done is closed
	// ended is set if the sandbox has told it to stop.
	ended atomic.Bool
}

// tethered returns a command that runs the named control plane program no longer than the cluster.
func (c *Cluster) tethered(ctx context.Context, name string) (string, error) {
	path, err := Program(ctx, c.opts.Log, name)
	if err != nil {
		return "", err
	}
	return c.tether.wrap(path)
}

// runComponent runs a control plane program as the given user.
func (c *Cluster) runComponent(ctx context.Context, name string, as *Identity, args ...string) (*process, error) {
	path, err := c.tethered(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.run(name, path, as.Env(), append(args, "--kubeconfig", as.Kubeconfig)...)
}

func (c *Cluster) run(name, path string, env []string, args ...string) (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return nil, fmt.Errorf("starting %s: the sandbox is stopped", name)
	}
	log, err := c.openLog(name)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &process{name: name, log: log.Name(), cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Env = append(env, "HOME="+c.Dir) // kwok would read ~/.kwok
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = ownProcessGroup()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// end sends the signal and waits until the process is gone.
func (p *process) end(signal os.Signal) {
	p.ended.Store(true)
	_ = p.cmd.Process.Signal(signal) // fails only if it has exited
	<-p.done
}

func (p *process) kill() { p.end(os.Kill) }

// Crashes tells of the programs that have exited though nobody stopped them.
func (c *Cluster) Crashes() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var crashes []error
	for _, p := range c.processes {
		if p.exited() && !p.ended.Load() {
			crashes = append(crashes, fmt.Errorf("%s has exited (%s), and %s", p.name, p.cmd.ProcessState, logTail(p.log)))
		}
	}
	return errors.Join(crashes...)
}

// await waits until ready succeeds, and gives up at once if the process exits.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(errors.New(p.cmd.ProcessState.String()))
		case <-ctx.Done():
		}
	}()
	if err := await(ctx, p.name, ready); err != nil {
		return fmt.Errorf("%w\n%s", err, logTail(p.log))
	}
	return nil
}

// await polls ready until it succeeds. Its error includes the last reason that ready gave.
func await(ctx context.Context, what string, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (last check: %w)", what, context.Cause(ctx), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// probe fails unless url answers 200.
func probe(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s answers %s: %s", req.URL.Path, resp.Status, body)
	}
	return nil
}

func (c *Cluster) openLog(name string) (*os.File, error) {
	return os.OpenFile(c.path(name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// logTail is for errors: the file itself is removed with the cluster.
func logTail(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return fmt.Sprintf("%s ends with:\n\t%s", filepath.Base(path), strings.Join(lines[max(0, len(lines)-20):], "\n\t"))
}
