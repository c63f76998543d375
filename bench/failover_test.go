package bench

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkFailover kills the leader of two replicas, and times a held delete that is asked for at that moment.
func BenchmarkFailover(b *testing.B) {
	r := start(b, sandbox.Options{})
	leader := r.operator
	leader.Args = []string{"--leader-elect"}
	service, err := leader.StartService(r.ctx)
	r.must(err)
	holder := func() string {
		var lease coordinationv1.Lease
		r.must(client.IgnoreNotFound(r.client.Get(r.ctx, client.ObjectKey{Namespace: "interlock-system", Name: "interlock"}, &lease)))
		return ptr.Deref(lease.Spec.HolderIdentity, "")
	}
	r.guardInstantly()
	follower, err := leader.StartReplica(r.ctx, "--leader-elect")
	r.must(err)
	service.Add(follower)

	var times samples
	for range 3 {
		object, before := r.configMap(guarded), holder()
		killed := time.Now()
		leader.Kill()
		r.await("the held delete", func() bool {
			err := r.client.Delete(r.ctx, object)
			if !apierrors.IsTooManyRequests(err) && !apierrors.IsInternalError(err) { // a call may have died with the leader
				r.must(err)
			}
			return err == nil
		})
		times = append(times, time.Since(killed))
		if holder() == before {
			b.Fatal("the lease has not changed hands, so the replica that was killed did not lead")
		}
		r.must(leader.Start(r.ctx))
		leader, follower = follower, leader
	}
	atMost(b, 20, times.ms(1)/1000, "s", "seconds from the leader's death until a held delete goes through, at the slowest")
}
