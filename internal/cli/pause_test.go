package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/pause"
)

const (
	valveCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: valves.plant.example.com},
  spec: {group: plant.example.com, scope: Namespaced, names: {kind: Valve, plural: valves}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	// A Valve acknowledges unless it is slow, and feeds the Valves that it names or labels.
	valveProfile = `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: valves}, spec: {kinds: [{group: plant.example.com, kind: Valve}],
  pause: {field: {path: spec.shut, value: true}, confirmed: "!has(object.slow)", onDelete: Orphans},
  children: [{refs: 'object.feeds.map(v, {"group": "plant.example.com", "kind": "Valve", "name": v})'}, {labels: '{"fed-by": object.metadata.name}'}]}}`
)

// plant is a stage with the kind Valve.
type plant struct {
	stage
	flags string
}

func newPlant(t *testing.T, namespace string, valves ...string) plant {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	p := plant{newStage(t, namespace), " -n " + namespace + " --rules " + rules}
	p.Expect(os.WriteFile(rules, []byte(valveProfile), 0o600)).To(Succeed())
	p.apply(valveCRD)
	p.Eventually(func() int { return p.tryKubectl("get valves", "").code }).Should(BeZero())
	p.add(valves...)
	return p
}

// add makes Valves from "name: fields".
func (p plant) add(valves ...string) {
	var manifests []string
	for _, valve := range valves {
		name, fields, _ := strings.Cut(valve, ":")
		manifests = append(manifests, fmt.Sprintf("{apiVersion: plant.example.com/v1, kind: Valve, metadata: {name: %s, namespace: NAMESPACE}, %s}", name, fields))
	}
	if len(manifests) > 0 {
		p.apply(strings.Join(manifests, "\n---\n"))
	}
}

// states runs a command, and gives each object's state by name.
func (p plant) states(code int, line string) map[string]pause.State {
	p.t.Helper()
	var list struct{ Items []holdItem }
	p.Expect(json.Unmarshal([]byte(p.exits(code, line+p.flags+" -o json").stdout), &list)).To(Succeed())
	states := map[string]pause.State{}
	for _, item := range list.Items {
		states[item.Name] = item.State
	}
	return states
}

func (p plant) objects(kinds string) []unstructured.Unstructured {
	p.t.Helper()
	var list unstructured.UnstructuredList
	p.Expect(list.UnmarshalJSON([]byte(p.tryKubectl("get -o json -n "+p.namespace+" "+kinds, "").stdout))).To(Succeed())
	return list.Items
}

// snapshot has all that a pause may touch.
func (p plant) snapshot(kinds string) map[string]string {
	all := map[string]string{}
	for _, o := range p.objects(kinds) {
		all[o.GetName()] = fmt.Sprint(o.Object["spec"], o.GetLabels(), o.GetAnnotations())
	}
	return all
}

func (p plant) shut() (names []string) {
	for _, o := range p.objects("valves") {
		if shut, _, _ := unstructured.NestedBool(o.Object, "spec", "shut"); shut {
			names = append(names, o.GetName())
		}
	}
	return names
}

type states = map[string]pause.State

func TestResumeUndoesOnlyItsOwnPause(t *testing.T) {
	p := newPlant(t, "exact", "main: feeds: [open, shut, absent]", "open: spec: {shut: false}, feeds: [main]", "shut: spec: {shut: true}", "apart")
	before := p.snapshot("valves")

	p.Expect(p.states(exitDone, "pause valve/main --dry-run")).To(HaveLen(3))
	p.Expect(p.snapshot("valves")).To(Equal(before))

	p.Expect(p.exits(exitDone, "pause valve/main"+p.flags).stderr).To(ContainSubstring("while paused would orphan"))
	versions := p.objects("valves")
	p.Expect(p.states(exitDone, "pause valve/main")).To(Equal(states{"main": pause.Confirmed, "open": pause.Confirmed, "shut": pause.Confirmed}))
	p.Expect(p.objects("valves")).To(Equal(versions), "pausing again must write nothing")
	p.Expect(p.exits(exitDone, "status valve/main --tree"+p.flags).stdout).To(MatchRegexp(`main +Suspended.*\n├─.*open +Suspended.*\n└─.*shut +Suspended`))

	// Anyone who may edit an object can write its record, so the record alone is not believed.
	p.Expect(p.exits(exitFailed, "resume valve/main -n exact").stderr).To(And(ContainSubstring("put spec.shut back to"), ContainSubstring("--rules FILE")))
	p.Expect(p.shut()).To(ConsistOf("main", "open", "shut"))
	p.exits(exitDone, "pause valve/main"+p.flags)

	p.Expect(p.states(exitDone, "resume valve/main --dry-run")).To(HaveLen(3))
	p.Expect(p.states(exitDone, "resume valve/main")).To(Equal(states{"main": pause.Resumed, "open": pause.Resumed, "shut": pause.StillPaused}))
	p.Expect(p.snapshot("valves")).To(Equal(before))
	p.Expect(p.states(exitDone, "resume valve/main")).To(BeEmpty())
}

