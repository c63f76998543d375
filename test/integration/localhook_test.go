package integration

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

const ownConfigMaps = "target: {kind: ConfigMap, selector: {matchLabels: " + GuardedLabel + "}}"

func team(t *testing.T) *scenario {
	s := shared(t)
	s.MakeTeam()
	return s
}

func ofLocalHooks() OmegaMatcher { return HaveField("Spec.HookNamespace", Not(BeEmpty())) }

func TestTheGuideForTeams(t *testing.T) {
	s := team(t)
	page := doctest.Read(t, "docs/guides/teams.md")
	s.Eventually(s.Bob.KubectlWithInput).WithArguments(strings.ReplaceAll(page.BlocksWith("yaml", `(?m)^kind: LocalHook$`)[0], "shop", "$NS"), "apply -f -").Should(ExitZero())
	s.Grant(s.NS, `{apiGroups: [""], resources: [persistentvolumeclaims, services], verbs: [get, list]}`, OperatorName)
	s.AwaitReady(s.Parse(LocalHookManifest("sign-off", Approval)))
	service := s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {ports: [{port: 80}]}}`)

	s.Expect(s.Alice.Delete(service)).To(And(BeHeld(), Mention("Ask in #"+s.NS)))
	s.Expect(s.Bob.Interlock("hooks service/web")).To(Mention("sign-off (local)"))
	s.Expect(s.Bob.Interlock("approve service/web")).To(ExitZero())
	s.AwaitDeleted(s.Alice, service)
}

func TestTwoTenantsAndAnAdministratorUseOneName(t *testing.T) {
	s := team(t)
	other, name := newScenario(t), s.NS+"-sign-off"
	other.MakeTeam()
	other.LocalHook(name, ownConfigMaps, other.Subscriber(Done).Spec())
	backup := s.Subscriber(Working)
	s.LocalHook(name, ownConfigMaps, backup.Spec(), "order: -1")
	hook := s.Hook("sign-off", ConfigMaps, Approval)

	other.AwaitDeleted(other.Bob, other.Guarded("data"))
	data := s.Guarded("data")
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	// The Hook's turn has come, although the LocalHook has a lower order and has not finished.
	s.Eventually(s.Runs).WithArguments(data).Should(ConsistOf(And(ofLocalHooks(), Running()), And(Not(ofLocalHooks()), Step(hook, "Waiting"))))

	// The namespace's admin passes their own, and not the administrator's of that name.
	s.Expect(s.Bob.Interlock("skip cm/data")).To(And(Mention("skipped hook"), FailWith("bob needs the verb approve on hooks.interlock.dev/"+name)))
	s.Eventually(s.Runs).WithArguments(data).Should(ConsistOf(And(ofLocalHooks(), Passed()), And(Not(ofLocalHooks()), Running())))
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.Expect(s.Alice.Interlock("approve cm/data")).To(ExitZero())
	s.AwaitDeleted(s.Robot, data)
}

func TestALocalHookThatAsksForTooMuchIsRefusedOnWrite(t *testing.T) {
	s := team(t)
	s.WidgetCRD("Namespaced")
	s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: alias, namespace: $NS}, spec: {type: ExternalName, externalName: other.example}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: by-hand, namespace: $NS}, spec: {ports: [{port: 80}]}}`)
	s.LocalHook("fine", ownConfigMaps, Approval)
	const job = "spec: {template: {spec: {containers: [{name: c, image: none}]}}}"
	for spec, why := range map[string]string{
		"target: {kind: ConfigMap, namespace: other}, " + Approval:           "only in its own namespace",
		"target: {kind: ConfigMap, namespaceSelector: {}}, " + Approval:      "only in its own namespace",
		"target: {kind: Node}, " + Approval:                                  "cluster-scoped",
		"target: {kind: Namespace}, " + Approval:                             "cannot select a Namespace",
		"target: {group: $NS.example.com, kind: Widget}, " + Approval:        "it would get widgets.",
		"target: {kind: Pod}, events: [Finalize], " + Approval:               "its eviction",
		"target: {kind: Pod}, events: [BeforeMove], " + Approval:             "for administrators",
		ownConfigMaps + ", http: {url: 'https://other.example'}":             "localHooks.allowedHosts",
		ownConfigMaps + ", http: {service: {namespace: other, name: web}}":   "only the Services of its own namespace",
		ownConfigMaps + ", http: {service: {namespace: $NS, name: alias}}":   "could stand for any host",
		ownConfigMaps + ", http: {service: {namespace: $NS, name: by-hand}}": "could stand for any host",
		ownConfigMaps + ", job: {namespace: interlock-system, " + job + "}":  "run in its own namespace",
	} {
		s.Expect(s.Bob.WriteLocalHook("greedy", spec)).To(FailWith(why), spec)
	}

	erin := s.As("erin")
	s.Grant(s.NS, `{apiGroups: [interlock.dev, "", batch], resources: [localhooks, configmaps, jobs], verbs: [get, create]}`, "erin")
	s.Expect(erin.WriteLocalHook("greedy", ownConfigMaps, "job: {"+job+"}")).To(FailWith("it would impersonate serviceaccounts/default, and you may not"))
	s.Expect(erin.WriteLocalHook("greedy", ownConfigMaps, "http: {url: 'http://127.0.0.1', secretRef: {name: key}}")).To(FailWith("it would get secrets/key"))
}

