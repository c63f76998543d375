// Package machine is for the authors of machine drivers. Implement [Driver], serve it with [NewHandler], and check it
// with package machinetest. A MachineDriver object then points the operator at it.
package machine

import (
	"context"
	"encoding/json"
	"errors"
)

// Driver makes and removes instances. Its methods are called concurrently, and any call may be repeated.
type Driver interface {
	// Create returns the instance that has the request's Key, and makes it first if there is none. Key and Machine must be
	// stored with the instance in the step that makes it, and apart from its name: no crash may leave an instance
	// without them, and no renaming may lose them. It should return within 30 seconds, with a Pending instance if need be.
	// The caller repeats it while the instance is Pending, so that it can finish what a crash left half made.
	Create(ctx context.Context, request Request) (Instance, error)
	// Get returns ErrNotFound only if it knows that there is no such instance.
	Get(ctx context.Context, query Query) (Instance, error)
	// Delete begins to remove an instance. It succeeds if there is none. Get finds the instance until it has gone,
	// and the caller repeats Delete until then.
	Delete(ctx context.Context, providerID string) error
	// List returns every instance that Get can find, or an error. It never returns only some.
	List(ctx context.Context) ([]Instance, error)
}

// Describer is a Driver that can tell what an instance would be like. Then the cluster autoscaler can scale from zero.
type Describer interface {
	// Describe makes nothing. parameters are those of a Request, and are refused with ErrInvalid if Create would refuse them.
	Describe(ctx context.Context, parameters json.RawMessage) (Description, error)
}

// Description is what the Node of an instance would report.
type Description struct {
	// Capacity has quantities by resource, as in a Node's status: "cpu": "2", "memory": "4Gi".
	Capacity map[string]string `json:"capacity"`
	// Architecture and OperatingSystem are as in the labels kubernetes.io/arch and kubernetes.io/os. They may be empty.
	Architecture    string `json:"architecture,omitempty"`
	OperatingSystem string `json:"operatingSystem,omitempty"`
}

var (
	// ErrNotFound is Get's word that an instance does not exist. The operator may replace the instance on it.
	ErrNotFound = errors.New("there is no such instance")
	// ErrInvalid is wrapped by the error for a request that can never succeed. The machine's owner sees its text.
	ErrInvalid = errors.New("invalid request")
)

// Request asks for an instance.
type Request struct {
	// Key is the same in every request for one machine, and differs from any other's.
	Key string `json:"key"`
	// Machine is the machine's namespace and name, joined by a slash.
	Machine string `json:"machine"`
	// Parameters are the machine's spec.parameters: a JSON object that a tenant wrote, or nothing.
	Parameters json.RawMessage `json:"parameters,omitempty"`
	// Bootstrap is the instance's user data. It is secret.
	Bootstrap []byte `json:"bootstrap,omitempty"`
}

// Query names an instance by exactly one of its fields.
type Query struct {
	ProviderID string `json:"providerID,omitempty"`
	Key        string `json:"key,omitempty"`
}

// Instance is a machine as its provider sees it.
type Instance struct {
	// ProviderID is what the instance's Node will have in spec.providerID, byte for byte. It never changes, and is
	// never used for another instance.
	ProviderID string `json:"providerID"`
	// Key and Machine are those of the Request. An instance that was made in another way has neither.
	Key     string `json:"key,omitempty"`
	Machine string `json:"machine,omitempty"`
	State   State  `json:"state"`
	// Message says more about the state, to the machine's owner.
	Message   string    `json:"message,omitempty"`
	Addresses []Address `json:"addresses,omitempty"`
}

// State is where an instance stands.
type State string

// The states.
const (
	Pending  State = "Pending"
	Running  State = "Running"
	Stopped  State = "Stopped"
	Deleting State = "Deleting"
)

// Address is a way to reach an instance.
type Address struct {
	// Type is Hostname, ExternalIP, InternalIP, ExternalDNS or InternalDNS.
	Type    string `json:"type"`
	Address string `json:"address"`
}
