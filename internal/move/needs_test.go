package move

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	service, endpoints, endpointSlice = "v1 Service", "v1 Endpoints", "discovery.k8s.io/v1 EndpointSlice"
	account, rbac                     = "v1 ServiceAccount", "rbac.authorization.k8s.io/v1 "
	autoscaler, priorityClass         = "autoscaling/v2 HorizontalPodAutoscaler", "scheduling.k8s.io/v1 PriorityClass"

	// The sandbox runs no token controller.
	appToken = "metadata: {annotations: {kubernetes.io/service-account.name: app}}, type: kubernetes.io/service-account-token, stringData: {token: old}"
)

// deploy makes a Deployment with no Pods, whose Pod spec has more fields.
func (p place) deploy(name, more string) object {
	p.t.Helper()
	return p.make(deployment, name, "spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {"+pod+", "+more+"}}}")
}

func (p place) awaitDefaultAccount() {
	p.t.Helper()
	p.Eventually(p.get).WithArguments(account, "default").ShouldNot(BeNil())
}

func (s *stage) plan() *Plan {
	s.t.Helper()
	p, err := s.mover(&wire{}).Plan(s.t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	return p
}

func planned(action Action, kind, name, why string) OmegaMatcher {
	return And(HaveField("ID.Kind", kind), HaveField("ID.Name", name), HaveField("Action", action), HaveField("Notes", ContainElement(ContainSubstring(why))))
}

func TestAServiceWithNoSelectorKeepsItsEndpoints(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	db := s.root(s.from.make(service, "db", "spec: {type: NodePort, ports: [{name: a, port: 1, nodePort: 30017}, {name: b, port: 2}]}"))
	// It once had a selector, and the label has stayed.
	written := s.from.make(endpoints, "db", "metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 1}]}]")
	slice := s.from.make(endpointSlice, "db-own", "metadata: {labels: {kubernetes.io/service-name: db}}, addressType: IPv4, endpoints: [{addresses: [192.0.2.2]}]")
	s.root(s.from.make(service, "mixed", "spec: {selector: {app: web}, ports: [{port: 1}]}"))
	s.from.make(endpointSlice, "mixed-own", "metadata: {labels: {kubernetes.io/service-name: mixed}}, addressType: IPv4, endpoints: [{addresses: [192.0.2.3]}]")
	s.to.makeNamespace()
	allocated := field(db, "spec.ports").([]any)[1].(map[string]any)["nodePort"]
	s.Expect(s.to.client.Create(t.Context(), s.named(service, "squatter", fmt.Sprintf("spec: {type: NodePort, ports: [{port: 1, nodePort: %d}]}", allocated)))).To(Succeed())

	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())

	s.Expect(field(s.to.get(endpoints, "db"), "subsets")).To(Equal(field(written, "subsets")))
	s.Expect(field(s.to.get(endpointSlice, "db-own"), "endpoints")).To(Equal(field(slice, "endpoints")))
	s.Expect(s.to.get(endpointSlice, "mixed-own")).NotTo(BeNil())
	s.Expect(field(s.to.get(service, "db"), "spec.ports")).To(ContainElement(HaveKeyWithValue("nodePort", int64(30017))))
	s.Expect([]object{s.from.get(service, "db"), s.from.get(endpoints, "db"), s.from.get(endpointSlice, "db-own")}).To(HaveEach(BeNil()))
}

