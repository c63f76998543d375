package hookrun

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"interlock.dev/interlock/api/v1alpha1"
)

func asking(generation int64, hooks ...v1alpha1.RunHook) Request {
	return Request{HookRunSpec: v1alpha1.HookRunSpec{Object: v1alpha1.ObjectReference{Generation: generation}, Hooks: hooks}}
}

func TestServes(t *testing.T) {
	type hooks = []v1alpha1.RunHook
	recreated := backup
	recreated.UID = "another"
	pass := func() story { return begin(backup).hear(backup, Done) }
	refusal := func() story { return begin(backup, notify).hear(backup, Refused) }
	for name, tc := range map[string]struct {
		story   story
		request Request
		want    bool
	}{
		"a retry joins the run":                    {begin(backup), asking(0, backup), true},
		"a pass stands":                            {pass().wait(29 * time.Minute), asking(0, backup), true},
		"a pass lapses":                            {pass().wait(30 * time.Minute), asking(0, backup), false},
		"a pass is for one generation":             {pass(), asking(2, backup), false},
		"a pass is not for a Hook added later":     {pass(), asking(0, backup, signOff), false},
		"a pass is not for a re-created Hook":      {pass(), asking(0, recreated), false},
		"a pass is not for a Hook that came back":  {begin(backup).hear(backup, HookDeleted), asking(0, backup), false},
		"nobody waits for a Hook that has let go":  {begin(backup, signOff), Request{HookRunSpec: asking(0, backup).HookRunSpec, NotSelecting: hooks{signOff}}, false},
		"a replica may not know every Hook yet":    {begin(backup, signOff), asking(0, backup), true},
		"an edit does not lift a refusal":          {refusal(), asking(2, backup), true},
		"a refusal goes with its Hook":             {refusal(), asking(0, notify), false},
		"a refusal lapses":                         {refusal().wait(time.Minute), asking(0, backup), false},
		"a skip not yet seen keeps a lapsed run":   {refusal().wait(time.Hour).unseen(v1alpha1.ActionSkip, backup), asking(0, backup), true},
		"a cancelled run answers no more requests": {begin(backup).cancel(), asking(0, backup), false},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(serves(tc.story.run, tc.request, tc.story.now)).To(Equal(tc.want))
		})
	}
}

func TestRunNames(t *testing.T) {
	g := NewWithT(t)
	for _, name := range []string{"web", "system:Admin ☃", "a.b-", strings.Repeat("x.", 126)} {
		s := Request{HookRunSpec: v1alpha1.HookRunSpec{Event: v1alpha1.BeforeDelete, Object: v1alpha1.ObjectReference{Kind: "ClusterRole", Name: name, UID: "1"}}}
		name := func(sequence int64, now time.Time) string {
			s.Sequence = sequence
			return Name(&s.HookRunSpec, now)
		}
		first := name(1, epoch)
		g.Expect(validation.IsDNS1123Label(first)).To(BeEmpty(), first)
		g.Expect(name(1, epoch.Add(time.Minute))).To(Equal(first), "replicas must agree")
		g.Expect(name(2, epoch)).NotTo(Equal(first))
		g.Expect(name(1, epoch.Add(nameInterval))).NotTo(Equal(first), "a collected run's name must not return")
	}
}
