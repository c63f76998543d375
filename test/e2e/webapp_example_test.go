package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWebAppExample(t *testing.T) {
	const dir = "../../examples/reconciler/"
	s := shared(t)
	s.Expect(s.admin.kubectl("apply -f " + dir + "rights.yaml -f " + dir + "crd.yaml")).To(succeed())
	s.Expect(s.AwaitAggregatedRoles(t.Context())).To(Succeed())
	s.Expect(s.admin.kubectl("apply -f " + dir + "reconciler.yaml")).To(succeed())
	r := s.parse(`{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: webapps}}`)
	t.Cleanup(func() { s.remove(r) })
	s.awaitCondition(r, "Ready", "Running")

	rendered := s.admin.interlock("render -f " + dir)
	s.Expect(s.admin.kubectlWithInput(rendered.Output, "apply --dry-run=server -f -")).To(And(succeed(), mention("poddisruptionbudget")))

	s.Expect(s.admin.kubectl("apply -f " + dir + "sample.yaml")).To(succeed())
	s.Expect(s.admin.interlock("wait webapp/shop")).To(succeed())
	shop := func(kind string) object {
		o := s.parse(`{` + kind + `, metadata: {name: shop, namespace: $NS}}`)
		s.Expect(s.refresh(o)).To(Succeed())
		return o
	}
	app, deployment := shop("apiVersion: example.com/v1, kind: WebApp"), shop("apiVersion: apps/v1, kind: Deployment")
	service, budget := shop("apiVersion: v1, kind: Service"), shop("apiVersion: policy/v1, kind: PodDisruptionBudget")
	s.Expect(s.admin.kubectl("get webapps").Output).To(MatchRegexp(`shop +True +2 +2 +http://shop\.%s\.svc`, s.ns))

	s.Expect(s.admin.kubectl("scale webapp/shop --replicas 1")).To(succeed())
	s.awaitGone(budget)
	s.Expect(s.admin.interlock("wait webapp/shop")).To(succeed())
	s.Expect(s.admin.kubectl("get webapp/shop --subresource scale -o jsonpath={.status}").Output).To(MatchJSON(`{"replicas": 1, "selector": "example.com/webapp=shop"}`))

	s.remove(app)
	s.awaitGone(app)
	// The children are the garbage collector's now, which takes up to 30 s to learn of a new kind.
	for _, child := range []object{deployment, service} {
		s.Expect(child.GetOwnerReferences()).To(ConsistOf(HaveField("UID", app.GetUID())))
	}
}
