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
		certificates = "Secret ns/it-ca, Secret ns/it-etcd, Secret ns/it-proxy, Secret ns/it-sa, Secret ns/it-kubeconfig, Secret ns/it-apiserver-etcd-client"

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
		{"v1 Pod", "{containers: [{name: c}], nodeName: a}", "ServiceAccount ns/default"},
		{"v1 ServiceAccount", "{}, secrets: [{name: it-token-x7k2p}, {name: it-token-admin}], imagePullSecrets: [{name: pull}]", "Secret ns/pull, Secret ns/it-token-admin"},
		{"v1 Service", "{}", "Endpoints ns/it"},
		{"v1 Service", "{selector: {a: b}}", ""},
		{
			"networking.k8s.io/v1 Ingress", "{defaultBackend: {resource: {apiGroup: a.io, kind: T, name: r}}, rules: [{}, {http: {paths: [{backend: {service: {name: s}}}]}}]}",
			"T.a.io ns/r, Service ns/s",
		},
		{
			"rbac.authorization.k8s.io/v1 RoleBinding", "{}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: a, namespace: b}]",
			"Role.rbac.authorization.k8s.io ns/r, ServiceAccount b/a",
		},
		{"autoscaling/v2 HorizontalPodAutoscaler", "{scaleTargetRef: " + ref("t") + "}", "T.a.io ns/t"},
		{"resource.k8s.io/v1 ResourceClaimTemplate", "{spec: {devices: {requests: [{exactly: {deviceClassName: gpu}}]}}}", "DeviceClass.resource.k8s.io ns/gpu"},
		{"scheduling.k8s.io/v1beta1 PodGroup", "{workloadRef: {workloadName: w}}", "Workload.scheduling.k8s.io ns/w"},
		{"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding", "{policyName: p}", "ValidatingAdmissionPolicy.admissionregistration.k8s.io ns/p"},
		{"apiregistration.k8s.io/v1 APIService", "{service: {namespace: a, name: b}}", "Service a/b"},
		{"apiregistration.k8s.io/v1 APIService", "{service: null}", ""},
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
		{infrastructure + "OpenStackMachineTemplate", "{template: {spec: {identityRef: {type: ClusterIdentity, name: i}}}}", "OpenStackClusterIdentity.infrastructure.cluster.x-k8s.io ns/i"},
		{infrastructure + "OpenStackClusterIdentity", "{secretRef: {name: s, namespace: ids}}", "Secret ids/s"},
		{infrastructure + "GCPCluster", "{credentialsRef: {name: s, namespace: ids}}", "Secret ids/s"},
		{infrastructure + "VSphereClusterIdentity", "{secretName: s}", "Secret capv-system/s"},
		{infrastructure + "AWSClusterStaticIdentity", "{secretRef: s}", "Secret capa-system/s"},
		{infrastructure + "AWSClusterRoleIdentity", "{sourceIdentityRef: {kind: AWSClusterStaticIdentity, name: i}}", "AWSClusterStaticIdentity.infrastructure.cluster.x-k8s.io ns/i"},
		{"controlplane.cluster.x-k8s.io/v1beta2 AWSManagedControlPlane", "{identityRef: {kind: AWSClusterRoleIdentity, name: i}}", "AWSClusterRoleIdentity.infrastructure.cluster.x-k8s.io ns/i"},
		{controlPlane, "{kubeadmConfigSpec: {files: [{content: a}, {contentFrom: {secret: {name: f}}}]}}", "Secret ns/f"},
		{"bootstrap.cluster.x-k8s.io/v1beta2 KubeadmConfigTemplate", "{template: {spec: {users: [{passwdFrom: {secret: {name: p}}}]}}}", "Secret ns/p"},
		{"addons.cluster.x-k8s.io/v1beta2 ClusterResourceSet", "{resources: [{kind: ConfigMap, name: c}]}", "ConfigMap ns/c"},
		{"ipam.cluster.x-k8s.io/v1beta2 IPAddressClaim", "{poolRef: {apiGroup: a.io, kind: T, name: p}}", "T.a.io ns/p"},
		{capi + "MachineHealthCheck", "{remediation: {templateRef: " + ref("r") + "}}", "T.a.io ns/r"},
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
