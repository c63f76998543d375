package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

const markup = `<img src=x onerror="document.title='broken'"></textarea><script>document.title='broken'</script>`

// change has bob ask to set a key, and returns the run.
func (s scenario) change(o Object, value string) *v1alpha1.HookRun {
	s.T.Helper()
	earlier := len(s.Runs(o))
	s.Expect(s.Bob.Kubectl("patch configmap "+o.GetName()+" -p", fmt.Sprintf(`{"data": {"key": %q}}`, value))).To(BeHeld())
	s.Eventually(s.Runs).WithArguments(o).Should(HaveLen(earlier + 1))
	return s.AwaitRun(o, Running())
}

func TestAnApproverSeesARunArriveAndApprovesItByKeyboard(t *testing.T) {
	s := shared(t)
	data := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], requireReason: true, approval: {}")
	tab := s.open(s.Carol, "?namespace=$NS")
	s.await(tab, "main", "Nothing is waiting")
	s.await(tab, "#connection", "Live")

	run := s.change(data, markup)
	s.await(tab, "#needs-me", "Changing ConfigMap $NS/data", "bob")
	tab.TabTo("a.row")
	tab.Enter()
	s.Expect(tab.URL()).To(HaveSuffix(s.pathOf(run)))
	s.await(tab, ".removed", "key: value")
	s.await(tab, ".added", "<img src=x")
	s.await(tab, "#timeline", "Needs approval", "Deadline in 23h", "then it refuses")

	// The requester's reason arrives while carol is typing.
	tab.TabTo("textarea")
	tab.Type("  ")
	requester := s.open(s.Bob, s.pathOf(run))
	s.await(requester, "#choices", "your own request")
	s.Expect(requester.Text("#choices button")).To(Equal("Give this as my reason for asking"))
	requester.Fill("textarea", markup)
	requester.Follow("#explain")
	s.await(tab, "blockquote", markup)
	s.Expect(tab.Eval(`() => document.activeElement.name + ":" + document.activeElement.value`)).To(Equal("reason:  "))

	tab.TabTo("button.approve")
	tab.Enter()
	s.await(tab, "#refusal", "Nothing was decided", "say why.")
	tab.TabTo("textarea")
	tab.Type("=" + markup)
	tab.TabTo("button.approve")
	tab.Enter()
	s.await(tab, "#summary", "Passed", "ConfigMap $NS/data may go on")
	s.await(requester, "#timeline", "Approved by carol: ="+markup)
	s.AwaitRun(data, Passed(), HaveField("Spec.Decisions", ContainElement(HaveField("User", "carol"))))
	s.Eventually(func() Result {
		return s.Bob.Kubectl("patch configmap data -p", fmt.Sprintf(`{"data": {"key": %q}}`, markup))
	}).Should(ExitZero())
	s.await(tab, "#timeline", "Written by bob")
	s.Expect(tab.Text("#choices button")).To(BeEmpty())

	tab.Follow(`nav a[href*="/history"]`)
	s.await(tab, ".rows", "Changing ConfigMap $NS/data", "Asked by bob "+markup, "by carol", "written by bob")
	s.Expect(tab.Eval(`() => document.querySelectorAll("main img, main script").length + document.title`)).To(Equal("0History · Interlock"))
	csv := s.send(tab.Eval(`() => document.getElementById("csv").formAction`)+"?namespace=$NS&by=carol", "")
	s.Expect(csv.Body).To(And(ContainSubstring(`,carol,"'=<img`), Equal(s.Carol.Interlock("history -o csv").Output)))
	tab.Fill("[name=by]", "erin")
	tab.Enter()
	s.await(tab, "main", "No run matches")
	tab.Fill("[name=since]", "last week")
	tab.Enter()
	s.await(tab, "main", "must be an age such as 30d")
}

func TestADecisionCoversOnlyTheRunOnTheScreen(t *testing.T) {
	s := shared(t)
	data, hook := s.Guarded("data"), s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], approval: {}")
	first := s.change(data, "harmless")
	tab := s.open(s.Carol, s.pathOf(first))
	s.await(tab, "#choices", "Approve")
	form := url.Values{"decision": {"Approve/" + hook.GetName()}, "shown": {tab.Eval(`() => document.forms.decide.shown.value`)}}.Encode()
	page := tab.URL()

	second := s.change(data, "harmful")
	s.await(tab, "#summary", "has been superseded")
	s.Expect(tab.Text("#choices button")).To(BeEmpty())
	s.Expect(tab.Text("#change")).To(And(ContainSubstring("harmless"), Not(ContainSubstring("harmful"))))
	// As from a tab that has missed the news.
	s.Expect(s.send(page, form)).To(status(http.StatusConflict, "a newer run has taken the place"))
	s.Expect(s.send(strings.Replace(page, first.Name, second.Name, 1), form)).To(status(http.StatusConflict, "changed since it was shown"))
	s.Expect(s.Runs(data)).To(HaveEach(HaveField("Spec.Decisions", BeEmpty())))

	tab.Follow("#successor")
	s.await(tab, ".added", "harmful")
	tab.Follow("button.deny")
	s.await(tab, "#timeline", "Denied by carol")
	s.AwaitRun(data, Refused())
	tab.Follow("#Retry-" + hook.GetName())
	s.AwaitRun(data, Running())
}

