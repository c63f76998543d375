package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestWebAppExample(t *testing.T) {
	const dir = "../../examples/reconciler/"
	s := shared(t)
	s.Expect(s.Admin.Kubectl("apply -f " + dir + "rights.yaml -f " + dir + "crd.yaml")).To(ExitZero())
	s.Expect(s.AwaitAggregatedRoles(t.Context())).To(Succeed())
	s.Expect(s.Admin.Kubectl("apply -f " + dir + "reconciler.yaml")).To(ExitZero())
	r := s.Parse(`{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: webapps}}`)
	t.Cleanup(func() { s.Remove(r) })
	s.AwaitCondition(r, "Ready", "Running")

	rendered := s.Admin.Interlock("render -f " + dir)
	s.Expect(s.Admin.KubectlWithInput(rendered.Output, "apply --dry-run=server -f -")).To(And(ExitZero(), Mention("poddisruptionbudget")))

	s.Expect(s.Admin.Kubectl("apply -f " + dir + "sample.yaml")).To(ExitZero())
	s.Expect(s.Admin.Interlock("wait webapp/shop")).To(ExitZero())
	shop := func(kind string) Object {
		o := s.Parse(`{` + kind + `, metadata: {name: shop, namespace: $NS}}`)
		s.Expect(s.Refresh(o)).To(Succeed())
		return o
	}
	app, deployment := shop("apiVersion: example.com/v1, kind: WebApp"), shop("apiVersion: apps/v1, kind: Deployment")
	service, budget := shop("apiVersion: v1, kind: Service"), shop("apiVersion: policy/v1, kind: PodDisruptionBudget")
	s.Expect(s.Admin.Kubectl("get webapps").Output).To(MatchRegexp(`shop +True +2 +2 +http://shop\.%s\.svc`, s.NS))

	s.Expect(s.Admin.Kubectl("scale webapp/shop --replicas 1")).To(ExitZero())
	s.AwaitGone(budget)
	s.Expect(s.Admin.Interlock("wait webapp/shop")).To(ExitZero())
	s.Expect(s.Admin.Kubectl("get webapp/shop --subresource scale -o jsonpath={.status}").Output).To(MatchJSON(`{"replicas": 1, "selector": "example.com/webapp=shop"}`))

	s.Remove(app)
	s.AwaitGone(app)
	// The children are the garbage collector's now, which takes up to 30 s to learn of a new kind.
	for _, child := range []Object{deployment, service} {
		s.Expect(child.GetOwnerReferences()).To(ConsistOf(HaveField("UID", app.GetUID())))
	}
}
