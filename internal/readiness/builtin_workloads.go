package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
)

func wanted(n node) int64 {
	if want, ok := n.number("spec", "replicas"); ok {
		return want
	}
	return 1
}

// replicas judges the counts that all replicated kinds have.
func replicas(n node, available int64) Verdict {
	want := wanted(n)
	switch have := n.count("status", "replicas"); {
	case have > want:
		return newVerdict(Progressing, "%d replicas are left, and %d wanted", have, want)
	case available < want:
		return newVerdict(Progressing, "%d of %d replicas are available", available, want)
	}
	return newVerdict(Ready, "%d of %d replicas are available", available, want)
}

// withReplicaFailure adds why Pods cannot be created, such as a quota.
func withReplicaFailure(n node, v Verdict) Verdict {
	if c := n.condition("ReplicaFailure"); c.holds() && v.State != Ready {
		v.Message = joined(": ", v.Message, c.text("message"))
	}
	return v
}

func deployment(n node) Verdict {
	want, updated := wanted(n), n.count("status", "updatedReplicas")
	v := replicas(n, n.count("status", "availableReplicas"))
	switch progress := n.condition("Progressing"); {
	case n.isTrue("spec", "paused"):
		return suspendedBy("spec.paused")
	case !observed(n):
		return unobserved
	case progress.reason() == deadlineExceeded:
		v = newVerdict(Failed, "%s", joined(": ", progress.reason(), progress.text("message")))
	case updated < want:
		v = newVerdict(Progressing, "%d of %d replicas are updated", updated, want)
	case n.count("status", "replicas") > updated:
		v = newVerdict(Progressing, "%d old replicas are left", n.count("status", "replicas")-updated)
	}
	return withReplicaFailure(n, v)
}

func replicaSet(n node) Verdict {
	if !observed(n) {
		return unobserved
	}
	return withReplicaFailure(n, replicas(n, n.count("status", "availableReplicas")))
}

func statefulSet(n node) Verdict {
	available, ok := n.number("status", "availableReplicas")
	if !ok {
		available = n.count("status", "readyReplicas")
	}
	v, updated := replicas(n, available), n.count("status", "updatedReplicas")
	partition := n.count("spec", "updateStrategy", "rollingUpdate", "partition")
	switch {
	case !observed(n):
		return unobserved
	case v.State != Ready || n.text("spec", "updateStrategy", "type") == "OnDelete": // which never updates by itself
		return v
	case n.text("status", "currentRevision") == n.text("status", "updateRevision") && !n.has("status", "updatedReplicas"):
		return v // nothing to update, and no count of it
	case updated < wanted(n)-partition:
		return newVerdict(Progressing, "%d of %d replicas are updated", updated, wanted(n)-partition)
	case partition == 0 && wanted(n) > 0 && n.text("status", "currentRevision") != n.text("status", "updateRevision"):
		return newVerdict(Progressing, "the update to revision %s is not complete", n.text("status", "updateRevision"))
	}
	return v
}

func daemonSet(n node) Verdict {
	want, updated, available := n.count("status", "desiredNumberScheduled"), n.count("status", "updatedNumberScheduled"), n.count("status", "numberAvailable")
	switch {
	case !observed(n):
		return unobserved
	case updated < want && n.text("spec", "updateStrategy", "type") != "OnDelete":
		return newVerdict(Progressing, "%d of %d Pods are updated", updated, want)
	case available < want:
		return newVerdict(Progressing, "%d of %d Pods are available", available, want)
	}
	return newVerdict(Ready, "%d of %d Pods are available", available, want)
}

func job(n node) Verdict {
	// FailureTarget is final too. Failed follows it once the Pods have stopped.
	for _, kind := range []string{"Failed", "FailureTarget"} {
		if c := n.condition(kind); c.holds() {
			return newVerdict(Failed, "%s", cmp.Or(joined(": ", c.reason(), c.text("message")), "has failed"))
		}
	}
	switch {
	case n.condition("Complete").holds():
		return newVerdict(Ready, "is complete")
	case n.isTrue("spec", "suspend"):
		return suspendedBy("spec.suspend")
	}
	return newVerdict(Progressing, "Pods: %d active, %d succeeded, %d failed", n.count("status", "active"), n.count("status", "succeeded"), n.count("status", "failed"))
}

func cronJob(n node) Verdict {
	if n.isTrue("spec", "suspend") {
		return suspendedBy("spec.suspend")
	}
	return newVerdict(Ready, "is scheduled")
}

// minimumReplicas is kapp's rule for a Deployment that need not be fully available.
func minimumReplicas(ctx context.Context, s *subject) Verdict {
	v := enoughReplicas(ctx, s)
	v.Fields = []string{expr.Child("$.metadata.annotations", minimumReplicasAnnotation), "$.spec.replicas", "$.status.conditions"}
	return s.withPodCause(ctx, v)
}

func enoughReplicas(ctx context.Context, s *subject) Verdict {
	const revision = "deployment.kubernetes.io/revision"
	need, err := minimum(s.text("metadata", "annotations", minimumReplicasAnnotation), wanted(s.node))
	switch progress, failure := s.condition("Progressing"), s.condition("ReplicaFailure"); {
	case err != nil:
		return newVerdict(Failed, "%v", err)
	case s.isTrue("spec", "paused"):
		return suspendedBy("spec.paused")
	case !observed(s.node):
		return unobserved
	case progress.fails():
		return s.unlessRolledBack(ctx, newVerdict(Failed, "%s", progress))
	case failure.holds():
		return newVerdict(Progressing, "%s", failure)
	}
	below, err := s.findDescendants(ctx, ReplicaSets)
	if err != nil {
		return newVerdict(Unknown, "the rule needs the Deployment's ReplicaSets: %v", err)
	}
	current := s.text("metadata", "annotations", revision)
	i := slices.IndexFunc(below, func(o *unstructured.Unstructured) bool {
		return o.GroupVersionKind().GroupKind() == replicaSetKind && node(o.Object).text("metadata", "annotations", revision) == current
	})
	if i < 0 {
		return newVerdict(Progressing, "the ReplicaSet of its current revision is %s", absent)
	}
	set := node(below[i].Object)
	v := newVerdict(Ready, "%d new replicas are available, and %d needed", set.count("status", "availableReplicas"), need)
	if set.count("status", "availableReplicas") < need || set.count("status", "observedGeneration") != set.count("metadata", "generation") {
		v.State = Progressing
	}
	return v
}

// minimum reads "10" or "5%" as kapp does: rounded down, at least one, and at most all.
func minimum(value string, replicas int64) (int64, error) {
	digits, percent := strings.CutSuffix(value, "%")
	need, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || need < 0 {
		return 0, fmt.Errorf("its value is %q, but must be a number or a percentage, such as 10 or 5%%", value)
	}
	if percent {
		need = need * replicas / 100
	}
	return min(max(need, 1), replicas), nil
}