func TestAFailedJobShowsItsLogAndOnlyASkipperMaySkipIt(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	s.NodeWithLog("copying <b>orders</b>\n\x1b[31mno space left\n")
	hook, data := s.Hook("backup", ConfigMaps, JobBeside("", "nodeName: $NS")), s.Guarded("data")
	s.Ask(data)
	_, pod := s.AwaitJob(data, 1)
	path := s.pathOf(s.AwaitRun(data, Running()))
	alice, carol := s.open(s.Alice, path), s.open(s.Carol, path)

	alice.Follow("#log-" + hook.GetName())
	s.await(alice, ".log", `copying <b>orders</b> \x1b[31mno space left`)
	alice.Follow("main .button")
	carol.Follow("#log-" + hook.GetName())
	s.await(carol, "main", "You may not read this log")
	carol.Go(strings.Split(carol.URL(), "runs/")[0] + path)

	s.Exit(pod, 1, "")
	s.await(carol, ".log", "no space left")
	s.await(carol, "#choices", "Retry", "interlock-skipper in $NS")
	s.Expect(carol.Text("#choices button")).To(Equal("Retry"))
	form := url.Values{"decision": {"Skip/" + hook.GetName()}, "shown": {carol.Eval(`() => document.forms.decide.shown.value`)}}
	s.Expect(s.send(carol.URL(), form.Encode())).To(status(http.StatusForbidden, "needs the verb skip"))

	s.await(alice, "#choices", "Retry")
	alice.Follow("#Skip-" + hook.GetName())
	s.AwaitRun(data, Passed(), Step(hook, "Skipped"))
}

func TestWaitingPutsWhatNeedsMeFirstAndShowsNoOtherTeam(t *testing.T) {
	s := shared(t)
	s.Hook("two", ConfigMaps, "approval: {approvers: 2}")
	agreed, open := s.Hold(s.Guarded("agreed")), s.Hold(s.Guarded("open"))
	s.Expect(s.Carol.Interlock("approve " + agreed.Name)).To(ExitZero())
	s.pathOf(open)

	// carol may not list all namespaces, and has no rights in that of her kubeconfig.
	tab := s.open(s.Carol, "")
	s.await(tab, "main", "You may not see this", "Name a namespace")
	tab.Fill("[name=namespace]", " "+strings.ToUpper(s.NS)+", ")
	tab.Enter()
	s.await(tab, "#needs-me", "$NS/open")
	s.await(tab, "#held", "$NS/agreed", "has that of carol")
	s.Expect(tab.Text("#needs-me")).NotTo(ContainSubstring("agreed"))

	stranger := s.open(s.As("dave"), s.pathOf(open))
	s.await(stranger, "main", "You may not see this")
	s.Expect(stranger.Text("body")).NotTo(ContainSubstring("bob"))

	s.Agree("approve", open)
	s.await(tab, "#waiting", "Nothing needs you")
}

func TestAHelmReleaseIsShownObjectByObject(t *testing.T) {
	s := shared(t)
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}`, OperatorName)
	chart := s.Chart(map[string]string{"templates/all.yaml": `{{ range until 60 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: part-{{ . }}}, data: {a: a, b: b, c: c, d: d, e: e, version: "{{ $.Values.version }}"}}
{{ end }}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: "hunter{{ .Values.version }}"}}`})
	s.Expect(s.Bob.RunHelm(4, "install web "+chart+" --set version=1")).To(ExitZero())
	hook := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS-release},
		spec: {target: {kinds: [{group: "*", kind: "*"}], namespace: $NS}, events: [BeforeCreate, BeforeUpdate, BeforeDelete], per: Release, approval: {}}}`)
	t.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)
	tab := s.open(s.Carol, "?namespace=$NS")
	s.Expect(s.Bob.RunHelm(4, "upgrade web "+chart+" --set version=2")).To(FailWith("is held"))

	tab.Follow("a.row")
	s.await(tab, "#change", "61 objects", "Update ConfigMap $NS/part-59", "unchanged lines")
	folded := func() string { return tab.Eval(`() => document.querySelectorAll(".diff:not([open])").length`) }
	s.Expect(folded()).NotTo(Equal("0"))
	tab.Click(`[data-open="true"]`)
	s.Expect(folded()).To(Equal("0"))
	s.Expect(tab.Eval(`() => document.body.textContent`)).To(And(ContainSubstring("(hidden, changed)"), Not(ContainSubstring("hunter"))))

	// As if the page had been loaded while the run had fewer objects.
	tab.Eval(`() => { document.body.dataset.stream += "0"; document.dispatchEvent(new Event("visibilitychange")) }`)
	s.await(tab, "#summary", "more changes than this page shows")
	s.Expect(tab.Text("#choices button")).To(BeEmpty())
	tab.Follow("#reload")
	tab.Follow("button.approve")
	s.Eventually(func() Result { return s.Bob.RunHelm(4, "upgrade web "+chart+" --set version=2") }).Should(ExitZero())
}
