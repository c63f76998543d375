package upgrade

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

func TestWhatTheReleaseHasStoredIsFinished(t *testing.T) {
	i := install(t, buildRelease(t))
	// Each stores something with the release, and returns what finishes it.
	var finishers []func()
	for _, store := range []func(*installation) func(){deletes, updates, pendingChange, finalizer, pauses, reconciler, machine, moves} {
		finishers = append(finishers, store(i))
	}
	i.upgrade()
	for _, finish := range finishers {
		finish()
	}
	i.Expect(i.Admin.Interlock("history")).To(And(ExitZero(), Mention("still needed")))
}

func (i *installation) configMap(name, hook string) Object {
	return i.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS, labels: {hook: %s}}, data: {key: old}}`, name, hook))
}

func (i *installation) hook(name, target, event string, spec ...string) Object {
	return i.StoredHook(name, event, append(spec, Approval, "target: {"+target+", namespace: $NS, selector: {matchLabels: {hook: "+name+"}}}")...)
}

func deletes(i *installation) func() {
	hook := i.hook("delete", "kind: ConfigMap", "BeforeDelete")
	open, passed, denied := i.configMap("open", "delete"), i.configMap("passed", "delete"), i.configMap("denied", "delete")
	i.Hold(open)
	i.Expect(i.released("approve", i.Hold(passed).Name)).To(ExitZero())
	i.Expect(i.released("deny", i.Hold(denied).Name, "--reason", "still needed")).To(ExitZero())
	i.AwaitRun(passed, Passed())
	i.AwaitRun(denied, Refused())
	return func() {
		i.AwaitReady(hook)
		i.AwaitDeleted(i.Bob, passed)
		i.Expect(i.Bob.Delete(denied)).To(BeRefused("still needed"))
		i.Expect(i.Bob.Delete(open)).To(BeHeld())
		i.Approve(open)
		i.AwaitDeleted(i.Bob, open)
		for _, o := range []Object{open, passed, denied} {
			i.Expect(i.Runs(o)).To(HaveLen(1), o.GetName())
		}
	}
}

func updates(i *installation) func() {
	i.hook("update", "kind: ConfigMap", "BeforeUpdate")
	open, passed := i.configMap("open-change", "update"), i.configMap("passed-change", "update")
	set := func(o Object, value string) Result {
		return i.Bob.Kubectl("patch configmap "+o.GetName()+" -p", `{"data": {"key": "`+value+`"}}`)
	}
	i.Expect(set(open, "new")).To(BeHeld())
	i.Expect(set(passed, "new")).To(BeHeld())
	i.Expect(i.released("approve", i.AwaitRun(passed, Running()).Name)).To(ExitZero())
	i.AwaitRun(passed, Passed())
	return func() {
		i.Expect(set(passed, "new")).To(ExitZero())
		i.Expect(i.Admin.Interlock("runs configmap/open-change")).To(Mention("key: new"))
		i.Approve(open)
		i.Eventually(set).WithArguments(open, "new").Should(ExitZero())
		i.Expect(i.Runs(open)).To(HaveLen(1))
		i.Expect(set(passed, "another")).To(BeHeld())
	}
}

func pendingChange(i *installation) func() {
	i.AllowPatching("apps", "deployments")
	web := i.Workload("Deployment", "pending", 1)
	i.Patch(web, `{metadata: {labels: {hook: pending}}}`)
	i.hook("pending", "group: apps, kind: Deployment", "BeforeUpdate", ByReconcile)
	i.Expect(i.Bob.Kubectl("set image deployment/pending c=next")).To(ExitZero())
	i.AwaitStoredRun(web, v1alpha1.BeforeUpdate, Running())
	return func() {
		i.AwaitSeenPaused(web)
		i.SettleStored("approve", web, v1alpha1.BeforeUpdate)
		i.Expect(StoredField(i.AwaitNoTrace(web), "spec.paused")).To(Or(BeNil(), BeFalse()))
		i.Expect(i.Runs(web)).To(HaveLen(1))
	}
}

func finalizer(i *installation) func() {
	i.AllowPatching("", "configmaps")
	i.hook("finalize", "kind: ConfigMap", "Finalize")
	deleted, later := i.configMap("deleted", "finalize"), i.configMap("later", "finalize")
	for _, o := range []Object{deleted, later} {
		i.Eventually(func() []string { return i.Live(o).GetFinalizers() }).ShouldNot(BeEmpty())
	}
	i.Expect(i.Bob.Delete(deleted)).To(ExitZero())
	i.AwaitStoredRun(deleted, v1alpha1.Finalize, Running())
	return func() {
		i.Expect(i.Bob.Delete(later)).To(ExitZero())
		for _, o := range []Object{deleted, later} {
			i.Expect(i.Fate(o)).To(Equal(Terminating))
			i.SettleStored("approve", o, v1alpha1.Finalize)
			i.AwaitGone(o)
		}
	}
}

func pauses(i *installation) func() {
	byCommand, byObject := i.Workload("Deployment", "by-command", 1), i.Workload("Deployment", "by-object", 1)
	i.Expect(i.released("pause", "deployment/by-command", "--reason", "an incident")).To(ExitZero())
	pause := i.Pause("freeze", "target: {group: apps, kind: Deployment, namespace: $NS, name: by-object}")
	i.AwaitHeld(byObject)
	return func() {
		i.Expect(i.Admin.Interlock("paused")).To(And(Mention("an incident"), Mention("by-object")))
		i.Expect(i.Admin.Interlock("resume deployment/by-command")).To(ExitZero())
		i.Remove(pause)
		i.AwaitGone(pause)
		for _, o := range []Object{byCommand, byObject} {
			i.Expect(StoredField(i.AwaitNoTrace(o), "spec.paused")).To(Or(BeNil(), BeFalse()))
		}
	}
}

func reconciler(i *installation) func() {
	i.applyFiles("examples/reconciler/crd.yaml", "examples/reconciler/rights.yaml", "examples/reconciler/reconciler.yaml")
	i.Expect(i.Admin.Kubectl("wait --for=condition=Ready reconciler/webapps")).To(ExitZero())
	parent := i.Apply(`{apiVersion: example.com/v1, kind: WebApp, metadata: {name: shop, namespace: $NS}, spec: {image: shop, replicas: 2, env: {OLD: x}}}`)
	i.Expect(i.released("wait", "webapp/shop", "--timeout", Timeout.String())).To(ExitZero())
	child := i.Live(i.Parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: $NS}}`))
	return func() {
		i.Patch(parent, `{spec: {replicas: 1, env: {OLD: null, NEW: x}}}`)
		i.Expect(i.Admin.Interlock("wait webapp/shop --timeout", Timeout.String())).To(ExitZero())
		i.Expect(i.Fate(child)).To(Equal(Intact))
		i.Expect(i.Admin.Kubectl("get deployment/shop -o jsonpath={..env[*].name}").Output).To(Equal("NEW"))
		i.Expect(i.Admin.Kubectl("get poddisruptionbudget/shop")).To(FailWith("NotFound"))
	}
}

