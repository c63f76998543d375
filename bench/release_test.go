package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

const configMapsChart = `{{- range until (int .Values.objects) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $.Release.Name }}-{{ . }}}, data: {revision: "{{ $.Release.Revision }}"}}
{{- end }}`

// helmUpgrades returns a function that times one upgrade, which changes every object of a release.
func (r *rig) helmUpgrades(release string, objects int) func() time.Duration {
	chart := r.b.TempDir()
	r.must(os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	r.must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: bench, version: 1.0.0}"), 0o600))
	r.must(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(configMapsChart), 0o600))
	return func() time.Duration {
		cmd := r.Helm(r.ctx, "upgrade", "--install", release, chart, "-n", namespace, "--set", fmt.Sprint("objects=", objects))
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			r.b.Fatalf("helm: %v\n%s", err, out)
		}
		return time.Since(began)
	}
}

// guardReleases has a subscriber pass each release at once, so that a sample also has the making of its run and diff.
func (r *rig) guardReleases() {
	named := metav1.ObjectMeta{Namespace: namespace, Name: "records"}
	r.must(r.client.Create(r.ctx, &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list"}}}}))
	r.must(r.client.Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "interlock-system", Name: "interlock"}},
	}))
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r.b.Cleanup(subscriber.Close)
	hook := &v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: "releases"}, Spec: v1alpha1.HookSpec{
		Target: v1alpha1.Target{Kinds: []v1alpha1.KindPattern{{Group: "*", Kind: "*"}}, Namespace: namespace},
		Events: []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeDelete},
		Per:    v1alpha1.PerRelease, HTTP: &v1alpha1.HTTPSubscriber{URL: subscriber.URL},
	}}
	r.must(r.client.Create(r.ctx, hook))
	r.await("the Hook to be Ready", func() bool {
		r.must(r.client.Get(r.ctx, client.ObjectKeyFromObject(hook), hook))
		return meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready")
	})
}

// BenchmarkRelease compares a Helm upgrade of 100 objects that a Hook passes with the same upgrade where there is no Hook.
func BenchmarkRelease(b *testing.B) {
	plain, hooked := start(b, sandbox.Options{}), start(b, sandbox.Options{})
	hooked.guardReleases()
	without, with := plain.helmUpgrades("web", 100), hooked.helmUpgrades("web", 100)
	interleave(2, without, with)
	base, held := interleave(9, without, with)
	b.Logf("%.0f ms with no Hook, %.0f ms with one", base.ms(0.5), held.ms(0.5))
	atMost(b, 1.5, held.ms(0.5)/base.ms(0.5), "x-plain", "a passed upgrade of 100 objects, against the same with no Hook")
}

// BenchmarkReleaseWrites counts the operator's writes to runs for an upgrade of 10 objects, and for one of 100.
func BenchmarkReleaseWrites(b *testing.B) {
	r := start(b, sandbox.Options{Audit: true})
	r.guardReleases()
	writes := func(objects int) (n float64) {
		release := fmt.Sprint("of-", objects)
		upgrade := r.helmUpgrades(release, objects)
		upgrade()
		upgrade()
		r.await("the LocalRuns to show that both releases have ended", func() bool {
			var list v1alpha1.LocalRunList
			r.must(r.client.List(r.ctx, &list, client.MatchingFields{"spec.object.name": release}))
			return len(list.Items) == 2 && list.Items[0].Status.Release.Ended && list.Items[1].Status.Release.Ended
		})
		events, err := r.AuditEvents()
		r.must(err)
		for _, event := range events {
			if ref := event.ObjectRef; ref != nil && ref.APIGroup == v1alpha1.GroupVersion.Group && strings.HasPrefix(ref.Name, "release-"+release+"-") && event.Verb != "get" {
				n++
			}
		}
		return n / 2
	}
	few, many := writes(10), writes(100)
	b.Logf("%.1f writes for a release of 10 objects, %.1f for one of 100", few, many)
	atMost(b, 10, many/few, "x-writes", "the operator's writes for 100 objects, against 10")
}
