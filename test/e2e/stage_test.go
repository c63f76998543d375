package e2e

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
)

// Parts of a Hook's spec.
const (
	guardedLabel   = "{guarded: 'true'}"
	configMaps     = "target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: " + guardedLabel + "}}"
	pods           = "target: {kind: Pod, namespace: $NS, selector: {matchLabels: " + guardedLabel + "}}"
	widgets        = "target: {group: $NS.example.com, kind: Widget, namespace: $NS}"
	clusterWidgets = "target: {group: $NS.example.com, kind: Widget}"
	approval       = "approval: {}"
)

// patience is only ever used up by a test that fails.
const patience = 4 * time.Minute

var namespaces atomic.Int32

// stage is one test's namespace and users. In manifests and commands, $NS stands for the namespace.
type stage struct {
	*WithT
	*cluster
	t        *testing.T
	ns       string
	operator *sandbox.Operator

	// All but carol may edit the namespace and what is in it. alice may approve and skip, carol only approve, and bob neither.
	admin, alice, bob, carol user
	// Both are service accounts, but the shared operator has pipeline in --pipeline-users.
	robot, pipeline user
}

func newStage(t *testing.T, c *cluster, operator *sandbox.Operator) *stage {
	t.Helper()
	s := &stage{WithT: NewWithT(t), cluster: c, t: t, ns: fmt.Sprintf("ns%03d", namespaces.Add(1)), operator: operator}
	s.SetDefaultEventuallyTimeout(patience)
	s.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	s.admin, s.alice, s.bob, s.carol = user{s, "admin"}, user{s, "alice"}, user{s, "bob"}, user{s, "carol"}
	s.robot, s.pipeline = user{s, robotName}, user{s, pipelineName}

	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	s.apply(
		`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`,
		`{`+rbac+`, kind: ClusterRoleBinding, metadata: {name: people}, roleRef: {kind: ClusterRole, name: interlock-user},
			subjects: [{kind: User, name: alice}, {kind: User, name: bob}, {kind: User, name: carol}]}`,
		`{`+rbac+`, kind: RoleBinding, metadata: {name: approver, namespace: $NS}, roleRef: {kind: ClusterRole, name: interlock-approver},
			subjects: [{kind: User, name: alice}, {kind: User, name: carol}]}`,
		`{`+rbac+`, kind: RoleBinding, metadata: {name: skipper, namespace: $NS}, roleRef: {kind: ClusterRole, name: interlock-skipper},
			subjects: [{kind: User, name: alice}]}`)
	s.grant(s.ns, `{apiGroups: ["", apps], resources: ["*"], verbs: ["*"]}`, "alice", "bob", robotName, pipelineName)
	t.Cleanup(s.explainFailure)
	return s
}

func (s *stage) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

// object is the latest that the test has seen of an object.
type object = *unstructured.Unstructured

func (s *stage) parse(manifest string) object {
	s.t.Helper()
	o := &unstructured.Unstructured{}
	s.Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(s.expand(manifest), "\t", " ")), o)).To(Succeed(), manifest)
	return o
}

// apply returns the last of the objects.
func (s *stage) apply(manifests ...string) (o object) {
	s.t.Helper()
	for _, manifest := range manifests {
		o = s.parse(manifest)
		s.Expect(s.client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(o), client.ForceOwnership)).To(Succeed(), manifest)
	}
	return o
}

func (s *stage) patch(o client.Object, merge string) {
	s.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(s.expand(merge)))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.client.Patch(s.t.Context(), o, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

func (s *stage) remove(o client.Object) {
	s.t.Helper()
	s.Expect(client.IgnoreNotFound(s.client.Delete(context.Background(), o))).To(Succeed()) // cleanups outlive the test's context
}

func (s *stage) refresh(o client.Object) error {
	return s.client.Get(s.t.Context(), client.ObjectKeyFromObject(o), o)
}

// The fates of an object.
const (
	intact      = "intact"
	terminating = "terminating"
	gone        = "gone"
)

func (s *stage) fate(o object) string {
	live := o.DeepCopy()
	switch err := s.refresh(live); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err), live.GetUID() != o.GetUID():
		return gone
	case err != nil:
		return err.Error()
	case live.GetDeletionTimestamp() != nil:
		return terminating
	}
	return intact
}

func (s *stage) awaitGone(o object) {
	s.t.Helper()
	s.Eventually(s.fate).WithArguments(o).Should(Equal(gone), "%s %s", o.GetKind(), o.GetName())
}

