package hookcmd

import (
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/kube"
)

// deleteRun is bob's, and waits for an approval until it is given another phase.
func deleteRun(object v1alpha1.ObjectReference, now time.Time, edits ...func(*v1alpha1.HookRun)) *v1alpha1.HookRun {
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}, Spec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeDelete, Object: object, Requester: "bob",
		Hooks: []v1alpha1.RunHook{{Name: "sign-off", Subscriber: v1alpha1.SubscriberApproval, Timeout: metav1.Duration{Duration: time.Hour}, ValidFor: metav1.Duration{Duration: time.Hour}}},
	}}
	if hookrun.IsHelmRelease(object) {
		run.Spec.Release = &v1alpha1.RunRelease{Operation: v1alpha1.OperationUninstall}
	}
	for _, edit := range edits {
		edit(run)
	}
	run.Name = hookrun.Name(&run.Spec, now)
	return hookrun.Preview(run, now)
}

func decided(action v1alpha1.Action) func(*v1alpha1.HookRun) {
	return func(run *v1alpha1.HookRun) {
		run.Spec.Decisions = []v1alpha1.Decision{{Hook: "sign-off", Action: action, User: "alice"}}
	}
}

func runSubject(namespace, name string) query.Subject {
	return query.Subject{ID: kube.ID{Group: "interlock.dev", Kind: "HookRun", Namespace: namespace, Name: name}}
}

var (
	claimInShop   = v1alpha1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data.v2"}
	namespaceShop = query.Subject{ID: kube.ID{Kind: "Namespace", Name: "shop"}}
)

func TestSubjectsInOutput(t *testing.T) {
	now := time.Now()
	claim := deleteRun(claimInShop, now)
	volume := deleteRun(v1alpha1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolume", Name: strings.Repeat("long", 30)}, now)
	held := func(run *v1alpha1.HookRun) string {
		return hookrun.HeldMessage("it", run, hookrun.Arguments(run), hookrun.Arguments(run))
	}
	ofClaim, ofVolume := runSubject("shop", claim.Name), runSubject("", volume.Name)
	for name, c := range map[string]struct {
		output string
		want   []query.Subject
	}{
		"held":                 {"Error from server (TooManyRequests): " + held(claim), []query.Subject{ofClaim}},
		"cluster-scoped":       {held(volume), []query.Subject{ofVolume}},
		"each run once":        {"Warning: " + held(claim) + "\n" + held(volume) + held(claim), []query.Subject{ofClaim, ofVolume}},
		"refused":              {hookrun.RefusedMessage("it", deleteRun(claimInShop, now, decided(v1alpha1.ActionDeny))), []query.Subject{ofClaim}},
		"ending":               {held(deleteRun(claimInShop, now, decided(v1alpha1.ActionApprove))), []query.Subject{runSubject("given", claim.Name)}},
		"a namespace":          {hookrun.HeldMessage("it", claim, "-n shop", "namespace/shop"), []query.Subject{namespaceShop}},
		"a CRD":                {hookrun.HeldMessage("it", claim, "-A", "crd/widgets.example.com"), []query.Subject{{ID: kube.ID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "widgets.example.com"}}}},
		"an uninstall":         {"Error: failed to delete release: web.v2\n", []query.Subject{{ID: kube.ID{Group: "helm.sh", Kind: "Release", Namespace: "given", Name: "web.v2"}}}},
		"a run to compare to":  {held(claim) + " It differs from run " + volume.Name + ", which has passed.", []query.Subject{ofClaim}},
		"a Pod like a run":     {`Error from server (NotFound): pods "web-5d8f7c9b4d" not found`, nil},
		"a limit":              {"see `interlock runs -n shop-0123456789`", nil},
		"cut off in a message": {"`interlock runs " + claim.Name + " -n sh", []query.Subject{runSubject("", claim.Name)}},
		"nothing":              {"", nil},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(subjectsIn(c.output, "given")).To(Equal(c.want), c.output) })
	}
}

func TestNamespaceInArguments(t *testing.T) {
	for line, want := range map[string]string{
		"helm uninstall web":                          "",
		"helm uninstall web -n shop":                  "shop",
		"helm -nshop uninstall web":                   "shop",
		"helm uninstall -n=shop web":                  "shop",
		"helm uninstall web --namespace shop":         "shop",
		"helm uninstall web -n a --namespace=shop":    "shop",
		"helm uninstall web --no-hooks -n":            "",
		"kubectl exec web -n shop -- tail -n 5 a.log": "shop",
	} {
		NewWithT(t).Expect(namespaceIn(strings.Fields(line))).To(Equal(want), line)
	}
}

