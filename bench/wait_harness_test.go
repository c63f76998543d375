package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
)

// widgetCRD has no status subresource, so that one write makes an object with its status.
const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}`

// startBare starts an API server with the kind Widget, and nothing of Interlock's.
func startBare(b *testing.B, opts sandbox.Options) *rig {
	r := &rig{b: b, ctx: b.Context()}
	var err error
	r.Cluster, err = sandbox.Start(r.ctx, opts)
	r.must(err)
	b.Cleanup(r.Stop)
	apply := r.Kubectl(r.ctx, "apply", "-f", "-")
	apply.Stdin = strings.NewReader(widgetCRD)
	r.timed(apply)
	r.await("the kind Widget", func() bool { return r.Kubectl(r.ctx, "get", "widgets").Run() == nil })
	r.client, err = client.NewWithWatch(r.Config, client.Options{})
	r.must(err)
	return r
}

func widget(namespace string, i int, ready string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"namespace": namespace, "name": fmt.Sprintf("widget-%d", i)},
		"spec":     map[string]any{"size": "large", "replicas": int64(3)},
		"status": map[string]any{"conditions": []any{map[string]any{
			"type": "Ready", "status": ready, "reason": "Reconciled", "message": "as its spec says", "lastTransitionTime": "2026-01-01T00:00:00Z",
		}}},
	}}
}

// fill makes a namespace of n ready Widgets.
func (r *rig) fill(namespace string, n int) {
	r.timed(r.Kubectl(r.ctx, "create", "namespace", namespace))
	var writes errgroup.Group
	writes.SetLimit(16)
	for i := range n {
		writes.Go(func() error { return r.client.Create(r.ctx, widget(namespace, i, "True")) })
	}
	r.must(writes.Wait())
}

func (r *rig) setReady(namespace string, i int, ready string) {
	r.must(r.client.Patch(r.ctx, widget(namespace, i, ready), client.Merge))
}

// timed runs a command that must succeed, from its start to its exit.
func (r *rig) timed(cmd *exec.Cmd) time.Duration {
	r.b.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		r.b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return time.Since(began)
}

func (r *rig) waitForAll(namespace string) *exec.Cmd {
	return r.Interlock(r.ctx, "wait", "widgets", "--all", "-n", namespace)
}

// atLeast is atMost for a figure that should be high.
func atLeast(b *testing.B, target, got float64, unit, what string) {
	b.Helper()
	verdict := "met"
	if got < target {
		verdict = "MISSED"
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(got, unit)
	b.Logf("%s: %.3g (target: at least %g): %s", what, got, target, verdict)
}
