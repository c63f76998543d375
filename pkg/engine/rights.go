package engine

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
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
	return obstaclef(Forbidden, "the controller lacks rights: add these rules to a ClusterRole of its service account: [%s]", strings.Join(rules, ", "))
}

// reviewer asks the API server what the manager's identity may do.
type reviewer struct {
	reviews authorizationclient.SelfSubjectAccessReviewInterface
}

func newReviewer(config *rest.Config, httpClient *http.Client) (*reviewer, error) {
	client, err := authorizationclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &reviewer{reviews: client.SelfSubjectAccessReviews()}, nil
}

// require names all that is missing of rules at once, so that one edit cures it.
func (r *reviewer) require(ctx context.Context, rules []rule) error {
	var missing []rule
	for _, wanted := range rules {
		var denied []string
		for _, verb := range wanted.verbs {
			review, err := r.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Group: wanted.group, Resource: wanted.resource, Subresource: wanted.subresource, Verb: verb,
				}},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("asking the API server for the controller's rights: %w", err)
			}
			if !review.Status.Allowed {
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
