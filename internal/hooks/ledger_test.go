package hooks

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	toolscache "k8s.io/client-go/tools/cache"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestOneNamespaceCannotUseUpTheRuns(t *testing.T) {
	g, l := NewWithT(t), &ledger{inNamespace: map[string]int{}, next: make(chan struct{})}
	in := func(namespace string, phase v1alpha1.Phase) *v1alpha1.HookRun {
		return &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Object: v1alpha1.ObjectReference{Namespace: namespace}}, Status: v1alpha1.HookRunStatus{Phase: phase}}
	}
	for range maxRunningInNamespace {
		g.Expect(l.room("busy")).To(Succeed())
		l.record(nil, in("busy", ""))
	}
	g.Expect(l.room("busy")).To(MatchError(ContainSubstring("interlock runs -n busy")))
	g.Expect(l.room("quiet")).To(Succeed())

	l.record(in("busy", ""), in("busy", v1alpha1.PhasePassed))
	g.Expect(l.room("busy")).To(Succeed())

	for i := range maxRunning - maxRunningInNamespace + 1 {
		l.record(nil, in(fmt.Sprint(i), v1alpha1.PhaseRunning))
	}
	g.Expect(l.room("quiet")).To(MatchError(ContainSubstring("interlock runs -A")))
	l.record(toolscache.DeletedFinalStateUnknown{Obj: in("0", v1alpha1.PhaseRunning)}, nil)
	g.Expect(l.room("quiet")).To(Succeed())
}
