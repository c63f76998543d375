// Package target applies the selectors of a Target, so that Hooks and Pauses select alike. Each feature evaluates `when` itself.
package target

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

// maxSelectorSize counts keys and values. It keeps a selector's CEL form within the API server's limits.
const maxSelectorSize = 128

// Matcher is a Target, compiled.
type Matcher struct {
	// Target has no nil selectors.
	v1alpha1.Target
	Labels, NamespaceLabels labels.Selector
}

// Compile fails if a selector is invalid. The Matcher then has its Target, but cannot select.
func Compile(t v1alpha1.Target) (m Matcher, err error) {
	m.Target = *t.DeepCopy()
	m.Selector, m.NamespaceSelector = cmp.Or(m.Selector, &metav1.LabelSelector{}), cmp.Or(m.NamespaceSelector, &metav1.LabelSelector{})
	if KindOf(t) == kube.NamespaceKind {
		// As in Kubernetes, a Namespace is in itself.
		m.Selector, m.NamespaceSelector = Both(m.Selector, m.NamespaceSelector), &metav1.LabelSelector{}
	}
	if m.Labels, err = parse(m.Selector); err != nil {
		return m, fmt.Errorf("target.selector is invalid, so it selects nothing: %w", err)
	}
	if m.NamespaceLabels, err = parse(m.NamespaceSelector); err != nil {
		return m, fmt.Errorf("target.namespaceSelector is invalid, so it selects nothing: %w", err)
	}
	return m, nil
}

// KindOf returns the kind that t names. It is empty if t has kinds.
func KindOf(t v1alpha1.Target) schema.GroupKind {
	return schema.GroupKind{Group: t.Group, Kind: t.Kind}
}

// Names reports whether object, which is of the target's kind, has its namespace and name.
func (m Matcher) Names(object metav1.Object) bool {
	return (m.Namespace == "" || m.Namespace == object.GetNamespace()) && (m.Name == "" || m.Name == object.GetName())
}

// Selects applies all of the target but its kind and `when`.
func (m Matcher) Selects(object metav1.Object, namespaceLabels labels.Set) bool {
	return m.Names(object) && m.Labels.Matches(labels.Set(object.GetLabels())) &&
		(m.NamespaceLabels.Empty() || object.GetNamespace() != "" && m.NamespaceLabels.Matches(namespaceLabels))
}

func parse(selector *metav1.LabelSelector) (labels.Selector, error) {
	size := 2 * len(selector.MatchLabels)
	for _, e := range selector.MatchExpressions {
		size += 1 + len(e.Values)
	}
	if size > maxSelectorSize {
		return nil, fmt.Errorf("it has %d keys and values, and the limit is %d", size, maxSelectorSize)
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// Both returns a selector for what a and b both select.
func Both(a, b *metav1.LabelSelector) *metav1.LabelSelector {
	out := a.DeepCopy()
	for _, key := range slices.Sorted(maps.Keys(b.MatchLabels)) {
		out.MatchExpressions = append(out.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{b.MatchLabels[key]},
		})
	}
	out.MatchExpressions = append(out.MatchExpressions, b.MatchExpressions...)
	return out
}
