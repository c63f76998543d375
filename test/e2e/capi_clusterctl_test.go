package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

const (
	awsVersion, eksVersion = "infrastructure.cluster.x-k8s.io/v1beta2", "controlplane.cluster.x-k8s.io/v1beta2"
	addonsVersion          = "addons.cluster.x-k8s.io/v1beta2"
	providerNamespace      = "aws-provider"
	clusterctlMove         = "clusterctl.cluster.x-k8s.io/move"
)

// installProvider adds the CRDs and the inventory record of a provider, whose controller the test plays.
func (s *scenario) installProvider() {
	s.T.Helper()
	for _, crd := range []struct{ apiVersion, kind, plural, scope, label string }{
		{awsVersion, "AWSCluster", "awsclusters", "Namespaced", ""},
		{eksVersion, "AWSManagedControlPlane", "awsmanagedcontrolplanes", "Namespaced", ""},
		{awsVersion, "AWSClusterStaticIdentity", "awsclusterstaticidentities", "Cluster", clusterctlMove + "-hierarchy: ''"},
		{awsVersion, "Host", "hosts", "Namespaced", clusterctlMove + "-hierarchy: ''"},
		{awsVersion, "Image", "images", "Namespaced", clusterctlMove + ": ''"},
		{"clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "providers", "Namespaced", ""},
	} {
		group, version, _ := strings.Cut(crd.apiVersion, "/")
		s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: %[3]s.%[1]s, labels: {clusterctl.cluster.x-k8s.io: '', cluster.x-k8s.io/v1beta2: %[2]s, %[6]s}},
			spec: {group: %[1]s, scope: %[5]s, names: {kind: %[4]s, plural: %[3]s}, versions: [{name: %[2]s, served: true, storage: true,
				subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			group, version, crd.plural, crd.kind, crd.scope, crd.label))
	}
	s.Expect(s.Admin.Kubectl("wait crds --all --for condition=Established")).To(ExitZero())
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: `+providerNamespace+`}}`,
		`{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, metadata: {name: infrastructure-aws, namespace: `+providerNamespace+`},
			type: InfrastructureProvider, providerName: aws, version: v2.0.0}`)
}

// awsClusters makes those Clusters, and one object for each way in which clusterctl comes to take one.
func (s *scenario) awsClusters(names ...string) {
	s.T.Helper()
	create := func(apiVersion, kind, metadata, rest string) Object {
		return s.Apply(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest))
	}
	ownedBy := func(o Object) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID())
	}
	setStatus := func(o Object, status string) {
		s.Expect(s.Admin.Kubectl(fmt.Sprintf("patch %s %s -n %s --subresource status --type merge -p", o.GetKind(), o.GetName(), s.NS), `{"status": `+status+`}`)).To(ExitZero())
	}
	for _, name := range []string{"used", "spare"} {
		identity := create(awsVersion, "AWSClusterStaticIdentity", "name: "+name+", finalizers: [example.com/in-use]", "spec: {secretRef: "+name+"}")
		create("v1", "Secret", "name: "+name+", namespace: "+providerNamespace+", "+ownedBy(identity), "stringData: {key: "+name+"}")
	}
	create("v1", "Secret", "name: labelled, namespace: "+providerNamespace+", labels: {"+clusterctlMove+": ''}", "")
	create("v1", "Secret", "name: unrelated, namespace: "+providerNamespace, "")
	create("v1", "ConfigMap", "name: unrelated, namespace: $NS", "")
	create("v1", "ConfigMap", "name: labelled, namespace: $NS, labels: {"+clusterctlMove+": ''}", "")
	create("v1", "Secret", "name: leaf, namespace: $NS, "+ownedBy(create("v1", "ConfigMap", "name: top, namespace: $NS, labels: {"+clusterctlMove+"-hierarchy: ''}", "")), "")
	create("v1", "Secret", "name: bmc, namespace: $NS, "+ownedBy(create(awsVersion, "Host", "name: idle, namespace: $NS, finalizers: [example.com/wipe]", "")), "")
	create(awsVersion, "Image", "name: base, namespace: $NS", "")

	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	s.Expect(err).NotTo(HaveOccurred())
	for _, name := range names {
		create("v1", "Secret", "name: "+name+"-apiserver-etcd-client, namespace: $NS", "")
		create("v1", "Secret", "name: "+name+"-kubeconfig, namespace: $NS, labels: {cluster.x-k8s.io/cluster-name: "+name+"}", "data: {value: "+base64.StdEncoding.EncodeToString(kubeconfig)+"}")
		const spec = "spec: {identityRef: {kind: AWSClusterStaticIdentity, name: used}, controlPlaneEndpoint: {host: localhost, port: 6443}}"
		setStatus(create(awsVersion, "AWSCluster", "name: "+name+", namespace: $NS, finalizers: [example.com/vpc]", spec),
			`{"initialization": {"provisioned": true}, "conditions": [{"type": "Paused", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}`)
		setStatus(create(eksVersion, "AWSManagedControlPlane", "name: "+name+", namespace: $NS", spec), `{"initialization": {"controlPlaneInitialized": true}}`)
		cluster := create(capiVersion, "Cluster", "name: "+name+", namespace: $NS, labels: {cni: calico}", `spec: {controlPlaneEndpoint: {host: localhost, port: 6443},
		infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: `+name+`},
		controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: `+name+`}}`)
		s.awaitCurrent(cluster, "ControlPlaneInitialized", isTrue())
		s.awaitCurrent(cluster, "RemoteConnectionProbe", isTrue())
	}

	const cni = `data: {cni: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "$NS", "namespace": "default"}}'}`
	create("v1", "ConfigMap", "name: cni, namespace: $NS", cni)
	set := create(addonsVersion, "ClusterResourceSet", "name: cni, namespace: $NS",
		"spec: {strategy: ApplyOnce, clusterSelector: {matchLabels: {cni: calico}}, resources: [{kind: ConfigMap, name: cni}]}")
	if len(names) == 0 { // as its last Cluster would have left it
		create("v1", "ConfigMap", "name: cni, namespace: $NS, "+ownedBy(set), cni)
		s.Eventually(func() []string { return s.Live(set).GetFinalizers() }).ShouldNot(BeEmpty())
		return
	}
	s.awaitCurrent(set, "ResourcesApplied", isTrue())
	s.Eventually(func() int { return strings.Count(s.bindings(), "applied:true") }).Should(Equal(len(names)))
}