// In https://github.com/velero-io/velero/issues/130, restored Pods could not pull their images.
func TestWorkloadsArriveWithWhatTheyNeedToRun(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.from.awaitDefaultAccount()
	s.from.make(secret, "pull", "")
	s.from.make(secret, "default-pull", "")
	s.from.patch(account, "default", "imagePullSecrets: [{name: default-pull}], metadata: {annotations: {example.com/role: reader}}")
	s.from.make(account, "app", "imagePullSecrets: [{name: pull}]")
	s.from.make(secret, "token", appToken)
	const subject = "subjects: [{kind: ServiceAccount, name: app, namespace: %s}], roleRef: {kind: %s, name: %[1]s}"
	s.from.make(rbac+"Role", s.ns, "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]")
	s.from.make(rbac+"RoleBinding", "app", fmt.Sprintf(subject, s.ns, "Role"))
	s.from.make(rbac+"ClusterRole", s.ns, "rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]")
	s.from.make(rbac+"ClusterRoleBinding", s.ns, fmt.Sprintf(subject, s.ns, "ClusterRole"))
	s.from.make(priorityClass, s.ns, "value: 7")
	s.root(s.from.deploy("web", "serviceAccountName: app, priorityClassName: "+s.ns+", volumes: [{name: v, secret: {secretName: token}}]"))
	s.root(s.from.deploy("plain", ""))
	s.from.make(autoscaler, "web", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	s.from.make("policy/v1 PodDisruptionBudget", "web", "spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}")

	s.Expect(s.plan().Entries).To(ContainElements(
		planned(Copy, "ServiceAccount", "default", "added to the target's own"), planned(Leave, "PodDisruptionBudget", "web", "selects the Pods")))
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())

	s.Expect([]object{s.to.get(secret, "pull"), s.to.get(secret, "default-pull"), s.to.get(autoscaler, "web")}).NotTo(ContainElement(BeNil()))
	s.Expect(s.from.get(autoscaler, "web")).To(BeNil())
	s.Expect(s.to.get(account, "default").GetAnnotations()).To(Equal(map[string]string{"example.com/role": "reader"}))
	s.Expect(s.to.get(secret, "token").Object).NotTo(HaveKey("data"))
	for _, resource := range []string{"configmaps", "nodes"} {
		s.Eventually(func() (bool, error) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + s.ns + ":app", ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "get", Resource: resource},
			}}
			err := s.to.client.Create(t.Context(), review)
			return review.Status.Allowed, err
		}).Should(BeTrue(), resource)
	}
	// The sandbox runs no ServiceAccount admission plugin, which would give these to the Pods.
	s.Expect(field(s.to.get(account, "app"), "imagePullSecrets")).To(ConsistOf(HaveKeyWithValue("name", "pull")))
	s.Expect(field(s.to.get(account, "default"), "imagePullSecrets")).To(ConsistOf(HaveKeyWithValue("name", "default-pull")))
	s.to.patch(deployment, "web", "spec: {replicas: 1}")
	s.Eventually(s.to.list).WithArguments("v1 Pod").Should(ConsistOf(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("priority", int64(7))))))
}

func TestWhatCouldNotRunAtTheTargetIsRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.to.makeNamespace()
	s.from.awaitDefaultAccount()
	s.to.awaitDefaultAccount()
	s.from.patch(account, "default", "metadata: {annotations: {example.com/role: reader}}")
	s.from.make("node.k8s.io/v1 RuntimeClass", s.ns, "handler: kata")
	const binding = "roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: alice}%s]"
	s.from.make(rbac+"RoleBinding", "shared", fmt.Sprintf(binding, ", {kind: ServiceAccount, name: default}"))
	s.from.make(rbac+"RoleBinding", "differs", fmt.Sprintf(binding, ", {kind: ServiceAccount, name: default}"))
	s.to.make(rbac+"RoleBinding", "differs", fmt.Sprintf(binding, ""))
	s.root(s.from.deploy("web", "runtimeClassName: "+s.ns))
	s.root(s.from.make(deployment, "paused", "spec: {selector: {matchLabels: {app: web}}, template: {"+pod+"}}}"))
	s.Eventually(func() any { return field(s.from.get(deployment, "paused"), "status.replicas") }).Should(BeEquivalentTo(1))
	s.from.patch(deployment, "paused", "spec: {paused: true}")
	s.root(s.from.make(ship, "wreck", "spec: {sinks: true}"))

	w := &wire{}
	s.Expect(s.move(s.mover(w))).To(ConsistOf(
		ContainSubstring("default has annotation example.com/role"),
		MatchRegexp("RuntimeClass.* install it there first"),
		MatchRegexp("shared .* would give them to User alice too"),
		ContainSubstring("differs exists at the target, but does not give ClusterRole view"),
		ContainSubstring("paused is paused, so it would have no Pods"),
		ContainSubstring("wreck cannot be moved: it sinks"),
	))
	s.Expect(w.writes).To(BeEmpty())
}