func TestADryRunOfADeepTreeFindsNothingUndone(t *testing.T) {
	p := newPlant(t, "dry", "main: feeds: [middle]", "middle: spec: {size: 1}, feeds: [leaf]", "leaf: spec: {size: 1}")
	p.Expect(p.states(exitDone, "pause valve/main --dry-run")).To(Equal(states{"main": pause.Confirmed, "middle": pause.Confirmed, "leaf": pause.Confirmed}))
	p.Expect(p.shut()).To(BeEmpty())
}

func TestResumeFindsARootWhoseKindIsGone(t *testing.T) {
	p := newPlant(t, "uninstalled", "leaf")
	p.apply(strings.NewReplacer("valve", "pump", "Valve", "Pump").Replace(valveCRD))
	p.Eventually(func() int { return p.tryKubectl("get pumps", "").code }).Should(BeZero())
	p.apply("{apiVersion: plant.example.com/v1, kind: Pump, metadata: {name: main, namespace: NAMESPACE}, feeds: [leaf]}")
	rules := filepath.Join(t.TempDir(), "pumps.yaml")
	p.Expect(os.WriteFile(rules, []byte(strings.NewReplacer("valves", "pumps", "kind: Valve", "kind: Pump").Replace(valveProfile)), 0o600)).To(Succeed())
	p.Expect(p.states(exitDone, "pause pump/main --rules "+rules)).To(HaveLen(2))

	p.kubectl("delete crd pumps.plant.example.com", "")
	p.Eventually(func() string { return p.tryKubectl("api-resources --api-group plant.example.com", "").stdout }).ShouldNot(ContainSubstring("pumps"))
	p.exits(exitUsage, "resume pump/other"+p.flags)
	for _, half := range []string{"valve", "other"} {
		p.Expect(p.exits(exitUsage, "pause "+half+p.flags).stderr).To(ContainSubstring("as TYPE/NAME"))
	}
	p.Expect(p.states(exitDone, "resume pump/main")).To(Equal(states{"leaf": pause.Resumed}))
}

func TestASharedChildWaitsForEveryHolderAndRoot(t *testing.T) {
	p := newPlant(t, "shared", "left: feeds: [child]", "right: feeds: [child]", "child")
	p.states(exitDone, "pause valve left right")
	p.states(exitDone, "pause valve/right --holder other")
	p.Expect(p.exits(exitDone, "resume valve/child"+p.flags).stderr).To(ContainSubstring("held by cli (through Valve shared/left)"))
	p.states(exitDone, "resume valve/left")
	p.Expect(p.states(exitDone, "resume valve/right")).To(Equal(states{"right": pause.StillPaused, "child": pause.StillPaused}))
	p.Expect(p.shut()).To(ConsistOf("right", "child"))
	p.states(exitDone, "resume valve/right --holder other")
	p.Expect(p.shut()).To(BeEmpty())
}

func TestAPauseThatWasUndoneSaysByWhom(t *testing.T) {
	p := newPlant(t, "undone", "main: spec: {size: 1}")
	p.states(exitDone, "pause valve/main")
	p.kubectl(`patch -n undone valve main --type merge -p {"spec":{"shut":false}} --field-manager gitops`, "")
	listed := p.exits(exitDone, "paused -n undone")
	p.Expect(listed.stdout).To(MatchRegexp(`valve.plant.example.com/main +Undone +cli`))
	p.Expect(listed.stderr).To(ContainSubstring("spec.shut was set to false by field manager gitops"))

	p.Expect(p.states(exitDone, "resume valve/main")).To(Equal(states{"main": pause.Overridden}))
	p.Expect(p.snapshot("valves")).To(HaveKeyWithValue("main", "map[shut:false size:1] map[] map[]"))
}

