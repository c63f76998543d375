package query

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

func TestPlan(t *testing.T) {
	subject := func(name string) Subject { return Subject{kube.ID{Kind: "Pod", Name: name}} }
	var runs []v1alpha1.HookRun
	for name, hooks := range map[string][]string{"one": {"a"}, "two": {"a", "b"}, "deleted": {"a"}} {
		run := v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: "run-" + name}, Spec: v1alpha1.HookRunSpec{
			Event: v1alpha1.BeforeDelete, Object: v1alpha1.ObjectReference{APIVersion: "v1", Kind: "Pod", Name: name},
		}}
		if name == "deleted" {
			run.Spec.Object.UID = "uid"
		}
		for _, hook := range hooks {
			run.Spec.Hooks = append(run.Spec.Hooks, v1alpha1.RunHook{Name: hook})
		}
		runs = append(runs, run)
	}
	for name, tc := range map[string]struct {
		request        Request
		chosen, failed string
	}{
		"the only Hook":             {Request{Subjects: []Subject{subject("one")}}, "run-one/a", ""},
		"an object given twice":     {Request{Subjects: []Subject{subject("one"), subject("one")}}, "run-one/a", ""},
		"two Hooks":                 {Request{Subjects: []Subject{subject("two")}}, "", "cannot skip run run-two of Pod two: more than one hook could be meant (a, b)"},
		"one of two Hooks, by name": {Request{Subjects: []Subject{subject("two")}, Hook: "b"}, "run-two/b", ""},
		"a selected idle object":    {Request{Subjects: []Subject{subject("one"), subject("idle")}}, "run-one/a", ""},
		"a named idle object":       {Request{Subjects: []Subject{subject("one"), subject("idle")}, Named: true}, "run-one/a", "nothing to skip: no run holds Pod idle"},
		"a deleted object":          {Request{Subjects: []Subject{subject("deleted")}}, "", "nothing to skip: no run holds a selected object"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.request.Action = v1alpha1.ActionSkip
			choices, errs := tc.request.Plan(t.Context(), emptyCluster{}, runs, time.Now())
			var chosen, failed string
			for _, c := range choices {
				chosen += c.Run.Name + "/" + c.Hook
			}
			for _, err := range errs {
				failed += err.Error()
			}
			NewWithT(t).Expect([]string{chosen, failed}).To(Equal([]string{tc.chosen, tc.failed}))
		})
	}
}

type emptyCluster struct{ client.Reader }

func (emptyCluster) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, key.Name)
}
