package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
)

const (
	ByReconcile       = "hold: Reconcile"
	Fleets            = "target: {group: $NS.example.com, kind: Fleet, namespace: $NS}"
	StoredDeployments = "target: {group: apps, kind: Deployment, namespace: $NS}"
	PendingAnnotation = "interlock.dev/pending"
)

// ApplyStoredHook makes or changes the Hook $NS-name, which lasts until the test ends.
func (s *Scenario) ApplyStoredHook(name, events string, spec ...string) Object {
	s.T.Helper()
	hook := s.Apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS-%s}, spec: {events: [%s], %s}}`, name, events, strings.Join(spec, ", ")))
	s.T.Cleanup(func() { s.Remove(hook) })
	return hook
}

// StoredHook is applyStoredHook, and waits until the Hook is Ready.
func (s *Scenario) StoredHook(name, events string, spec ...string) Object {
	s.T.Helper()
	hook := s.ApplyStoredHook(name, events, spec...)
	s.AwaitReady(hook)
	return hook
}

// AllowPatching gives the operator the rights to pause and finalize a built-in kind.
func (s *Scenario) AllowPatching(group, resource string) {
	s.T.Helper()
	s.Grant("", fmt.Sprintf(`{apiGroups: [%q], resources: [%s], verbs: [patch, get, list, watch]}`, group, resource), OperatorName)
}

// StoredRuns returns the runs of one event on o, oldest first.
func (s *Scenario) StoredRuns(o Object, event v1alpha1.Event) []v1alpha1.HookRun {
	s.T.Helper()
	return slices.DeleteFunc(s.Runs(o), func(run v1alpha1.HookRun) bool { return run.Spec.Event != event })
}

// AwaitStoredRun is awaitRun for one event.
func (s *Scenario) AwaitStoredRun(o Object, event v1alpha1.Event, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.T.Helper()
	run := &v1alpha1.HookRun{}
	s.Eventually(func() *v1alpha1.HookRun {
		if runs := s.StoredRuns(o, event); len(runs) > 0 {
			run = &runs[len(runs)-1]
			run.ManagedFields = nil
		}
		return run
	}).Should(And(matchers...), "the latest %s run of %s %s", event, o.GetKind(), o.GetName())
	return run
}

// SettleStored has alice take an action on the running run of an event.
func (s *Scenario) SettleStored(action string, o Object, event v1alpha1.Event, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.T.Helper()
	run := s.AwaitStoredRun(o, event, append(matchers, Running())...)
	if action == "deny" {
		s.Expect(s.Alice.Interlock("deny " + run.Name)).To(ExitZero())
	} else {
		s.Agree(action, run)
	}
	return run
}

func StoredSequence(n int) OmegaMatcher { return HaveField("Spec.Sequence", BeEquivalentTo(n)) }

func StoredScaling(from, to int64) OmegaMatcher {
	return HaveField("Spec.Change", And(Not(BeNil()), HaveField("Replicas", Equal(&v1alpha1.Replicas{From: from, To: to}))))
}

func StoredField(o Object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

// AwaitNoTrace waits until o has nothing of Interlock's, and returns it.
func (s *Scenario) AwaitNoTrace(o Object) (live Object) {
	s.T.Helper()
	s.Eventually(func() ([]byte, error) {
		live = s.Live(o)
		return json.Marshal([]any{live.GetLabels(), live.GetAnnotations(), live.GetFinalizers()})
	}).ShouldNot(WithTransform(func(b []byte) string { return string(b) }, ContainSubstring("interlock.dev")))
	return live
}

// AwaitSeenPaused waits until the controller of o has looked at its latest change, which Hooks still hold.
func (s *Scenario) AwaitSeenPaused(o Object) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		live := s.Live(o)
		g.Expect(claim.Hooks(live)).NotTo(BeEmpty())
		g.Expect(StoredField(live, "spec.paused")).To(BeTrue())
		g.Expect(StoredField(live, "status.observedGeneration")).To(Equal(live.GetGeneration()))
	}).Should(Succeed())
}

// fleetController is the controller of the kind Fleet, which scales by spec.size. While one is paused, it does not act at all.
type fleetController struct {
	scenario *Scenario
	mu       sync.Mutex
	acts     map[string][]string
}

// FleetKind adds the kind and its Profile. The operator gets no rights to it.
func (s *Scenario) FleetKind() Object {
	s.T.Helper()
	crd := s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Fleet, plural: fleets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
			subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}}`)
	s.ApplyProfile(`kinds: [{group: $NS.example.com, kind: Fleet}]`, `pause: {field: {path: spec.paused, value: true}, onDelete: Waits}`,
		`ready: {cel: {ready: "object.status.image != 'broken'"}}`)
	s.Grant(s.NS, `{apiGroups: [$NS.example.com], resources: [fleets, fleets/scale], verbs: ["*"]}`, "bob", "alice", RobotName)
	s.Eventually(func() error { return s.Client.List(s.T.Context(), s.fleetList()) }).Should(Succeed())
	return crd
}