func TestAWorkloadWhosePodsTheTargetWouldRefuseStays(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.to.make("v1 Namespace", s.ns, "metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
	s.to.awaitDefaultAccount()
	s.from.make(account, "app", "")
	s.from.make(priorityClass, s.ns, "value: 7")
	template := func(more string) string {
		return "template: {" + pod + ", serviceAccountName: app, priorityClassName: " + s.ns + ", " + more + "}}"
	}
	const selector = "selector: {matchLabels: {app: web}}, "
	s.root(s.from.make(deployment, "fine", "spec: {"+selector+template("nodeSelector: {disk: ssd}")+"}"))
	s.root(s.from.make(deployment, "host", "spec: {"+selector+template("hostNetwork: true")+"}"))
	s.root(s.from.make(deployment, "idle", "spec: {replicas: 0, "+selector+template("hostNetwork: true")+"}"))
	s.root(s.from.make("batch/v1 CronJob", "nightly", "spec: {schedule: '@yearly', jobTemplate: {spec: {"+template("hostPID: true, restartPolicy: Never")+"}}}"))

	p := s.plan()

	s.Expect(p.Problems()).To(ConsistOf(
		MatchRegexp("host would have no Pods at the target.*hostNetwork"), MatchRegexp("nightly would have no Pods at the target.*hostPID")))
	s.Expect(p.Warnings).To(ConsistOf(ContainSubstring("fine runs only on Nodes with disk=ssd")))
}

// The target checks a Pod against its account and class, and its token controller deletes a token that has no account.
func TestAnAccountMovesBeforeItsPodAndToken(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.root(s.from.make(account, "app", ""))
	s.from.make(secret, "token", appToken)
	s.from.make(priorityClass, s.ns, "value: 7")
	s.root(s.from.make("v1 Pod", "bare", pod+", serviceAccountName: app, priorityClassName: "+s.ns+"}"))
	m := s.mover(once(&home, http.MethodPost, "/secrets", func() {
		if s.to.get(account, "app") == nil {
			t.Error("the token comes before its account")
		}
	}))
	m.AllowUnpaused = []schema.GroupKind{{Kind: "Pod"}}

	s.Expect(s.move(m)).To(Succeed())

	s.Expect([]object{s.to.get("v1 Pod", "bare"), s.to.get(secret, "token")}).NotTo(ContainElement(BeNil()))
}

func TestWhatALeftObjectOwnsIsCopiedIfItIsNeeded(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	web := s.root(s.from.deploy("web", ""))
	s.Eventually(s.from.list).WithArguments("apps/v1 ReplicaSet").Should(HaveLen(1))
	s.from.make(configMap, "settings", "", &s.from.list("apps/v1 ReplicaSet")[0])
	s.Expect(s.plan().Entries).To(ContainElement(planned(Copy, "ConfigMap", "settings", web.GetName()+" needs it")))
}

func TestADependantThatIsMadeDuringTheRemovalMovesToo(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ method, path, owner string }{
		"as an owner that waits is deleted":          {http.MethodDelete, "/fleets/main", "main"},
		"as an owner with no switch is deleted":      {http.MethodDelete, "/configmaps/log", "log"},
		"before an owner that tears down is deleted": {http.MethodDelete, "/ships/tender", "flagship"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			history := s.watchHistory()
			s.from.make(configMap, "log", "", s.navy()["main"])
			before := s.from.snapshot()
			s.Expect(s.move(s.mover(once(&origin, tc.method, tc.path, func() {
				before["late"] = s.from.make(ship, "late", finalized+", status: {id: s-3}", before[tc.owner])
			})))).To(Succeed())
			s.expectMoved(before)
			s.Expect(history()[s.ns]).To(BeEmpty())
		})
	}
}