func TestWhichRunsACommandHasMet(t *testing.T) {
	now, release, web := time.Now(), hookrun.HelmRelease("shop", "web"), releaseSubject("shop", "web")
	approved, denied := decided(v1alpha1.ActionApprove), decided(v1alpha1.ActionDeny)
	ended := deleteRun(release, now, approved)
	ended.Status.Release.Ended = true
	stored := deleteRun(claimInShop, now, func(r *v1alpha1.HookRun) { r.Spec.Event = v1alpha1.Finalize })
	for name, c := range map[string]struct {
		subject query.Subject
		run     *v1alpha1.HookRun
		met     bool
	}{
		"a named run":                {runSubject("shop", deleteRun(claimInShop, now).Name), deleteRun(claimInShop, now), true},
		"a named run of a finalizer": {runSubject("shop", stored.Name), stored, false},
		"an uninstall":               {web, deleteRun(release, now), true},
		"one that has just passed":   {web, deleteRun(release, now, approved), true},
		"one that is denied":         {web, deleteRun(release, now, denied), true},
		"one denied long ago":        {web, deleteRun(release, now.Add(-48*time.Hour), denied), false},
		"one that passed long ago":   {web, deleteRun(release, now.Add(-48*time.Hour), approved), false},
		"one that has ended":         {web, ended, false},
		"another user's":             {web, deleteRun(release, now, func(r *v1alpha1.HookRun) { r.Spec.Requester = "carol" }), false},
		"an upgrade":                 {web, deleteRun(release, now, func(r *v1alpha1.HookRun) { r.Spec.Event = v1alpha1.BeforeUpdate }), false},
		"a delete in the namespace":  {namespaceShop, deleteRun(claimInShop, now), true},
		"a release in the namespace": {namespaceShop, deleteRun(release, now), false},
		"a release in another":       {releaseSubject("other", "web"), deleteRun(release, now), false},
	} {
		runs, _ := runsFor([]query.Subject{c.subject}, []v1alpha1.HookRun{*c.run}, "bob", now)
		if met := len(runs) > 0; met != c.met {
			t.Errorf("%s: met is %t, want %t", name, met, c.met)
		}
	}
}

func TestTailKeepsOnlyTheEnd(t *testing.T) {
	g := NewWithT(t)
	var kept tail
	for _, size := range []int{maxTail, 1, maxTail - 20, 1, 3 * maxTail} {
		_, _ = io.WriteString(&kept, strings.Repeat("x", size)+"end")
		g.Expect(strings.HasSuffix(kept.String(), "xend")).To(BeTrue())
		g.Expect(len(kept.String()) == maxTail && len(kept.kept) <= 2*maxTail).To(BeTrue(), "after %d bytes", size)
	}
}

func TestARepeatGetsTheInputThatCameBeforeAndSince(t *testing.T) {
	g := NewWithT(t)
	source, producer := io.Pipe()
	in := &recordedInput{source: source}
	try := func() *io.PipeReader {
		r, w := io.Pipe()
		go in.copyTo(w)
		g.Expect(io.ReadFull(r, make([]byte, len("early")))).To(Equal(len("early")))
		return r
	}
	go func() { _, _ = io.WriteString(producer, "early") }()
	g.Expect(try().Close()).To(Succeed())
	second := try()
	go func() { _, _ = io.WriteString(producer, "late"); producer.Close() }()
	g.Expect(io.ReadAll(second)).To(BeEquivalentTo("late"))
	g.Expect(io.ReadAll(try())).To(BeEquivalentTo("late"))
}

func TestTooMuchInputIsPassedOnButNotRepeated(t *testing.T) {
	for size, repeatable := range map[int]bool{maxInput: true, maxInput + 1: false, 2 * maxInput: false} {
		g := NewWithT(t)
		c := newCommand(genericiooptions.IOStreams{In: strings.NewReader(strings.Repeat("x", size))}, []string{"kubectl"})
		r, w := io.Pipe()
		go c.input.copyTo(w)
		g.Expect(io.Copy(io.Discard, r)).To(BeEquivalentTo(size))
		g.Expect(c.checkRepeatable() == nil).To(Equal(repeatable), "%d bytes", size)
	}
}