// bindings says what the ClusterResourceSets have applied to the stage's Clusters, and when.
func (s *scenario) bindings() (specs string) {
	for _, binding := range s.all(addonsVersion, "ClusterResourceSetBinding") {
		specs += fmt.Sprint(binding.Object["spec"])
	}
	return specs
}

// arrivals returns the objects of the kinds that awsClusters makes, and a line for each with its owners and finalizers.
func (s *scenario) arrivals() (found []Object, lines []string) {
	s.T.Helper()
	for _, kind := range []string{
		"v1 ConfigMap", "v1 Secret", capiVersion + " Cluster", addonsVersion + " ClusterResourceSet", addonsVersion + " ClusterResourceSetBinding",
		awsVersion + " AWSCluster", awsVersion + " AWSClusterStaticIdentity", awsVersion + " Host", awsVersion + " Image", eksVersion + " AWSManagedControlPlane",
	} {
		apiVersion, kind, _ := strings.Cut(kind, " ")
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
		s.Expect(s.Client.List(s.T.Context(), list)).To(Succeed())
		for _, o := range list.Items {
			if !slices.Contains([]string{"", s.NS, providerNamespace}, o.GetNamespace()) || o.GetName() == "kube-root-ca.crt" {
				continue
			}
			line := strings.Replace(kube.IDOf(&o).String(), s.NS+"/", "", 1)
			for _, owner := range o.GetOwnerReferences() {
				line += ", owned by " + owner.Kind + " " + owner.Name
			}
			found, lines = append(found, &o), append(lines, fmt.Sprint(line, " ", o.GetFinalizers()))
		}
	}
	return found, lines
}

