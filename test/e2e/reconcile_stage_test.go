package e2e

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
	byReconcile       = "hold: Reconcile"
	fleets            = "target: {group: $NS.example.com, kind: Fleet, namespace: $NS}"
	storedDeployments = "target: {group: apps, kind: Deployment, namespace: $NS}"
	pendingAnnotation = "interlock.dev/pending"
)

// applyStoredHook makes or changes the Hook $NS-name, which lasts until the test ends.
func (s *stage) applyStoredHook(name, events string, spec ...string) object {
	s.t.Helper()
	hook := s.apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS-%s}, spec: {events: [%s], %s}}`, name, events, strings.Join(spec, ", ")))
	s.t.Cleanup(func() { s.remove(hook) })
	return hook
}

// storedHook is applyStoredHook, and waits until the Hook is Ready.
func (s *stage) storedHook(name, events string, spec ...string) object {
	s.t.Helper()
	hook := s.applyStoredHook(name, events, spec...)
	s.awaitReady(hook)
	return hook
}

// allowKeeping gives the operator the rights to pause and finalize a built-in kind.
func (s *stage) allowKeeping(group, resource string) {
	s.t.Helper()
	s.grant("", fmt.Sprintf(`{apiGroups: [%q], resources: [%s], verbs: [patch, get, list, watch]}`, group, resource), operatorName)
}

// storedRuns returns the runs of one event on o, oldest first.
func (s *stage) storedRuns(o object, event v1alpha1.Event) []v1alpha1.HookRun {
	s.t.Helper()
	return slices.DeleteFunc(s.runs(o), func(run v1alpha1.HookRun) bool { return run.Spec.Event != event })
}

// awaitStoredRun is awaitRun for one event.
func (s *stage) awaitStoredRun(o object, event v1alpha1.Event, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.t.Helper()
	run := &v1alpha1.HookRun{}
	s.Eventually(func() *v1alpha1.HookRun {
		if runs := s.storedRuns(o, event); len(runs) > 0 {
			run = &runs[len(runs)-1]
			run.ManagedFields = nil
		}
		return run
	}).Should(And(matchers...), "the latest %s run of %s %s", event, o.GetKind(), o.GetName())
	return run
}

// settleStored has alice take an action on the running run of an event.
func (s *stage) settleStored(action string, o object, event v1alpha1.Event, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.t.Helper()
	run := s.awaitStoredRun(o, event, append(matchers, running())...)
	if action == "deny" {
		s.Expect(s.alice.interlock("deny " + run.Name)).To(succeed())
	} else {
		s.agree(action, run)
	}
	return run
}

func storedSequence(n int) OmegaMatcher { return HaveField("Spec.Sequence", BeEquivalentTo(n)) }

func storedScaling(from, to int64) OmegaMatcher {
	return HaveField("Spec.Change", And(Not(BeNil()), HaveField("Replicas", Equal(&v1alpha1.Replicas{From: from, To: to}))))
}

func storedField(o object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

// awaitNoTrace waits until o has nothing of Interlock's, and returns it.
func (s *stage) awaitNoTrace(o object) (live object) {
	s.t.Helper()
	s.Eventually(func() ([]byte, error) {
		live = s.live(o)
		return json.Marshal([]any{live.GetLabels(), live.GetAnnotations(), live.GetFinalizers()})
	}).ShouldNot(WithTransform(func(b []byte) string { return string(b) }, ContainSubstring("interlock.dev")))
	return live
}

// awaitSeenPaused waits until the controller of o has looked at its latest change, which Hooks still hold.
func (s *stage) awaitSeenPaused(o object) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		live := s.live(o)
		g.Expect(claim.Hooks(live)).NotTo(BeEmpty())
		g.Expect(storedField(live, "spec.paused")).To(BeTrue())
		g.Expect(storedField(live, "status.observedGeneration")).To(Equal(live.GetGeneration()))
	}).Should(Succeed())
}

// fleetController is the controller of the kind Fleet, which scales by spec.size. While one is paused, it does not act at all.
type fleetController struct {
	stage *stage
	mu    sync.Mutex
	acts  map[string][]string
}

// fleetKind adds the kind and its Profile. The operator gets no rights to it.
func (s *stage) fleetKind() object {
	s.t.Helper()
	crd := s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Fleet, plural: fleets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
			subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}}`)
	s.applyProfile(`kinds: [{group: $NS.example.com, kind: Fleet}]`, `pause: {field: {path: spec.paused, value: true}, onDelete: Waits}`,
		`ready: {cel: {ready: "object.status.image != 'broken'"}}`)
	s.grant(s.ns, `{apiGroups: [$NS.example.com], resources: [fleets, fleets/scale], verbs: ["*"]}`, "bob", "alice", robotName)
	s.Eventually(func() error { return s.client.List(s.t.Context(), s.fleetList()) }).Should(Succeed())
	return crd
}

func (s *stage) fleetList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(s.ns + ".example.com/v1")
	list.SetKind("FleetList")
	return list
}

// runFleets adds the kind, gives the operator its rights, and runs the controller until the test ends.
func (s *stage) runFleets() *fleetController {
	s.t.Helper()
	s.fleetKind()
	s.allow(allVerbs, "fleets")
	c := &fleetController{stage: s, acts: map[string][]string{}}
	watcher, err := client.NewWithWatch(s.Config, client.Options{})
	s.Expect(err).NotTo(HaveOccurred())
	// Kubernetes 1.34 can end a watch of a new kind that asks for the latest version, with "Too large resource version".
	changes, err := watcher.Watch(s.t.Context(), s.fleetList(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	s.Expect(err).NotTo(HaveOccurred())
	go func() {
		// It acts on every version that was stored, so that it misses no moment without the pause.
		for change := range changes.ResultChan() {
			if fleet, ok := change.Object.(object); ok {
				c.reconcile(s.t.Context(), fleet)
			}
		}
	}()
	return c
}

// reconcile ignores errors, which mean that the Fleet or the test has gone.
func (c *fleetController) reconcile(ctx context.Context, fleet object) {
	patch := func(merge map[string]any) client.Patch {
		content, _ := json.Marshal(merge)
		return client.RawPatch(types.MergePatchType, content)
	}
	status := map[string]any{"observedGeneration": fleet.GetGeneration()}
	switch {
	case storedField(fleet, "spec.paused") == true:
	case fleet.GetDeletionTimestamp() != nil:
		c.record(fleet, "teardown")
	default:
		status["size"], status["image"] = storedField(fleet, "spec.size"), storedField(fleet, "spec.image")
		c.record(fleet, fmt.Sprint(status["image"], "*", status["size"]))
	}
	_ = c.stage.client.Status().Patch(ctx, fleet, patch(map[string]any{"status": status}))
}

func (c *fleetController) record(fleet object, act string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acts[fleet.GetName()] = slices.Compact(append(c.acts[fleet.GetName()], act))
}

// awaitActs waits until this is all that the controller has done to fleet.
func (c *fleetController) awaitActs(fleet object, acts ...string) {
	c.stage.t.Helper()
	c.stage.Eventually(func() string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return strings.Join(c.acts[fleet.GetName()], ", ")
	}).Should(Equal(strings.Join(acts, ", ")))
}

func fleetManifest(name, spec string) string {
	return `{apiVersion: $NS.example.com/v1, kind: Fleet, metadata: {name: ` + name + `, namespace: $NS}, spec: {` + spec + `}}`
}

// fleet makes one of size 3 with image a.
func (s *stage) fleet(name string) object {
	s.t.Helper()
	return s.apply(fleetManifest(name, "size: 3, image: a"))
}
