package machinetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"interlock.dev/interlock/pkg/machine"
)

// promises are checked in order, each with the instances that those before it left.
var promises = []struct {
	text  string
	check func(*suite, context.Context) error
}{
	{"Create gives the key and the machine back", (*suite).createNext},
	{"a repeated Create gives the same instance", (*suite).repeat},
	{"an unknown instance is not found", (*suite).unknown},
	{"racing Creates make one instance", (*suite).race},
	{"each key has an instance of its own", (*suite).fill},
	{"Get finds an instance by providerID and by key", (*suite).get},
	{"List has each instance once", (*suite).list},
	{"an instance comes to run", (*suite).comeToRun},
	{"a failure is never taken for gone", (*suite).outage},
	{"Delete removes one instance, and can be repeated", (*suite).deleteLast},
	{"a providerID is never used again", (*suite).recreate},
}

func (s *suite) createNext(ctx context.Context) error {
	instance, err := s.create(ctx, len(s.live))
	s.live = append(s.live, instance)
	return err
}

func (s *suite) repeat(ctx context.Context) error {
	again, err := s.create(ctx, 0)
	if err != nil {
		return err
	}
	return same("Create", again, s.live[0])
}

func (s *suite) unknown(ctx context.Context) error {
	return errors.Join(s.absent(ctx, machine.Query{Key: s.request(1).Key}), s.absent(ctx, machine.Query{ProviderID: "machinetest://" + s.run}))
}

func (s *suite) race(ctx context.Context) error {
	const racers = 8
	var got [racers]machine.Instance
	var errs [racers]error
	var all sync.WaitGroup
	for i := range racers {
		all.Go(func() { got[i], errs[i] = s.create(ctx, len(s.live)) })
	}
	all.Wait()
	// A racer may fail, since the operator asks again.
	if err := s.createNext(ctx); err != nil {
		return err
	}
	for i := range racers {
		if err := same("Create", got[i], s.live[len(s.live)-1]); errs[i] == nil && err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) fill(ctx context.Context) error {
	for len(s.live) < s.Instances {
		if err := s.createNext(ctx); err != nil {
			return err
		}
	}
	// Cluster Autoscaler tells machines apart by the text after the last slash.
	ends := map[string]string{}
	for _, instance := range s.live {
		id := instance.ProviderID
		end := id[strings.LastIndex(id, "/")+1:]
		if other, taken := ends[end]; taken {
			return fmt.Errorf("the providerIDs %q and %q must differ after the last slash", other, id)
		}
		ends[end] = id
	}
	return nil
}

func (s *suite) get(ctx context.Context) error {
	for _, want := range s.live {
		for _, query := range queries(want) {
			got, err := s.driver.Get(ctx, query)
			if err != nil {
				return fmt.Errorf("calling Get with %+v: %w", query, err)
			}
			if err := same("Get", got, want); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *suite) list(ctx context.Context) error {
	listed, err := s.driver.List(ctx)
	if err != nil {
		return fmt.Errorf("calling List: %w", err)
	}
	return s.complete(listed)
}

func (s *suite) complete(listed []machine.Instance) error {
	ours := slices.DeleteFunc(slices.Clone(listed), func(i machine.Instance) bool { return !strings.HasPrefix(i.Key, s.run+"/") })
	for _, want := range s.live {
		if !slices.ContainsFunc(ours, func(got machine.Instance) bool { return same("List", got, want) == nil }) {
			return fmt.Errorf("the list lacks %q with key %q and machine %q", want.ProviderID, want.Key, want.Machine)
		}
	}
	if len(ours) != len(s.live) {
		return fmt.Errorf("the list has %d instances for %d keys: %+v", len(ours), len(s.live), ours)
	}
	return nil
}

func (s *suite) comeToRun(ctx context.Context) error {
	for i, instance := range s.live {
		err := s.await(ctx, instance.ProviderID+" to run", func(ctx context.Context) (bool, error) {
			got, err := s.driver.Get(ctx, machine.Query{ProviderID: instance.ProviderID})
			switch {
			case err != nil:
				return false, fmt.Errorf("getting %q: %w", instance.ProviderID, err)
			case got.State == machine.Pending:
				_, err := s.create(ctx, i)
				return false, err
			case got.State != machine.Running:
				return false, fmt.Errorf("the state of %q is %q, not Pending or Running", got.ProviderID, got.State)
			}
			for _, a := range got.Addresses {
				if !slices.Contains([]string{"Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"}, a.Type) || a.Address == "" {
					return false, fmt.Errorf("the address %+v of %q is empty or of an unknown type", a, got.ProviderID)
				}
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return s.repeat(ctx)
}

func (s *suite) outage(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if err := s.trueOrFailing(ended); err != nil {
		return fmt.Errorf("after the context ended: %w", err)
	}
	if s.Outage == nil {
		return nil
	}
	end := sync.OnceFunc(s.Outage())
	defer end()
	if err := s.trueOrFailing(ctx); err != nil {
		return fmt.Errorf("during the outage: %w", err)
	}
	if _, err := s.create(ctx, len(s.live)); err == nil {
		return errors.New("an instance was created during the outage: either the driver hides errors, or Options.Outage cuts nothing")
	} else if errors.Is(err, machine.ErrInvalid) {
		return fmt.Errorf("during the outage: ErrInvalid is for what can never succeed: %w", err)
	}
	end()
	return errors.Join(s.get(ctx), s.list(ctx))
}

func (s *suite) trueOrFailing(ctx context.Context) error {
	for _, query := range queries(s.live[0]) {
		if _, err := s.driver.Get(ctx, query); errors.Is(err, machine.ErrNotFound) {
			return fmt.Errorf("calling Get with %+v gave ErrNotFound, though the instance exists", query)
		}
	}
	if listed, err := s.driver.List(ctx); err == nil {
		return s.complete(listed)
	}
	return nil
}

func (s *suite) deleteLast(ctx context.Context) error {
	last := s.live[len(s.live)-1]
	s.live = s.live[:len(s.live)-1]
	if err := s.remove(ctx, last.ProviderID); err != nil {
		return err
	}
	if err := s.driver.Delete(ctx, last.ProviderID); err != nil {
		return fmt.Errorf("deleting %q, which has gone: %w", last.ProviderID, err)
	}
	return errors.Join(s.absent(ctx, machine.Query{Key: last.Key}), s.get(ctx), s.list(ctx))
}

func (s *suite) recreate(ctx context.Context) error {
	known := len(s.made)
	if err := s.createNext(ctx); err != nil {
		return err
	}
	if len(s.made) == known {
		return fmt.Errorf("a new instance got %q, as a deleted one had", s.live[len(s.live)-1].ProviderID)
	}
	return s.get(ctx)
}
