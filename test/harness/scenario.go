package harness

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/test/level"
)

// Parts of a Hook's spec.
const (
	GuardedLabel   = "{guarded: 'true'}"
	ConfigMaps     = "target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: " + GuardedLabel + "}}"
	Pods           = "target: {kind: Pod, namespace: $NS, selector: {matchLabels: " + GuardedLabel + "}}"
	Widgets        = "target: {group: $NS.example.com, kind: Widget, namespace: $NS}"
	ClusterWidgets = "target: {group: $NS.example.com, kind: Widget}"
	Approval       = "approval: {}"
)

// Timeout is only ever used up by a test that fails.
const Timeout = level.Timeout

var namespaces atomic.Int32

// Scenario is one test's namespace and users. In manifests and commands, $NS stands for the namespace.
type Scenario struct {
	*WithT
	*ControlPlane
	T  *testing.T
	NS string
	// operatorLog is nil if there is no operator.
	operatorLog func() string

	// All but carol may edit the namespace and what is in it. alice may approve and skip, carol only approve, and bob neither.
	Admin, Alice, Bob, Carol User
	// Both are service accounts, but the shared operator has pipeline in --pipeline-users.
	Robot, Pipeline User
}

// NewScenario makes the namespace, and gives the users their rights.
func NewScenario(t *testing.T, c *ControlPlane, operatorLog func() string) *Scenario {
	t.Helper()
	s := &Scenario{WithT: NewWithT(t), ControlPlane: c, T: t, NS: fmt.Sprintf("ns%03d", namespaces.Add(1)), operatorLog: operatorLog}
	s.SetDefaultEventuallyTimeout(Timeout)
	s.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	s.Admin, s.Alice, s.Bob, s.Carol = User{s, "admin"}, User{s, "alice"}, User{s, "bob"}, User{s, "carol"}
	s.Robot, s.Pipeline = User{s, RobotName}, User{s, PipelineName}

	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	s.Apply(
		`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`,
		`{`+rbac+`, kind: ClusterRoleBinding, metadata: {name: people}, roleRef: {kind: ClusterRole, name: interlock-user},
			subjects: [{kind: User, name: alice}, {kind: User, name: bob}, {kind: User, name: carol}]}`,
		`{`+rbac+`, kind: RoleBinding, metadata: {name: approver, namespace: $NS}, roleRef: {kind: ClusterRole, name: interlock-approver},
			subjects: [{kind: User, name: alice}, {kind: User, name: carol}]}`,
		`{`+rbac+`, kind: RoleBinding, metadata: {name: skipper, namespace: $NS}, roleRef: {kind: ClusterRole, name: interlock-skipper},
			subjects: [{kind: User, name: alice}]}`)
	s.Grant(s.NS, `{apiGroups: ["", apps], resources: ["*"], verbs: ["*"]}`, "alice", "bob", RobotName, PipelineName)
	// bob can try to decide, so that the admission policy is what refuses him.
	s.Grant(s.NS, `{apiGroups: [interlock.dev], resources: [localruns], verbs: [get, list, watch, patch]}`, "bob")
	t.Cleanup(s.explainFailure)
	return s
}

// AfterDelay runs waits that must also outlast a delay in the product or in Kubernetes. Its caller names that delay.
func (s *Scenario) AfterDelay(delay time.Duration, waits func()) {
	s.T.Helper()
	defer s.SetDefaultEventuallyTimeout(s.DurationBundle.EventuallyTimeout)
	s.SetDefaultEventuallyTimeout(delay + Timeout)
	waits()
}

func (s *Scenario) Expand(text string) string { return strings.ReplaceAll(text, "$NS", s.NS) }

// Object is the latest that the test has seen of an object.
type Object = *unstructured.Unstructured

func (s *Scenario) Parse(manifest string) Object {
	s.T.Helper()
	o := &unstructured.Unstructured{}
	s.Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(s.Expand(manifest), "\t", " ")), o)).To(Succeed(), manifest)
	return o
}

// Apply returns the last of the objects.
func (s *Scenario) Apply(manifests ...string) (o Object) {
	s.T.Helper()
	for _, manifest := range manifests {
		o = s.Parse(manifest)
		s.Expect(s.Client.Apply(s.T.Context(), client.ApplyConfigurationFromUnstructured(o), client.ForceOwnership)).To(Succeed(), manifest)
	}
	return o
}

func (s *Scenario) Patch(o client.Object, merge string) {
	s.T.Helper()
	patch, err := yaml.YAMLToJSON([]byte(s.Expand(merge)))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.Client.Patch(s.T.Context(), o, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

func (s *Scenario) Remove(o client.Object) {
	s.T.Helper()
	s.Expect(client.IgnoreNotFound(s.Client.Delete(context.Background(), o))).To(Succeed()) // cleanups outlive the test's context
}

func (s *Scenario) Refresh(o client.Object) error {
	return s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(o), o)
}

// The fates of an object.
const (
	Intact      = "intact"
	Terminating = "terminating"
	Gone        = "gone"
)

func (s *Scenario) Fate(o Object) string {
	live := o.DeepCopy()
	switch err := s.Refresh(live); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err), live.GetUID() != o.GetUID():
		return Gone
	case err != nil:
		return err.Error()
	case live.GetDeletionTimestamp() != nil:
		return Terminating
	}
	return Intact
}

