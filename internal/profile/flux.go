package profile

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
)

const fluxRulesField = "healthCheckExprs"

// FluxRule is an entry of Flux's spec.healthCheckExprs. Its expressions see the object's top-level fields as variables.
type FluxRule struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	InProgress string `json:"inProgress"`
	Failed     string `json:"failed"`
	Current    string `json:"current"`
}

func fromFlux(object *unstructured.Unstructured) ([]*Profile, error) {
	spec, _ := object.Object["spec"].(map[string]any)
	for field := range spec {
		if field != fluxRulesField && strings.HasPrefix(strings.ToLower(field), "healthchecke") {
			return nil, fmt.Errorf("unknown field %q; did you mean %s?", "spec."+field, fluxRulesField)
		}
	}
	var rules struct {
		Entries []FluxRule `json:"healthCheckExprs"`
	}
	if err := decodeStrictly(map[string]any{fluxRulesField: spec[fluxRulesField]}, &rules); err != nil {
		return nil, err
	}
	var profiles []*Profile
	seen := sets.New[v1alpha1.KindPattern]()
	for i, rule := range rules.Entries {
		name := fmt.Sprintf("%s[%d]", fluxRulesField, i)
		version, err := schema.ParseGroupVersion(rule.APIVersion)
		pattern := v1alpha1.KindPattern{Group: version.Group, Kind: cmp.Or(rule.Kind, "*")}
		switch {
		case err != nil || version.Version == "" || strings.Contains(version.Version, "."):
			return nil, fmt.Errorf("%s needs an apiVersion such as example.com/v1", name)
		case rule.Current == "":
			return nil, fmt.Errorf("%s needs current", name)
		case seen.Has(pattern):
			return nil, fmt.Errorf("%s covers the same kind as an entry before it; remove one", name)
		}
		seen.Insert(pattern)
		if err := validateKinds(name, []v1alpha1.KindPattern{pattern}); err != nil {
			return nil, fmt.Errorf("%s needs an apiVersion and a kind as in a manifest, not %q and %q", name, rule.APIVersion, rule.Kind)
		}
		profiles = append(profiles, &Profile{
			Name: name + " of " + object.GetName(), Flux: &rule,
			Spec: v1alpha1.ProfileSpec{Kinds: []v1alpha1.KindPattern{pattern}},
		})
	}
	return profiles, nil
}
