package reconciler

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

func TestAParentIsNotReadyUntilItsControllerHasResumed(t *testing.T) {
	r := &v1alpha1.Reconciler{}
	r.Spec.Parent.Group, r.Spec.Parent.Kind = "example.com", "Note"
	judge := readiness.Judge{Profiles: profile.NewSet(nil, []*profile.Profile{profile.FromCluster(profileOf(r))}), Kinds: readiness.Definitions{}}
	const resuming = "its controller has yet to resume"
	for name, tc := range map[string]struct {
		annotations, paused string
		state               readiness.State
		message             string
	}{
		"at work":          {"", "status: 'False', reason: NotPaused", readiness.Ready, "fine"},
		"paused":           {pausedAnnotation + ": 'true'", "status: 'True', reason: Paused", readiness.Suspended, pausedAnnotation},
		"just released":    {"", "status: 'True', reason: Paused", readiness.Progressing, resuming},
		"released halfway": {"", "status: 'False', reason: Pausing", readiness.Progressing, resuming},
		"resuming":         {"", "status: 'False', reason: Resuming", readiness.Progressing, resuming},
	} {
		t.Run(name, func(t *testing.T) {
			g, parent := NewWithT(t), &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Note, metadata: {name: a, annotations: {`+tc.annotations+`}},
				status: {conditions: [{type: Ready, status: 'True', reason: ChildrenReady, message: fine}, {type: Paused, `+tc.paused+`}]}}`), parent)).To(Succeed())
			g.Expect(judge.Verdict(t.Context(), parent, nil)).To(And(HaveField("State", tc.state), HaveField("Message", ContainSubstring(tc.message))))
		})
	}
}

func TestAParentIsNotReadyWhileSyncSaysThatItIsNotDone(t *testing.T) {
	r := &v1alpha1.Reconciler{}
	r.Spec.Parent.Group, r.Spec.Parent.Kind = "example.com", "Note"
	NewWithT(t).Expect(profile.Validate(&profileOf(r).Spec)).To(Succeed())
	judge := readiness.Judge{Profiles: profile.NewSet(nil, []*profile.Profile{profile.FromCluster(profileOf(r))}), Kinds: readiness.Definitions{}}
	for condition, want := range map[string]readiness.Verdict{
		"type: Complete, status: 'False', message: 1 of 3": {State: readiness.Progressing, Message: "Complete=False: 1 of 3"},
		"type: Succeeded, status: Unknown":                 {State: readiness.Progressing, Message: "Succeeded=Unknown"},
		"type: SchemaReady, status: 'False'":               {State: readiness.Progressing, Message: "SchemaReady=False"},
		"type: Failed, status: 'True'":                     {State: readiness.Failed, Tentative: true, Message: "Failed=True"},
		"type: Stalled, status: 'True'":                    {State: readiness.Failed, Message: "Stalled=True"},
		"type: Complete, status: 'True'":                   {State: readiness.Ready, Message: "fine"},
		"type: Failed, status: 'False'":                    {State: readiness.Ready, Message: "fine"},
		"type: UpgradeAvailable, status: 'False'":          {State: readiness.Ready, Message: "fine"},
	} {
		g, parent := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Note, metadata: {name: a},
			status: {conditions: [{`+condition+`}, {type: Ready, status: 'True', reason: ChildrenReady, message: fine}]}}`), parent)).To(Succeed())
		got := judge.Verdict(t.Context(), parent, nil)
		g.Expect(readiness.Verdict{State: got.State, Tentative: got.Tentative, Message: got.Message}).To(Equal(want), condition)
	}
}

func TestConditionsOfTypeAndStatusAloneGiveAVerdict(t *testing.T) {
	r := &v1alpha1.Reconciler{}
	r.Spec.Parent.Group, r.Spec.Parent.Kind = "example.com", "Note"
	judge := readiness.Judge{Profiles: profile.NewSet(nil, []*profile.Profile{profile.FromCluster(profileOf(r))}), Kinds: readiness.Definitions{}}
	for conditions, want := range map[string]readiness.State{
		"{type: Ready, status: 'True'}, {type: Paused, status: 'False'}":  readiness.Ready,
		"{type: Ready, status: 'False'}, {type: Paused, status: 'False'}": readiness.Progressing,
		"{type: Ready, status: 'True'}, {type: Paused, status: 'True'}":   readiness.Progressing,
		"{type: Ready, status: 'True'}, {type: Stalled, status: 'True'}":  readiness.Failed,
	} {
		g, parent := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Note, metadata: {name: a}, status: {conditions: [`+conditions+`]}}`), parent)).To(Succeed())
		g.Expect(judge.Verdict(t.Context(), parent, nil).State).To(Equal(want), conditions)
	}
}