// The test has clusters of its own, since both tools take every global identity along with any Cluster.
func TestAMoveTakesAllThatClusterctlTakes(t *testing.T) {
	options := sandbox.Options{ClusterAPI: true}
	source := ownCluster(t, options)
	target, err := StartControlPlane(options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(target.Stop)
	stages := func() (from, to *scenario) {
		from = newScenario(t, source, nil)
		return from, from.sameNamespace(newScenario(t, target, nil))
	}

	from, to := stages()
	from.installProvider()
	to.installProvider()
	// arrivals also clears the target of what is global, so that the next move has to bring it again.
	arrivals := func(to *scenario) []string {
		arrived, lines := to.arrivals()
		for _, o := range slices.DeleteFunc(arrived, func(o Object) bool { return o.GetNamespace() == to.NS }) {
			o.SetFinalizers(nil)
			to.Expect(client.IgnoreNotFound(to.Client.Update(t.Context(), o))).To(Succeed())
			to.Expect(client.IgnoreNotFound(to.Client.Delete(t.Context(), o))).To(Succeed())
		}
		return lines
	}
	for _, tc := range []struct {
		clusters []string
		what     string
		objects  int
	}{
		{[]string{"prod"}, "clusters.cluster.x-k8s.io/prod", 19},
		{[]string{"prod", "test"}, "--all", 25},
		{nil, "--all", 13},
	} {
		from, to = stages()
		from.awsClusters(tc.clusters...)
		output, err := from.Clusterctl(t.Context(), "move", "-n", from.NS, "--to-kubeconfig", to.Kubeconfig).CombinedOutput()
		from.Expect(err).NotTo(HaveOccurred(), "%s", output)
		byClusterctl := arrivals(to)
		from.Expect(byClusterctl).To(HaveLen(tc.objects))

		from, to = stages()
		from.awsClusters(tc.clusters...)
		applied, move := from.bindings(), "move "+tc.what+" --yes --timeout 30s --to-kubeconfig"
		from.Expect(from.Admin.Interlock(move, to.Kubeconfig)).To(ExitZero())
		from.Expect(from.Admin.Interlock(move, to.Kubeconfig)).To(And(ExitZero(), Mention("nothing to move")))
		from.Expect(arrivals(to)).To(ConsistOf(byClusterctl), "%v", tc)
		to.Expect(to.bindings()).To(Equal(applied), "nothing is applied a second time")
		from.Expect(slices.Concat(from.all(capiVersion, "Cluster"), from.all(awsVersion, "AWSCluster"), from.all(awsVersion, "Host"))).To(BeEmpty())
	}

	// What a Cluster that stays may be using stays with it.
	from, to = stages()
	from.awsClusters("prod")
	from.Apply(`{apiVersion: ` + capiVersion + `, kind: Cluster, metadata: {name: other, namespace: $NS}, spec: {paused: true}}`)
	from.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: of-other, namespace: $NS, labels: {cluster.x-k8s.io/cluster-name: other, ` + clusterctlMove + `: ''}}}`)
	from.Expect(from.Admin.Interlock("move clusters.cluster.x-k8s.io/prod --dry-run --to-kubeconfig", to.Kubeconfig)).To(And(ExitZero(),
		HaveField("Output", And(MatchRegexp(`/idle +Leave .*would run in both`), MatchRegexp(`/base +Copy`), Not(ContainSubstring("other"))))))

	to.Expect(to.Admin.Kubectl("patch providers.clusterctl.cluster.x-k8s.io infrastructure-aws -n "+providerNamespace+" --type merge -p", `{"version": "v1.9.0"}`)).To(ExitZero())
	from.Expect(from.Admin.Interlock("move --all --dry-run --to-kubeconfig", to.Kubeconfig)).To(And(ExitZero(), Mention("infrastructure-aws is v1.9.0 at the target"),
		HaveField("Output", And(MatchRegexp(`/idle +Move`), MatchRegexp(`/other +Move`), MatchRegexp(`/of-other +Move`)))))
	from.Expect(to.all(capiVersion, "Cluster")).To(BeEmpty())
}
