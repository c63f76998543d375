package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/sandbox"
)

const (
	machineCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: machines.cluster.x-k8s.io},
  spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: Machine, plural: machines}, versions: [{name: v1beta2, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	linkedMachine = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine,
  metadata: {namespace: default, name: web-%d, labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/deployment-name: web}},
  spec: {clusterName: prod, providerID: "aws:///zone-a/i-%[1]d", infrastructureRef: {apiGroup: example.com, kind: VM, name: web-%[1]d}},
  status: {nodeRef: {name: node-%[1]d}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"},
    {type: InfrastructureReady, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`
	linkedNode = `{apiVersion: v1, kind: Node, metadata: {name: node-%d, annotations: {cluster.x-k8s.io/machine: web-%[1]d}},
  spec: {providerID: "aws:///zone-a/i-%[1]d"}, status: {conditions: [{type: Ready, status: "True"}]}}`
)

// BenchmarkMachines compares checking the links of 10,000 Machines and Nodes with printing both.
func BenchmarkMachines(b *testing.B) {
	n := 10000
	if testing.Short() {
		n = 200
	}
	r := startBare(b, sandbox.Options{})
	apply := r.Kubectl(r.ctx, "apply", "-f", "-")
	apply.Stdin = strings.NewReader(machineCRD)
	r.timed(apply)
	r.await("the kind Machine", func() bool { return r.Kubectl(r.ctx, "get", "machines").Run() == nil })
	r.timed(r.Kubectl(r.ctx, "create", "secret", "generic", "prod-kubeconfig", "--from-file", "value="+r.Kubeconfig))
	var writes errgroup.Group
	writes.SetLimit(16)
	for i := range n {
		for _, manifest := range []string{linkedMachine, linkedNode} {
			var object unstructured.Unstructured
			r.must(yaml.Unmarshal(fmt.Appendf(nil, manifest, i), &object))
			writes.Go(func() error { return r.client.Create(r.ctx, &object) })
		}
	}
	r.must(writes.Wait())

	get := func() time.Duration { return r.timed(r.Kubectl(r.ctx, "get", "machines,nodes")) }
	check := func() time.Duration {
		var table strings.Builder
		cmd := r.Interlock(r.ctx, "machines")
		cmd.Stdout = &table
		took := r.timed(cmd)
		if linked := strings.Count(table.String(), " Linked "); linked != n {
			b.Fatalf("%d of %d machines are Linked", linked, n)
		}
		return took
	}
	interleave(1, get, check)
	gets, checks := interleave(5, get, check)
	b.Logf("%d of each: kubectl get %.0f ms, interlock machines %.0f ms", n, gets.ms(0.5), checks.ms(0.5))
	atMost(b, 1.5, checks.ms(0.5)/gets.ms(0.5), "x-get", "machines against kubectl get")
}
