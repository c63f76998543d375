// Package workload makes Cluster API clusters of InterlockMachines in a sandbox, for tests, benchmarks and the demo.
package workload

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/kwokdriver"
)

// manifests is not a text/template, whose calls by name would make the linker keep every method in interlock.
//
//go:embed cluster.yaml
var manifests string

// stalledAfter is how long a wait goes on while no further Machine starts running.
const stalledAfter = 2 * time.Minute

// Cluster has the Machine NAME-control-plane, and the MachineDeployment NAME-workers.
// It has no API server of its own: its Nodes are in the sandbox where it was created, also after a move.
type Cluster struct {
	Namespace, Name string
	Workers         int
}

// Start is Create and AwaitRunning.
func (c Cluster) Start(ctx context.Context, in *sandbox.Cluster) error {
	if err := c.Create(ctx, in); err != nil {
		return err
	}
	return c.AwaitRunning(ctx, in)
}

// Create needs a sandbox with [sandbox.Options.ClusterAPI] and Pods, its operator and its driver. It makes the namespace if need be.
func (c Cluster) Create(ctx context.Context, in *sandbox.Cluster) error {
	admin, err := clientOf(in)
	if err != nil {
		return err
	}
	if err := c.prepareNamespace(ctx, admin); err != nil {
		return err
	}
	kubeconfig, err := os.ReadFile(in.Kubeconfig)
	if err != nil {
		return err
	}
	values := map[string]string{
		"Name":       c.Name,
		"Workers":    strconv.Itoa(c.Workers),
		"Version":    kwokdriver.KubeletVersion,
		"Kubeconfig": base64.StdEncoding.EncodeToString(kubeconfig),
	}
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(os.Expand(manifest, func(name string) string { return values[name] })), object); err != nil {
			return fmt.Errorf("reading the manifests of Cluster %s: %w", c.Name, err)
		}
		object.SetNamespace(c.Namespace)
		if err := admin.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s %s/%s: %w", object.GetKind(), c.Namespace, object.GetName(), err)
		}
		if object.GetKind() == "Cluster" {
			values["UID"] = string(object.GetUID())
		}
	}
	return nil
}

// AwaitRunning waits until the Cluster has just its control plane Machine and that many Workers, all Running.
func (c Cluster) AwaitRunning(ctx context.Context, in *sandbox.Cluster) error {
	admin, err := clientOf(in)
	if err != nil {
		return err
	}
	for want, most, progressed := c.Workers+1, 0, time.Now(); ; {
		machines := &unstructured.UnstructuredList{}
		machines.SetAPIVersion("cluster.x-k8s.io/v1beta2")
		machines.SetKind("MachineList")
		if err := admin.List(ctx, machines, client.InNamespace(c.Namespace), client.MatchingLabels{"cluster.x-k8s.io/cluster-name": c.Name}); err != nil {
			return fmt.Errorf("listing the Machines of Cluster %s/%s: %w", c.Namespace, c.Name, err)
		}
		phases := map[string]int{}
		for _, machine := range machines.Items {
			phase, _, _ := unstructured.NestedString(machine.Object, "status", "phase")
			phases[phase]++
		}
		switch running := phases["Running"]; {
		case running == want && len(machines.Items) == want:
			return nil
		case running > most:
			most, progressed = running, time.Now()
		case time.Since(progressed) > stalledAfter:
			return fmt.Errorf("the Machines of Cluster %s/%s are %v, not %d Running; see the logs in %s", c.Namespace, c.Name, phases, want, in.Dir)
		}
		time.Sleep(200*time.Millisecond + time.Duration(want)*5*time.Millisecond) // a long list is dear
	}
}

func clientOf(in *sandbox.Cluster) (client.Client, error) {
	config := rest.CopyConfig(in.Config)
	config.WarningHandler = rest.NoWarnings{}
	return client.New(config, client.Options{FieldValidation: "Strict"})
}
