package profile

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// resourceMatcher is one of kapp's ways to choose objects. As in kapp, an omitted field means "", not "any".
type resourceMatcher struct {
	All *struct{}    `json:"allMatcher"`
	Any *matcherList `json:"anyMatcher"`
	And *matcherList `json:"andMatcher"`
	Not *struct {
		Matcher resourceMatcher `json:"matcher"`
	} `json:"notMatcher"`
	GroupKind *struct {
		Group string `json:"apiGroup"`
		Kind  string `json:"kind"`
	} `json:"apiGroupKindMatcher"`
	VersionKind *struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	} `json:"apiVersionKindMatcher"`
	Named *struct {
		Kind      string `json:"kind"`
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"kindNamespaceNameMatcher"`
	HasAnnotation *struct {
		Keys []string `json:"keys"`
	} `json:"hasAnnotationMatcher"`
	HasNamespace *struct {
		Names []string `json:"names"`
	} `json:"hasNamespaceMatcher"`
	EmptyField *struct {
		// Path has names, {index: N} and {allIndexes: true}.
		Path []any `json:"path"`
	} `json:"emptyFieldMatcher"`
	CustomResource *struct{} `json:"customResourceMatcher"`
}

type matcherList struct {
	Matchers []resourceMatcher `json:"matchers"`
}

// kappBuiltInGroups, less ".k8s.io", are those that kapp does not take for custom.
var kappBuiltInGroups = []string{
	"", "apps", "autoscaling", "batch", "extensions", "policy", "admissionregistration", "apiextensions", "apiregistration",
	"authentication", "authorization", "certificates", "coordination", "discovery", "events", "flowcontrol.apiserver",
	"internal.apiserver", "metrics", "migration", "networking", "node", "rbac.authorization", "scheduling", "storage",
}

func matchesAny(matchers []resourceMatcher, object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(matchers, func(m resourceMatcher) bool { return m.matches(object) })
}

func (m resourceMatcher) matches(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	switch {
	case m.Any != nil:
		return matchesAny(m.Any.Matchers, object)
	case m.And != nil:
		return !slices.ContainsFunc(m.And.Matchers, func(m resourceMatcher) bool { return !m.matches(object) })
	case m.Not != nil:
		return !m.Not.Matcher.matches(object)
	case m.GroupKind != nil:
		return m.GroupKind.Group == kind.Group && m.GroupKind.Kind == kind.Kind
	case m.VersionKind != nil:
		return m.VersionKind.APIVersion == object.GetAPIVersion() && m.VersionKind.Kind == kind.Kind
	case m.Named != nil:
		return m.Named.Kind == kind.Kind && m.Named.Namespace == object.GetNamespace() && m.Named.Name == object.GetName()
	case m.HasAnnotation != nil:
		annotations := object.GetAnnotations()
		return !slices.ContainsFunc(m.HasAnnotation.Keys, func(key string) bool { _, has := annotations[key]; return !has })
	case m.HasNamespace != nil:
		return object.GetNamespace() != "" && len(m.HasNamespace.Names) == 0 || slices.Contains(m.HasNamespace.Names, object.GetNamespace())
	case m.EmptyField != nil:
		return emptyAt(object.Object, m.EmptyField.Path)
	case m.CustomResource != nil:
		return !slices.Contains(kappBuiltInGroups, strings.TrimSuffix(kind.Group, ".k8s.io"))
	}
	return m.All != nil
}

func emptyAt(value any, path []any) bool {
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	if len(path) == 0 {
		return value == nil || (isMap || isList) && len(fields)+len(items) == 0
	}
	if name, ok := path[0].(string); ok {
		return emptyAt(fields[name], path[1:])
	}
	if index, ok := path[0].(map[string]any)["index"].(int64); ok {
		return index >= int64(len(items)) || emptyAt(items[index], path[1:])
	}
	return !slices.ContainsFunc(items, func(item any) bool { return !emptyAt(item, path[1:]) })
}

func validateMatchers(matchers []resourceMatcher) error {
	for _, m := range matchers {
		var err error
		switch {
		case count(m.All != nil, m.Any != nil, m.And != nil, m.Not != nil, m.GroupKind != nil, m.VersionKind != nil, m.Named != nil,
			m.HasAnnotation != nil, m.HasNamespace != nil, m.EmptyField != nil, m.CustomResource != nil) != 1:
			err = errors.New("each resource matcher needs exactly one form, such as `allMatcher: {}`")
		case m.Any != nil:
			err = validateMatchers(m.Any.Matchers)
		case m.And != nil:
			err = validateMatchers(m.And.Matchers)
		case m.Not != nil:
			err = validateMatchers([]resourceMatcher{m.Not.Matcher})
		case m.EmptyField != nil && slices.ContainsFunc(m.EmptyField.Path, isBadStep):
			err = errors.New("each step of an emptyFieldMatcher's path must be a name, {index: N} or {allIndexes: true}")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isBadStep(step any) bool {
	_, isName := step.(string)
	fields, _ := step.(map[string]any)
	index, isIndex := fields["index"].(int64)
	return !isName && (len(fields) != 1 || fields["allIndexes"] != true && (!isIndex || index < 0))
}