func TestResumeFindsWhatItHeldInATreeThatIsGone(t *testing.T) {
	p := newPlant(t, "changed", "main: feeds: [middle]", "middle: feeds: [leaf]", "leaf")
	p.states(exitDone, "pause valve/main")
	p.kubectl("delete -n changed valve main middle", "")
	p.Expect(p.states(exitDone, "resume valve/main")).To(Equal(states{"leaf": pause.Resumed}))
	p.Expect(p.exits(exitFailed, "resume valve/mian"+p.flags).stderr).To(ContainSubstring("does not exist, and nothing is held for it"))
}

func TestChildrenWaitForTheirParentsAcknowledgement(t *testing.T) {
	p := newPlant(t, "ordered", "main: slow: true, feeds: [early]", "early")
	cmd := p.identity.Interlock(t.Context(), strings.Fields("pause valve/main --timeout 5m"+p.flags)...)
	progress := gbytes.NewBuffer()
	cmd.Stderr = progress
	p.Expect(cmd.Start()).To(Succeed())
	p.Eventually(progress).Should(gbytes.Say("Waiting for an acknowledgement of Valve ordered/main"))
	p.Expect(p.shut()).To(ConsistOf("main"))

	// Its controller makes one last child, and then acknowledges.
	p.add("late", "main: feeds: [early, late]")
	p.Expect(cmd.Wait()).To(Succeed())
	p.Expect(p.shut()).To(ConsistOf("main", "early", "late"))
}

func TestASilentControllerDoesNotKeepTheRestRunning(t *testing.T) {
	p := newPlant(t, "silent", "main: slow: true, feeds: [child]", "child")
	p.Expect(p.states(exitDone, "pause valve/main --timeout 100ms")).To(Equal(states{"main": pause.Set, "child": pause.Confirmed}))
}

