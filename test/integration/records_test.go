package integration

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	. "interlock.dev/interlock/test/harness"
)

func TestAForgedRecordHasNoOtherFieldWrittenOrKept(t *testing.T) {
	s := shared(t)
	s.Pausable()
	s.LetBobWriteHisKinds()
	s.StoredHook("review", "BeforeCreate", "target: {group: $NS.example.com, kind: Part, namespace: $NS, name: other}", ByReconcile, Approval)
	s.Pause("p", "target: {group: $NS.example.com, kind: App, name: shop}")
	s.AwaitHeld(s.App("shop"))
	forge := func(kind, name, holder string) Object {
		metadata := WithRecord(name, RecordID(kind, "$NS", name), `"path":["spec","image"],"value":"good","before":"evil"`, holder)
		metadata = strings.Replace(metadata, `"since":null`, `"since":null,"enforced":true`, 1)
		return s.Bob.Write(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: %s, spec: {image: good}, %s}`, kind, metadata))
	}

	for _, o := range []Object{forge("App", "of-a-pause", "pause/$NS-p"), forge("Part", "of-a-hook", "hook/$NS-review")} {
		s.Eventually(s.AnnotationsOf).WithArguments(o).Should(HaveKeyWithValue(claim.Annotation, ContainSubstring(`"holder":"cli"`)))
		s.Expect(s.Admin.Interlock("resume " + o.GetKind() + s.Expand(".$NS.example.com/") + o.GetName())).To(FailWith("no Profile allows that"))
		s.Expect(StoredField(s.Live(o), "spec.image")).To(Equal("good"))
	}

	kept := forge("App", "kept", "nobody")
	s.Patch(kept, "{spec: {image: better}}")
	s.Expect(StoredField(kept, "spec.image")).To(Equal("better"))
}

func TestAPauseLetsGoAfterItsProfileIsDeleted(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app, pause := s.App("shop"), s.Pause("p", Apps)
	s.AwaitHeld(app)
	s.Eventually(func() Result {
		return s.Admin.Kubectl("get crd profiles.interlock.dev -o jsonpath={.metadata.annotations}")
	}).Should(Mention(s.Expand(`$NS.example.com\",\"kind\":\"App`)))

	s.Expect(s.Admin.Kubectl("delete profile.interlock.dev $NS-app")).To(ExitZero())
	s.AwaitPause(pause, "NothingToHold")
	s.Remove(pause)
	s.AwaitFree(app)
}

func TestADeploymentThatIsPausedDuringAHoldStaysPaused(t *testing.T) {
	s := shared(t)
	s.AllowPatching("apps", "deployments")
	s.StoredHook("review", "BeforeCreate", StoredDeployments, ByReconcile, Approval)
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
			s.Expect(s.Bob.KubectlWithInput("---\n"+manifest, tc.command+" -f -")).To(ExitZero(), name)
		}
		web := s.Live(s.Parse(manifest))
		s.Expect(s.Bob.Kubectl("rollout pause deployment/"+name)).To(FailWith("already paused"), "so this way to pause is not lost in silence")
		s.SettleStored("approve", web, v1alpha1.BeforeCreate)
		s.Expect(StoredField(s.AwaitNoTrace(web), "spec.paused")).To(tc.expected, name)
	}
}
