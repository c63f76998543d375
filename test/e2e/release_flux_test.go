package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

// tenObjects are a Deployment and a Secret that change with version, and eight ConfigMaps that do not.
func tenObjects(version string) []string {
	objects := []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:` + version + `"}]}}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: $NS}, stringData: {password: "hunter2-` + version + `"}}`,
	}
	for i := range 8 {
		objects = append(objects, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: $NS}, data: {key: value}}`, i))
	}
	return objects
}

// approveRevision waits until the open run shows so many objects, approves it, and waits until Flux has applied it.
func (s *scenario) approveRevision(kustomization Object, revision string, objects int) {
	s.T.Helper()
	s.Agree("approve", s.awaitOpenRelease(v1alpha1.OperationApply, HaveField("Spec.Release.Revision", revision), HaveField("Spec.Change.Objects", HaveLen(objects))))
	s.AwaitApplied(kustomization, revision)
}

// awaitRemembered waits until the repair of so many objects would pass.
func (s *scenario) awaitRemembered(kustomization Object, objects int) {
	s.T.Helper()
	s.Eventually(func() ([]string, error) {
		err := s.Refresh(kustomization)
		return strings.Fields(kustomization.GetAnnotations()["interlock.dev/admitted"]), err
	}).Should(HaveLen(1 + objects))
}

func TestEachRevisionOfFluxTakesOneDecision(t *testing.T) {
	s := withReleases(t)
	s.guardReleases()
	first := s.Commit(tenObjects("1")...)
	k := s.Kustomization("")
	s.awaitOpenRelease(v1alpha1.OperationApply, HaveField("Spec.Change.Objects", HaveLen(10)))
	s.Expect(s.StoredBy(FluxName)).To(BeEmpty())
	s.approveRevision(k, first, 10)
	stored := s.StoredBy(FluxName)
	s.Expect(stored).To(HaveLen(10))

	s.Commit(tenObjects("2")...)
	denied := s.awaitOpenRelease(v1alpha1.OperationApply, showing("Update Deployment/web", "Update Secret/db"))
	commands := doctest.Read(t, "docs/guides/gitops.md").Script("interlock runs")
	asCarol := func(line string) Result {
		return s.Carol.Interlock(strings.NewReplacer("interlock ", "", "shop", "$NS").Replace(line))
	}
	s.Eventually(asCarol).WithArguments(commands[0]).Should(And(Mention("+      - image: web:2"), Mention("password: (hidden, changed)"), Mention("prunes"), Not(Mention("hunter"))))
	s.Expect(s.Alice.Interlock("deny " + denied.Name)).To(ExitZero())
	s.Reconcile(k)
	s.Expect(s.Admin.Kubectl("get kustomization web")).To(Mention("denied by alice"))

	// A second commit supersedes the first, and a revert ends the run.
	s.Commit(tenObjects("3")...)
	superseded := s.awaitOpenRelease(v1alpha1.OperationApply)
	fourth := s.Commit(tenObjects("4")...)
	reverted := s.awaitOpenRelease(v1alpha1.OperationApply, HaveField("Spec.Release.Revision", fourth))
	s.AwaitApplied(k, s.Commit(tenObjects("1")...))
	for _, run := range []*v1alpha1.HookRun{superseded, reverted} {
		s.AwaitLocalRun(run, Cancelled(v1alpha1.CancelledSuperseded))
	}
	s.Expect(s.StoredBy(FluxName)).To(Equal(stored))

	// The prune comes after the other writes, and is not shown.
	pruning := s.Commit(tenObjects("5")[:8]...)
	latest := s.awaitOpenRelease(v1alpha1.OperationApply, HaveField("Spec.Change.Objects", HaveLen(2)))
	s.Expect(asCarol(commands[1])).To(FailWith("it has replaced run " + reverted.Name))
	s.Expect(s.Carol.Interlock("approve " + latest.Name)).To(ExitZero())
	s.AwaitApplied(k, pruning)
	stored = s.StoredBy(FluxName)
	s.Expect(stored).To(ContainElements("delete configmaps/c6", "delete configmaps/c7"))

	s.Remove(k)
	run := s.awaitOpenRelease(v1alpha1.OperationDelete, HaveField("Spec.Change.Objects", HaveLen(8)))
	s.Expect(s.StoredBy(FluxName)).To(Equal(stored))
	s.Expect(asCarol(commands[1])).To(And(ExitZero(), Mention(run.Name)))
	s.AwaitGone(k)
	s.Expect(s.Admin.Kubectl("get deployment web")).To(FailWith("NotFound"))
	s.expectRuns(6, 0)
}

func TestFluxRepairsDriftAndIsHeldForOtherContent(t *testing.T) {
	s := withReleases(t)
	s.guardReleases()
	variables := s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: variables, namespace: $NS}, data: {VERSION: one}}`)
	revision := s.Commit(tenObjects("${VERSION}")...)
	k := s.Kustomization("postBuild: {substituteFrom: [{kind: ConfigMap, name: variables}]}")
	s.approveRevision(k, revision, 10)
	s.awaitRemembered(k, 10)
	// A revision that changes nothing has no run.
	before := k.GetAnnotations()["interlock.dev/admitted"]
	revision = s.Commit(tenObjects("${VERSION}")...)
	s.AwaitApplied(k, revision)
	s.Eventually(func() (string, error) { err := s.Refresh(k); return k.GetAnnotations()["interlock.dev/admitted"], err }).ShouldNot(Equal(before))
	s.awaitRemembered(k, 10)

	s.Expect(s.Admin.Kubectl("set image deployment/web app=drifted")).To(ExitZero())
	s.Expect(s.Admin.Kubectl("delete configmap/c0 secret/db")).To(ExitZero())
	s.Reconcile(k)
	s.Expect(s.Admin.Kubectl("get deployment/web configmap/c0 secret/db -o yaml")).To(And(ExitZero(), Mention("web:one")))
	s.expectRuns(1, 0)

	for _, version := range []string{"two", "three"} { // the pass for one must not cover the next
		s.Patch(variables, "{data: {VERSION: "+version+"}}")
		s.Reconcile(k)
		s.Expect(s.Admin.Kubectl("get deployment/web -o yaml")).NotTo(Mention("web:" + version))
		s.approveRevision(k, revision, 2)
		s.Expect(s.Admin.Kubectl("get deployment/web -o yaml")).To(Mention("web:" + version))
	}
	s.expectRuns(3, 0)

	s.Expect(s.Robot.Kubectl("set image deployment/web app=web:two --field-manager kustomize-controller")).To(FailWith("changing Deployment"), "another user")
}