func TestEitherCommandFinishesAfterAKill(t *testing.T) {
	p := newPlant(t, "killed", "main: feeds: [gate]", "gate: slow: true, feeds: [leaf]", "leaf: spec: {shut: false}")
	before := p.snapshot("valves")
	killWhileWaiting := func() {
		cmd := p.identity.Interlock(t.Context(), strings.Fields("pause valve/main --timeout 5m"+p.flags)...)
		p.Expect(cmd.Start()).To(Succeed())
		p.Eventually(p.shut).Should(ConsistOf("main", "gate"))
		p.Expect(cmd.Process.Kill()).To(Succeed())
		p.Expect(cmd.Wait()).NotTo(Succeed())
	}
	killWhileWaiting()
	p.states(exitDone, "resume valve/main")
	p.Expect(p.snapshot("valves")).To(Equal(before))

	killWhileWaiting()
	p.states(exitDone, "pause valve/main --timeout 0")
	p.Expect(p.shut()).To(HaveLen(3))

	// A resume that stops halfway, as if killed: the policy refuses it the root.
	p.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: killed}, spec: {
    matchConstraints: {resourceRules: [{apiGroups: [plant.example.com], apiVersions: [v1], operations: [UPDATE], resources: [valves], resourceNames: [main]}]},
    validations: [{expression: "request.namespace != 'killed'"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: killed}, spec: {policyName: killed, validationActions: [Deny]}}`)
	writable := func() bool { return p.tryKubectl("label -n killed valve main a=b --dry-run=server", "").code == 0 }
	p.Eventually(writable).Should(BeFalse())
	p.Expect(p.states(exitFailed, "resume valve/main")).To(Equal(states{"main": pause.Failed, "gate": pause.Resumed, "leaf": pause.Resumed}))
	p.kubectl("delete validatingadmissionpolicybinding killed", "")
	p.Eventually(writable).Should(BeTrue())
	p.states(exitDone, "resume valve/main")
	p.Expect(p.snapshot("valves")).To(Equal(before))
}

func TestRightsToOneNamespaceAreEnough(t *testing.T) {
	p := newPlant(t, "tenant", "main: feeds: [child]", "child")
	p.terminal, p.alice = p.alice, p.terminal
	p.Expect(p.exits(exitCluster, "pause valve/main"+p.flags).stderr).To(ContainSubstring("forbidden"))
	p.alice.kubectl("create role valves -n tenant --verb get,list,patch --resource valves", "")
	p.alice.kubectl("create rolebinding valves -n tenant --role valves --user alice", "")
	p.Eventually(func() int { return p.tryKubectl("get valves -n tenant", "").code }).Should(BeZero())

	p.Expect(p.exits(exitDone, "pause valve/main"+p.flags).stderr).To(MatchRegexp("may have been missed.*deployments.apps"))
	p.Expect(p.shut()).To(HaveLen(2))
	p.exits(exitFailed, "pause valve/main --strict"+p.flags)
	p.Expect(p.states(exitDone, "resume valve/main")).To(HaveLen(2))
	p.Expect(p.shut()).To(BeEmpty())
}

func TestARealDeploymentStopsRollingOutAndStartsAgain(t *testing.T) {
	p := newPlant(t, "rollout")
	p.kubectl("create deployment web -n rollout --image a --replicas 0", "")
	p.exits(exitDone, "wait deploy/web -n rollout")
	before := p.snapshot("deployments,replicasets")
	p.Expect(p.exits(exitFailed, "pause deploy/web --strict"+p.flags).stderr).To(ContainSubstring("controllers still act on ReplicaSet rollout/web-"))
	p.Expect(p.objects("replicasets")[0].GetAnnotations()).To(HaveKey(claim.Annotation), "the controller copies the record")
	p.states(exitDone, "resume deploy/web")
	p.Expect(p.snapshot("deployments,replicasets")).To(Equal(before))

	p.states(exitDone, "pause deploy/web")
	p.kubectl("set image -n rollout deploy/web *=b", "")
	p.Expect(p.states(exitDone, "pause deploy/web")).To(HaveKeyWithValue("web", pause.Confirmed), "the controller has seen the new image")
	p.Expect(p.objects("replicasets")).To(HaveLen(1))
	p.states(exitDone, "resume deploy/web")
	p.Eventually(p.objects).WithArguments("replicasets").Should(HaveLen(2))
}

func TestWorkloadsStopOnlyOnRequest(t *testing.T) {
	p := newPlant(t, "stopped")
	p.kubectl("create job work -n stopped --image a", "")
	before := p.snapshot("jobs")
	p.Expect(p.states(exitFailed, "pause job/work")).To(HaveKeyWithValue("work", pause.Unsupported))
	p.Expect(p.snapshot("jobs")).To(Equal(before))
	p.Expect(p.states(exitDone, "pause job/work --stop-workloads")).To(HaveKeyWithValue("work", pause.Confirmed))
	p.states(exitDone, "resume job/work")
	p.Expect(p.snapshot("jobs")).To(Equal(before))
}

func TestAStopUnderAnotherPauseSaysSo(t *testing.T) {
	p := newPlant(t, "vain", "main")
	rules := filepath.Join(t.TempDir(), "stop.yaml")
	p.Expect(os.WriteFile(rules, []byte(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: drain},
  spec: {kinds: [{group: plant.example.com, kind: Valve}], stop: {field: {path: spec.drained, value: true}}}}`), 0o600)).To(Succeed())
	stop := "pause valve/main --stop-workloads --rules " + rules + p.flags
	p.Expect(p.exits(exitDone, stop).stderr).NotTo(ContainSubstring("paused as well"))
	p.states(exitDone, "pause valve/main --holder other")
	p.Expect(p.exits(exitDone, stop).stderr).To(ContainSubstring("Valve vain/main is paused as well"))
}

func TestExamplesOnPausing(t *testing.T) {
	t.Parallel()
	s := newStage(t, "pause-guide") // the guide makes a namespace of its own
	s.runPage("guides/pause.md", shared.Identity)
	s.runPage("reference/pause.md", shared.Identity)
	s.runPage("reference/switches.md", shared.Identity)
}

func TestTheGuideToCustomKinds(t *testing.T) {
	t.Parallel()
	s := newStage(t, "custom-kinds")
	s.dir = "../.." // the guide names files in examples/
	// Discovery lags behind a new CRD by less than a reader takes to type, but the test is faster.
	s.kubectl("apply -f ../../examples/custom-kind/crd.yaml", "")
	s.Eventually(func() int { return s.tryKubectl("get mailboxes", "").code }).Should(BeZero())
	s.runPage("guides/custom-kinds.md", shared.Identity)
}
