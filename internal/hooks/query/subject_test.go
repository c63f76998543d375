package query

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

func TestFind(t *testing.T) {
	now := time.Now()
	var (
		running   = v1alpha1.HookRunStatus{Phase: v1alpha1.PhaseRunning}
		cancelled = v1alpha1.HookRunStatus{Phase: v1alpha1.PhaseRefused, Cancelled: v1alpha1.CancelledObjectGone}
		standing  = v1alpha1.HookRunStatus{Phase: v1alpha1.PhaseRefused, ValidUntil: new(metav1.NewTime(now.Add(time.Second)))}
		lapsed    = v1alpha1.HookRunStatus{Phase: v1alpha1.PhaseRefused, ValidUntil: new(metav1.NewTime(now))}
	)
	run := func(name string, uid types.UID, sequence int64, age time.Duration, status v1alpha1.HookRunStatus) v1alpha1.HookRun {
		return v1alpha1.HookRun{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(now.Add(-age))},
			Spec: v1alpha1.HookRunSpec{Sequence: sequence, Object: v1alpha1.ObjectReference{
				APIVersion: "example.com/v1", Kind: "Database", Resource: "databases", Namespace: "shop", Name: "orders", UID: uid,
			}},
			Status: status,
		}
	}
	subject := func(kind, namespace, name string) Subject {
		gk := schema.ParseGroupKind(kind)
		return Subject{kube.ID{Group: gk.Group, Kind: gk.Kind, Namespace: namespace, Name: name}}
	}
	const crd = "CustomResourceDefinition.apiextensions.k8s.io"
	orders := subject("Database.example.com", "shop", "orders")
	type runs = []v1alpha1.HookRun
	one := runs{run("a", "1", 1, 0, running)}

	for name, tc := range map[string]struct {
		subject Subject
		runs    runs
		want    string
	}{
		"an object has its run":                {orders, one, "a"},
		"not that of a kind in another group":  {subject("Database.example.org", "shop", "orders"), one, ""},
		"not that of another namespace":        {subject("Database.example.com", "lab", "orders"), one, ""},
		"the highest sequence counts":          {orders, runs{run("a", "1", 2, 0, running), run("b", "1", 1, 0, running)}, "a"},
		"of equal sequences, the later counts": {orders, runs{run("a", "1", 1, 0, running), run("b", "1", 1, time.Second, running)}, "a"},
		"a newer object hides an earlier one":  {orders, runs{run("a", "2", 1, 0, lapsed), run("b", "1", 9, time.Hour, running)}, "a"},
		"within a second, the live run counts": {orders, runs{run("a", "2", 1, 0, running), run("b", "1", 9, 0, cancelled)}, "a"},
		"a named run counts, however old":      {subject("HookRun.interlock.dev", "", "b"), runs{one[0], run("b", "1", 0, time.Hour, lapsed)}, "b"},
		"a namespace has what is held in it":   {subject("Namespace", "", "shop"), one, "a"},
		"and what is refused in it":            {subject("Namespace", "", "shop"), runs{run("a", "1", 1, 0, standing)}, "a"},
		"but not a refusal that has lapsed":    {subject("Namespace", "", "shop"), runs{run("a", "1", 1, 0, lapsed)}, ""},
		"nor what is held elsewhere":           {subject("Namespace", "", "lab"), one, ""},
		"a CRD has its held objects":           {subject(crd, "", "databases.example.com"), one, "a"},
		"but not another CRD's":                {subject(crd, "", "databases.example.org"), one, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			for _, run := range tc.subject.Find(tc.runs, now) {
				got += run.Name
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("wrong runs for %s:\n%s", tc.subject, diff)
			}
		})
	}
}
