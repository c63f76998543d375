package lifecycle_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/lifecycle"
)

func TestTheFinalizerCanLastOnlyFromAPauseUntilItsResume(t *testing.T) {
	r := newRig(t)
	r.opts.FinalizeOnlyPaused, r.opts.SkipBlockMove = true, true
	finalized := HaveField("Finalizers", ConsistOf("example.com/test"))
	r.Expect(r.pass()).To(And(call("Reconcile a", "Reconcile b", "Reconcile c"), write("status")))

	r.turn("true")
	r.Expect(r.see(r.widget)).To(finalized, "before any Pause")
	r.turn("false")
	r.script["Resume a"] = pending
	r.Expect(r.pass()).To(call("Resume c", "Resume a"))
	r.Expect(r.see(r.widget)).To(finalized)
	clear(r.script)
	r.Expect(r.pass()).To(succeed())
	r.Expect(r.see(r.widget)).To(And(beRunning(), Not(finalized)))
	r.Expect(r.pass()).To(write())

	r.turn("true")
	r.Expect(admin.Delete(t.Context(), r.widget)).To(Succeed())
	r.turn("false")
	r.Expect(r.pass()).To(call("Resume c", "Resume a", "Delete c", "Delete b", "Delete a"))
	r.Expect(r.see(r.widget)).To(beGone())
}

func TestIgnoringTheClusterAsksNothingAboutIt(t *testing.T) {
	r := newRig(t)
	r.patch(r.widget, "metadata: {labels: {cluster.x-k8s.io/cluster-name: prod}}")
	r.opts.IgnoreCluster = true
	for range 2 { // the first fills the client's table of kinds
		r.Expect(r.pass()).To(succeed())
	}
	r.Expect(r.requests).To(HaveLen(1))

	r.opts.IgnoreCluster = false
	r.Expect(r.pass()).To(succeed())
	r.Expect(len(r.requests)).To(BeNumerically(">", 1))
}

// lagging reads as a cache that has stopped at one version, and writes to the API server.
type lagging struct {
	client.Client
	seen object
}

func (l *lagging) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	l.seen.DeepCopyInto(into.(object))
	return nil
}

func TestNoServiceSeesAnObjectFromBeforeOurOwnWrite(t *testing.T) {
	r := newRig(t)
	cache := &lagging{admin, r.widget}
	reconciler, err := lifecycle.New(cache, r.ref(r.widget.GetAPIVersion(), r.widget.GetKind(), ""), r.opts)
	r.Expect(err).NotTo(HaveOccurred())
	key := client.ObjectKeyFromObject(r.widget)
	again := func() (p pass) {
		p.Result, p.Err = reconciler.Reconcile(context.WithValue(t.Context(), callsKey{}, &p.Calls), reconcile.Request{NamespacedName: key})
		return p
	}
	r.Expect(again()).To(And(succeed(), HaveField("Calls", HaveLen(3))))
	r.Expect(again()).To(And(succeed(), call(), HaveField("RequeueAfter", BeNumerically(">", 0))))
	r.Expect(admin.Get(t.Context(), key, cache.seen)).To(Succeed())
	r.Expect(again()).To(And(succeed(), HaveField("Calls", HaveLen(3)), HaveField("RequeueAfter", BeZero())))
}
