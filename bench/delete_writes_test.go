package bench

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkDeleteWrites counts the operator's writes for a delete that passes one instant HTTP subscriber.
// Only Events are left out. Failed writes count, and so do the dry runs and access reviews of the operator's
// periodic check if one falls among the deletes, though they store nothing.
func BenchmarkDeleteWrites(b *testing.B) {
	const deletes = 100
	r := start(b, sandbox.Options{Audit: true})
	operator := r.operatorUser()
	r.guardInstantly()
	awaitEvent := r.watch(&corev1.EventList{})

	began := time.Now()
	for range deletes {
		object := r.configMap(guarded)
		r.delete(object)
		awaitEvent("the Event Passed on "+object.Name, passedEvent(object))
	}

	var writes []auditv1.Event
	r.await("the audit log to show each run's Event", func() bool {
		all := r.writesBy(operator, began)
		total := len(all)
		writes = slices.DeleteFunc(all, func(e auditv1.Event) bool { return e.ObjectRef.Resource == "events" })
		return total-len(writes) >= deletes
	})

	byRequest, byRun := map[string]int{}, map[string]int{}
	for _, w := range writes {
		request := w.Verb + " " + path.Join(w.ObjectRef.Resource, w.ObjectRef.Subresource)
		if strings.Contains(w.RequestURI, "dryRun=") {
			request += " (dry run)"
		} else if w.ObjectRef.Resource == "hookruns" {
			byRun[w.ObjectRef.Name]++
		}
		byRequest[request]++
	}
	if len(byRun) != deletes {
		b.Fatalf("the audit log shows writes by %s to %d runs, not %d, so the count cannot be trusted", operator, len(byRun), deletes)
	}
	b.Logf("writes during %d deletes: %v", deletes, byRequest)
	atMost(b, 4, float64(len(writes))/deletes, "writes/delete", "the operator's writes for each delete, Events aside")
	atMost(b, 4, float64(slices.Max(slices.Collect(maps.Values(byRun)))), "max-writes/run", "the most writes to one run")
}

func (r *rig) operatorUser() string {
	operator, err := kubernetes.NewForConfig(r.operator.Identity.Config)
	r.must(err)
	review, err := operator.AuthenticationV1().SelfSubjectReviews().Create(r.ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	r.must(err)
	return review.Status.UserInfo.Username
}

func (r *rig) writesBy(user string, since time.Time) []auditv1.Event {
	events, err := r.AuditEvents()
	r.must(err)
	return slices.DeleteFunc(events, func(e auditv1.Event) bool {
		return e.User.Username != user || e.RequestReceivedTimestamp.Time.Before(since) ||
			e.ObjectRef == nil || slices.Contains([]string{"get", "list", "watch"}, e.Verb)
	})
}
