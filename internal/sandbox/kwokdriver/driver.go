// Package kwokdriver is the sandbox's machine driver. Each instance registers a Node, which kwok or the simulator then keeps alive.
//
// Instances are kept in memory. As in a cloud, one that is deleted leaves its Node behind.
package kwokdriver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/pkg/machine"
)

// KubeletVersion is what the Nodes claim to run. Cluster API calls a Machine with another version out of date.
const KubeletVersion = "v1.34.0"

// parameters are what a machine may say of its Node.
type parameters struct {
	Labels map[string]string `json:"labels"`
	Taints []corev1.Taint    `json:"taints"`
}

// Driver is a [machine.Driver], served on loopback.
type Driver struct {
	// URL is for a MachineDriver's spec.http.url.
	URL string

	nodes typedcorev1.NodeInterface
	stop  func()

	creating sync.Mutex

	mu        sync.Mutex
	instances map[string]machine.Instance
	created   []machine.Request
	deleted   []string
	intercept Interceptor
}

// Create implements [machine.Driver].
func (d *Driver) Create(ctx context.Context, request machine.Request) (machine.Instance, error) {
	if err := d.reach(ctx, BeforeCreate); err != nil {
		return machine.Instance{}, err
	}
	instance, err := d.create(context.WithoutCancel(ctx), request)
	if err != nil {
		return instance, err
	}
	return instance, d.reach(ctx, AfterCreate)
}

func (d *Driver) create(ctx context.Context, request machine.Request) (machine.Instance, error) {
	d.creating.Lock()
	defer d.creating.Unlock()
	if instance, err := d.find(machine.Query{Key: request.Key}); err == nil && request.Key != "" {
		if instance.State == machine.Pending { // a test has left it half made
			instance.State = machine.Running
			d.Put(instance)
		}
		return instance, nil
	}
	var p parameters
	if err := yaml.UnmarshalStrict(request.Parameters, &p); err != nil {
		return machine.Instance{}, fmt.Errorf("%w: the parameters are labels and taints: %w", machine.ErrInvalid, err)
	}
	name := "kwok-" + rand.String(10)
	instance := machine.Instance{
		ProviderID: "kwok://" + name, Key: request.Key, Machine: request.Machine, State: machine.Running,
		Addresses: []machine.Address{{Type: "Hostname", Address: name}},
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID, Taints: p.Taints},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: KubeletVersion}},
	}
	maps.Copy(node.Labels, p.Labels)
	if _, err := d.nodes.Create(ctx, node, metav1.CreateOptions{}); apierrors.IsInvalid(err) {
		return machine.Instance{}, fmt.Errorf("%w: %w", machine.ErrInvalid, err)
	} else if err != nil {
		return machine.Instance{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.instances[instance.ProviderID], d.created = instance, append(d.created, request)
	return instance, nil
}

// Get implements [machine.Driver].
func (d *Driver) Get(ctx context.Context, query machine.Query) (machine.Instance, error) {
	if err := d.reach(ctx, BeforeGet); err != nil {
		return machine.Instance{}, err
	}
	return d.find(query)
}

func (d *Driver) find(query machine.Query) (machine.Instance, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, instance := range d.instances {
		if id == query.ProviderID || query.Key != "" && instance.Key == query.Key {
			return instance, nil
		}
	}
	return machine.Instance{}, machine.ErrNotFound
}

// Delete implements [machine.Driver].
func (d *Driver) Delete(ctx context.Context, providerID string) error {
	if err := d.reach(ctx, BeforeDelete); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, found := d.instances[providerID]; found {
		delete(d.instances, providerID)
		d.deleted = append(d.deleted, providerID)
	}
	return nil
}

// List implements [machine.Driver].
func (d *Driver) List(ctx context.Context) ([]machine.Instance, error) {
	if err := d.reach(ctx, BeforeList); err != nil {
		return nil, err
	}
	return d.Instances(), nil
}

// Instances is List, which nothing intercepts.
func (d *Driver) Instances() []machine.Instance {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.instances))
}
