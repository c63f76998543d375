package report

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/webhook"
)

var (
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}

	// untouched kinds are never reported on.
	untouched = []schema.GroupKind{kube.SecretKind, {Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}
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

func kindOf(r kube.Resource) schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// reportable does not ask for the verb patch, which discovery drops while a CRD is terminating.
func reportable(r kube.Resource) bool {
	return !slices.Contains(untouched, kindOf(r)) && !slices.Contains(webhook.ExemptGroups, r.Group) && slices.Contains(r.Verbs, "watch")
}

// coverage looks up the section report for each of the cluster's kinds. It also returns the Profiles to judge by.
func coverage(profiles []v1alpha1.Profile, resources []kube.Resource) ([]coveredKind, *profile.Set) {
	wrapped, versions := make([]*profile.Profile, len(profiles)), map[*profile.Profile]string{}
	for i := range profiles {
		wrapped[i] = profile.FromCluster(&profiles[i])
		versions[wrapped[i]] = fmt.Sprint(profiles[i].UID, "/", profiles[i].Generation)
	}
	set := profile.NewSet(nil, wrapped)

	var covered []coveredKind
	for _, r := range resources {
		// Only kapp's rules look past an object's kind, and the operator has none.
		sample := &unstructured.Unstructured{}
		sample.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
		find := func(section profile.Section) *profile.Profile {
			p, _ := set.Find(section, sample, func() ([]string, error) { return r.Categories, nil }) // so it cannot fail
			return p
		}
		if p := find(profile.Report); p != nil && reportable(r) {
			revision := fmt.Sprintf("%s %s %s", r.Resource, p.Spec.Report, versions[find(profile.Ready)])
			covered = append(covered, coveredKind{r, p.Spec.Report, p.Name, revision})
		}
	}
	return covered, set
}

// covers reports whether object, which is of this kind, is to have a report.
func (k coveredKind) covers(object *unstructured.Unstructured, exempt []string) bool {
	namespace := object.GetNamespace()
	if kindOf(k.Resource) == namespaceKind {
		namespace = object.GetName()
	}
	return !slices.Contains(exempt, namespace) && (k.mode == v1alpha1.ReportAll || readiness.Annotated(object))
}
