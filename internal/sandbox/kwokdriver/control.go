package kwokdriver

import (
	"context"
	"slices"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/internal/sandbox/loopback"
	"interlock.dev/interlock/pkg/machine"
)

// Start serves a driver whose Nodes join the cluster of config. secret is as for [machine.NewHandler].
func Start(config *rest.Config, secret string) (*Driver, error) {
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	d := &Driver{nodes: core.Nodes(), instances: map[string]machine.Instance{}}
	handler, err := machine.NewHandler(d, secret)
	if err != nil {
		return nil, err
	}
	if d.URL, d.stop, err = loopback.Serve(handler); err != nil {
		return nil, err
	}
	return d, nil
}

// Stop ends the server, and the calls that hang.
func (d *Driver) Stop() { d.stop() }

// Point is a moment in a call.
type Point string

// The points. At AfterCreate the instance exists, and the caller does not know yet.
const (
	BeforeCreate Point = "BeforeCreate"
	AfterCreate  Point = "AfterCreate"
	BeforeGet    Point = "BeforeGet"
	BeforeDelete Point = "BeforeDelete"
	BeforeList   Point = "BeforeList"
)

// Interceptor may delay a call, or fail it. ctx ends when the caller hangs up.
type Interceptor func(ctx context.Context, at Point) error

// Fail fails the calls that reach one of points, or all if none is given.
func Fail(err error, points ...Point) Interceptor {
	return func(_ context.Context, at Point) error {
		if len(points) == 0 || slices.Contains(points, at) {
			return err
		}
		return nil
	}
}

// Hang is like Fail, but never answers.
func Hang(points ...Point) Interceptor {
	return func(ctx context.Context, at Point) error {
		if len(points) == 0 || slices.Contains(points, at) {
			<-ctx.Done()
		}
		return ctx.Err()
	}
}

// Intercept applies to the calls from now on. With nil, they work again.
func (d *Driver) Intercept(intercept Interceptor) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = intercept
}

func (d *Driver) reach(ctx context.Context, at Point) error {
	d.mu.Lock()
	intercept := d.intercept
	d.mu.Unlock()
	if intercept == nil {
		return nil
	}
	return intercept(ctx, at)
}

// Created returns the request behind each instance that was ever made.
func (d *Driver) Created() []machine.Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.created)
}

// Deleted returns the providerID of each instance that Delete removed.
func (d *Driver) Deleted() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.deleted)
}

// Put adds or changes an instance behind the operator's back. It makes no Node.
func (d *Driver) Put(instance machine.Instance) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.instances[instance.ProviderID] = instance
}

// Vanish removes an instance behind the operator's back.
func (d *Driver) Vanish(providerID string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.instances, providerID)
}
