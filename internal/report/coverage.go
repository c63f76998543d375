package report

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/webhook"
)

// coveredKind is a kind whose verdicts are to be published.
type coveredKind struct {
	kube.Resource
	mode v1alpha1.Report
	// profile is the name of the Profile that asks for it.
	profile string
	// revision changes whenever the kind's objects must be judged anew.
	revision string
}

// reportable does not ask for the verb patch, which discovery drops while a CRD is terminating.
func reportable(r kube.Resource) bool {
	return r.GroupKind() != kube.SecretKind && !kube.IsEvent(r.GroupKind()) && !slices.Contains(webhook.ExemptGroups, r.Group) && slices.Contains(r.Verbs, "watch")
}

// coverage returns the kinds that a Profile in set asks to report on. set must be no older than profiles, or a reporter
// would keep old rules under a new revision.
func coverage(profiles []v1alpha1.Profile, set *profile.Set, resources []kube.Resource) (covered []coveredKind) {
	versions := map[string]string{}
	for _, p := range profiles {
		versions[p.Name] = fmt.Sprint(p.UID, "/", p.Generation)
	}
	for _, r := range resources {
		// Only kapp's rules look past an object's kind, and the operator has none.
		sample := kube.NewObject(r.GroupVersion().WithKind(r.Kind), "", "")
		find := func(section profile.Section) *profile.Profile {
			p, _ := set.Find(section, sample, func() ([]string, error) { return r.Categories, nil }) // so it cannot fail
			return p
		}
		if p := find(profile.Report); p != nil && reportable(r) {
			revision := fmt.Sprint(r.Resource, " ", p.Spec.Report)
			if ready := find(profile.Ready); ready != nil && ready.Origin == profile.OriginCluster {
				revision += " " + versions[ready.Name]
			}
			covered = append(covered, coveredKind{r, p.Spec.Report, p.Name, revision})
		}
	}
	return covered
}

// covers reports whether object, which is of this kind, is to have a report.
func (k coveredKind) covers(object *unstructured.Unstructured, exempt []string) bool {
	return !slices.Contains(exempt, kube.NamespaceOf(object)) && (k.mode == v1alpha1.ReportAll || readiness.Annotated(object))
}
