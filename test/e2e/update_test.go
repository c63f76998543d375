package e2e

import (
	"strings"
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

func TestAnApprovalCoversOnlyTheChosenNodePort(t *testing.T) {
	s := shared(t)
	web := s.apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {type: NodePort, ports: [{port: 80}]}}`)
	s.requestHook("", "Service", "events: [BeforeUpdate], "+approval)
	move := func(port string) result {
		return s.bob.kubectl(`patch service/web -p {"spec":{"ports":[{"port":80,"nodePort":` + port + `}]}}`)
	}
	s.Expect(move("30001")).To(beHeld())
	s.approve(web)
	s.Expect(move("30002")).To(beHeld())
	s.Expect(move("30001")).To(succeed())
}

func TestAnUpdateOfAFullConfigMapIsHeld(t *testing.T) {
	s := shared(t)
	cm := s.guarded("data")
	s.requestHook("", "ConfigMap", "events: [BeforeUpdate], "+approval)
	apply := func() result {
		return s.bob.kubectlWithInput(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}, "data": {"big": "`+
			strings.Repeat("x", 1<<20-100)+`"}}`, "apply --server-side -f -")
	}
	s.Expect(apply()).To(failWith("is held"))
	s.approve(cm)
	s.Eventually(apply).Should(succeed())
}
