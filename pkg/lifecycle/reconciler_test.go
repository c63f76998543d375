package lifecycle_test

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/lifecycle"
)

// rig makes passes over an unstructured object one at a time, each by a new Reconciler as after a restart.
type rig struct {
	space
	widget  object
	cluster cluster.Cluster
	opts    lifecycle.Options[object]
	// script has what to do in a call such as "Pause b". Other calls are done at once.
	script map[string]func(object) (lifecycle.Progress, error)

	mu       sync.Mutex
	requests []*http.Request
}

// pass is what one pass did.
type pass struct {
	reconcile.Result
	Err           error
	Calls, Writes []string
}

type callsKey struct{}

type service struct {
	name string
	rig  *rig
}

type pauser struct{ service }

func (s service) call(ctx context.Context, method string, o object) (lifecycle.Progress, error) {
	calls := ctx.Value(callsKey{}).(*[]string)
	*calls = append(*calls, method+" "+s.name)
	if act := s.rig.script[method+" "+s.name]; act != nil {
		return act(o)
	}
	return lifecycle.Progress{}, nil
}

func (s service) Name() string { return s.name }
func (s service) Reconcile(ctx context.Context, o object) (lifecycle.Progress, error) {
	return s.call(ctx, "Reconcile", o)
}
func (s service) Delete(ctx context.Context, o object) (lifecycle.Progress, error) {
	return s.call(ctx, "Delete", o)
}
func (p pauser) Pause(ctx context.Context, o object) (lifecycle.Progress, error) {
	return p.call(ctx, "Pause", o)
}
func (p pauser) Resume(ctx context.Context, o object) (lifecycle.Progress, error) {
	return p.call(ctx, "Resume", o)
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func newRig(t *testing.T) *rig {
	r := &rig{space: newSpace(t), script: map[string]func(object) (lifecycle.Progress, error){}}
	r.widget = r.create(r.ref("test.example.com/v1", "Widget", "w"), "spec: {}")
	r.opts = lifecycle.Options[object]{
		Finalizer: "example.com/test", Switch: lifecycle.Switch{Field: "spec.hold"},
		Services: []lifecycle.Service[object]{pauser{service{"a", r}}, service{"b", r}, pauser{service{"c", r}}},
	}
	r.connect(plane.Config)
	return r
}

func (r *rig) connect(config *rest.Config) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			r.mu.Lock()
			r.requests = append(r.requests, request)
			r.mu.Unlock()
			return next.RoundTrip(request)
		})
	})
	var err error
	r.cluster, err = cluster.New(config)
	r.Expect(err).NotTo(HaveOccurred())
}

func (r *rig) pass() (p pass) {
	reconciler, err := lifecycle.New(r.cluster.GetClient(), r.ref(r.widget.GetAPIVersion(), r.widget.GetKind(), ""), r.opts)
	r.Expect(err).NotTo(HaveOccurred())
	r.requests = nil
	ctx := context.WithValue(r.t.Context(), callsKey{}, &p.Calls)
	p.Result, p.Err = reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(r.widget)})
	for _, request := range r.requests {
		if request.Method != http.MethodGet {
			p.Writes = append(p.Writes, path.Base(request.URL.Path))
		}
	}
	return p
}

// turn sets the switch, and makes the pass that only records that.
func (r *rig) turn(value string) {
	r.t.Helper()
	r.patch(r.widget, "spec: {hold: "+value+"}")
	r.Expect(r.pass()).To(And(call(), succeed(), HaveField("RequeueAfter", BeNumerically(">", 0))))
}

func call(calls ...string) OmegaMatcher   { return HaveField("Calls", calls) }
func write(writes ...string) OmegaMatcher { return HaveField("Writes", writes) }
func succeed() OmegaMatcher               { return HaveField("Err", Succeed()) }
func fail(text string) OmegaMatcher       { return HaveField("Err", MatchError(ContainSubstring(text))) }

func pending(object) (lifecycle.Progress, error) {
	return lifecycle.Progress{Pending: true, Message: "draining", RequeueAfter: time.Hour}, nil
}

func broken(object) (lifecycle.Progress, error) { return lifecycle.Progress{}, errors.New("no route") }

