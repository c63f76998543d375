package script

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxChildren = 2
	// timeLimit catches what the step limit cannot see: one step that takes long, such as a huge multiplication.
	timeLimit = 5 * time.Second
	// idleLimit ends a child that has no work, so that nobody has to close anything.
	idleLimit = 30 * time.Second
	// oneArena keeps glibc, in a program with cgo, from reserving 64 MiB of the child's limited address space for each thread.
	oneArena = "MALLOC_ARENA_MAX=1"
)

// Isolated runs scripts in child processes, which are this same program, within limits of memory and time.
var Isolated = NewIsolated()

// NewIsolated returns a Runner like Isolated, whose scripts do not queue behind that one's.
func NewIsolated() Runner { return &pool{slots: semaphore.NewWeighted(maxChildren)} }

type pool struct {
	slots *semaphore.Weighted
	mu    sync.Mutex
	idle  []*child
}

type child struct {
	cmd      *exec.Cmd
	requests io.Writer
	results  *bufio.Reader
	expiry   *time.Timer
}

type request struct {
	Script Script
	Args   []any
}

func (p *pool) Run(ctx context.Context, s Script, args ...any) (Result, error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return Result{}, err
	}
	defer p.slots.Release(1)
	c, err := p.take()
	if err != nil {
		return Result{}, fmt.Errorf("starting a process for the script: %w", err)
	}

	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	spare := context.AfterFunc(limited, func() { _ = c.cmd.Process.Kill() })
	result, err := c.exchange(request{s, args})
	if spare() && err == nil {
		p.put(c)
		return result, nil
	}
	state := c.stop()
	switch {
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case limited.Err() != nil:
		return Result{}, fmt.Errorf("the script passed the limit of %s", timeLimit)
	case state.ExitCode() == exitOutOfMemory:
		return Result{}, fmt.Errorf("the script passed the limit of %d MiB of memory", memoryLimit>>20)
	}
	return Result{}, errors.Join(fmt.Errorf("the script's process ended with %s", state), err)
}

func (p *pool) take() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if c.expiry.Stop() {
			return c, nil
		}
	}
	return startChild()
}

func (p *pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.expiry = time.AfterFunc(idleLimit, func() { c.stop() })
	p.idle = append(p.idle, c)
}

func startChild() (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	// The child gets none of our environment, and so no credentials.
	cmd.Env = []string{childVariable + "=1", "GOMAXPROCS=2", oneArena}
	requests, errIn := cmd.StdinPipe()
	results, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	return &child{cmd: cmd, requests: requests, results: bufio.NewReader(results)}, cmd.Start()
}

func (c *child) exchange(r request) (result Result, err error) {
	if err := json.NewEncoder(c.requests).Encode(r); err != nil {
		return result, err
	}
	for {
		line, err := c.results.ReadString('\n')
		if err != nil {
			return result, err
		}
		// Another package's init may have printed something first.
		if _, answer, ok := strings.Cut(line, resultMark); ok {
			return result, json.Unmarshal([]byte(answer), &result)
		}
	}
}

func (c *child) stop() *os.ProcessState {
	_ = c.cmd.Process.Kill() // it may have ended by itself
	_ = c.cmd.Wait()
	return c.cmd.ProcessState
}
