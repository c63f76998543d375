package integration

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

func TestOneHookIsAWholePolicy(t *testing.T) {
	s := shared(t)
	data, deployment := s.Guarded("data"), s.Workload("Deployment", "web", 1)
	s.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS},
		spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}}`)
	s.Patch(s.Namespace(), "{metadata: {labels: {env: $NS}}}")
	policy := doctest.Read(t, "docs/guides/teams.md").BlocksWith("yaml", `(?m)^kind: Hook$`)[0]
	hook := s.Apply(strings.NewReplacer("name: prod-changes", "name: $NS-policy", "env: prod", "env: $NS", "system:serviceaccount:cert-manager:cert-manager", RobotName).Replace(policy))
	t.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)

	s.Expect(s.Bob.Kubectl("create secret generic new")).To(And(FailWith("is held"), Mention("Changes in prod need the platform team.")))
	s.Expect(s.Bob.Kubectl("scale deployment/web --replicas 2")).To(FailWith("is held"))
	s.Expect(s.Bob.Delete(data)).To(BeHeld())
	s.Expect(s.Admin.Kubectl("label namespace $NS env-")).To(Mention("your verb bypass"))
	s.Patch(s.Namespace(), "{metadata: {labels: {env: $NS}}}")
	s.Expect(s.Admin.Delete(s.Namespace())).To(And(BeHeld(), Mention("Namespace "+s.NS+" is held")))

	// A kind that comes later is held from its first write, and an older version hides no change.
	s.WidgetCRD("Namespaced")
	s.Expect(s.Client.Create(t.Context(), s.Parse(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: new, namespace: $NS}}`))).To(MatchError(ContainSubstring("is held")))
	inV1 := s.Parse(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS}}`)
	s.Expect(s.Refresh(inV1)).To(Succeed())
	inV1.SetAnnotations(map[string]string{"autoscaling.alpha.kubernetes.io/metrics": `[{"type":"Resource","resource":{"name":"memory","targetAverageUtilization":1}}]`})
	inV1.SetResourceVersion("")
	s.Expect(s.Client.Update(t.Context(), inV1)).To(MatchError(ContainSubstring("is held")))

	// What is exempt, and all that Kubernetes makes of it, goes on.
	s.Expect(s.Robot.Kubectl("scale deployment/web --replicas 3")).To(ExitZero())
	s.AwaitPods(3)
	s.Expect(s.Robot.Delete(deployment)).To(ExitZero())
	s.AwaitPods(0)
	s.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: $NS}}`,
		`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {name: sh.helm.release.v1.web.v1, namespace: $NS}}`)
	s.Expect(s.Bob.Kubectl("create serviceaccount sh.helm.release.v1.web.v1")).To(FailWith("is held"))
}

func TestKindsAreCheckedOnWriteAndInStatus(t *testing.T) {
	s := shared(t)
	for target, why := range map[string]string{
		"{kind: Pod, kinds: [{kind: Service}]}": "set either kind",
		"{namespace: $NS}":                      "set either kind",
		"{kinds: [{category: all}]}":            "cannot select by category",
	} {
		s.Expect(s.Client.Create(t.Context(), s.Parse(HookManifest("$NS-invalid", "target: "+target, Approval)))).To(MatchError(ContainSubstring(why)))
	}
	// One kind that is missing does not keep the others from being held.
	hook := s.ApplyHook("two", "target: {namespace: $NS, kinds: [{kind: ConfigMap}, {kind: Deployment}]}", Approval)
	s.Expect(s.AwaitNotReady(hook, "NoSuchKind")).To(ContainSubstring(`did you mean group "apps"`))
	s.Hold(s.Guarded("data"))
}
