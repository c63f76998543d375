package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
)

// A namespace's LocalHooks share the webhook configuration and the operator with all others, so their cost is capped.
const (
	// MaxLocalHooks is how many one namespace may have.
	MaxLocalHooks = 20
	maxLocalKinds = 16
	// maxLocalText counts the bytes of selector, name and exempt, which go into the webhook configuration.
	maxLocalText = 1024
)

// localPrefix sets a LocalHook's name apart on objects. No Hook's name can have an underscore.
const localPrefix = "local_"

// NameOnObjects is how finalizers, claims and annotations name a Hook or a LocalHook.
func NameOnObjects(name string, local bool) string {
	if local {
		return localPrefix + name
	}
	return name
}

// NameOnObjects is how finalizers, claims and annotations name the Hook.
func (h *Hook) NameOnObjects() string { return NameOnObjects(h.Name, h.IsLocal()) }

// NamesOnObjects is NameOnObjects for each of hooks.
func NamesOnObjects(hooks []*Hook) []string {
	names := make([]string, len(hooks))
	for i, hook := range hooks {
		names[i] = hook.NameOnObjects()
	}
	return names
}

// CutLocal returns the name of the Hook or LocalHook that an object names, and whether it is a LocalHook.
func CutLocal(nameOnObject string) (name string, local bool) {
	return strings.CutPrefix(nameOnObject, localPrefix)
}

// IsLocal reports whether the Hook is a LocalHook.
func (h *Hook) IsLocal() bool { return h.Namespace != "" }

// ID is unique among Hooks and LocalHooks.
func (h *Hook) ID() types.NamespacedName {
	return types.NamespacedName{Namespace: h.Namespace, Name: h.Name}
}

// checkLocal says what a LocalHook asks for that it may not have, as far as its spec alone tells.
func (h *Hook) checkLocal() error {
	spec, t := &h.Spec, &h.Spec.Target
	outside := func(namespace string) bool { return namespace != "" && namespace != h.Namespace }
	switch size := len(fmt.Sprint(metav1.FormatLabelSelector(t.Selector), t.Name, spec.Exempt)); {
	case outside(t.Namespace), t.NamespaceSelector != nil:
		return errors.New("a LocalHook selects only in its own namespace; remove target.namespace and target.namespaceSelector")
	case slices.Contains(h.Kinds, kube.NamespaceKind):
		return errors.New("a LocalHook cannot select a Namespace; a BeforeDelete on the objects in it holds the namespace's delete too")
	case spec.Job != nil && spec.Job.Namespace != v1alpha1.ObjectNamespace && outside(spec.Job.Namespace):
		return errors.New("a LocalHook's Jobs run in its own namespace; remove job.namespace")
	case spec.HTTP != nil && spec.HTTP.Service != nil && outside(spec.HTTP.Service.Namespace):
		return fmt.Errorf("a LocalHook calls only the Services of its own namespace, %s; move the Service, or ask an administrator for a Hook", h.Namespace)
	case h.On(v1alpha1.BeforeMove), h.OnAny(change.IsClusterEvent):
		return errors.New("BeforeMove and Cluster API's lifecycle hooks are for administrators; ask one for a Hook")
	case slices.Contains(h.Kinds, kube.PodKind) && (h.MarksInAdvance() || h.Pauses):
		return errors.New("a finalizer or a pause on a Pod could hold up its eviction; use BeforeDelete with hold: Request")
	case len(t.Kinds) > maxLocalKinds:
		return fmt.Errorf("target.kinds has %d entries, and a LocalHook may have %d; use a wildcard", len(t.Kinds), maxLocalKinds)
	case size > maxLocalText:
		return fmt.Errorf("its selector, name and exempt take %d bytes, and a LocalHook's may take %d; shorten them", size, maxLocalText)
	}
	return nil
}
