package hookrun

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestWhichRunAnswersARelease(t *testing.T) {
	web := v1alpha1.ReleaseObject{Kind: "Deployment", Name: "web", Action: v1alpha1.ObjectUpdate, Digest: "new"}
	revision := func(name string) Request {
		return Request{HookRunSpec: v1alpha1.HookRunSpec{
			Requester: "flux", Hooks: []v1alpha1.RunHook{backup}, Release: &v1alpha1.RunRelease{Operation: v1alpha1.OperationApply, Revision: name},
			Change: &v1alpha1.RunChange{Base: name, Digest: name, Objects: []v1alpha1.ReleaseObject{web}},
		}}
	}
	passedFor := func(name string) (v1alpha1.HookRun, time.Time) {
		now := time.Unix(1_800_000_000, 0)
		run := v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: revision(name).HookRunSpec}
		Advance(&run, nil, now)
		Advance(&run, map[string]Report{backup.Name: {State: Done}}, now)
		return run, now
	}
	for name, tc := range map[string]struct {
		begun, overtaken bool
		after            time.Duration
		edit             func(*Request, *v1alpha1.HookRun)
		want             bool
	}{
		"its pass":                             {want: true},
		"a pass that lapses before it begins":  {after: 45 * time.Minute},
		"a pass that lapses once it has begun": {begun: true, after: 59 * time.Minute, want: true},
		"an hour after it has begun":           {begun: true, after: time.Hour},
		"an until that is no longer true":      {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Unmet = []string{backup.Name} }},
		"the same, once it has begun":          {begun: true, edit: func(r *Request, _ *v1alpha1.HookRun) { r.Unmet = []string{backup.Name} }, want: true},
		"once it has ended":                    {begun: true, edit: func(_ *Request, run *v1alpha1.HookRun) { run.Status.Release.Ended = true }},
		"after another revision has begun":     {begun: true, overtaken: true},
		"another user":                         {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Requester = "other" }},
		"another namespace":                    {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Release.ClusterWide = true }},
		"other content than was shown":         {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Change.Objects[0].Digest = "other" }},
		"an object of a later stage":           {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Change.Objects[0].Name = "late" }, want: true},
		"the same, once all has been applied":  {edit: func(r *Request, _ *v1alpha1.HookRun) { r.Change.Objects[0].Name, r.MustBeShown = "late", true }},
	} {
		run, now := passedFor("a")
		later, _ := passedFor("b")
		later.Status.Release.BegunAt = &metav1.Time{Time: now}
		request := revision("a")
		if tc.begun {
			run.Status.Release.BegunAt = &metav1.Time{Time: now}
		}
		if tc.edit != nil {
			tc.edit(&request, &run)
		}
		runs := []v1alpha1.HookRun{run}
		if tc.overtaken {
			runs = append(runs, later)
		}
		if chosen, err := Choose(runs, request, now.Add(tc.after)); (chosen != nil) != tc.want || err != nil {
			t.Errorf("%s: answered by its run: %t (%v), want %t", name, chosen != nil, err, tc.want)
		}
	}
}
