package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

// helmRelease is release web, which bob manages with one version of Helm.
type helmRelease struct {
	*scenario
	major int
	chart string
	hook  Object
}

func newHelmRelease(s *scenario, major int) helmRelease {
	s.T.Helper()
	template, err := os.ReadFile("testdata/shop.yaml")
	s.Expect(err).NotTo(HaveOccurred())
	return helmRelease{s, major, s.Chart(map[string]string{"templates/shop.yaml": string(template), "values.yaml": "{version: 1, token: hunter2}"}), s.guardReleases()}
}

func withEachHelm(t *testing.T, test func(helmRelease)) {
	t.Parallel()
	for _, major := range []int{3, 4} {
		t.Run(fmt.Sprint("Helm ", major), func(t *testing.T) { test(newHelmRelease(withReleases(t), major)) })
	}
}

// helm takes CHART for the chart's directory.
func (h helmRelease) helm(line string) Result {
	return h.Bob.RunHelm(h.major, strings.Replace(line, "CHART", h.chart, 1))
}

// failsUntouched runs a command that must fail with why, and store nothing.
func (h helmRelease) failsUntouched(line, why string) {
	h.T.Helper()
	stored, revisions := h.StoredBy("bob"), h.Revisions()
	h.Expect(h.helm(line)).To(FailWith(why))
	h.Expect(h.StoredBy("bob")).To(Equal(stored))
	h.Expect(h.Revisions()).To(Equal(revisions))
}

// approved has a command held and approved, and returns how its repeat ends.
func (h helmRelease) approved(operation v1alpha1.Operation, line string) Result {
	h.T.Helper()
	h.failsUntouched(line, "is held")
	h.Agree("approve", h.awaitOpenRelease(operation))
	return h.helm(line)
}

func (h helmRelease) undoOnFailure() string {
	return map[int]string{3: " --atomic", 4: " --rollback-on-failure --wait=legacy"}[h.major]
}

func TestEachOperationOfHelmTakesOneDecision(t *testing.T) {
	withEachHelm(t, func(h helmRelease) {
		h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
		h.Expect(len(h.StoredBy("bob"))).To(BeNumerically(">", 10), "the audit log shows its writes")

		const upgrade = "upgrade web CHART --set version=2,pruned=true"
		h.failsUntouched(upgrade, "the upgrade of Release "+h.NS+"/web is held")
		run := h.awaitOpenRelease(v1alpha1.OperationUpgrade)
		commands := doctest.Read(h.T, "docs/guides/helm.md").Script("interlock runs")
		asCarol := func(line string) Result {
			return h.Carol.Interlock(strings.NewReplacer("interlock ", "", "shop", "$NS").Replace(line))
		}
		h.Expect(asCarol(commands[0])).To(And(ExitZero(), Mention("1 → 2"), Mention("Delete ServiceAccount "+h.NS+"/web:"), Mention("Hook Job "+h.NS+"/migrate:"),
			Mention("-        image: web:1\n  +        image: web:2\n"), Mention("+  password: (hidden, changed)")))
		h.Expect(run.Spec.Change.Objects).NotTo(ContainElement(HaveField("Kind", "Service")), "which does not change")
		h.Expect(h.Alice.Interlock("deny " + run.Name)).To(ExitZero())
		h.failsUntouched(upgrade, "denied by alice")
		h.Expect(h.Alice.Interlock("retry " + run.Name)).To(ExitZero())
		h.Expect(asCarol(commands[1])).To(ExitZero())
		h.Expect(h.helm(upgrade)).To(ExitZero())
		h.Expect(h.Admin.Kubectl("get serviceaccount web")).To(FailWith("NotFound"))

		h.Expect(h.approved(v1alpha1.OperationRollback, "rollback web 1")).To(ExitZero())
		h.Expect(h.helm(upgrade+" --history-max 3")).To(FailWith("is held"), "its pass has been used")
		h.Expect(h.Revisions()).To(Equal([]string{"2 superseded", "3 deployed"}), "the pruning of history is not held")
		h.Expect(h.Alice.Interlock("deny release/web")).To(ExitZero())

		h.failsUntouched("uninstall web", "the uninstall of Release")
		run = h.awaitOpenRelease(v1alpha1.OperationUninstall)
		h.failsUntouched("uninstall web --no-hooks", "the uninstall of Release")
		h.Expect(h.Alice.Interlock("deny " + run.Name)).To(ExitZero())
		h.failsUntouched("uninstall web --no-hooks", "denied by alice")
		h.Expect(h.Alice.Interlock("skip " + run.Name)).To(ExitZero())
		h.Expect(h.helm("uninstall web")).To(ExitZero())
		h.Expect(h.Revisions()).To(BeEmpty())
		h.Expect(h.Admin.Kubectl("get deployment web")).To(FailWith("NotFound"))
		h.expectRuns(5, 0)

		runs, err := json.Marshal(h.releaseRuns())
		h.Expect(string(runs)+h.operator.Log(), err).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring(base64.StdEncoding.EncodeToString([]byte("hunter")))))
	})
}

