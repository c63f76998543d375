package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkManyRuns times `interlock runs` and `interlock approve` for one object, with 10,000 runs against 10.
func BenchmarkManyRuns(b *testing.B) {
	const pairs = 21
	few, many := withRuns(b, 10), withRuns(b, 10_000)
	for _, command := range []string{"runs", "approve"} {
		small, large := interleave(pairs, few.timeOnHeldObject(command), many.timeOnHeldObject(command))
		b.Logf("%s: %.0f ms with 10 runs, %.0f ms with 10,000", command, small.ms(0.5), large.ms(0.5))
		atMost(b, 1.5, large.ms(0.5)/small.ms(0.5), "x-"+command, command+" for one object, with 10,000 runs against 10")
	}
}

// withRuns returns a cluster that has n runs which have passed, and are still in force.
func withRuns(b *testing.B, n int) *rig {
	r := start(b, sandbox.Options{})
	r.guard(v1alpha1.HookSpec{Approval: &v1alpha1.ApprovalSubscriber{AllowSelf: true}})
	operator, err := client.New(r.operator.Identity.Config, client.Options{Scheme: r.client.Scheme()})
	r.must(err)
	r.operator.Kill() // or it would end them, since their objects do not exist

	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			name := fmt.Sprint("other-", i)
			run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.HookRunSpec{
				Event: v1alpha1.BeforeDelete, Sequence: 1, Requester: "alice",
				Object: v1alpha1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: fmt.Sprint("team-", i%100), Name: name, UID: types.UID(name)},
				Hooks:  []v1alpha1.RunHook{{Name: "bench", UID: "bench", Subscriber: v1alpha1.SubscriberHTTP, FailurePolicy: v1alpha1.FailurePolicyFail, Timeout: metav1.Duration{Duration: time.Hour}, ValidFor: metav1.Duration{Duration: time.Hour}}},
			}}
			if err := operator.Create(r.ctx, run); err != nil {
				return err
			}
			hookrun.Advance(run, nil, time.Now())
			hookrun.Advance(run, map[string]hookrun.Report{"bench": {State: hookrun.Done, Message: "done"}}, time.Now())
			return operator.Status().Update(r.ctx, run)
		})
	}
	r.must(group.Wait())
	r.must(r.operator.Start(r.ctx))
	return r
}

// timeOnHeldObject has a delete held, and times a command of interlock on its object.
func (r *rig) timeOnHeldObject(command string) func() time.Duration {
	return func() time.Duration {
		object := r.configMap(guarded)
		if err := r.client.Delete(r.ctx, object); !apierrors.IsTooManyRequests(err) {
			r.b.Fatalf("the delete was not held: %v", err)
		}
		cmd := r.Interlock(r.ctx, command, "configmap/"+object.Name)
		began := time.Now()
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "hook bench") && !strings.Contains(string(out), "needs approval") {
			r.b.Fatalf("interlock %s: %v\n%s", command, err, out)
		}
		return time.Since(began)
	}
}
