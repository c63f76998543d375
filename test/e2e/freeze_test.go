package e2e

import (
	"net/http"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

const (
	frozen = `{spec: {approval: null, window: {closed: [{from: "2020-01-01", to: "2999-12-31", reason: stocktaking}]}}}`
	thawed = `{spec: {approval: null, window: {closed: []}}}`
)

func (s *scenario) setWindow(hook Object, patch string) {
	s.T.Helper()
	s.Patch(hook, patch)
	s.AwaitReady(hook)
}

func (s *scenario) history() string { return s.Admin.Interlock("history").Output }

func TestAFreezeStopsHelmAndAWaiverLetsItFinish(t *testing.T) {
	withEachHelm(t, func(h helmRelease) {
		h.setWindow(h.hook, thawed)
		h.Expect(h.helm("install web CHART")).To(ExitZero())
		h.setWindow(h.hook, frozen)
		h.failsUntouched("upgrade web CHART --set version=2", "the window is closed until")
		h.failsUntouched("uninstall web", "stocktaking")

		// The Waiver is deleted at the release's first write to a ConfigMap, which another Hook holds meanwhile.
		h.Expect(h.Admin.Interlock("waive $NS-releases --for 1h --to bob --reason hotfix")).To(ExitZero())
		revoke := sync.OnceValue(func() Result { return h.Admin.Kubectl("delete waivers --all") })
		witness := h.Subscriber(func(http.ResponseWriter, *http.Request) { revoke() })
		h.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+witness.Spec())
		h.Expect(h.helm("upgrade web CHART --set version=2")).To(ExitZero())
		h.Expect(witness.Calls()).NotTo(BeEmpty())
		h.Expect(revoke()).To(Mention("deleted"))
		h.Eventually(h.history).Should(MatchRegexp(`the upgrade of Release \S+ +bob +Waive .* admin +Passed +yes, by bob .* hotfix`))
		h.failsUntouched("upgrade web CHART --set version=3", "the window is closed until")
	})
}

func TestAFreezeTurnsFluxAwayAndWakesIt(t *testing.T) {
	s := withReleases(t)
	hook := s.guardReleases()
	s.setWindow(hook, frozen)
	first := s.Commit(tenObjects("1")...)
	k := s.Kustomization("")
	s.awaitOpenRelease(v1alpha1.OperationApply, Saying("stocktaking"))
	s.Expect(s.StoredBy(FluxName)).To(BeEmpty())
	s.setWindow(hook, thawed)
	s.AwaitApplied(k, first)

	s.setWindow(hook, frozen)
	second := s.Commit(tenObjects("2")...)
	s.awaitOpenRelease(v1alpha1.OperationApply, Saying("stocktaking"))
	s.Expect(s.Admin.Interlock("waive $NS-releases --for 1h --reason hotfix")).To(ExitZero())
	s.AwaitApplied(k, second)
	s.Eventually(s.history).Should(MatchRegexp(`revision .* Waive .* Passed +yes, by ` + FluxName))
}