func TestTheThreePathsGoInOrderAndSettleWithoutWrites(t *testing.T) {
	r := newRig(t)
	r.script["Reconcile a"] = func(object) (lifecycle.Progress, error) {
		r.Expect(r.see(r.widget)).To(And(blockAMove(), HaveField("Finalizers", ConsistOf("example.com/test"))))
		return lifecycle.Progress{}, nil
	}
	r.Expect(r.pass()).To(And(call("Reconcile a", "Reconcile b", "Reconcile c"), write("w", "status"), succeed()))
	r.Expect(r.pass()).To(And(write(), succeed(), HaveField("RequeueAfter", BeZero())))

	r.turn("true")
	r.Expect(r.see(r.widget)).To(And(stand("False", "Pausing"), blockAMove()))
	r.Expect(r.pass()).To(And(call("Pause a", "Pause c"), write("w", "status")))
	r.Expect(r.see(r.widget)).To(And(bePaused(), Not(blockAMove()), say("remove spec.hold")))
	r.Expect(r.pass()).To(And(write(), succeed(), HaveField("RequeueAfter", BeZero())))

	r.turn("false")
	r.Expect(r.see(r.widget)).To(And(stand("False", "Resuming"), blockAMove()))
	r.Expect(r.pass()).To(And(call("Resume c", "Resume a", "Reconcile a", "Reconcile b", "Reconcile c"), write("status")))
	r.Expect(r.pass()).To(And(call("Reconcile a", "Reconcile b", "Reconcile c"), write()))

	r.Expect(admin.Delete(t.Context(), r.widget)).To(Succeed())
	r.script["Delete b"] = pending
	r.Expect(r.pass()).To(And(call("Delete c", "Delete b"), HaveField("RequeueAfter", time.Hour)))
	clear(r.script)
	r.Expect(r.pass()).To(And(call("Delete c", "Delete b", "Delete a"), succeed()))
	r.Expect(r.see(r.widget)).To(beGone())
}

func TestAPauserThatIsSlowOrFailsKeepsTheAcknowledgementBack(t *testing.T) {
	r := newRig(t)
	r.turn("true")
	r.script["Pause a"] = pending
	r.Expect(r.pass()).To(And(call("Pause a"), HaveField("RequeueAfter", time.Hour)))
	r.Expect(r.see(r.widget)).To(And(stand("False", "Pausing"), blockAMove(), say("a: draining")))
	r.Expect(r.pass()).To(write())

	clear(r.script)
	r.script["Pause c"], r.script["Resume a"] = broken, broken
	r.Expect(r.pass()).To(fail("Widget " + r.name + "/w: c: no route"))
	r.Expect(r.see(r.widget)).To(And(stand("False", "Pausing"), blockAMove(), say("c: no route")))

	r.turn("null") // half a pause is undone too
	r.Expect(r.pass()).To(And(call("Resume c", "Resume a"), fail("a: no route")))
	r.Expect(r.see(r.widget)).To(And(stand("False", "Resuming"), say("a: no route")))
}

func TestPausersResumeBeforeADeletionGoesOn(t *testing.T) {
	r := newRig(t)
	r.turn("true")
	r.Expect(admin.Delete(t.Context(), r.widget)).To(Succeed())
	r.Expect(r.pass()).To(And(call("Pause a", "Pause c"), write("w", "status", "events")))
	r.Expect(r.pass()).To(write())
	r.turn("false")
	r.Expect(r.pass()).To(call("Resume c", "Resume a", "Delete c", "Delete b", "Delete a"))
	r.Expect(r.see(r.widget)).To(beGone())
}

func TestTheLastStatusIsStoredBeforeTheFinalizerGoes(t *testing.T) {
	r := newRig(t)
	r.patch(r.widget, "metadata: {finalizers: [example.com/other]}")
	r.Expect(r.pass()).To(succeed())
	r.Expect(admin.Delete(t.Context(), r.widget)).To(Succeed())
	r.script["Delete a"] = func(o object) (lifecycle.Progress, error) {
		o.Object["status"] = map[string]any{"note": "archived"}
		return lifecycle.Progress{}, nil
	}
	r.Expect(r.pass()).To(And(write("status", "w"), succeed()))
	r.Expect(r.see(r.widget)).To(And(HaveField("Finalizers", ConsistOf("example.com/other")), HaveField("Status.Note", "archived")))
}

func TestPausersResumeAnObjectThatHasLostItsStatus(t *testing.T) {
	r := newRig(t)
	r.turn("true")
	r.Expect(admin.Status().Patch(t.Context(), r.widget, mergePatch("status: null"))).To(Succeed())
	r.patch(r.widget, "spec: {hold: false}")
	r.Expect(r.pass()).To(call("Resume c", "Resume a", "Reconcile a", "Reconcile b", "Reconcile c"))
}