func (s *stage) namespace() object {
	s.t.Helper()
	o := s.parse(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	s.Expect(s.refresh(o)).To(Succeed())
	return o
}

// guarded makes a ConfigMap that the target configMaps selects.
func (s *stage) guarded(name string, owners ...object) object {
	s.t.Helper()
	return s.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS, labels: %s, ownerReferences: %s}, data: {key: value}}`,
		name, guardedLabel, references(owners...)))
}

func (s *stage) unguarded(name string) object {
	s.t.Helper()
	return s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}}`)
}

func references(owners ...object) string {
	var refs []string
	for _, o := range owners {
		refs = append(refs, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: true}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
	}
	return "[" + strings.Join(refs, ", ") + "]"
}

// workload makes a Deployment or ReplicaSet. It and its Pods have the guarded label.
func (s *stage) workload(kind, name string, replicas int) object {
	s.t.Helper()
	return s.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: $NS, labels: %s}, spec: {replicas: %d,
		selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s, guarded: 'true'}}, spec: {containers: [{name: c, image: none}]}}}}`,
		kind, name, guardedLabel, replicas))
}

// awaitPods waits until the namespace has exactly n Pods, all running.
func (s *stage) awaitPods(n int) (running []object) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		g.Expect(s.client.List(s.t.Context(), list, client.InNamespace(s.ns))).To(Succeed())
		running = nil
		for _, pod := range list.Items {
			g.Expect(pod.Object["status"]).To(HaveKeyWithValue("phase", "Running"))
			running = append(running, &pod)
		}
		g.Expect(running).To(HaveLen(n))
	}).Should(Succeed())
	return running
}

// widgetCRD adds the kind that the target widgets selects.
func (s *stage) widgetCRD(scope string) object {
	s.t.Helper()
	crd := s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
		spec: {group: $NS.example.com, scope: ` + scope + `, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.Eventually(func() error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(s.ns + ".example.com/v1")
		list.SetKind("WidgetList")
		return s.client.List(s.t.Context(), list)
	}).Should(Succeed())
	return crd
}

func (s *stage) widget(name string) object {
	s.t.Helper()
	return s.apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: ` + name + `, namespace: $NS}}`)
}

const widgetRights = `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [get, list, delete]}`

var roles atomic.Int32

// grant gives users an RBAC rule in a namespace, or everywhere if that is empty, and waits until it counts.
func (s *stage) grant(namespace, rule string, users ...string) {
	s.t.Helper()
	role, subjects := "Role", make([]string, len(users))
	if namespace == "" {
		role = "ClusterRole"
	}
	for i, name := range users {
		subjects[i] = fmt.Sprintf("{kind: User, name: %q}", name)
	}
	name := fmt.Sprint("grant-", roles.Add(1))
	head := fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %s, namespace: %q}", name, namespace)
	s.apply(fmt.Sprintf("{%s, kind: %s, rules: [%s]}", head, role, rule),
		fmt.Sprintf("{%s, kind: %sBinding, roleRef: {kind: %[2]s, name: %s}, subjects: [%s]}", head, role, name, strings.Join(subjects, ", ")))

	var granted map[string][]string
	s.Expect(yaml.Unmarshal([]byte(s.expand(rule)), &granted)).To(Succeed())
	right := authorizationv1.ResourceAttributes{Namespace: namespace, Group: granted["apiGroups"][0], Resource: granted["resources"][0], Verb: granted["verbs"][0]}
	if names := granted["resourceNames"]; len(names) > 0 {
		right.Name = names[0]
	}
	s.Eventually(s.allowed).WithArguments(users[0], right).Should(BeTrue())
}

func (s *stage) allowed(user string, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &right}}
	err := s.client.Create(s.t.Context(), review)
	return review.Status.Allowed, err
}

func hookManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: ` + name + `}, spec: {events: [BeforeDelete], ` + strings.Join(spec, ", ") + `}}`
}

// applyHook makes or changes the Hook $NS-name, which lasts until the test ends.
func (s *stage) applyHook(name string, spec ...string) object {
	s.t.Helper()
	hook := s.apply(hookManifest("$NS-"+name, spec...))
	s.t.Cleanup(func() { s.remove(hook) })
	return hook
}

// hook is applyHook, and waits until the Hook is Ready.
func (s *stage) hook(name string, spec ...string) object {
	s.t.Helper()
	hook := s.applyHook(name, spec...)
	s.awaitReady(hook)
	return hook
}

func (s *stage) awaitReady(hook object) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		ready, err := s.readiness(hook)
		g.Expect(ready.Status, err).To(Equal(metav1.ConditionTrue), "%s: %s", ready.Reason, ready.Message)
	}).Should(Succeed(), hook.GetName())
}

// awaitNotReady returns the condition's message.
func (s *stage) awaitNotReady(hook object, reason string) string {
	s.t.Helper()
	var ready metav1.Condition
	s.Eventually(func() (_ metav1.Condition, err error) {
		ready, err = s.readiness(hook)
		return ready, err
	}).Should(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason)), hook.GetName())
	return ready.Message
}

func (s *stage) readiness(hook object) (metav1.Condition, error) {
	var live v1alpha1.Hook
	err := s.client.Get(s.t.Context(), client.ObjectKeyFromObject(hook), &live)
	if ready := meta.FindStatusCondition(live.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == live.Generation {
		return *ready, err
	}
	return metav1.Condition{}, err
}

// runs returns the runs of o, oldest first.
func (s *stage) runs(o object) []v1alpha1.HookRun {
	s.t.Helper()
	var list v1alpha1.HookRunList
	s.Expect(s.client.List(s.t.Context(), &list, client.MatchingFields{"spec.object.namespace": o.GetNamespace(), "spec.object.name": o.GetName()})).To(Succeed())
	runs := slices.DeleteFunc(list.Items, func(run v1alpha1.HookRun) bool { return run.Spec.Object.UID != o.GetUID() })
	slices.SortFunc(runs, hookrun.Compare)
	return runs
}

// awaitRun waits until the latest run of o matches all that is asked, and returns it.
func (s *stage) awaitRun(o object, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.t.Helper()
	run := &v1alpha1.HookRun{}
	s.Eventually(func() *v1alpha1.HookRun {
		if runs := s.runs(o); len(runs) > 0 {
			run = &runs[len(runs)-1]
			run.ManagedFields = nil // they would drown a failure's message
		}
		return run
	}).Should(And(matchers...), "the latest run of %s %s", o.GetKind(), o.GetName())
	return run
}

func running() OmegaMatcher { return HaveField("Status.Phase", v1alpha1.PhaseRunning) }
func passed() OmegaMatcher  { return HaveField("Status.Phase", v1alpha1.PhasePassed) }
func refused() OmegaMatcher { return HaveField("Status.Phase", v1alpha1.PhaseRefused) }
func woken() OmegaMatcher   { return HaveField("Status.Woken", true) }

func cancelled(why v1alpha1.Cancellation) OmegaMatcher { return HaveField("Status.Cancelled", why) }

func saying(text string) OmegaMatcher { return HaveField("Status.Message", ContainSubstring(text)) }

// step matches a run in which the Hook's condition has the given reason.
func step(hook object, reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", hook.GetName()), HaveField("Reason", reason))))
}

// hold has bob ask for the delete of an object that needs approval, and returns the run.
func (s *stage) hold(o object) *v1alpha1.HookRun {
	s.t.Helper()
	s.Expect(s.bob.delete(o)).To(beHeld())
	return s.awaitRun(o, running())
}

// agree has alice approve or skip run, and the administrator as well if that takes two.
func (s *stage) agree(action string, run *v1alpha1.HookRun) {
	s.t.Helper()
	s.Expect(s.alice.interlock(action + " " + run.Name)).To(succeed())
	if slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Approvers > 1 }) {
		s.Expect(s.admin.interlock(action + " " + run.Name)).To(succeed())
	}
}

// approve gives the one approval that o waits for.
func (s *stage) approve(o object) *v1alpha1.HookRun {
	s.t.Helper()
	s.agree("approve", s.awaitRun(o, running()))
	return s.awaitRun(o, passed())
}

// awaitDeleted repeats a delete that has been let go, since the API server and the operator learn that a moment after the test.
func (s *stage) awaitDeleted(u user, o object) (last result) {
	s.t.Helper()
	s.Eventually(func() result { last = u.delete(o); return last }).Should(succeed())
	s.awaitGone(o)
	return last
}

func (s *stage) events(o object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := s.client.List(s.t.Context(), &list, client.InNamespace(cmp.Or(o.GetNamespace(), "default")), client.MatchingFields{"involvedObject.uid": string(o.GetUID())})
	return list.Items, err
}

func (s *stage) awaitEvent(o object, kind, reason, text string) {
	s.t.Helper()
	s.Eventually(s.events).WithArguments(o).Should(ContainElement(And(
		HaveField("Type", kind), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text)))))
}

// awaitTime is for a moment that a run or a certificate has named.
func (s *stage) awaitTime(moment time.Time) {
	s.t.Helper()
	s.Eventually(time.Now).WithTimeout(2 * patience).Should(BeTemporally(">", moment))
}

func (s *stage) startOperator() {
	s.t.Helper()
	s.Expect(s.operator.Start(s.t.Context())).To(Succeed())
}
