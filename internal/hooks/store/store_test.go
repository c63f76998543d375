package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

func TestOneNamespaceCannotUseUpTheRuns(t *testing.T) {
	g, l := NewWithT(t), &usage{}
	in := func(namespace string, phase v1alpha1.Phase) *v1alpha1.HookRun {
		return &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Object: v1alpha1.ObjectReference{Namespace: namespace}}, Status: v1alpha1.HookRunStatus{Phase: phase}}
	}
	for range MaxRunningInNamespace {
		g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())
		l.count(in("busy", ""), +1)
	}
	g.Expect(l.room(&in("busy", "").Spec)).To(MatchError(ContainSubstring("interlock runs -n busy")))
	g.Expect(l.room(&in("quiet", "").Spec)).To(Succeed())

	l.count(in("busy", ""), -1)
	l.count(in("busy", v1alpha1.PhasePassed), +1)
	g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())

	for i := range maxRunning - MaxRunningInNamespace + 1 {
		l.count(in(fmt.Sprint(i), v1alpha1.PhaseRunning), +1)
	}
	g.Expect(l.room(&in("busy", "").Spec)).To(MatchError(ContainSubstring("interlock runs -A")))
	g.Expect(l.room(&in("quiet", "").Spec)).To(Succeed(), "others cannot take a namespace's reserve")
	l.count(asRun(toolscache.DeletedFinalStateUnknown{Obj: in("0", v1alpha1.PhaseRunning)}), -1)
	g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())

	for range maxStoredInNamespace {
		l.count(in("churning", v1alpha1.PhasePassed), +1)
	}
	g.Expect(l.room(&in("churning", "").Spec)).To(MatchError(ContainSubstring("until some have lapsed")))
}

func TestOneNamespaceCannotFillEtcd(t *testing.T) {
	g, l := NewWithT(t), &usage{}
	sized := func(namespace string, size int64) *v1alpha1.HookRun {
		run := &v1alpha1.HookRun{}
		run.Spec.Object.Namespace, run.Spec.Change = namespace, &v1alpha1.RunChange{Size: size}
		return run
	}
	for range maxBulkInNamespace >> 20 {
		g.Expect(l.room(&sized("busy", 1<<20).Spec)).To(Succeed())
		l.count(sized("busy", 1<<20), +1)
	}
	g.Expect(l.room(&sized("busy", 1<<20).Spec)).To(MatchError(ContainSubstring("64 MiB")))
	g.Expect(l.room(&sized("busy", 16<<10).Spec)).To(Succeed())
	g.Expect(l.room(&sized("quiet", 1<<20).Spec)).To(Succeed())
}

// lagging is a cache that has every run from a certain moment on.
type lagging struct {
	client.Client
	until time.Time
}

func (c lagging) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	if time.Now().Before(c.until) {
		return errors.New("not found")
	}
	return nil
}

func TestWaitingForTheCacheEndsWithTheLagOrOnceTimesDiffer(t *testing.T) {
	for lag, want := range map[time.Duration]time.Duration{0: 0, 300 * time.Millisecond: 300 * time.Millisecond, time.Minute: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			l := New(lagging{until: began.Add(lag)}, nil, nil, match.Users{}, nil)
			defer time.AfterFunc(lag/100, func() { l.Observe(nil, nil) }).Stop() // some other run
			defer time.AfterFunc(lag, func() { l.Observe(nil, nil) }).Stop()
			l.awaitCached(t.Context(), &v1alpha1.HookRun{})
			NewWithT(t).Expect(time.Since(began)).To(Equal(want))
		})
	}
}
