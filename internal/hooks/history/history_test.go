package history

import (
	"bytes"
	"encoding/csv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

var epoch = time.Date(2027, 1, 2, 8, 0, 0, 0, time.UTC)

// decided is a run that bob began at epoch, and whose decisions the operator has taken in an hour later.
func decided(name string, decisions ...v1alpha1.Decision) v1alpha1.HookRun {
	run := v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(epoch)}, Spec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeDelete, Object: v1alpha1.ObjectReference{Kind: "ConfigMap", Namespace: "shop", Name: "data"}, Requester: "bob", Decisions: decisions,
		Hooks: []v1alpha1.RunHook{{Name: "sign-off", Subscriber: v1alpha1.SubscriberApproval, Timeout: metav1.Duration{Duration: time.Hour}}},
	}}
	before := run.DeepCopy()
	hookrun.Advance(&run, nil, epoch.Add(time.Hour))
	hookrun.RecordTransitions(before, &run, epoch.Add(time.Hour))
	return run
}

func by(user string, action v1alpha1.Action, reason string) v1alpha1.Decision {
	return v1alpha1.Decision{Hook: "sign-off", Action: action, User: user, Reason: reason}
}

func TestQueries(t *testing.T) {
	g := NewWithT(t)
	runs := []v1alpha1.HookRun{
		decided("approved", by("bob", v1alpha1.ActionExplain, "unused"), by("alice", v1alpha1.ActionApprove, "fine")),
		decided("denied", by("carol", v1alpha1.ActionDeny, "")), decided("only explained", by("bob", v1alpha1.ActionExplain, "please")),
	}
	runs[0].Status.Admission = &v1alpha1.Admission{User: "dave", Time: metav1.NewTime(epoch.Add(time.Hour)), Written: new(true)}
	runs[0].Status.HistoryCut = new(metav1.NewTime(epoch.Add(-time.Hour)))
	approved := Entry{
		Time: epoch, Namespace: "shop", Run: "approved", Event: v1alpha1.BeforeDelete, Object: runs[0].Spec.Object, Request: "deleting ConfigMap shop/data", Requester: "bob", Reason: "unused",
		Decisions: []Decision{{Time: epoch.Add(time.Hour), Action: "Approve", Hook: "sign-off", User: "alice", Reason: "fine"}},
		Outcome:   "Passed", Written: Yes, WrittenBy: "dave", WrittenAt: epoch.Add(time.Hour),
	}
	denied := And(HaveField("Run", "denied"), HaveField("Outcome", "Refused"), HaveField("Written", No))
	g.Expect(Query{}.Ask(runs).Items).To(HaveExactElements(approved, denied))
	g.Expect(Query{By: "dave"}.Ask(runs).Items).To(ConsistOf(approved))
	g.Expect(Query{By: "carol"}.Ask(runs)).To(And(HaveField("Items", ConsistOf(denied)), HaveField("Cut", HaveKeyWithValue("shop", epoch.Add(-time.Hour)))))
	g.Expect(Query{Since: epoch.Add(time.Hour)}.Ask(runs)).To(And(HaveField("Items", HaveLen(2)), HaveField("Cut", BeEmpty())))
	g.Expect(Query{Since: epoch.Add(2 * time.Hour)}.Ask(runs).Items).To(BeEmpty())
}

func TestACellStaysText(t *testing.T) {
	for reason, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t\r =1": "'=1", "＝1": "'＝1", "a;=1": "a;'=1",
		"a, \"b\"\nc - d": `a, "b" c - d`,
	} {
		g, out := NewWithT(t), &bytes.Buffer{}
		g.Expect(WriteCSV(out, Query{}.Ask([]v1alpha1.HookRun{decided("run", by(reason, v1alpha1.ActionDeny, reason))}).Items)).To(Succeed())
		rows, err := csv.NewReader(out).ReadAll()
		g.Expect(rows, err).To(HaveLen(2))
		g.Expect(rows[1][12:14]).To(HaveExactElements(want, want), reason)
	}
}
