package bench

import (
	"testing"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkUncached counts the operator's lists and watches of a kind whose requests it holds. A cache needs one of them.
func BenchmarkUncached(b *testing.B) {
	const objects = 50
	r := start(b, sandbox.Options{Audit: true})
	operator := r.operatorUser()
	r.guardInstantly(v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate)
	for range objects {
		object := r.configMap(guarded)
		object.Data = map[string]string{"key": "changed"}
		r.must(r.client.Update(r.ctx, object))
		r.delete(object)
	}

	var requests map[string]int
	// The runs, which it does cache, show that the log would tell.
	r.await("the audit log to show the operator's watch of runs, and its reads of ConfigMaps", func() bool {
		events, err := r.AuditEvents()
		r.must(err)
		requests = map[string]int{}
		for _, e := range events {
			if e.User.Username == operator && e.ObjectRef != nil {
				requests[e.Verb+" "+e.ObjectRef.Resource]++
			}
		}
		return requests["watch hookruns"] > 0 && requests["get configmaps"] >= objects
	})
	atMost(b, 0, float64(requests["list configmaps"]+requests["watch configmaps"]), "lists+watches", "the operator's lists and watches of the guarded kind")
}
