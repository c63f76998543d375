package machine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net/http/httptest"
	"slices"
	"sync"

	"interlock.dev/interlock/pkg/machine"
	"interlock.dev/interlock/pkg/machine/machinetest"
)

const secret = "whsec_b25seSBmb3IgZXhhbXBsZXMgYW5kIHRlc3Rz"

// cloud stands for a provider. A real driver keeps nothing in memory.
type cloud struct {
	mu     sync.Mutex
	byKey  map[string]machine.Instance
	serial int
}

func newCloud() *cloud { return &cloud{byKey: map[string]machine.Instance{}} }

func (c *cloud) Create(_ context.Context, r machine.Request) (machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.byKey[r.Key]; !exists {
		c.serial++
		id := fmt.Sprintf("example://i-%d", c.serial)
		c.byKey[r.Key] = machine.Instance{ProviderID: id, Key: r.Key, Machine: r.Machine, State: machine.Running}
	}
	return c.byKey[r.Key], nil
}

func (c *cloud) Get(_ context.Context, q machine.Query) (machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, instance := range c.byKey {
		if key == q.Key || instance.ProviderID == q.ProviderID {
			return instance, nil
		}
	}
	return machine.Instance{}, machine.ErrNotFound
}

func (c *cloud) Delete(_ context.Context, providerID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byKey, func(_ string, i machine.Instance) bool { return i.ProviderID == providerID })
	return nil
}

func (c *cloud) List(context.Context) ([]machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.byKey)), nil
}

// Describe is optional. This cloud has instances of one size.
func (c *cloud) Describe(context.Context, json.RawMessage) (machine.Description, error) {
	return machine.Description{Capacity: map[string]string{"cpu": "2", "memory": "4Gi"}, Architecture: "amd64"}, nil
}

// A driver is served, and then checked as one in any other language would be.
func Example() {
	handler, err := machine.NewHandler(newCloud(), secret)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	driver, err := machine.NewClient(server.URL, nil, secret)
	if err != nil {
		log.Fatal(err)
	}
	err = machinetest.Check(context.Background(), driver, machinetest.Options{Parameters: []byte(`{"size":"small"}`)})
	fmt.Println(err)
	// Output: <nil>
}
