package profile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/test/doctest"
)

// categoryIsKind gives a kind the category of its own name, so that a Composite is a composite.
type categoryIsKind struct{}

func (categoryIsKind) Categories(_ context.Context, kind schema.GroupKind) ([]string, error) {
	return []string{strings.ToLower(kind.Kind)}, nil
}

// sample is ns/it at generation 2, unless fields has metadata. kind is "GROUP/VERSION KIND".
func sample(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	apiVersion, kind, _ := strings.Cut(kind, " ")
	objects, err := manifest.Read("sample", strings.NewReader(fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fields)))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	object := objects[0]
	object.SetNamespace("ns")
	object.SetName("it")
	object.SetUID("u1")
	object.SetGeneration(2)
	return object
}

// eachSwitch visits the catalogue's switches.
func eachSwitch(t *testing.T, visit func(section string, sw *Switch)) {
	t.Helper()
	for _, p := range Catalogue() {
		NewWithT(t).Expect(p.Compile()).To(Succeed(), p.Name)
		if sw, _ := p.PauseSwitch(); sw != nil {
			visit("pause", sw)
		}
		if sw, _ := p.StopSwitch(); sw != nil {
			visit("stop", sw)
		}
	}
}

func TestCatalogueNamesAreUnique(t *testing.T) {
	names := sets.New[string]()
	for _, p := range Catalogue() {
		NewWithT(t).Expect(names.Has(p.Name)).To(BeFalse(), p.Name)
		names.Insert(p.Name)
	}
}

func TestCatalogueAcknowledgements(t *testing.T) {
	condition := func(kind, status, reason string, generation int) string {
		return fmt.Sprintf("conditions: [{type: Other, status: 'True'}, {type: %s, status: '%s', reason: %s, observedGeneration: %d}]", kind, status, reason, generation)
	}
	status := func(fields string) string { return "status: {" + fields + "}" }
	// Each has an object that has acknowledged, and then some that have not.
	timeless := func(kind, want, reason string) []string {
		return []string{status(condition(kind, want, reason, 0)), status(condition(kind, "Unknown", reason, 0))}
	}
	current := func(kind, want, reason string) []string {
		return []string{status(condition(kind, want, reason, 2)), status(condition(kind, want, reason, 1)), status(condition(kind, "Unknown", reason, 2))}
	}
	because := func(kind, want, reason string) []string {
		return append(current(kind, want, reason), status(condition(kind, want, "Other", 2)))
	}
	field := func(name, yes, no string) []string {
		const form = "status: {%s: %s, observedGeneration: %d}"
		return []string{fmt.Sprintf(form, name, yes, 2), fmt.Sprintf(form, name, no, 2), fmt.Sprintf(form, name, yes, 1)}
	}
	cases := map[string][]string{
		"pause deployments":                 {status("observedGeneration: 2"), status("observedGeneration: 1")},
		"stop jobs":                         timeless("Suspended", "True", "JobSuspended"),
		"pause argo-rollouts":               {status("phase: Paused, observedGeneration: '2'"), status("phase: Paused, observedGeneration: '1'"), status("phase: Healthy, observedGeneration: '2'")},
		"pause carvel-kapp-controller":      field("friendlyDescription", "Canceled/paused", "Reconciling"),
		"pause carvel-package-repositories": field("friendlyDescription", "Paused", "Reconciling"),
		"stop cloudnative-pg-clusters":      {status(condition("cnpg.io/hibernation", "True", "Hibernated", 0)), status(condition("cnpg.io/hibernation", "False", "DeletingPods", 0))},
		"pause cluster-api-clusters":        current("Paused", "True", "Paused"),
		"pause cluster-api-objects": {
			status(condition("Ready", "True", "Ready", 0) + ", v1beta2: {" + condition("Paused", "True", "Paused", 2) + "}"),
			status("v1beta2: {" + condition("Paused", "True", "Paused", 1) + "}"), status(condition("Paused", "False", "NotPaused", 2)),
		},
		"pause cluster-api-azure":    {"", "metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: 'true'}}"},
		"pause crossplane-resources": because("Synced", "False", "ReconcilePaused"),
		"pause crossplane-machinery": {status("conditions: [{type: Synced, status: 'False', reason: ReconcilePaused}]"), status(condition("Synced", "False", "ReconcileError", 2))},
		"pause interlock-machines":   current("Paused", "True", "Paused"),
		"stop jobset":                current("Suspended", "True", "SuspendedJobs"),
		"pause keda-scalers":         timeless("Paused", "True", "ScaledObjectPaused"),
		"stop keda-scaled-objects": {
			status("pausedReplicaCount: 0, " + condition("Paused", "True", "Paused", 0)),
			status("pausedReplicaCount: 3, " + condition("Paused", "True", "Paused", 0)), status(condition("Paused", "True", "Paused", 0)),
		},
		"pause kro-instances":        because("ResourcesReady", "False", "ReconciliationSuspended"),
		"stop kubeflow-train-jobs":   current("Suspended", "True", "Suspended"),
		"stop kubevirt-machines":     {status("printableStatus: Stopped"), status("printableStatus: Stopping")},
		"pause kubevirt-pools":       timeless("ReplicaPaused", "True", "Paused"),
		"pause kueue-cluster-queues": because("Active", "False", "Stopped"),
		"stop kueue-cluster-queues":  because("Active", "False", "Stopped"),
		"stop kueue-workloads":       because("Evicted", "True", "Deactivated"),
		"pause mariadb":              because("Ready", "False", "Suspended"),
		"stop openshift-hive":        {status("powerState: Hibernating"), status("powerState: Stopping")},
		"pause openshift-hypershift": because("ReconciliationActive", "False", "ReconciliationPaused"),
		"stop percona-mongodb":       field("state", "paused", "stopping"),
		"stop percona-xtradb":        field("state", "paused", "stopping"),
		"stop percona-postgresql":    field("state", "paused", "ready"),
		"pause prometheus-servers": {
			status("paused: true, " + condition("Available", "True", "Up", 2)),
			status("paused: true, " + condition("Available", "True", "Up", 1)), status("paused: false, " + condition("Available", "True", "Up", 2)),
		},
		"pause rabbitmq":         {status(condition("NoWarnings", "False", "reconciliation paused", 0)), status(condition("NoWarnings", "False", "MemoryRequestAndLimitDifferent", 0))},
		"pause strimzi-operands": timeless("ReconciliationPaused", "True", "Paused"),
		"pause strimzi-topics":   timeless("ReconciliationPaused", "True", "Paused"),
	}
	g := NewWithT(t)
	eachSwitch(t, func(section string, sw *Switch) {
		name := section + " " + sw.Profile.Name
		if sw.Acknowledges() {
			g.Expect(len(cases[name])).To(BeNumerically(">", 1), "%s needs a true and a false case", name)
		}
		for i, fields := range cases[name] {
			object := sample(t, "example.com/v1 Any", fields)
			g.Expect(unstructured.SetNestedField(object.Object, sw.Value, sw.Path...)).To(Succeed())
			g.Expect(sw.Confirmed(t.Context(), object)).To(Equal(i == 0), "%s: %s", name, fields)
		}
		delete(cases, name)
	})
	g.Expect(cases).To(BeEmpty(), "these cases have no switch")
}