func (s *Scenario) fleetList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(s.NS + ".example.com/v1")
	list.SetKind("FleetList")
	return list
}

// RunFleets adds the kind, gives the operator its rights, and runs the controller until the test ends.
func (s *Scenario) RunFleets() *fleetController {
	s.T.Helper()
	s.FleetKind()
	s.Allow(AllVerbs, "fleets")
	c := &fleetController{scenario: s, acts: map[string][]string{}}
	watcher, err := client.NewWithWatch(s.Config, client.Options{})
	s.Expect(err).NotTo(HaveOccurred())
	// Kubernetes 1.34 can end a watch of a new kind that asks for the latest version, with "Too large resource version".
	changes, err := watcher.Watch(s.T.Context(), s.fleetList(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	s.Expect(err).NotTo(HaveOccurred())
	go func() {
		// It acts on every version that was stored, so that it misses no moment without the pause.
		for change := range changes.ResultChan() {
			if fleet, ok := change.Object.(Object); ok {
				c.reconcile(s.T.Context(), fleet)
			}
		}
	}()
	return c
}

// reconcile ignores errors, which mean that the Fleet or the test has gone.
func (c *fleetController) reconcile(ctx context.Context, fleet Object) {
	patch := func(merge map[string]any) client.Patch {
		content, _ := json.Marshal(merge)
		return client.RawPatch(types.MergePatchType, content)
	}
	status := map[string]any{"observedGeneration": fleet.GetGeneration()}
	switch {
	case StoredField(fleet, "spec.paused") == true:
	case fleet.GetDeletionTimestamp() != nil:
		c.record(fleet, "teardown")
	default:
		status["size"], status["image"] = StoredField(fleet, "spec.size"), StoredField(fleet, "spec.image")
		c.record(fleet, fmt.Sprint(status["image"], "*", status["size"]))
	}
	_ = c.scenario.Client.Status().Patch(ctx, fleet, patch(map[string]any{"status": status}))
}

func (c *fleetController) record(fleet Object, act string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acts[fleet.GetName()] = slices.Compact(append(c.acts[fleet.GetName()], act))
}

// AwaitActs waits until this is all that the controller has done to fleet.
func (c *fleetController) AwaitActs(fleet Object, acts ...string) {
	c.scenario.T.Helper()
	c.scenario.Eventually(func() string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return strings.Join(c.acts[fleet.GetName()], ", ")
	}).Should(Equal(strings.Join(acts, ", ")))
}

func FleetManifest(name, spec string) string {
	return `{apiVersion: $NS.example.com/v1, kind: Fleet, metadata: {name: ` + name + `, namespace: $NS}, spec: {` + spec + `}}`
}

// Fleet makes one of size 3 with image a.
func (s *Scenario) Fleet(name string) Object {
	s.T.Helper()
	return s.Apply(FleetManifest(name, "size: 3, image: a"))
}
