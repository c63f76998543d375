// Package machinetest checks that a machine driver keeps the promises of [machine.Driver].
// For a server in any language, check the Driver that [machine.NewClient] returns.
package machinetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"interlock.dev/interlock/pkg/machine"
)

// Options say what the suite cannot know of a driver. All may be omitted.
type Options struct {
	// Parameters and Bootstrap go in every request.
	Parameters json.RawMessage
	Bootstrap  []byte
	// Instances is how many exist at once: 3, unless it is more. Make it more than a page of the provider's lists.
	Instances int
	// Outage cuts the driver off from its provider until end is called. Without it, nothing shows what the driver
	// answers when it cannot know.
	Outage func() (end func())
	// Timeout is how long an instance may take to run, or to go. The default is five minutes.
	Timeout time.Duration
}

// Check makes real instances, and returns the first promise that driver breaks. It deletes those instances, also
// when it fails or ctx ends, and no others.
func Check(ctx context.Context, driver machine.Driver, options Options) (err error) {
	options.Instances, options.Timeout = max(options.Instances, 3), cmp.Or(options.Timeout, 5*time.Minute)
	s := &suite{Options: options, driver: driver, run: strings.ToLower(rand.Text()[:10]), foreign: map[string]bool{}, made: map[string]bool{}}
	before, err := driver.List(ctx)
	if err != nil {
		return fmt.Errorf("calling List: %w", err)
	}
	for _, instance := range before {
		s.foreign[instance.ProviderID] = true
	}
	defer func() { err = errors.Join(err, s.cleanUp(context.WithoutCancel(ctx))) }()
	for _, promise := range promises {
		if err := promise.check(s, ctx); err != nil {
			return fmt.Errorf("broken promise %q: %w", promise.text, err)
		}
	}
	return nil
}

type suite struct {
	Options
	driver  machine.Driver
	run     string             // begins each key, so that runs can share a provider
	foreign map[string]bool    // the providerIDs that were there before
	live    []machine.Instance // that of request(i) is at i

	mu   sync.Mutex
	made map[string]bool // every providerID that Create has given
}

// request gives keys that begin with one another, and machines that share a name.
func (s *suite) request(i int) machine.Request {
	key := fmt.Sprintf("%s/%d", s.run, i)
	if i == 0 {
		key = s.run + "/10-first"
	}
	return machine.Request{Key: key, Machine: fmt.Sprintf("machinetest-%d/m-%s", i, s.run), Parameters: s.Parameters, Bootstrap: s.Bootstrap}
}

func (s *suite) create(ctx context.Context, i int) (machine.Instance, error) {
	request := s.request(i)
	got, err := s.driver.Create(ctx, request)
	switch {
	case err != nil:
		return got, fmt.Errorf("calling Create: %w", err)
	case got.ProviderID == "" || len(got.ProviderID) > 512:
		return got, fmt.Errorf("the providerID %q must have 1 to 512 bytes", got.ProviderID)
	case s.foreign[got.ProviderID]:
		return got, fmt.Errorf("a new key got %q, which was there before", got.ProviderID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made[got.ProviderID] = true
	return got, same("Create", got, machine.Instance{ProviderID: got.ProviderID, Key: request.Key, Machine: request.Machine})
}

func same(call string, got, want machine.Instance) error {
	if got.ProviderID != want.ProviderID || got.Key != want.Key || got.Machine != want.Machine {
		return fmt.Errorf("%s gave %q with key %q and machine %q, not %q with key %q and machine %q",
			call, got.ProviderID, got.Key, got.Machine, want.ProviderID, want.Key, want.Machine)
	}
	return nil
}

func queries(instance machine.Instance) []machine.Query {
	return []machine.Query{{ProviderID: instance.ProviderID}, {Key: instance.Key}}
}

func (s *suite) absent(ctx context.Context, query machine.Query) error {
	switch got, err := s.driver.Get(ctx, query); {
	case errors.Is(err, machine.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("calling Get with %+v: want ErrNotFound, got: %w", query, err)
	default:
		return fmt.Errorf("calling Get with %+v: want ErrNotFound, got %q, which is %s", query, got.ProviderID, got.State)
	}
}

// await repeats step until it is done or fails.
func (s *suite) await(ctx context.Context, what string, step func(context.Context) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if done, err := step(ctx); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting %s for %s: %w", s.Timeout, what, ctx.Err())
		case <-time.After(pause):
		}
	}
}

func (s *suite) remove(ctx context.Context, providerID string) error {
	return s.await(ctx, providerID+" to go", func(ctx context.Context) (bool, error) {
		if err := s.driver.Delete(ctx, providerID); err != nil {
			return false, fmt.Errorf("deleting %q: %w", providerID, err)
		}
		_, err := s.driver.Get(ctx, machine.Query{ProviderID: providerID})
		if errors.Is(err, machine.ErrNotFound) {
			return true, nil
		}
		return false, err
	})
}

func (s *suite) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout*time.Duration(s.Instances))
	defer cancel()
	listed, err := s.driver.List(ctx) // a Create that failed may have made one
	for _, instance := range listed {
		if strings.HasPrefix(instance.Key, s.run+"/") && !s.foreign[instance.ProviderID] {
			s.made[instance.ProviderID] = true
		}
	}
	for providerID := range s.made {
		err = errors.Join(err, s.remove(ctx, providerID))
	}
	if err != nil {
		return fmt.Errorf("instances whose keys begin with %s may be left: %w", s.run, err)
	}
	return nil
}