func TestCatalogueLeavesOutWhatASwitchWouldNotStop(t *testing.T) {
	set := NewSet(nil, nil)
	for _, tc := range []struct{ kind, fields string }{
		{"infrastructure.cluster.x-k8s.io/v1beta1 AzureMachineTemplate", ""},
		{"infrastructure.cluster.x-k8s.io/v1beta1 AzureClusterIdentity", ""},
		{"addons.cluster.x-k8s.io/v1beta2 ClusterResourceSetBinding", ""},
		{"clusterctl.cluster.x-k8s.io/v1alpha3 Provider", ""},
		{"karpenter.azure.com/v1beta1 AKSNodeClass", ""},
		{"multitenancy.acn.azure.com/v1alpha1 PodNetwork", ""},
		{"kro.run/v1alpha1 ResourceGraphDefinition", ""},
		{"s3.aws.upbound.io/v1 ProviderConfig", ""},
		{"argoproj.io/v1alpha1 Workflow", "status: {phase: Succeeded}"},
		{"argoproj.io/v1alpha1 Rollout", "spec: {strategy: {blueGreen: {activeService: web}}}"},
		{"kubevirt.io/v1 VirtualMachine", "spec: {running: true}"},
	} {
		g, object := NewWithT(t), sample(t, tc.kind, tc.fields)
		g.Expect(set.PauseSwitch(t.Context(), categoryIsKind{}, object)).To(BeNil(), tc.kind)
		g.Expect(set.StopSwitch(t.Context(), categoryIsKind{}, object)).To(BeNil(), tc.kind)
	}
}

func TestCatalogueClaimsNoFreezeThatABackupBreaks(t *testing.T) {
	sw, err := NewSet(nil, nil).PauseSwitch(t.Context(), categoryIsKind{}, sample(t, "pgv2.percona.com/v2 PerconaPGCluster", ""))
	NewWithT(t).Expect(sw, err).To(And(HaveField("Freezes", ConsistOf(v1alpha1.ChangeCreate)), HaveField("Effect", ContainSubstring("backup"))))
}

