package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/pause"
)

func TestAHotfixRollsOutUnderAPausedKustomization(t *testing.T) {
	p := newPlant(t, "hotfix")
	p.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kustomizations.kustomize.toolkit.fluxcd.io},
  spec: {group: kustomize.toolkit.fluxcd.io, scope: Namespaced, names: {kind: Kustomization, plural: kustomizations}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	p.Eventually(func() int { return p.tryKubectl("get kustomizations", "").code }).Should(BeZero())
	p.apply(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, namespace: NAMESPACE},
  spec: {path: apps}, status: {inventory: {entries: [{id: hotfix_web_apps_Deployment}]}}}`)
	p.kubectl("create deployment web -n hotfix --image a --replicas 0", "")
	before := p.snapshot("kustomizations")
	const alone = "pause kustomization/apps -n hotfix --scope Self"

	p.Expect(p.exits(exitDone, alone).stderr).NotTo(ContainSubstring("hotfix/web"))
	p.Expect(p.exits(exitDone, "paused -n hotfix").stdout).To(And(MatchRegexp(`/apps +Held`), Not(ContainSubstring("web"))))
	p.kubectl("set image -n hotfix deploy/web *=b", "")
	p.exits(exitDone, "wait deploy/web -n hotfix")

	// A pause of the tree names what it blocks, and gives a command that undoes only that.
	said := p.exits(exitDone, "pause kustomization/apps -n hotfix").stderr
	p.Expect(said).To(MatchRegexp("a hotfix to Deployment hotfix/web will not roll out.*--scope Self"))
	p.Expect(p.exits(exitDone, alone).stderr).To(ContainSubstring("an earlier pause keeps Deployment hotfix/web paused"))
	p.exits(exitDone, regexp.MustCompile(`resume \S+ -n hotfix --scope Descendants`).FindString(said))
	p.Expect(p.exits(exitDone, "paused -n hotfix").stdout).To(And(MatchRegexp(`/apps +Held`), Not(ContainSubstring("web"))))

	p.Expect(p.states(exitDone, "resume kustomization/apps")).To(Equal(states{"apps": pause.Resumed}))
	p.Expect(p.snapshot("kustomizations")).To(Equal(before))
}

func TestScopeChoosesWhatIsPausedAndResumed(t *testing.T) {
	p := newPlant(t, "scoped", "main: feeds: [child]", "child: spec: {shut: true}", "lone")
	p.Expect(p.exits(exitUsage, "pause valve/main --scope Root"+p.flags).stderr).To(ContainSubstring("must be Tree, Self or Descendants"))
	p.Expect(p.exits(exitFailed, "pause valve/lone --scope Descendants"+p.flags).stderr).To(ContainSubstring("nothing is paused"))
	p.Expect(p.states(exitDone, "pause valve/main --scope descendants")).To(Equal(states{"child": pause.Confirmed}))
	p.Expect(p.shut()).To(ConsistOf("child"))
	p.Expect(p.exits(exitDone, "resume valve/main --scope Self"+p.flags).stderr).To(ContainSubstring("has not paused Valve scoped/main itself"))

	p.Expect(p.exits(exitDone, "pause valve/main"+p.flags).stderr).NotTo(ContainSubstring("hotfix"), "the child was paused before")
	p.Expect(p.states(exitDone, "resume valve/main --scope Self")).To(Equal(states{"main": pause.Resumed}))
	p.Expect(p.states(exitDone, "resume valve/main")).To(Equal(states{"child": pause.StillPaused}))
}

func TestBothCommandsWarnOfAResumeThatIsNotEnough(t *testing.T) {
	p := newPlant(t, "sticky", "main")
	rules := filepath.Join(t.TempDir(), "sticky.yaml")
	p.Expect(os.WriteFile(rules, []byte(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: sticky},
  spec: {kinds: [{group: plant.example.com, kind: Valve}], pause: {field: {path: spec.shut, value: true}, onResume: {message: open it by hand}}}}`), 0o600)).To(Succeed())
	for _, command := range []string{"pause", "resume"} {
		p.Expect(p.exits(exitDone, command+" valve/main -n sticky --rules "+rules).stderr).To(ContainSubstring("Warning: Valve sticky/main: open it by hand."))
	}
}
