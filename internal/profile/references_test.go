package profile

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestCatalogueReferences(t *testing.T) {
	const (
		pod = `{serviceAccountName: sa, imagePullSecrets: [{name: pull}], initContainers: [{envFrom: [{secretRef: {name: s1}}, {configMapRef: {name: c1}}]}],
  containers: [{env: [{value: a}, {valueFrom: {fieldRef: {}}}, {valueFrom: {secretKeyRef: {name: s2}}}, {valueFrom: {configMapKeyRef: {name: c2}}}]}],
  volumes: [{emptyDir: {}}, {persistentVolumeClaim: {claimName: data}}, {secret: {secretName: s3}}, {configMap: {name: c3}},
    {projected: {sources: [{secret: {name: s4}}, {configMap: {name: c4}}]}}]}`
		podNeeds = "ServiceAccount ns/sa, Secret ns/pull, PersistentVolumeClaim ns/data, Secret ns/s3, ConfigMap ns/c3, Secret ns/s4, ConfigMap ns/c4, " +
			"Secret ns/s2, ConfigMap ns/c2, Secret ns/s1, ConfigMap ns/c1"
		certificates = "Secret ns/it-ca, Secret ns/it-etcd, Secret ns/it-proxy, Secret ns/it-sa, Secret ns/it-kubeconfig"

		capi, infrastructure = "cluster.x-k8s.io/v1beta2 ", "infrastructure.cluster.x-k8s.io/v1beta1 "
		controlPlane         = "controlplane.cluster.x-k8s.io/v1beta2 KubeadmControlPlane"
	)
	ref := func(name string) string { return "{apiVersion: a.io/v1, kind: T, name: " + name + "}" }
	set, untested := NewSet(nil, nil), sets.New[string]()
	for _, p := range Catalogue() {
		if References(p) {
			untested.Insert(p.Name)
		}
	}
	for _, tc := range []struct{ kind, spec, want string }{
		{"v1 Pod", pod, podNeeds},
		{"apps/v1 Deployment", "{template: {spec: " + pod + "}}", podNeeds},
		{"batch/v1 CronJob", "{jobTemplate: {spec: {template: {spec: " + pod + "}}}}", podNeeds},
		{"v1 Pod", "{containers: [{name: c}]}", ""},
		{capi + "Cluster", "{}", certificates},
		{capi + "Cluster", "{topology: {classRef: {name: c, namespace: classes}}}", "ClusterClass.cluster.x-k8s.io classes/c, " + certificates},
		{capi + "Cluster", "{topology: {class: c}}", "ClusterClass.cluster.x-k8s.io ns/c, " + certificates},
		{capi + "Machine", "{bootstrap: {dataSecretName: b}}", "Secret ns/b"},
		{capi + "Machine", "{bootstrap: {}}", ""},
		{capi + "MachineSet", "{template: {spec: {infrastructureRef: {apiGroup: a.io, kind: T, name: i}, bootstrap: {dataSecretName: b}}}}", "T.a.io ns/i, Secret ns/b"},
		{capi + "MachineDeployment", "{template: {spec: {infrastructureRef: " + ref("i") + ", bootstrap: {configRef: " + ref("b") + "}}}}", "T.a.io ns/i, T.a.io ns/b"},
		{controlPlane, "{machineTemplate: {spec: {infrastructureRef: " + ref("i") + "}}}", "T.a.io ns/i"},
		{controlPlane, "{machineTemplate: {infrastructureRef: " + ref("i") + "}}", "T.a.io ns/i"},
		{controlPlane, "{}", ""},
		{
			capi + "ClusterClass", "{infrastructure: {templateRef: " + ref("i") + "}, controlPlane: {templateRef: " + ref("c") + ", machineInfrastructure: {templateRef: " + ref("m") +
				"}}, workers: {machinePools: [{bootstrap: {templateRef: " + ref("b") + "}, infrastructure: {templateRef: " + ref("w") + "}}]}}",
			"T.a.io ns/i, T.a.io ns/c, T.a.io ns/m, T.a.io ns/b, T.a.io ns/w",
		},
		{capi + "ClusterClass", "{controlPlane: {ref: " + ref("c") + "}, workers: {machineDeployments: [{template: {bootstrap: {ref: " + ref("b") + "}}}]}}", "T.a.io ns/c, T.a.io ns/b"},
		{infrastructure + "AzureCluster", "{identityRef: {kind: AzureClusterIdentity, name: i, namespace: ids}}", "AzureClusterIdentity.infrastructure.cluster.x-k8s.io ids/i"},
		{infrastructure + "AzureClusterIdentity", "{clientSecret: {name: s, namespace: ids}}", "Secret ids/s"},
		{infrastructure + "OpenStackCluster", "{identityRef: {name: s, cloudName: c}}", "Secret ns/s"},
		{"interlock.dev/v1alpha1 InterlockMachine", "{driver: d}", "MachineDriver.interlock.dev ns/d"},
		{"interlock.dev/v1alpha1 InterlockMachineTemplate", "{template: {spec: {driver: d}}}", "MachineDriver.interlock.dev ns/d"},
		{"interlock.dev/v1alpha1 InterlockMachine", "{driver: d, bootstrapSecretName: b}", "MachineDriver.interlock.dev ns/d, Secret ns/b"},
	} {
		g, object := NewWithT(t), sample(t, tc.kind, "spec: "+tc.spec)
		refs, _, err := set.References(t.Context(), categoryIsKind{}, object)
		g.Expect(err).NotTo(HaveOccurred(), "%s %s", tc.kind, tc.spec)
		var got []string
		for _, r := range refs {
			got = append(got, fmt.Sprintf("%s %s/%s", r.Kind, r.Namespace, r.Name))
		}
		g.Expect(strings.Join(got, ", ")).To(Equal(tc.want), "%s %s", tc.kind, tc.spec)
		p, _ := set.Lookup(t.Context(), categoryIsKind{}, References, object)
		untested.Delete(p.Name)
	}
	NewWithT(t).Expect(untested).To(BeEmpty())
}
