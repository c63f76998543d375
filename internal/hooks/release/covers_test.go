package release

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {hostNetwork: false,
  securityContext: {runAsNonRoot: true}, containers: [{name: app, image: "web:1", args: [a, b], ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}]}}}}`

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(utilyaml.Unmarshal([]byte(manifest), &object.Object)).To(Succeed())
	return object
}

// written returns object with the managedFields that the API server's own field manager gives it after a client-side write.
func written(t *testing.T, old, object *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	t.Helper()
	fields := managedfieldstest.NewFakeFieldManager(applyconfigurations.NewTypeConverter(builtInTypes()), object.GroupVersionKind())
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if old != nil {
		live = old.DeepCopy()
	}
	result, err := fields.Update(live, object, manager)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return result.(*unstructured.Unstructured)
}

func TestAWriteIsCoveredOnlyWithTheManifestsValues(t *testing.T) {
	stored := strings.NewReplacer("hostNetwork: false,", "dnsPolicy: ClusterFirst,", "0.5", "500m", "containerPort: 80", "containerPort: 80, protocol: TCP",
		"spec: {template", "spec: {replicas: 1, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}, template").Replace(web)
	upgrade := Plan{v1alpha1.OperationUpgrade, manifestOf(t, strings.Replace(web, "web:1", "web:0", 1)), manifestOf(t, web)}
	old := written(t, nil, parse(t, strings.Replace(stored, "web:1", "web:0", 1)), "helm")

	for _, tc := range []struct{ from, to, differsIn string }{
		{"", "", ""},
		{"name: web,", "name: web, labels: {app.kubernetes.io/managed-by: Helm},", ""},
		{"name: web,", "name: web, labels: {more: x},", "$.metadata.labels.more"},
		{"web:1", "web:2", `containers[?@.name=='app'].image`},
		{"args:", "command: [sh], args:", "].command"},
		{"[a, b]", "[b, a]", "args[0]"},
		{"[a, b]", "[a, b, c]", "].args"},
		{"containers: [", "containers: [{name: more, image: x}, ", "[?@.name=='more']"},
		{"runAsNonRoot: true", "runAsNonRoot: true, runAsUser: 0", "securityContext.runAsUser"},
		{"runAsNonRoot: true", "", "securityContext.runAsNonRoot"},
		{"protocol: TCP", "protocol: UDP", "ports[*]"},
		{"ClusterFirst", "Default", "dnsPolicy"},
		{"replicas: 1", "replicas: 0", "$.spec.replicas"},
		{"dnsPolicy:", "affinity: {}, dnsPolicy:", "affinity"},
	} {
		for _, from := range []*unstructured.Unstructured{nil, old} {
			err := upgrade.Covers(Write{Old: from, Next: written(t, from, parse(t, strings.Replace(stored, tc.from, tc.to, 1)), "any-name")})
			if tc.differsIn == "" {
				NewWithT(t).Expect(err).To(Succeed(), tc.to)
			} else {
				NewWithT(t).Expect(err).To(MatchError(ContainSubstring(tc.differsIn)), tc.to)
			}
		}
	}

	g := NewWithT(t)
	scaled := written(t, old, parse(t, strings.NewReplacer("web:1", "web:0", "replicas: 1", "replicas: 7").Replace(stored)), "autoscaler")
	next := written(t, scaled, parse(t, strings.Replace(stored, "replicas: 1", "replicas: 7", 1)), "helm")
	g.Expect(upgrade.Covers(Write{Old: scaled, Next: next})).To(Succeed(), "what others have set stays")

	// A mutating webhook comes after the field manager.
	mutated := parse(t, strings.Replace(stored, "containers: [", "containers: [{name: proxy, image: x}, ", 1))
	mutated.SetManagedFields(written(t, old, parse(t, stored), "helm").GetManagedFields())
	g.Expect(upgrade.Covers(Write{Old: old, Next: mutated})).To(Succeed())
	mutated.SetManagedFields(nil)
	g.Expect(upgrade.Covers(Write{Old: old, Next: mutated})).To(MatchError(ContainSubstring("no managedFields")))

	image, err := expr.ParseQuery("$..image")
	g.Expect(err).NotTo(HaveOccurred())
	mirrored := written(t, old, parse(t, strings.Replace(stored, "web:1", "mirror/web:1", 1)), "helm")
	g.Expect(upgrade.Covers(Write{Old: old, Next: mirrored, Ignore: []*expr.Query{image}})).To(Succeed())

	g.Expect(upgrade.Covers(Write{Old: next, Next: written(t, next, parse(t, strings.NewReplacer("web:1", "web:0", "replicas: 1", "replicas: 7").Replace(stored)), "helm")})).
		To(Succeed(), "its rollback")
}

func TestOnlyWhatDropsOutOfAReleaseMayBeDeleted(t *testing.T) {
	g := NewWithT(t)
	const hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: x}}}"
	plan := Plan{v1alpha1.OperationUpgrade, manifestOf(t, configMap("stays", "")+configMap("goes", "")),
		manifestOf(t, configMap("stays", "")+configMap("new", ""), "pre-upgrade", hook, "test", strings.Replace(hook, "name: hook", "name: test", 1))}
	live := func(name string, annotations map[string]string) *unstructured.Unstructured {
		object := parse(t, configMap(name, ""))
		object.SetNamespace("shop")
		object.SetAnnotations(annotations)
		object.SetCreationTimestamp(metav1.Unix(100, 0))
		return object
	}
	asHook := map[string]string{HookAnnotation: "pre-upgrade"}
	g.Expect(plan.Covers(Write{Old: live("goes", nil)})).To(Succeed())
	g.Expect(plan.Covers(Write{Old: live("hook", asHook)})).To(Succeed())
	for _, object := range []*unstructured.Unstructured{live("stays", nil), live("stays", asHook), live("hook", nil), live("test", asHook), live("new", nil), live("other", nil)} {
		g.Expect(plan.Covers(Write{Old: object})).To(MatchError(ErrNotMember), object.GetName())
	}
	g.Expect(plan.HasCreated(live("new", nil), metav1.Unix(100, 0).Time)).To(BeTrue())
	g.Expect(plan.HasCreated(live("new", nil), metav1.Unix(101, 0).Time)).To(BeFalse(), "it was adopted")
	g.Expect(plan.HasCreated(live("stays", nil), metav1.Unix(100, 0).Time)).To(BeFalse())
}

func TestWhatAControllerHasAppliedDoesNotDependOnOthers(t *testing.T) {
	g := NewWithT(t)
	manifest := strings.NewReplacer("0.5", "500m", "containerPort: 80", "containerPort: 80, protocol: TCP").Replace(web)
	applied := written(t, nil, parse(t, manifest), "flux")
	drifted := written(t, applied, parse(t, strings.Replace(manifest, "containers: [", "priority: 1, containers: [{name: debug, image: x}, ", 1)), "kubectl")
	g.Expect(Applied(drifted, "flux")).To(Equal(Applied(applied, "flux")))
	g.Expect(Applied(written(t, applied, parse(t, strings.Replace(manifest, "web:1", "web:2", 1)), "flux"), "flux")).NotTo(Equal(Applied(applied, "flux")))
	g.Expect(Applied(applied, "nobody")).To(BeEmpty())
}
