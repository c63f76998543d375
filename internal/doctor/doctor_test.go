package doctor

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

var (
	now    = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	doctor = Doctor{OlderThan: time.Hour, operator: install.Operator{User: "operator", Namespace: "platform", Features: []string{"hooks"}}}
	none   = BeEmpty()
)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

func finding(state State, message, cure string) OmegaMatcher {
	return ConsistOf(And(HaveField("State", state), HaveField("Message", ContainSubstring(message)), HaveField("Cure", ContainSubstring(cure))))
}

func TestRulesAreJudgedByTheirCondition(t *testing.T) {
	for name, tc := range map[string]struct {
		feature string
		age     time.Duration
		ready   metav1.Condition
		want    OmegaMatcher
	}{
		"ready":           {"hooks", time.Hour, metav1.Condition{Status: "True", ObservedGeneration: 2}, none},
		"its job is off":  {"pause", time.Hour, metav1.Condition{Status: "True", ObservedGeneration: 2}, finding(Problem, "the job pause is off", "--jobs")},
		"just made":       {"hooks", time.Second, metav1.Condition{}, finding(Warning, "not seen", "look again")},
		"never looked at": {"hooks", time.Hour, metav1.Condition{}, finding(Problem, "never", "kubectl logs -n platform")},
		"stale":           {"hooks", time.Hour, metav1.Condition{Status: "True", ObservedGeneration: 1}, finding(Warning, "not seen", "look again")},
		"with a cure": {"hooks", time.Hour, metav1.Condition{Status: "False", ObservedGeneration: 2, Reason: "NoSuchKind", Message: "no kind X; install it"},
			finding(Problem, "NoSuchKind: no kind X", "install it")},
		"with none": {"hooks", time.Hour, metav1.Condition{Status: "False", ObservedGeneration: 2, Reason: "InvalidExpression", Message: "1:3: syntax"},
			finding(Problem, "1:3: syntax", "kubectl edit hook.interlock.dev backup")},
	} {
		t.Run(name, func(t *testing.T) {
			r := rule{Kind: "Hook", ObjectMeta: metav1.ObjectMeta{Name: "backup", Generation: 2, CreationTimestamp: ago(tc.age)}}
			tc.ready.Type = v1alpha1.ConditionReady
			if tc.ready.Status != "" {
				r.Status.Conditions = []metav1.Condition{tc.ready}
			}
			NewWithT(t).Expect(doctor.ruleFindings(r, tc.feature, now)).To(tc.want)
		})
	}
}

func TestRunsAreStuckWhenNothingOrOnlyAPersonWillEndThem(t *testing.T) {
	for name, tc := range map[string]struct {
		event         v1alpha1.Event
		phase         v1alpha1.Phase
		age, deadline time.Duration
		want          OmegaMatcher
	}{
		"young":               {v1alpha1.BeforeDelete, v1alpha1.PhaseRunning, time.Minute, time.Hour, none},
		"passed":              {v1alpha1.BeforeDelete, v1alpha1.PhasePassed, 2 * time.Hour, -time.Hour, none},
		"a refused request":   {v1alpha1.BeforeDelete, v1alpha1.PhaseRefused, 2 * time.Hour, -time.Hour, none},
		"a refused finalizer": {v1alpha1.Finalize, v1alpha1.PhaseRefused, time.Minute, time.Hour, finding(Warning, "stays held", "interlock retry run")},
		"not taken up":        {v1alpha1.BeforeDelete, "", 5 * time.Minute, time.Hour, finding(Problem, "not been taken up in 5m", "operator")},
		"overdue":             {v1alpha1.BeforeDelete, v1alpha1.PhaseRunning, time.Hour, -5 * time.Minute, finding(Problem, "5m past its deadline", "operator")},
		"forgotten":           {v1alpha1.BeforeDelete, v1alpha1.PhaseRunning, 5 * time.Hour, time.Hour, finding(Warning, "waited for 5h", "interlock runs run")},
	} {
		t.Run(name, func(t *testing.T) {
			run := &v1alpha1.HookRun{
				ObjectMeta: metav1.ObjectMeta{Name: "run", CreationTimestamp: ago(tc.age)},
				Spec:       v1alpha1.HookRunSpec{Event: tc.event, Hooks: []v1alpha1.RunHook{{Name: "backup"}}},
				Status: v1alpha1.HookRunStatus{
					Phase: tc.phase, Steps: []v1alpha1.Step{{Hook: "backup", Deadline: ago(-tc.deadline)}},
					Conditions: []metav1.Condition{{Type: "backup", Status: "Unknown", Reason: "Waiting"}},
				},
			}
			NewWithT(t).Expect(doctor.runFindings(run, now)).To(tc.want)
		})
	}
}

func TestClaimsAreStuckWhenTheirHolderIsGoneOrOld(t *testing.T) {
	for name, tc := range map[string]struct {
		holder string
		age    time.Duration
		want   OmegaMatcher
	}{
		"a recent pause":         {"cli", time.Minute, none},
		"an old pause":           {"cli", 5 * time.Hour, finding(Warning, "cli has held it for 5h", "`interlock resume app.example.com/root -n shop --holder cli`")},
		"a holder with a quote":  {"a'; b", 5 * time.Hour, finding(Warning, "has held", `--holder 'a'\''; b'`)},
		"a Pause that exists":    {"pause/freeze", 5 * time.Hour, none},
		"a Pause that just went": {"pause/gone", time.Second, none},
		"a Pause that is gone":   {"pause/gone", time.Hour, finding(Problem, "no longer exists", "interlock disarm")},
		"a Hook that is gone":    {"hook/gone", time.Hour, finding(Problem, "no longer exists", "interlock disarm")},
		"a move under way":       {"move/abc", time.Minute, none},
		"an abandoned move":      {"move/abc", 5 * time.Hour, finding(Warning, "move/abc has held", "--rollback")},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			c := claim.Claim{Holder: tc.holder, Root: kube.ID{Group: "example.com", Kind: "App", Namespace: "shop", Name: "root"}, Since: ago(tc.age)}
			var tree []*unstructured.Unstructured
			for _, name := range []string{"root", "child"} {
				o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "App"}}
				o.SetName(name)
				g.Expect(claim.Take(o, profile.Setting{Path: []string{"spec", "paused"}, Value: true}, c)).Error().NotTo(HaveOccurred())
				tree = append(tree, o)
			}
			g.Expect(doctor.claimFindings(tree, sets.New("pause/freeze"), now)).To(tc.want)
		})
	}
}

func TestAnUnreadableRecordIsAProblemWithItsCure(t *testing.T) {
	for record, want := range map[string]OmegaMatcher{
		`{`:               finding(Problem, "annotation "+claim.Annotation+": it is damaged", "by hand"),
		`{"version": 99}`: finding(Problem, "format version 99", "use a newer release"),
	} {
		o := &unstructured.Unstructured{}
		o.SetLabels(map[string]string{claim.Label: ""})
		o.SetAnnotations(map[string]string{claim.Annotation: record})
		NewWithT(t).Expect(doctor.claimFindings([]*unstructured.Unstructured{o}, nil, now)).To(want)
	}
}
