package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
)

func TestAForgedRecordHasNoOtherFieldWrittenOrKept(t *testing.T) {
	s := shared(t)
	s.pausable()
	s.letBobWriteHisKinds()
	s.storedHook("review", "BeforeCreate", "target: {group: $NS.example.com, kind: Part, namespace: $NS, name: other}", byReconcile, approval)
	s.pause("p", "target: {group: $NS.example.com, kind: App, name: shop}")
	s.awaitHeld(s.app("shop"))
	forge := func(kind, name, holder string) object {
		metadata := withRecord(name, recordID(kind, "$NS", name), `"path":["spec","image"],"value":"good","before":"evil"`, holder)
		metadata = strings.Replace(metadata, `"since":null`, `"since":null,"enforced":true`, 1)
		return s.bob.write(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: %s, spec: {image: good}, %s}`, kind, metadata))
	}

	for _, o := range []object{forge("App", "of-a-pause", "pause/$NS-p"), forge("Part", "of-a-hook", "hook/$NS-review")} {
		s.Eventually(s.annotationsOf).WithArguments(o).Should(HaveKeyWithValue(claim.Annotation, ContainSubstring(`"holder":"cli"`)))
		s.Expect(s.admin.interlock("resume " + o.GetKind() + s.expand(".$NS.example.com/") + o.GetName())).To(failWith("no Profile allows that"))
		s.Expect(storedField(s.live(o), "spec.image")).To(Equal("good"))
	}

	kept := forge("App", "kept", "nobody")
	s.patch(kept, "{spec: {image: better}}")
	s.Expect(storedField(kept, "spec.image")).To(Equal("better"))
}

func TestAPauseLetsGoAfterItsProfileIsDeleted(t *testing.T) {
	s := shared(t)
	s.pausable()
	app, pause := s.app("shop"), s.pause("p", apps)
	s.awaitHeld(app)
	s.Eventually(func() result {
		return s.admin.kubectl("get crd profiles.interlock.dev -o jsonpath={.metadata.annotations}")
	}).Should(mention(s.expand(`$NS.example.com\",\"kind\":\"App`)))

	s.Expect(s.admin.kubectl("delete profile.interlock.dev $NS-app")).To(succeed())
	s.awaitPause(pause, "NothingToHold")
	s.remove(pause)
	s.awaitFree(app)
}

func TestADeploymentThatIsPausedDuringAHoldStaysPaused(t *testing.T) {
	s := shared(t)
	s.allowKeeping("apps", "deployments")
	s.storedHook("review", "BeforeCreate", storedDeployments, byReconcile, approval)
	for name, tc := range map[string]struct {
		command  string
		paused   []string
		expected OmegaMatcher
	}{
		"client-side": {"apply", []string{"", "paused: true,"}, BeTrue()},
		"server-side": {"apply --server-side", []string{"", "paused: true,"}, BeTrue()},
		"withdrawn":   {"apply --server-side", []string{"", "paused: true,", ""}, BeNil()},
		"explicit":    {"apply --server-side", []string{"paused: false,", "paused: false,"}, BeNil()},
		"added":       {"apply --server-side", []string{"", "paused: false,"}, BeNil()},
	} {
		var manifest string
		for _, paused := range tc.paused {
			manifest = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: ` + name + `, namespace: $NS}, spec: {` + paused + ` replicas: 0,
				selector: {matchLabels: {app: ` + name + `}}, template: {metadata: {labels: {app: ` + name + `}}, spec: {containers: [{name: c, image: v1}]}}}}`
			s.Expect(s.bob.kubectlWithInput("---\n"+manifest, tc.command+" -f -")).To(succeed(), name)
		}
		web := s.live(s.parse(manifest))
		s.Expect(s.bob.kubectl("rollout pause deployment/"+name)).To(failWith("already paused"), "so this way to pause is not lost in silence")
		s.settleStored("approve", web, v1alpha1.BeforeCreate)
		s.Expect(storedField(s.awaitNoTrace(web), "spec.paused")).To(tc.expected, name)
	}
}