func (s *Scenario) AwaitGone(o Object) {
	s.T.Helper()
	s.Eventually(s.Fate).WithArguments(o).Should(Equal(Gone), "%s %s", o.GetKind(), o.GetName())
}

func (s *Scenario) Namespace() Object {
	s.T.Helper()
	o := s.Parse(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	s.Expect(s.Refresh(o)).To(Succeed())
	return o
}

// Guarded makes a ConfigMap that the target configMaps selects.
func (s *Scenario) Guarded(name string, owners ...Object) Object {
	s.T.Helper()
	return s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS, labels: %s, ownerReferences: %s}, data: {key: value}}`,
		name, GuardedLabel, References(owners...)))
}

func (s *Scenario) Unguarded(name string) Object {
	s.T.Helper()
	return s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}}`)
}

func References(owners ...Object) string {
	var refs []string
	for _, o := range owners {
		refs = append(refs, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: true}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
	}
	return "[" + strings.Join(refs, ", ") + "]"
}

// Workload makes a Deployment or ReplicaSet. It and its Pods have the guarded label.
func (s *Scenario) Workload(kind, name string, replicas int) Object {
	s.T.Helper()
	return s.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: $NS, labels: %s}, spec: {replicas: %d,
		selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s, guarded: 'true'}}, spec: {containers: [{name: c, image: none}]}}}}`,
		kind, name, GuardedLabel, replicas))
}

// AwaitPods waits until the namespace has exactly n Pods, all running.
func (s *Scenario) AwaitPods(n int) (running []Object) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		g.Expect(s.Client.List(s.T.Context(), list, client.InNamespace(s.NS))).To(Succeed())
		running = nil
		for _, pod := range list.Items {
			g.Expect(pod.Object["status"]).To(HaveKeyWithValue("phase", "Running"))
			running = append(running, &pod)
		}
		g.Expect(running).To(HaveLen(n))
	}).Should(Succeed())
	return running
}

// WidgetCRD adds the kind that the target widgets selects.
func (s *Scenario) WidgetCRD(scope string) Object {
	s.T.Helper()
	crd := s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
		spec: {group: $NS.example.com, scope: ` + scope + `, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.Eventually(func() error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(s.NS + ".example.com/v1")
		list.SetKind("WidgetList")
		return s.Client.List(s.T.Context(), list)
	}).Should(Succeed())
	return crd
}

func (s *Scenario) Widget(name string) Object {
	s.T.Helper()
	return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: ` + name + `, namespace: $NS}}`)
}

const WidgetRights = `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [get, list, delete]}`

var roles atomic.Int32

// Grant gives users an RBAC rule in a namespace, or everywhere if that is empty, and waits until it counts.
func (s *Scenario) Grant(namespace, rule string, users ...string) {
	s.T.Helper()
	role, subjects := "Role", make([]string, len(users))
	if namespace == "" {
		role = "ClusterRole"
	}
	for i, name := range users {
		subjects[i] = fmt.Sprintf("{kind: User, name: %q}", name)
	}
	name := fmt.Sprint("grant-", roles.Add(1))
	head := fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %s, namespace: %q}", name, namespace)
	s.Apply(fmt.Sprintf("{%s, kind: %s, rules: [%s]}", head, role, rule),
		fmt.Sprintf("{%s, kind: %sBinding, roleRef: {kind: %[2]s, name: %s}, subjects: [%s]}", head, role, name, strings.Join(subjects, ", ")))

	var granted map[string][]string
	s.Expect(yaml.Unmarshal([]byte(s.Expand(rule)), &granted)).To(Succeed())
	right := authorizationv1.ResourceAttributes{Namespace: namespace, Group: granted["apiGroups"][0], Resource: granted["resources"][0], Verb: granted["verbs"][0]}
	if names := granted["resourceNames"]; len(names) > 0 {
		right.Name = names[0]
	}
	s.Eventually(s.Allowed).WithArguments(users[0], right).Should(BeTrue())
}

func (s *Scenario) Allowed(user string, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &right}}
	err := s.Client.Create(s.T.Context(), review)
	return review.Status.Allowed, err
}

func (s *Scenario) Events(o Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := s.Client.List(s.T.Context(), &list, client.InNamespace(cmp.Or(o.GetNamespace(), "default")), client.MatchingFields{"involvedObject.uid": string(o.GetUID())})
	return list.Items, err
}

func (s *Scenario) AwaitEvent(o Object, kind, reason, text string) {
	s.T.Helper()
	s.Eventually(s.Events).WithArguments(o).Should(ContainElement(And(
		HaveField("Type", kind), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text)))))
}