func TestHelmUndoesAFailureWithNoSecondDecision(t *testing.T) {
	withEachHelm(t, func(h helmRelease) {
		h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART --set broken=true"+h.undoOnFailure())).To(FailWith("has been uninstalled"))
		h.Expect(h.Revisions()).To(BeEmpty())
		h.Expect(h.Admin.Kubectl("get deployment web")).To(FailWith("NotFound"))

		h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
		h.Expect(h.approved(v1alpha1.OperationUpgrade, "upgrade web CHART --set version=2,broken=true"+h.undoOnFailure())).To(FailWith("has been rolled back"))
		h.Expect(h.Revisions()).To(Equal([]string{"1 superseded", "2 failed", "3 deployed"}))
		h.Expect(h.Admin.Kubectl("get configmap settings -o jsonpath={.data.version}").Output).To(Equal("1"))
		h.expectRuns(3, 0)
	})
}

func TestAChartWithRandomValuesCRDsAndAFullRecord(t *testing.T) {
	withEachHelm(t, func(h helmRelease) {
		noise := make([]byte, 700_000) // which gzip cannot shrink
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		h.Grant("", `{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ["*"]}`, "bob")
		h.chart = h.Chart(map[string]string{
			"noise": string(noise[:350_000]),
			"crds/widgets.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
				spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema:
				{type: object, properties: {spec: {type: object, properties: {size: {type: integer, default: 3}, colour: {type: string}}}}}}}]}}`,
			"templates/all.yaml": "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: gadget}\nspec: {colour: red}\n---\n" +
				"apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {password: {{ randAlphaNum 12 | b64enc | quote }}}\n---\n" +
				"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: large}\ndata: {noise: " + base64.StdEncoding.EncodeToString(noise[350_000:530_000]) + "}\n",
		})
		h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(And(FailWith("is held"), Mention(h.NS+"/secret/db $.data.password"), Mention(`ignore: ["$.data.password"]`)))

		h.Patch(h.hook, "{spec: {"+strings.TrimSpace(doctest.Read(h.T, "docs/guides/helm.md").BlocksWith("yaml", "ignore:")[0])+"}}")
		h.AwaitReady(h.hook)
		h.Expect(h.helm("install web CHART")).To(ExitZero())
		record := h.Admin.Kubectl("get secret sh.helm.release.v1.web.v1 -o jsonpath={.data.release}").Output
		h.Expect(base64.StdEncoding.DecodedLen(len(record))).To(BeNumerically(">", 900_000))
		h.expectRuns(2, 0)
	})
}

func TestAWriteThatBorrowsHelmsMarksIsHeldOnItsOwn(t *testing.T) {
	h := newHelmRelease(withReleases(t), 4)
	h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
	// A release that has failed is still under way, for its rollback. So its pass could be borrowed now.
	h.Patch(h.hook, "{spec: {validFor: 2s}}")
	h.AwaitReady(h.hook)
	const upgrade = "upgrade web CHART --set version=2,broken=true"
	h.failsUntouched(upgrade, "is held")
	h.Eventually(func() Result { h.Alice.Interlock("approve release/web"); return h.helm(upgrade) }).Should(FailWith("70000"))
	runs := h.releaseRuns()
	h.Eventually(func() []string { return hookrun.Lapsed(&runs[len(runs)-1], time.Now()) }).ShouldNot(BeEmpty())

	const asHelm = " --field-manager helm"
	marked := `{apiVersion: v1, kind: ConfigMap, metadata: {name: stranger, annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: $NS}}}`
	h.Expect(h.Bob.Kubectl("set image deployment/web app=web:1"+asHelm)).To(ExitZero(), "a value of the release, after its pass has lapsed")
	h.Expect(h.Robot.Kubectl("set image deployment/web app=web:2"+asHelm)).To(FailWith("is held"), "another user")
	h.Expect(h.Bob.KubectlWithInput("---\n"+marked, "create -f -"+asHelm)).To(FailWith("is held"), "another object")
	h.Expect(h.Bob.Kubectl("delete service/web")).To(BeHeld(), "an object that the release keeps")
	h.Expect(h.Bob.Kubectl("patch deployment/web"+asHelm+" -p", `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "web:2", "command": ["sh"]}]}}}}`)).
		To(And(FailWith("is held"), Mention("differs from the manifest in $.spec.template.spec.containers[?@.name=='app'].command")))
	h.Expect(h.Bob.Kubectl("patch deployment/web"+asHelm+" --type merge -p", `{"metadata": {"managedFields": [{}]}, "spec": {"minReadySeconds": 9}}`)).
		To(And(FailWith("is held"), Mention("no managedFields")))
	h.Expect(h.Bob.Kubectl("patch hpa.v1.autoscaling/db"+asHelm+" --type merge -p", `{"spec": {"maxReplicas": 99}}`)).To(FailWith("$.spec.maxReplicas"), "another version")

	// An edit of the record would put a value into the manifest that nobody was shown.
	other := h.Admin.Kubectl("get secret sh.helm.release.v1.web.v2 -o jsonpath={.data.release}").Output
	record := h.Parse(`{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: $NS}}`)
	h.Expect(h.Bob.Kubectl("patch secret/"+record.GetName()+" -p", `{"data": {"release": "`+other+`"}}`)).To(FailWith("is held"))
	h.Expect(h.Bob.Delete(record)).To(BeHeld())
}

func TestARecordThatCannotBeReadIsHeldWithTheReason(t *testing.T) {
	s := withReleases(t)
	s.guardReleases()
	const create = "create secret generic sh.helm.release.v1.web.v1 --type helm.sh/release.v1 --from-literal release=hunter2"
	s.Expect(s.Bob.Kubectl(create)).To(And(FailWith("is held"), Mention("is not gzip in base64"), Not(Mention("hunter2"))))
	s.Agree("approve", s.awaitOpenRelease(v1alpha1.OperationInstall))
	s.Expect(s.Bob.Kubectl(create)).To(ExitZero())
}

func TestAReleaseStopsAlsoAtObjectsThatNoHookSelects(t *testing.T) {
	h := newHelmRelease(withReleases(t), 4)
	h.Patch(h.hook, "{spec: {events: [BeforeDelete], target: {kinds: [{group: apps, kind: StatefulSet}]}}}")
	h.AwaitReady(h.hook)
	h.Expect(h.helm("install web CHART")).To(ExitZero(), "it deletes nothing")
	backup := h.Subscriber(Done)
	h.Hook("backup", "target: {kind: ConfigMap, namespace: $NS}", backup.Spec())
	h.failsUntouched("uninstall web", "is held")
	h.Expect(h.Admin.Kubectl("delete job migrate")).To(ExitZero())
	h.failsUntouched("uninstall web", "is held") // now at the create of its hook
	h.Expect(h.approved(v1alpha1.OperationUninstall, "uninstall web --no-hooks")).To(ExitZero())
	h.Expect(backup.Calls()).To(HaveLen(1), "a Hook with per: Object runs inside the release, and not before")
}

func TestAReleaseThatReachesAnotherNamespaceNeedsAnApproverForAll(t *testing.T) {
	s := withReleases(t)
	h, other := newHelmRelease(s, 4), newScenario(t, s.ControlPlane, s.operator)
	other.Patch(other.Namespace(), "{metadata: {labels: {env: "+s.NS+"}}}")
	h.chart = s.Chart(map[string]string{"templates/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: payroll, namespace: " + other.NS + "}"})
	h.failsUntouched("install web CHART", "is held")
	run := s.awaitOpenRelease(v1alpha1.OperationInstall, showing("Create ConfigMap/payroll"))
	s.Expect(s.Alice.Interlock("runs -o yaml " + run.Name)).To(And(ExitZero(), Not(Mention("payroll"))))
	s.Expect(s.Alice.Interlock("approve " + run.Name)).To(FailWith("cluster-wide"))
	s.Expect(s.Admin.Interlock("approve " + run.Name)).To(ExitZero())
	s.Expect(h.helm("install web CHART")).To(ExitZero())
}

func TestALocalHookHoldsAReleaseAndPerObjectSuggestsIt(t *testing.T) {
	h := newHelmRelease(withReleases(t), 4)
	h.Patch(h.hook, "{spec: {per: Object}}")
	h.AwaitReady(h.hook)
	h.Expect(h.helm("install first CHART --no-hooks")).To(And(FailWith("is held"), Mention("`per: Release`")))
	h.Patch(h.hook, "{spec: {per: Release, mode: Audit}}")
	h.AwaitReady(h.hook)

	h.MakeTeam()
	h.Grant(h.NS, `{apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get]}`, "bob")
	h.LocalHook("releases", "per: Release, events: [BeforeCreate], target: {kinds: [{group: apps, kind: '*'}]}", Approval)
	h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
	h.Expect(h.releaseRuns()).To(ConsistOf(HaveField("Spec.Mode", v1alpha1.ModeAudit), HaveField("Spec.HookNamespace", h.NS)))
}

func TestAReleaseCanFinishAfterTheOperatorIsKilled(t *testing.T) {
	h := newHelmRelease(onOwnCluster(t, sandbox.Options{SimulatedPods: true, Audit: true}), 4)
	h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
	// This Hook's subscriber is called while the upgrade is half applied.
	kill := sync.OnceFunc(h.operator.Kill)
	killer := h.Hook("killer", "target: {group: apps, kind: StatefulSet, namespace: $NS}", h.Subscriber(func(http.ResponseWriter, *http.Request) { kill() }).Spec())
	h.Patch(killer, "{spec: {events: [BeforeUpdate]}}")
	h.AwaitReady(killer)

	const upgrade = "upgrade web CHART --set version=2"
	h.Expect(h.approved(v1alpha1.OperationUpgrade, upgrade)).To(FailForOutage())
	h.Expect(h.Revisions()).To(Equal([]string{"1 deployed", "2 failed"}))
	h.startOperator()
	h.Eventually(h.helm).WithArguments(upgrade).Should(ExitZero())
	h.Expect(h.Admin.Kubectl("get cronjob report -o yaml")).To(Mention("report:2"))
	h.Expect(h.releaseRuns()).To(HaveLen(2))
}

// helm-controller is not built here, so Helm itself runs under a controller's name, with the labels that helm-controller adds.
func TestAHelmReleaseIsMadeToTryAgainAfterItsPass(t *testing.T) {
	s := withReleases(t)
	s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: helmreleases.helm.toolkit.fluxcd.io}, spec: {group: helm.toolkit.fluxcd.io,
		scope: Namespaced, names: {kind: HelmRelease, plural: helmreleases}, versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	owner := s.Parse(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: $NS}}`)
	s.Eventually(s.Client.Create).WithArguments(t.Context(), owner).Should(Succeed())
	s.guardReleases()
	install := "install web " + s.Chart(map[string]string{
		"templates/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: $NS}}",
	})
	s.Expect(s.Robot.RunHelm(4, install)).To(FailWith("is held"))
	s.Agree("approve", s.awaitOpenRelease(v1alpha1.OperationInstall))
	s.Eventually(func() (map[string]string, error) { err := s.Refresh(owner); return owner.GetAnnotations(), err }).Should(HaveKey("reconcile.fluxcd.io/requestedAt"))
	s.Expect(s.Robot.RunHelm(4, install)).To(ExitZero())
}