const (
	kustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization"
	helmRelease   = "helm.toolkit.fluxcd.io/v2 HelmRelease"
	application   = "argoproj.io/v1alpha1 Application"
)

func TestCatalogueChildren(t *testing.T) {
	const (
		inventory = "inventory: {entries: [{id: prod_web_apps_Deployment}, {id: _prod__Namespace}, {id: _system__a__b_c_rbac.authorization.k8s.io_ClusterRole}]}"
		resources = "status: {resources: [{group: apps, version: v1, kind: Deployment, namespace: prod, name: web, status: Synced}, {kind: Namespace, name: prod}]}"
		app       = "kappctrl.k14s.io/v1alpha1 App"
		deployed  = "status: {deploy: {kapp: {associatedResources: {label: kapp.k14s.io/app=17, namespaces: [(cluster), prod]}}}}"
		record    = `data: {spec: '{"labelKey":"kapp.k14s.io/app","labelValue":"17","lastChange":{"namespaces":["(cluster)","prod"]},"usedGKs":[{"Kind":"Pod"}]}'}`
		isApp     = "metadata: {labels: {kapp.k14s.io/is-app: ''}}, "
		bucket    = "[{apiVersion: s3.example.com/v1, kind: Bucket, name: b}, {apiVersion: s3.example.com/v1, kind: Bucket}]"
	)
	// A cluster-scoped child gets its parent's namespace here, which the graph drops.
	listed := []string{"Deployment.apps prod/web", "Namespace ns/prod", "ClusterRole.rbac.authorization.k8s.io ns/system:a:b_c"}
	set, untested := NewSet(nil, nil), sets.New[string]()
	for _, p := range Catalogue() {
		if Children(p) {
			untested.Insert(p.Name)
		}
	}
	for _, tc := range []struct {
		kind, fields string
		want         []string
	}{
		{kustomization, "spec: {}, status: {" + inventory + "}", listed},
		{kustomization, "spec: {kubeConfig: {}}, status: {" + inventory + "}", nil},
		{kustomization, "spec: {}", nil},
		{helmRelease, "spec: {}, status: {" + inventory + "}", listed},
		{helmRelease, "spec: {targetNamespace: prod}", []string{`helm.toolkit.fluxcd.io/name=it,helm.toolkit.fluxcd.io/namespace=ns in ["" "prod"]`}},
		{helmRelease, "spec: {kubeConfig: {}}, status: {helmChart: flux/ns-it}", []string{"HelmChart.source.toolkit.fluxcd.io flux/ns-it"}},
		{application, "spec: {destination: {server: 'https://kubernetes.default.svc'}}, " + resources, listed[:2]},
		{application, "spec: {destination: {name: in-cluster}}, " + resources, listed[:2]},
		{application, "spec: {destination: {server: 'https://other.example.com'}}, " + resources, nil},
		{"example.com/v1 Composite", "spec: {resourceRefs: " + bucket + "}", []string{"Bucket.s3.example.com ns/b"}},
		{"example.com/v1 Composite", "spec: {crossplane: {resourceRefs: " + bucket + "}}", []string{"Bucket.s3.example.com ns/b"}},
		{"example.com/v1 Claim", "spec: {resourceRef: {apiVersion: example.com/v1, kind: XStore, name: x}}", []string{"XStore.example.com ns/x"}},
		{
			"cluster.x-k8s.io/v1beta2 Cluster", "spec: {infrastructureRef: {apiGroup: a.io, kind: Net, name: i}, controlPlaneRef: {apiGroup: b.io, kind: Plane, name: c}}",
			[]string{"Net.a.io ns/i", "Plane.b.io ns/c", "cluster.x-k8s.io/cluster-name=it in []"},
		},
		{
			"cluster.x-k8s.io/v1beta1 Machine", "spec: {infrastructureRef: {apiVersion: a.io/v1, kind: VM, name: i, uid: u}, bootstrap: {configRef: {apiVersion: b.io/v1, kind: Boot, name: b}}}",
			[]string{"VM.a.io ns/i", "Boot.b.io ns/b"},
		},
		{"v1 Service", "spec: {}", []string{"Endpoints ns/it", "kubernetes.io/service-name=it in []"}},
		{app, "spec: {}, " + deployed, []string{`kapp.k14s.io/app=17 in ["" "prod"]`}},
		{app, "spec: {cluster: {}}, " + deployed, nil},
		{"v1 ConfigMap", isApp + record, []string{`kapp.k14s.io/app=17 in ["" "prod"]`}},
		{"v1 ConfigMap", isApp + `data: {spec: '{"labelKey":"a","labelValue":"b"}'}`, []string{"a=b in []"}},
		{"v1 ConfigMap", isApp + "data: {spec: nonsense}", nil},
		{"v1 ConfigMap", isApp, nil},
		{"v1 ConfigMap", "metadata: {labels: {app: other}}, " + record, nil},
		{"kro.run/v1alpha1 WebApp", "metadata: {annotations: {applyset.kubernetes.io/additional-namespaces: 'a,b'}}", []string{`kro.run/instance-id=u1 in ["" "a" "b"]`}},
		{"kro.run/v1alpha1 WebApp", "", []string{`kro.run/instance-id=u1 in [""]`}},
		{"kro.run/v1alpha1 ResourceGraphDefinition", "", nil},
	} {
		g, object := NewWithT(t), sample(t, tc.kind, tc.fields)
		refs, labelled, err := set.Children(t.Context(), categoryIsKind{}, object)
		g.Expect(err).NotTo(HaveOccurred(), "%s %s", tc.kind, tc.fields)
		var got []string
		for _, r := range refs {
			got = append(got, fmt.Sprintf("%s %s/%s", r.Kind, r.Namespace, r.Name))
		}
		for _, l := range labelled {
			got = append(got, fmt.Sprintf("%s in %q", l.Labels, l.Namespaces))
		}
		g.Expect(got).To(Equal(tc.want), "%s %s", tc.kind, tc.fields)
		p, _ := set.Lookup(t.Context(), categoryIsKind{}, Children, object)
		untested.Delete(p.Name)
	}
	NewWithT(t).Expect(untested).To(BeEmpty())
}

