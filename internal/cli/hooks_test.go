package cli

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
)

func TestHooksShowsWhatAppliesToAnObject(t *testing.T) {
	t.Parallel()
	s := newStage(t, "explained")
	s.apply(`
{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: explained-last, labels: {test: explained}}, spec: {events: [BeforeDelete], order: 1,
  target: {kind: ConfigMap, name: explained}, approval: {}}}
---
{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: explained-maybe, labels: {test: explained}}, spec: {events: [BeforeDelete], timeout: 90s,
  target: {kind: ConfigMap, name: explained, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}, when: request.dryRun}, approval: {}}}
---
{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: explained-broken, labels: {test: explained}}, spec: {events: [BeforeDelete],
  target: {kind: ConfigMap, namespace: NAMESPACE, name: explained, when: "object."}, approval: {}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: explained, namespace: NAMESPACE}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: NAMESPACE}}`)
	t.Cleanup(func() { s.kubectl("delete hooks -l test=explained", "") })
	s.awaitReady("explained-last", "explained-maybe")
	s.kubectl("wait --for condition=Ready=false --timeout 1m hook/explained-broken", "")

	got := s.bob.exits(exitDone, "hooks cm/explained -n explained")
	s.Expect(got.stdout).To(MatchRegexp(`^EVENT +HOOK +STATE +HOLD +ORDER +MODE +SUBSCRIBER +TIMEOUT +POLICY +MESSAGE
BeforeDelete +explained-broken +NotReady .* InvalidExpression: .*
BeforeDelete +explained-maybe +Depends .* 1m30s .* depends on the request: request.dryRun
BeforeDelete +explained-last +Applies +Request +1 +Enforce +approval +24h +Fail +-
$`))
	s.Expect(got.stderr).To(ContainSubstring("assumes"), "bob may not read the webhooks")

	const unborn = "{apiVersion: v1, kind: ConfigMap, metadata: {name: explained, namespace: interlock-system}}"
	got = s.run(s.identity.Interlock(t.Context(), "hooks", "-f", "-", "-o", "json"), unborn)
	s.Expect(got.stderr).To(BeEmpty())
	s.Expect(got.stdout).To(MatchJSON(`{"items": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "interlock-system", "name": "explained",
		"event": "BeforeDelete", "hook": "explained-last", "state": "Exempt", "message": "nothing is held in namespace interlock-system", "ready": true,
		"order": 1, "hold": "Request", "mode": "Enforce", "subscriber": "approval", "timeout": "24h", "failurePolicy": "Fail"}]}`))

	s.Expect(s.bob.exits(exitDone, "hooks cm other -n explained")).To(Equal(result{stderr: "No Hook selects ConfigMap explained/other.\n"}))
	got = s.exits(exitFailed, "hooks cm/absent cm/explained -n explained")
	s.Expect(got.stderr).To(ContainSubstring("ConfigMap explained/absent: it does not exist"))
	s.Expect(got.stdout).To(MatchRegexp(`\nexplained +configmap/explained +BeforeDelete`))
	s.alice.exits(exitCluster, "hooks cm/explained -n explained")
	s.exits(exitUsage, "hooks")
	s.exits(exitUsage, "hooks nonsense/x")
	s.Expect(s.exits(exitDone, "__complete hooks configm").stdout).To(Equal("configmaps\n:4\n"))
}

func TestAHooksHoldIsProgressAndOutlastsResume(t *testing.T) {
	p := newPlant(t, "hooked", "main: spec: {}")
	c, err := client.New(shared.Config, client.Options{})
	p.Expect(err).NotTo(HaveOccurred())
	valve := &p.objects("valves")[0]
	cl := claim.Claim{Holder: claim.HookPrefix + "review", Root: kube.IDOf(valve), Reason: "BeforeUpdate", Since: metav1.Now()}
	p.Expect(claim.Writer{Client: c, Live: c}.Take(t.Context(), valve, profile.Setting{Path: []string{"spec", "shut"}, Value: true}, cl)).Error().To(Succeed())

	p.Expect(p.states(exitDone, "pause valve/main")).To(Equal(states{"main": pause.Confirmed}))
	p.Expect(p.exits(exitDone, "status valve/main"+p.flags).stdout).To(MatchRegexp("Progressing +is held by hook review; see `interlock runs`"))
	p.exits(exitTimeout, "wait valve/main --accept Suspended --timeout 0"+p.flags)

	got := p.exits(exitDone, "resume valve/main -n hooked -o json")
	var resumed struct{ Items []holdItem }
	p.Expect(json.Unmarshal([]byte(got.stdout), &resumed)).To(Succeed())
	p.Expect(resumed.Items).To(ConsistOf(HaveField("State", pause.StillPaused)))
	p.Expect(got.stderr).To(And(ContainSubstring("Hooks still hold Valve hooked/main."), ContainSubstring("interlock skip")))
	p.Expect(p.exits(exitDone, "resume valve/main -n hooked").stderr).To(ContainSubstring("interlock skip"))
	p.Expect(p.exits(exitUsage, "resume valve/main -n hooked --holder hook/review").stderr).To(ContainSubstring("interlock skip"))
	p.Expect(p.shut()).To(ConsistOf("main"))

	got = p.exits(exitDone, "paused -n hooked")
	p.Expect(got.stdout).To(MatchRegexp(`main +Held +hook/review .* BeforeUpdate`))
	p.Expect(got.stderr).To(ContainSubstring("interlock runs"))
}