func machine(i *installation) func() {
	cloud := i.Cloud("cloud", OwnDriver)
	worker := cloud.Machine("worker", Aloof)
	node := i.AwaitLinked(worker)
	return func() {
		i.Expect(i.AwaitLinked(worker).GetUID()).To(Equal(node.GetUID()))
		i.Expect(cloud.Instances()).To(HaveLen(1))
		i.Remove(worker)
		i.AwaitGone(worker)
		i.AwaitGone(node)
		i.Expect(cloud.Instances()).To(BeEmpty())
	}
}

// moves has the API servers refuse a write, which ends the release's move halfway: before the copy, or after it.
func moves(i *installation) func() {
	other, err := StartControlPlane(sandbox.Options{Controllers: true})
	i.Expect(err).NotTo(HaveOccurred())
	target := NewScenario(i.T, other, nil)
	target.NS = i.NS
	target.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	refuse := func(s *Scenario, operation, name string) (allow func()) {
		head := `apiVersion: admissionregistration.k8s.io/v1, metadata: {name: ` + name + `}`
		s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicy, spec: {validations: [{expression: "request.dryRun || request.name != '` + name + `' && request.name != 'probe-` + name + `'"}],
			matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [` + operation + `]}]}}}`)
		binding := s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: ` + name + `, validationActions: [Deny]}}`)
		probe := func() Result {
			if created := s.Admin.Kubectl("create configmap probe-" + name); strings.Contains(created.Output, "denied") {
				return created
			}
			return s.Admin.Kubectl("delete configmap probe-" + name)
		}
		s.Eventually(probe).Should(FailWith("denied"))
		return func() {
			s.Remove(binding)
			s.Eventually(probe).Should(ExitZero())
		}
	}
	to := []string{"--yes", "--to-kubeconfig", other.Kubeconfig}
	children := map[string]Object{}
	for name, at := range map[string]struct {
		*Scenario
		operation string
	}{"uncopied": {target, "CREATE"}, "copied": {i.Scenario, "DELETE"}, "undone": {target, "CREATE"}} {
		children[name] = i.Guarded(name+"-child", i.Unguarded(name))
		allow := refuse(at.Scenario, at.operation, name)
		i.Expect(i.released(append([]string{"move", "configmap/" + name}, to...)...)).To(FailWith("denied"))
		allow()
	}
	i.Expect(strings.Count(target.Admin.Kubectl("get configmaps -A").Output+i.Admin.Kubectl("get configmaps -A").Output, "interlock-move")).To(BeNumerically(">=", 3), "a journal for each")
	return func() {
		for _, name := range []string{"uncopied", "copied"} {
			i.Expect(i.Admin.Interlock("move configmap/"+name, to...)).To(ExitZero())
			i.AwaitGone(children[name])
			arrived := target.AwaitNoTrace(children[name])
			i.Expect(arrived.GetOwnerReferences()).To(ConsistOf(HaveField("UID", target.Live(target.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: `+name+`, namespace: $NS}}`)).GetUID())))
		}
		i.Expect(i.Admin.Interlock("move --rollback configmap/undone", to...)).To(ExitZero())
		i.Expect(i.AwaitNoTrace(children["undone"]).GetUID()).To(Equal(children["undone"].GetUID()))
		i.Expect(target.Admin.Kubectl("get configmaps")).NotTo(Mention("undone"))
	}
}