// CEL's limits must leave room for any inventory that people are likely to have.
func TestCatalogueTakesLargeInventories(t *testing.T) {
	for _, tc := range []struct {
		kind, status string
		entry        map[string]any
	}{
		{kustomization, "inventory.entries", map[string]any{"id": "production-eu_checkout-service-worker_apps_Deployment"}},
		{helmRelease, "inventory.entries", map[string]any{"id": "_system__controller__checkout-service_rbac.authorization.k8s.io_ClusterRole"}},
		{application, "resources", map[string]any{"group": "apps", "kind": "Deployment", "namespace": "prod", "name": "web"}},
	} {
		g, object := NewWithT(t), sample(t, tc.kind, "spec: {destination: {name: in-cluster}}")
		entries := slices.Repeat([]any{tc.entry}, 20_000)
		g.Expect(unstructured.SetNestedSlice(object.Object, entries, strings.Split("status."+tc.status, ".")...)).To(Succeed())
		refs, _, err := NewSet(nil, nil).Children(t.Context(), categoryIsKind{}, object)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(refs).To(HaveLen(len(entries)), tc.kind)
	}
}

func TestDocsListTheCataloguesSwitches(t *testing.T) {
	table := "| Kinds | Section | Switch | Acknowledged | On delete | Effect |\n|---|---|---|---|---|---|\n"
	eachSwitch(t, func(section string, sw *Switch) {
		value, _ := json.Marshal(sw.Value)
		kinds, setting := spellKinds(sw.Profile.Spec.Kinds), fmt.Sprintf("`%s: %s`", sw.Path[len(sw.Path)-1], value)
		if sw.InMetadata() {
			setting = strings.TrimSuffix(sw.Path[1], "s") + " " + setting
		} else {
			setting = fmt.Sprintf("`%s: %s`", sw, value)
		}
		if sw.AnyValue {
			setting += ", or any value"
		}
		if sw.when != nil {
			kinds += " †"
		}
		effect := strings.Trim(sw.Effect+"; "+sw.OnResume, "; ")
		table += fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", kinds, section, setting, map[bool]string{true: "yes", false: "no"}[sw.Acknowledges()], sw.OnDelete, effect)
	})
	if !strings.Contains(doctest.Read(t, "docs/reference/switches.md").Text, "\n\n"+table+"\n") {
		t.Errorf("docs/reference/switches.md should have this table:\n%s", table)
	}
}

func spellKinds(patterns []v1alpha1.KindPattern) string {
	var parts []string
	for i, k := range patterns {
		name := strings.Replace(k.Kind, "*", "all", 1)
		switch {
		case k.Category != "":
			name = "category `" + k.Category + "`"
		case i == 0 || patterns[i-1].Group != k.Group:
			name = "`" + k.Group + "` " + name
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, ", ")
}

// Every command pays this once.
func BenchmarkReadCatalogue(b *testing.B) {
	for b.Loop() {
		readCatalogue()
	}
}
