package engine

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// A rule is a set of cluster-wide rights to one resource or subresource.
type rule struct {
	group, resource, subresource string
	verbs                        []string
}

// String returns the rule as YAML that can be pasted into a ClusterRole.
func (r rule) String() string {
	verbs := make([]string, len(r.verbs))
	for i, verb := range r.verbs {
		verbs[i] = strconv.Quote(verb)
	}
	return fmt.Sprintf("{apiGroups: [%q], resources: [%q], verbs: [%s]}",
		r.group, path.Join(r.resource, r.subresource), strings.Join(verbs, ", "))
}

func rulesFor(kind Kind, plural string) []rule {
	rules := []rule{{kind.Group, plural, "", sets.List(sets.New("list", "watch").Insert(kind.Verbs...))}}
	for _, subresource := range slices.Sorted(maps.Keys(kind.SubresourceVerbs)) {
		rules = append(rules, rule{kind.Group, plural, subresource, kind.SubresourceVerbs[subresource]})
	}
	return rules
}

func forbidden(missing []rule) error {
	rules := make([]string, len(missing))
	for i, r := range missing {
		rules[i] = r.String()
	}
	return stateErrorf(Forbidden, "the controller lacks rights: add these rules to a ClusterRole of its service account: [%s]", strings.Join(rules, ", "))
}

// accessReviews lets the engine's client create access reviews without discovery.
var accessReviews = resource{gvk: authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), plural: "selfsubjectaccessreviews"}

// requireRights names all missing rights in one error, so that one edit can add them.
func (e *Engine) requireRights(ctx context.Context, rules []rule) error {
	var missing []rule
	for _, wanted := range rules {
		var denied []string
		for _, verb := range wanted.verbs {
			allowed, err := kube.May(ctx, e.reviewer, authorizationv1.ResourceAttributes{Group: wanted.group, Resource: wanted.resource, Subresource: wanted.subresource, Verb: verb})
			if err != nil {
				return fmt.Errorf("asking the API server for the controller's rights: %w", err)
			}
			if !allowed {
				denied = append(denied, verb)
			}
		}
		if len(denied) > 0 {
			wanted.verbs = denied
			missing = append(missing, wanted)
		}
	}
	if len(missing) > 0 {
		return forbidden(missing)
	}
	return nil
}
