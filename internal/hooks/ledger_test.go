package hooks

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
)

func TestOneNamespaceCannotUseUpTheRuns(t *testing.T) {
	g, l := NewWithT(t), &ledger{inNamespace: map[string]load{}, next: make(chan struct{})}
	in := func(namespace string, phase v1alpha1.Phase) *v1alpha1.HookRun {
		return &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Object: v1alpha1.ObjectReference{Namespace: namespace}}, Status: v1alpha1.HookRunStatus{Phase: phase}}
	}
	for range maxRunningInNamespace {
		g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())
		l.record(nil, in("busy", ""))
	}
	g.Expect(l.room(&in("busy", "").Spec)).To(MatchError(ContainSubstring("interlock runs -n busy")))
	g.Expect(l.room(&in("quiet", "").Spec)).To(Succeed())

	l.record(in("busy", ""), in("busy", v1alpha1.PhasePassed))
	g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())

	for i := range maxRunning - maxRunningInNamespace + 1 {
		l.record(nil, in(fmt.Sprint(i), v1alpha1.PhaseRunning))
	}
	g.Expect(l.room(&in("busy", "").Spec)).To(MatchError(ContainSubstring("interlock runs -A")))
	g.Expect(l.room(&in("quiet", "").Spec)).To(Succeed(), "others cannot take a namespace's reserve")
	l.record(toolscache.DeletedFinalStateUnknown{Obj: in("0", v1alpha1.PhaseRunning)}, nil)
	g.Expect(l.room(&in("busy", "").Spec)).To(Succeed())

	for range maxStoredInNamespace {
		l.record(nil, in("churning", v1alpha1.PhasePassed))
	}
	g.Expect(l.room(&in("churning", "").Spec)).To(MatchError(ContainSubstring("until some have lapsed")))
}

// lagging is a cache that has every run from a certain moment on.
type lagging struct {
	client.Reader
	until time.Time
}

func (c lagging) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	if time.Now().Before(c.until) {
		return errors.New("not found")
	}
	return nil
}

func TestCatchingUpEndsWithTheLagOrOnceTimesDiffer(t *testing.T) {
	for lag, want := range map[time.Duration]time.Duration{0: 0, 300 * time.Millisecond: 300 * time.Millisecond, time.Minute: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			l := &ledger{cache: lagging{until: began.Add(lag)}, next: make(chan struct{})}
			defer time.AfterFunc(lag/100, func() { l.record(nil, nil) }).Stop() // some other run
			defer time.AfterFunc(lag, func() { l.record(nil, nil) }).Stop()
			l.catchUp(t.Context(), &v1alpha1.HookRun{})
			NewWithT(t).Expect(time.Since(began)).To(Equal(want))
		})
	}
}

func TestOneNamespaceCannotFillEtcd(t *testing.T) {
	g, l := NewWithT(t), &ledger{inNamespace: map[string]load{}, next: make(chan struct{})}
	sized := func(namespace string, size int64) *v1alpha1.HookRun {
		run := begin(backup).hear(backup, done).run
		run.Spec.Object.Namespace, run.Spec.Change = namespace, &v1alpha1.RunChange{Size: size}
		return run
	}
	for range maxBulkInNamespace >> 20 {
		g.Expect(l.room(&sized("busy", 1<<20).Spec)).To(Succeed())
		l.record(nil, sized("busy", 1<<20))
	}
	g.Expect(l.room(&sized("busy", 1<<20).Spec)).To(MatchError(ContainSubstring("64 MiB")))
	g.Expect(l.room(&sized("busy", largeChange).Spec)).To(Succeed())
	g.Expect(l.room(&sized("quiet", 1<<20).Spec)).To(Succeed())

	both := func() []v1alpha1.HookRun {
		return []v1alpha1.HookRun{*sized("busy", 1<<20), *sized("busy", largeChange)}
	}
	g.Expect(expired(both(), epoch, maxLapsed)).To(BeEmpty())
	g.Expect(expired(both(), epoch.Add(time.Hour), maxLapsed)).To(ConsistOf(HaveField("Spec.Change.Size", int64(1<<20))))
}
