package reconciler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/kube"
)

const (
	maxRules   = 100
	maxRelated = 1000
)

var namespaceKind = kube.NamespaceKind.WithVersion("v1")

// relatedResource is one entry of customize's response.
type relatedResource struct {
	APIVersion        string                `json:"apiVersion"`
	Resource          string                `json:"resource"`
	Kind              string                `json:"kind"`
	LabelSelector     *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	Namespace         string                `json:"namespace"`
	Names             []string              `json:"names"`
}

// rule is a relatedResource that is valid, and confined to what its parent may see.
type rule struct {
	kind schema.GroupVersionKind
	// namespace is empty for all.
	namespace string
	names     []string
	labels    labels.Selector
	// namespaces is nil for all.
	namespaces labels.Selector
}

// catalog has the kinds that are known, from a cluster or from files.
type catalog []kube.Resource

// find returns the resource of that plural, or else of that kind.
func (c catalog) find(apiVersion, plural, kind string) (kube.Resource, error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || version.Version == "" {
		return kube.Resource{}, fmt.Errorf("apiVersion is %q; give one such as v1 or apps/v1", apiVersion)
	}
	for _, r := range c {
		if r.Group == version.Group && (plural != "" && r.Resource == plural || plural == "" && r.Kind == kind) && slices.Contains(r.Versions, version.Version) {
			return r.In(version.Version), nil
		}
	}
	return kube.Resource{}, unknownKindError{apiVersion, cmp.Or(plural, kind)}
}

type unknownKindError struct{ apiVersion, name string }

func (e unknownKindError) Error() string {
	return fmt.Sprintf("%s has no %q; check the spelling and the version, or add its CRD", e.apiVersion, e.name)
}

// readRules validates a response of customize. Unless strict, it allows unknown keys beside relatedResources.
func (req syncRequest) readRules(body []byte, strict bool, kinds catalog) (rules []rule, _ error) {
	var wire struct {
		RelatedResources []relatedResource `json:"relatedResources"`
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return nil, errors.New("it must be an object with relatedResources")
	}
	// A misspelt key must not pass for no rules, nor a misspelt selector for all objects.
	switch unknown, err := kjson.UnmarshalStrict(body, &wire); {
	case err != nil:
		return nil, err
	case len(unknown) > 0 && (strict || wire.RelatedResources == nil):
		return nil, fmt.Errorf("%w; check its spelling", unknown[0])
	case len(wire.RelatedResources) > maxRules:
		return nil, fmt.Errorf("it has %d relatedResources, and the limit is %d", len(wire.RelatedResources), maxRules)
	default:
		if i := slices.IndexFunc(unknown, isNested); i >= 0 && req.role.predecessor == nil {
			return nil, fmt.Errorf("%w; check its spelling", unknown[i])
		}
	}
	for i, given := range wire.RelatedResources {
		r, err := req.ruleOf(given, kinds)
		if err != nil {
			return nil, fmt.Errorf("relatedResources[%d]: %w", i, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func isNested(err error) bool {
	var unknown kjson.FieldError
	return errors.As(err, &unknown) && strings.HasPrefix(unknown.FieldPath(), "relatedResources[")
}

func (req syncRequest) ruleOf(given relatedResource, kinds catalog) (r rule, err error) {
	// Go servers send a selector that they did not set as {}.
	restricts := func(s *metav1.LabelSelector) bool { return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 }
	switch {
	case (given.Resource == "") == (given.Kind == ""):
		return r, errors.New("give exactly one of resource and kind")
	case len(given.Names) > 0 && (restricts(given.LabelSelector) || restricts(given.NamespaceSelector)):
		return r, errors.New("give either names or selectors")
	case given.Namespace != "" && restricts(given.NamespaceSelector):
		return r, errors.New("give either namespace or namespaceSelector")
	}
	resource, err := kinds.find(given.APIVersion, given.Resource, given.Kind)
	if err != nil {
		return r, err
	}
	r = rule{kind: resource.GroupVersion().WithKind(resource.Kind), namespace: given.Namespace, names: given.Names}
	if r.labels, err = metav1.LabelSelectorAsSelector(cmp.Or(given.LabelSelector, &metav1.LabelSelector{})); err != nil {
		return r, fmt.Errorf("labelSelector: %w", err)
	}
	if restricts(given.NamespaceSelector) && resource.Namespaced {
		if r.namespaces, err = metav1.LabelSelectorAsSelector(given.NamespaceSelector); err != nil {
			return r, fmt.Errorf("namespaceSelector: %w", err)
		}
	}
	const cure = "a parent sees only its own namespace, unless the Reconciler has relatedScope: Cluster"
	own := req.parent.GetNamespace()
	switch confined := own != "" && !req.role.anyNamespace; {
	case confined && !resource.Namespaced:
		return r, fmt.Errorf("%s is cluster-scoped, and %s", resource.Kind, cure)
	case confined && cmp.Or(given.Namespace, own) != own:
		return r, fmt.Errorf("it names namespace %s, and %s", given.Namespace, cure)
	case confined:
		r.namespace = own
	case !resource.Namespaced:
		r.namespace = ""
	}
	return r, nil
}

// matches leaves out the rule's selector of namespaces.
func (r rule) matches(o client.Object) bool {
	return (r.namespace == "" || r.namespace == o.GetNamespace()) && (len(r.names) == 0 || slices.Contains(r.names, o.GetName())) && r.labels.Matches(labels.Set(o.GetLabels()))
}

// relatedObjects are by kind, with an entry for each kind that a rule names.
type relatedObjects map[schema.GroupVersionKind][]object

// lister returns at least the objects of a kind in that namespace. They must not be changed.
type lister func(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]object, error)

func collect(ctx context.Context, rules []rule, list lister) (relatedObjects, error) {
	related, seen := relatedObjects{}, map[string]bool{}
	for _, r := range rules {
		objects, err := list(ctx, r.kind, r.namespace)
		if err != nil {
			return nil, err
		}
		chosen := map[string]bool{}
		if r.namespaces != nil {
			namespaces, err := list(ctx, namespaceKind, "")
			if err != nil {
				return nil, err
			}
			for _, namespace := range namespaces {
				chosen[namespace.GetName()] = r.namespaces.Matches(labels.Set(namespace.GetLabels()))
			}
		}
		found := related[r.kind]
		for _, o := range objects {
			if !r.matches(o) || r.namespaces != nil && !chosen[o.GetNamespace()] {
				continue
			}
			if key := r.kind.Version + " " + kube.IDOf(o).String(); !seen[key] {
				seen[key], found = true, append(found, o)
			}
		}
		if related[r.kind] = found; len(seen) > maxRelated {
			return nil, fmt.Errorf("customize names more than the limit of %d related objects; narrow its selectors", maxRelated)
		}
	}
	return related, nil
}