func TestWhatServicesChangeIsStoredEvenAfterAnError(t *testing.T) {
	r := newRig(t)
	r.script["Reconcile b"] = func(o object) (lifecycle.Progress, error) {
		o.Object["spec"], o.Object["status"] = map[string]any{"id": 7}, map[string]any{"note": "made"}
		return broken(o)
	}
	r.Expect(r.pass()).To(And(fail("b: no route"), write("w", "w", "status")))
	r.Expect(r.see(r.widget)).To(And(HaveField("Spec", HaveKey("id")), HaveField("Status.Note", "made")))
	r.Expect(r.pass()).To(write("status"), "for the new generation")
	r.Expect(r.pass()).To(write())
}

func TestAPauseThatEndsDuringThePassIsNotAcknowledged(t *testing.T) {
	r := newRig(t)
	r.turn("true")
	r.script["Pause c"] = func(object) (lifecycle.Progress, error) {
		r.patch(r.widget, "spec: {hold: false}")
		return lifecycle.Progress{}, nil
	}
	r.Expect(r.pass()).To(And(succeed(), HaveField("RequeueAfter", BeNumerically(">", 0))))
	r.Expect(r.see(r.widget)).To(And(blockAMove(), HaveField("Status.Conditions", ConsistOf(HaveField("Reason", "Pausing")))))
}

func TestBlockMoveCanBeSkippedAndAnothersIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.opts.SkipBlockMove = true
	r.Expect(r.pass()).To(succeed())
	r.Expect(r.see(r.widget)).NotTo(blockAMove())

	r.opts.SkipBlockMove = false
	r.patch(r.widget, "metadata: {annotations: {"+blockMove+": 'true'}}")
	r.turn("true")
	r.Expect(r.pass()).To(succeed())
	r.Expect(r.see(r.widget)).To(And(bePaused(), blockAMove()))
}

func TestAKindThatCannotKeepTheConditionIsToldSo(t *testing.T) {
	r := newRig(t)
	for kind, cure := range map[string]string{"Statusless": "needs the status subresource", "Conditionless": "add status.conditions"} {
		r.widget = r.create(r.ref("test.example.com/v1", kind, "w"), "{}")
		r.Expect(r.pass()).To(fail(cure))
	}
}

type halfPauser struct{ service }

func (halfPauser) Pause(context.Context, object) error { return nil }

func TestMistakenOptionsAreRefused(t *testing.T) {
	s := newSpace(t)
	for cure, opts := range map[string]lifecycle.Options[object]{
		"give a name such as":  {Finalizer: "cleanup"},
		"not both":             {Finalizer: "a.io/b", Switch: lifecycle.Switch{Annotation: "a", Field: "spec.b"}},
		"cannot be a switch":   {Finalizer: "a.io/b", Switch: lifecycle.Switch{Field: "status.paused"}},
		"check the signatures": {Finalizer: "a.io/b", Services: []lifecycle.Service[object]{halfPauser{}}},
	} {
		_, err := lifecycle.New(admin, s.ref("test.example.com/v1", "Widget", ""), opts)
		s.Expect(err).To(MatchError(ContainSubstring(cure)))
	}
}

func TestPauseChangedFiresInBothDirectionsAndNoOther(t *testing.T) {
	annotated := func(key, value string) client.Object {
		return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}}
	}
	node := func(on bool) client.Object { return &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: on}} }
	const capi, holds = "cluster.x-k8s.io/paused", "interlock.dev/holds"
	for name, tc := range map[string]struct {
		sw   lifecycle.Switch
		a, b client.Object
		want bool
	}{
		"the default annotation":  {lifecycle.Switch{}, annotated("x", ""), annotated(capi, "false"), true},
		"only its value":          {lifecycle.Switch{}, annotated(capi, ""), annotated(capi, "true"), false},
		"the holders":             {lifecycle.Switch{}, annotated(holds, "a"), annotated(holds, "b"), true},
		"a chosen annotation":     {lifecycle.Switch{Annotation: "x"}, annotated("x", ""), annotated("y", ""), true},
		"one that was not chosen": {lifecycle.Switch{Annotation: "x"}, annotated("y", ""), annotated(capi, ""), false},
		"a field":                 {lifecycle.Switch{Field: "spec.unschedulable"}, node(false), node(true), true},
	} {
		g, p := NewWithT(t), lifecycle.PauseChanged(tc.sw)
		g.Expect(p.Update(event.UpdateEvent{ObjectOld: tc.a, ObjectNew: tc.b})).To(Equal(tc.want), name)
		g.Expect(p.Update(event.UpdateEvent{ObjectOld: tc.b, ObjectNew: tc.a})).To(Equal(tc.want), name)
	}
}
