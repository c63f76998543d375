package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func pod(n node) Verdict {
	phase := n.text("status", "phase")
	switch {
	case phase == "Succeeded" && n.text("spec", "restartPolicy") == "Always":
		// It was meant to keep running, and its containers exited with 0 when they were told to stop.
		return newVerdict(Failed, "%s", joined(": ", "was stopped", cmp.Or(n.text("status", "message"), n.condition("DisruptionTarget").text("message"))))
	case phase == "Succeeded":
		return newVerdict(Ready, "has succeeded")
	case phase == "Failed":
		return newVerdict(Failed, "%s", cmp.Or(joined(": ", n.text("status", "reason"), n.text("status", "message")), exitOfContainer(n), "has failed"))
	case phase == "Running" && n.condition("Ready").holds():
		return readyPod(n)
	case phase == "Unknown":
		return newVerdict(Unknown, "its node does not report on it")
	}
	if v, stuck := podProblem(n); stuck {
		return v
	}
	return newVerdict(Progressing, "%s", joined(": ", "is "+strings.ToLower(cmp.Or(phase, "new")), n.condition("Ready").text("message")))
}

// readyPod checks the other conditions that a Pod can have while it is still Ready.
func readyPod(n node) Verdict {
	for _, kind := range []string{"DisruptionTarget", "PodResizePending", "PodResizeInProgress"} {
		switch c := n.condition(kind); {
		case c.holds() && (c.reason() == "Infeasible" || c.reason() == "Error"):
			return failing("%s", c)
		case c.holds():
			return newVerdict(Progressing, "%s", c)
		}
	}
	return newVerdict(Ready, "is running and ready")
}

func containers(n node) []node {
	return slices.Concat(n.list("status", "initContainerStatuses"), n.list("status", "containerStatuses"))
}

// podProblem finds what keeps a Pod from starting. The kubelet and the scheduler keep trying, so none of it is final.
func podProblem(n node) (Verdict, bool) {
	if c := n.condition("PodScheduled"); c.fails() {
		return newVerdict(Progressing, "%s", joined(": ", cmp.Or(c.reason(), "Unschedulable"), c.text("message"))), true
	}
	for _, c := range containers(n) {
		switch waiting := c.child("state", "waiting"); waiting.text("reason") {
		case "", "ContainerCreating", "PodInitializing":
		default:
			return failing("%s", joined(": ", "container "+c.text("name"), waiting.text("reason"), waiting.text("message"), exitOf(c.child("lastState", "terminated")))), true
		}
	}
	// Between two back-offs, a crashing container shows as terminated.
	if exit := exitOfContainer(n); exit != "" {
		return failing("%s", exit), true
	}
	return Verdict{}, false
}

func exitOfContainer(n node) string {
	for _, c := range containers(n) {
		if exit := exitOf(c.child("state", "terminated")); exit != "" {
			return "container " + c.text("name") + ": " + exit
		}
	}
	return ""
}

func exitOf(terminated node) string {
	if code := terminated.count("exitCode"); code != 0 {
		return fmt.Sprintf("exited with code %d (%s)", code, cmp.Or(terminated.text("reason"), "Error"))
	}
	return ""
}

// withPodCause adds to the verdict on an unfinished workload what is wrong with the newest Pod that is in trouble.
func (s *subject) withPodCause(ctx context.Context, v Verdict) Verdict {
	if v.State != Progressing && v.State != Failed {
		return v
	}
	below, _ := s.findDescendants(ctx, Pods) // the verdict stands without them
	below = slices.DeleteFunc(below, func(o *unstructured.Unstructured) bool {
		return o.GroupVersionKind().GroupKind() != podKind || o.GetDeletionTimestamp() != nil
	})
	slices.SortFunc(below, func(a, b *unstructured.Unstructured) int {
		created := func(o *unstructured.Unstructured) string { return node(o.Object).text("metadata", "creationTimestamp") }
		return cmp.Or(strings.Compare(created(b), created(a)), strings.Compare(a.GetName(), b.GetName()))
	})
	for _, p := range below {
		if cause, stuck := podProblem(p.Object); stuck {
			v.Message = fmt.Sprintf("%s; Pod %s: %s", strings.TrimSuffix(v.Message, "."), p.GetName(), cause.Message)
			break
		}
	}
	return v
}