func TestANamespaceHasOnlySoManyLocalHooks(t *testing.T) {
	s := team(t)
	s.LocalHook("first", ownConfigMaps, Approval)
	for i := 1; i < match.MaxLocalHooks; i++ {
		s.Apply(LocalHookManifest(fmt.Sprint("hook-", i), ownConfigMaps, Approval))
	}
	s.AwaitReady(s.Parse(LocalHookManifest(fmt.Sprint("hook-", match.MaxLocalHooks-1), Approval)))
	s.Expect(s.Bob.WriteLocalHook("one-more", ownConfigMaps, Approval)).To(FailWith("which is the limit"))
	s.Expect(s.Bob.WriteLocalHook("first", ownConfigMaps, Approval, "order: 1")).To(ExitZero())
	s.Expect(s.Bob.Kubectl("delete localhooks --all")).To(ExitZero())
}

func TestAServiceThatBecomesAnAliasIsNotCalled(t *testing.T) {
	s := team(t)
	service := s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: backup, namespace: $NS}, spec: {selector: {app: backup}, ports: [{port: 80}]}}`)
	s.LocalHook("backup", ownConfigMaps, "http: {service: {namespace: $NS, name: backup}}")
	s.Patch(service, "{spec: {type: ExternalName, externalName: localhost, clusterIP: null, clusterIPs: null}}")
	s.Expect(s.Bob.Delete(s.Guarded("data"))).To(BeRefused("could stand for any host"))
}

func TestALocalHookSendsNothingOnceItsAuthorHasLostTheRight(t *testing.T) {
	s := team(t)
	backup, dave := s.Subscriber(Done), s.As("dave")
	binding := s.Bind("admin", "dave")
	s.Eventually(func() Result { return dave.WriteLocalHook("backup", ownConfigMaps, backup.Spec()) }).Should(ExitZero())
	hook := s.Parse(LocalHookManifest("backup", Approval))
	s.AwaitReady(hook)
	s.Remove(binding)
	s.Eventually(s.Allowed).WithArguments("dave", authorizationv1.ResourceAttributes{Namespace: s.NS, Resource: "configmaps", Verb: "get"}).Should(BeFalse())

	data := s.Guarded("data")
	s.Expect(s.Alice.Delete(data)).To(BeRefused("its author dave may not"))
	s.Expect(backup.Calls()).To(BeEmpty())

	// Whoever writes the annotation becomes the author, whatever they write.
	s.Expect(s.Bob.Kubectl("annotate --overwrite localhook backup", `interlock.dev/author={"username":"admin"}`)).To(ExitZero())
	s.Expect(s.Refresh(hook)).To(Succeed())
	s.Expect(hook.GetAnnotations()).To(HaveKeyWithValue("interlock.dev/author", ContainSubstring(`"username":"bob"`)))
	s.AwaitDeleted(s.Alice, s.Guarded("other"))
}

func TestALocalHooksJobRunsInItsNamespaceAndHooksStillHoldIt(t *testing.T) {
	s := team(t)
	s.Eventually(s.Bob.Kubectl).WithArguments("create rolebinding runner --clusterrole interlock-localhook-runner --user " + OperatorName).Should(ExitZero())
	s.LocalHook("backup", ownConfigMaps, "job: {spec: {template: {spec: {containers: [{name: c, image: none}]}}}}")
	s.LocalHook("no-jobs", "target: {group: batch, kind: Job}, events: [BeforeCreate]", Approval)
	s.RequestHook("batch", "Job", "events: [BeforeCreate], approval: {allowSelf: true}")

	data := s.Guarded("data")
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Saying("is held"), Saying("-request"))
	s.Expect(s.Jobs()).To(BeEmpty())
	runs, err := s.RequestRuns()
	s.Expect(err).NotTo(HaveOccurred())
	for _, run := range runs {
		if run.Spec.Object.Kind == "Job" {
			s.Expect(&run).NotTo(ofLocalHooks())
			s.Agree("approve", &run)
		}
	}
	s.AwaitRun(data, Passed(), Saying("Job "+s.NS+"/"))
}

func TestFinalizersOfAHookAndALocalHookOfOneNameGoEachByItself(t *testing.T) {
	s := team(t)
	s.FleetKind()
	s.Allow(AllVerbs, "fleets")
	cleanup, name := s.Subscriber(Done), s.NS+"-cleanup"
	s.StoredHook("cleanup", "Finalize", Fleets, cleanup.Spec())
	fleet := s.Fleet("web")
	local := s.LocalHook(name, "target: {group: $NS.example.com, kind: Fleet}, events: [Finalize]", Approval)
	finalizers := func() ([]string, error) { err := s.Refresh(fleet); return fleet.GetFinalizers(), err }
	s.Expect(finalizers()).To(ConsistOf("hook.interlock.dev/"+name, "hook.interlock.dev/local_"+name))

	s.Remove(fleet)
	s.Eventually(finalizers).Should(ConsistOf("hook.interlock.dev/local_" + name))
	s.Remove(local)
	s.AwaitGone(fleet)
	s.Expect(cleanup.Calls()).To(HaveLen(1))
}
