package bench

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/sandbox"
)

const (
	namespace = metav1.NamespaceDefault
	patience  = 3 * time.Minute
)

// guarded are the labels that the benchmarks' Hooks select.
var guarded = map[string]string{"guarded": "true"}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard()) // a client complains if there is none
	os.Exit(m.Run())
}

// rig is a control plane with the operator, for one benchmark. Its methods stop the benchmark on an error.
type rig struct {
	*sandbox.Cluster
	b        *testing.B
	ctx      context.Context
	client   client.WithWatch
	operator *sandbox.Operator
}

func start(b *testing.B, opts sandbox.Options, flags ...string) *rig {
	r := &rig{b: b, ctx: b.Context()}
	var err error
	opts.Controllers = true
	r.Cluster, err = sandbox.Start(r.ctx, opts)
	r.must(err)
	b.Cleanup(r.Stop)
	r.operator, err = r.StartOperator(r.ctx, flags...)
	r.must(err)

	scheme, err := kube.NewScheme()
	r.must(err)
	r.client, err = client.NewWithWatch(r.Config, client.Options{Scheme: scheme})
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.b.Helper()
	poll := func(context.Context) (bool, error) { return done(), nil }
	if err := wait.PollUntilContextTimeout(r.ctx, 200*time.Millisecond, patience, true, poll); err != nil {
		r.b.Fatalf("waiting for %s: %v", what, err)
	}
}

// watch follows a kind in the benchmarks' namespace. Its result waits for the next event that matches,
// which times a change more closely than polling would.
func (r *rig) watch(list client.ObjectList) func(what string, match func(watch.Event) bool) {
	return r.watchIn(namespace, list)
}

func (r *rig) watchIn(namespace string, list client.ObjectList) func(what string, match func(watch.Event) bool) {
	// Any version will do, and the latest may have to be waited for.
	w, err := r.client.Watch(r.ctx, list, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	r.must(err)
	r.b.Cleanup(w.Stop)
	return func(what string, match func(watch.Event) bool) {
		r.b.Helper()
		for timeout := time.After(patience); ; {
			select {
			case event, open := <-w.ResultChan():
				if !open || event.Type == watch.Error {
					r.b.Fatalf("waiting for %s: the watch ended: %v", what, event.Object)
				}
				if match(event) {
					return
				}
			case <-timeout:
				r.b.Fatalf("waiting for %s: nothing within %s", what, patience)
			}
		}
	}
}

// guard puts a Hook on the guarded ConfigMaps of the benchmarks' namespace, for deletes and any events in spec,
// and waits until it is in effect.
func (r *rig) guard(spec v1alpha1.HookSpec) { r.createHook("bench", spec) }

func (r *rig) createHook(name string, spec v1alpha1.HookSpec) {
	spec.Target = v1alpha1.Target{Kind: "ConfigMap", Namespace: namespace, Selector: &metav1.LabelSelector{MatchLabels: guarded}}
	spec.Events = append(spec.Events, v1alpha1.BeforeDelete)
	spec.FailurePolicy = cmp.Or(spec.FailurePolicy, v1alpha1.FailurePolicyFail) // so that a broken hook cannot pass for a fast one
	r.awaitHook(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

// awaitHook creates hook, and waits until it is in effect.
func (r *rig) awaitHook(hook *v1alpha1.Hook) {
	r.must(r.client.Create(r.ctx, hook))
	r.await("Hook "+hook.Name+" to be Ready", func() bool {
		r.must(r.client.Get(r.ctx, client.ObjectKeyFromObject(hook), hook))
		return meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready")
	})
}

// guardInstantly guards with an HTTP subscriber that answers "done" at once.
func (r *rig) guardInstantly(events ...v1alpha1.Event) {
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r.b.Cleanup(subscriber.Close)
	r.guard(v1alpha1.HookSpec{Events: events, HTTP: &v1alpha1.HTTPSubscriber{URL: subscriber.URL}})
}

func (r *rig) configMap(labels map[string]string, owners ...*corev1.ConfigMap) *corev1.ConfigMap {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "bench-", Labels: labels}}
	for _, owner := range owners {
		object.OwnerReferences = append(object.OwnerReferences,
			metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID})
	}
	r.must(r.client.Create(r.ctx, object))
	return object
}

func (r *rig) delete(object client.Object) {
	r.b.Helper()
	r.must(r.client.Delete(r.ctx, object))
}

// passedEvent matches the Event that ends the operator's work on a delete of object.
func passedEvent(object client.Object) func(watch.Event) bool {
	return func(e watch.Event) bool {
		event, ok := e.Object.(*corev1.Event)
		return ok && event.InvolvedObject.UID == object.GetUID() && event.Reason == "Passed"
	}
}

type samples []time.Duration

// ms returns a quantile, in milliseconds.
func (s samples) ms(quantile float64) float64 {
	return slices.Sorted(slices.Values(s))[int(quantile*float64(len(s)-1))].Seconds() * 1000
}

// interleave samples both n times, so that noise falls on them alike. They take turns to go first.
func interleave(n int, base, other func() time.Duration) (bases, others samples) {
	for i := range n {
		if i%2 == 0 {
			bases = append(bases, base())
		}
		others = append(others, other())
		if i%2 == 1 {
			bases = append(bases, base())
		}
	}
	return bases, others
}

// atMost reports a figure, and logs whether it meets its target.
func atMost(b *testing.B, target, got float64, unit, what string) {
	b.Helper()
	verdict := "met"
	if got > target {
		verdict = "MISSED"
	}
	b.ReportMetric(0, "ns/op") // hides it: it would be mostly the sandbox's start
	b.ReportMetric(got, unit)
	b.Logf("%s: %.3g (target: at most %g): %s", what, got, target, verdict)
}