func TestAMoveTakesARecordPastAHookOnlyWithBypass(t *testing.T) {
	s := withReleases(t)
	s.guardReleases()
	record := "---\n{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {name: sh.helm.release.v1.web.v1, annotations: {" + claim.MoveAnnotation + ": moving}}}"
	s.Expect(s.Bob.KubectlWithInput(record, "create -f -")).To(FailWith("is held"))
	s.Grant(s.NS, "{apiGroups: [interlock.dev], resources: [hooks], verbs: [bypass]}", "bob")
	s.Expect(s.Bob.KubectlWithInput(record, "create -f -")).To(And(ExitZero(), Mention("your verb bypass")))
	s.Expect(s.Bob.Kubectl("delete secret sh.helm.release.v1.web.v1")).To(And(ExitZero(), Mention("your verb bypass")))
}

func TestRequestWaitsForAHelmUpgrade(t *testing.T) {
	h := newHelmRelease(withReleases(t), 4)
	h.Expect(h.approved(v1alpha1.OperationInstall, "install web CHART")).To(ExitZero())
	bob, helm := h.Identities["bob"], h.Identities["bob"].Helm(t.Context())
	line := strings.NewReplacer("interlock ", "", "helm ", helm.Path+" ", "./chart", h.chart+" --set version=2", "shop", h.NS, `"ticket 4711"`, "ticket-4711").
		Replace(doctest.Read(t, "docs/guides/helm.md").Script("interlock request")[0])
	request := bob.Interlock(t.Context(), strings.Fields(line)...)
	request.Env = helm.Env
	h.Expect(request.Start()).To(Succeed())
	run := h.awaitOpenRelease(v1alpha1.OperationUpgrade, HaveField("Spec.Decisions", HaveLen(1)))
	h.Expect(h.Alice.Interlock("runs " + run.Name)).To(Mention("ticket-4711"))
	h.Agree("approve", run)
	h.Expect(request.Wait()).To(Succeed())
	h.Expect(h.Revisions()).To(Equal([]string{"1 superseded", "2 deployed"}))
}
