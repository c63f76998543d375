package hookrun

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
)

// pastRun was skipped, or else passed by its subscriber, so many days before epoch.
func pastRun(name, namespace string, daysAgo int, skipped bool) v1alpha1.HookRun {
	s := recorded(backup)
	s.now = epoch.Add(-time.Duration(daysAgo) * day)
	s = s.record(func(s story) story {
		if skipped {
			return s.decide(v1alpha1.ActionSkip, backup)
		}
		return s.hear(backup, Done)
	})
	s.run.Name, s.run.Spec.Object.Namespace = name, namespace
	return *s.run
}

func namesOf(runs []*v1alpha1.HookRun) (names []string) {
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names
}

func collect(r Retention, runs ...v1alpha1.HookRun) Collection {
	return r.Collect(runs, Expired(runs, epoch, 100), epoch)
}

func TestTheHistoryIsKeptByAgeAndByNamespace(t *testing.T) {
	g := NewWithT(t)
	withPatch, local := pastRun("with a patch", "shop", 2, true), pastRun("local", "shop", 80, true)
	withPatch.Spec.Change, local.Spec.HookNamespace = &v1alpha1.RunChange{Size: 100}, "shop"
	c := collect(Retention{KeepFor: 90 * day, PerNamespace: 2}, withPatch, local,
		pastRun("second", "shop", 3, true), pastRun("third", "shop", 4, true), pastRun("fourth", "shop", 5, true), pastRun("no person", "shop", 2, false),
		pastRun("young", "blog", 89, true), pastRun("old", "blog", 90, true), pastRun("whole", "wiki", 30, true))
	g.Expect(namesOf(c.Delete)).To(ConsistOf("third", "fourth", "no person", "old"))
	g.Expect(namesOf(c.Trim)).To(ConsistOf("with a patch"))
	g.Expect(c.Cuts).To(And(HaveLen(2), HaveKeyWithValue("second", BeTemporally("==", epoch.Add(-4*day))), HaveKeyWithValue("young", BeTemporally("==", epoch.Add(-90*day)))))
}

func TestARunWaitsForItsConsumersWithinALimit(t *testing.T) {
	g, retention := NewWithT(t), Retention{KeepFor: 90 * day, PerNamespace: 200}
	owed, told := pastRun("owed", "shop", 2, false), pastRun("told", "shop", 2, false)
	owed.Spec.Hooks[0].Notify, told.Spec.Hooks[0].Notify = []string{"slack"}, []string{"slack"}
	told.Status.Delivered = map[string]int32{Consumer(backup.Name, "slack"): 2}
	g.Expect(namesOf(collect(retention, owed, told).Delete)).To(ConsistOf("told"))

	retention.History = true
	runs := []v1alpha1.HookRun{told, pastRun("oldest", "busy", 3, false)}
	for i := range maxUndelivered - 1 {
		runs = append(runs, pastRun(fmt.Sprint("busy-", i), "busy", 2, false))
	}
	c := collect(retention, runs...)
	g.Expect(namesOf(c.Delete)).To(ConsistOf("oldest"))
	g.Expect(c.Undelivered).To(Equal(1))
}

func TestATrimmedRunKeepsTheStartOfItsDiff(t *testing.T) {
	g := NewWithT(t)
	object := `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "first", "b": "` + strings.Repeat(`line\n`, 2000) + `"}}`
	run := pastRun("run", "shop", 2, true)
	run.Spec.Event, run.Spec.Change = v1alpha1.BeforeCreate, &v1alpha1.RunChange{Digest: "digest", Patch: &runtime.RawExtension{Raw: []byte(object)}, Size: 12_000}
	run.Spec.Change = Trimmed(&run.Spec)
	g.Expect(DiffOf(&run.Spec)).To(And(ContainSubstring("+  a: first\n"), HaveSuffix("line\n")))
	g.Expect(len(run.Spec.Change.Diff)).To(BeNumerically("<=", trimmedDiff))
	g.Expect(*run.Spec.Change).To(Equal(v1alpha1.RunChange{Digest: "digest", Diff: run.Spec.Change.Diff, Trimmed: true}))
}
