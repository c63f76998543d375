package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestANewerUpdateSupersedesAndMetadataIsFree(t *testing.T) {
	s := shared(t)
	web := s.workload("Deployment", "web", 0)
	s.requestHook("apps", "Deployment", "events: [BeforeUpdate], "+approval)
	s.Expect(s.bob.kubectl("label deployment/web a=b")).To(succeed())
	s.Expect(s.bob.interlock("pause deployment/web")).To(succeed())
	s.Expect(s.bob.interlock("resume deployment/web")).To(succeed())
	s.Expect(s.runs(web)).To(BeEmpty())

	s.Expect(s.bob.kubectl("set image deployment/web c=one")).To(failWith("is held"))
	s.Expect(s.bob.kubectl("set image deployment/web c=two")).To(failWith("is held"))
	s.Eventually(s.runs).WithArguments(web).Should(HaveExactElements(cancelled(v1alpha1.CancelledSuperseded), running()))
	s.Expect(s.bob.kubectl("get rs -o wide")).NotTo(mention("two"))
	s.approve(web)
	s.Eventually(func() result { return s.bob.kubectl("set image deployment/web c=two") }).Should(succeed())
	s.Eventually(func() result { return s.bob.kubectl("get rs -o wide") }).Should(mention("two"))
}