func TestFluxIsStoppedAtItsFirstWriteAndReachesFurtherWithOneDecision(t *testing.T) {
	s := withReleases(t)
	hook, other := s.guardReleases(), newScenario(t, s.ControlPlane, s.operator)
	other.Patch(other.Namespace(), "{metadata: {labels: {env: "+s.NS+"}}}")
	s.Patch(hook, "{spec: {target: {kinds: [{group: apps, kind: Deployment}]}}}")
	s.AwaitReady(hook)
	revision := s.Commit(append(tenObjects("1"), `{apiVersion: v1, kind: Service, metadata: {name: payroll, namespace: `+other.NS+`}, spec: {ports: [{port: 80}]}}`)...)
	k := s.Kustomization("")
	run := s.awaitOpenRelease(v1alpha1.OperationApply, HaveField("Spec.Release.ClusterWide", true), HaveField("Spec.Change.Objects", HaveLen(11)))
	s.Expect(s.StoredBy(FluxName)).To(BeEmpty())
	s.Expect(s.Alice.Interlock("approve " + run.Name)).To(FailWith("cluster-wide"))
	s.Expect(s.Admin.Interlock("approve " + run.Name)).To(ExitZero())
	s.AwaitApplied(k, revision)
}

// Argo CD itself cannot be run here, so the test makes its writes.
func TestTheProfileForArgoCD(t *testing.T) {
	page := doctest.Read(t, "docs/guides/gitops.md")
	page.ExpectFile("yaml", "examples/releases/argo-cd.yaml")
	page.ExpectFile("yaml", "examples/releases/flux-rights.yaml")
	doctest.Read(t, "docs/guides/helm.md").ExpectFile("yaml", "examples/releases/hook.yaml")

	s := onOwnCluster(t, sandbox.Options{Controllers: true})
	const controller = "system:serviceaccount:argocd:argocd-application-controller"
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}`, page.BlocksWith("yaml", "kind: Profile")[0],
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: applications.argoproj.io}, spec: {group: argoproj.io, scope: Namespaced,
		names: {kind: Application, plural: applications}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.Grant("", `{apiGroups: [argoproj.io], resources: [applications], verbs: [get, patch]}`, OperatorName)
	s.Grant(s.NS, `{apiGroups: [""], resources: [configmaps], verbs: [create]}`, controller)
	s.guardReleases()
	status := func(revision, message string) {
		s.Eventually(s.Admin.KubectlWithInput).WithArguments("---\n"+`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web, namespace: argocd}, spec: {project: default},
			status: {operationState: {phase: Running, message: `+message+`, operation: {sync: {revision: `+revision+`}}}}}`, "apply -n argocd -f -").Should(ExitZero())
	}
	create := func(name string) Result {
		return s.Admin.KubectlWithInput("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", annotations: {argocd.argoproj.io/tracking-id: 'web:/ConfigMap:$NS/"+name+"'}}}",
			"create -f - --field-manager argocd-controller --as "+controller)
	}
	status("abc", "syncing")
	s.Expect(create("a")).To(FailWith("revision abc of Application argocd/web is held"))
	status("abc", "retrying")
	s.Expect(create("b")).To(FailWith("is held"))
	s.Eventually(s.Admin.Interlock).WithArguments("runs -n argocd application/web").Should(And(Mention("Create ConfigMap "+s.NS+"/a"), Mention("Create ConfigMap "+s.NS+"/b")))
	s.Expect(s.Admin.Interlock("approve -n argocd application/web")).To(ExitZero())
	s.Expect([]Result{create("a"), create("b"), create("c")}).To(HaveEach(ExitZero()))
	status("def", "syncing")
	s.Expect(create("d")).To(FailWith("revision def"))
}
