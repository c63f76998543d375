package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube/manifest"
)

const (
	kappGroup       = "kapp.k14s.io"
	kappConfigLabel = "kapp.k14s.io/config"
)

// kappOtherFields are the parts of a Config that have no bearing on waiting. Any other field is a misspelling.
var kappOtherFields = []string{
	"apiVersion", "kind", "metadata", "minimumRequiredVersion", "additionalLabels", "preflightRules",
	"rebaseRules", "ownershipLabelRules", "labelScopingRules", "templateRules", "changeGroupBindings", "changeRuleBindings",
	"diffMaskRules", "diffAgainstLastAppliedFieldExclusionRules", "diffAgainstExistingFieldExclusionRules",
}

// KappRule is an entry of a kapp Config's waitRules.
type KappRule struct {
	ResourceMatchers           []resourceMatcher `json:"resourceMatchers"`
	SupportsObservedGeneration bool              `json:"supportsObservedGeneration"`
	ConditionMatchers          []KappCondition   `json:"conditionMatchers"`
	YTT                        *struct {
		FuncContractV1 struct {
			Source string `json:"resource.star"`
		} `json:"funcContractV1"`
	} `json:"ytt"`
}

// KappCondition says what one status of one condition means.
type KappCondition struct {
	Type                       string `json:"type"`
	Status                     string `json:"status"`
	Success                    bool   `json:"success"`
	Failure                    bool   `json:"failure"`
	SupportsObservedGeneration bool   `json:"supportsObservedGeneration"`
	// UnblockChanges keeps waiting, but lets kapp start later changes. We have none to start.
	UnblockChanges bool   `json:"unblockChanges"`
	Timeout        string `json:"timeout"`
}

func (r *KappRule) covers(object *unstructured.Unstructured) bool {
	return matchesAny(r.ResourceMatchers, object)
}

func fromKappConfigMap(object *unstructured.Unstructured) ([]*Profile, error) {
	const key = "config.yml"
	content, found, _ := unstructured.NestedString(object.Object, "data", key)
	if !found {
		return nil, fmt.Errorf("it has the label %s, so it needs data[%q]", kappConfigLabel, key)
	}
	configs, err := manifest.Read(key, strings.NewReader(content))
	if err != nil {
		return nil, err
	}
	if len(configs) != 1 {
		return nil, fmt.Errorf("%s must hold one kapp Config", key)
	}
	return fromKappConfig(configs[0])
}

func fromKappConfig(object *unstructured.Unstructured) ([]*Profile, error) {
	if object.GetAPIVersion() != kappGroup+"/v1alpha1" || object.GetKind() != "Config" {
		return nil, fmt.Errorf("a kapp Config has apiVersion %s/v1alpha1 and kind Config", kappGroup)
	}
	fields := maps.Clone(object.Object)
	maps.DeleteFunc(fields, func(field string, _ any) bool { return slices.Contains(kappOtherFields, field) })
	var config struct {
		WaitRules []KappRule `json:"waitRules"`
	}
	if err := decodeStrictly(fields, &config); err != nil {
		return nil, err
	}
	profiles := make([]*Profile, len(config.WaitRules))
	for i, rule := range config.WaitRules {
		profiles[i] = &Profile{Name: fmt.Sprintf("waitRules[%d]", i), Kapp: &rule}
		if err := rule.validate(); err != nil {
			return nil, fmt.Errorf("%s: %w", profiles[i].Name, err)
		}
	}
	return profiles, nil
}

func (r *KappRule) validate() error {
	switch {
	case slices.ContainsFunc(r.ConditionMatchers, func(c KappCondition) bool { return c.Timeout != "" }):
		return errors.New("a condition matcher's timeout cannot be honoured, since a verdict does not depend on the clock; remove it, and use --timeout")
	case slices.ContainsFunc(r.ConditionMatchers, func(c KappCondition) bool { return c.Type == "" || c.Status == "" }):
		return errors.New("each condition matcher needs type and status")
	case r.YTT != nil && r.YTT.FuncContractV1.Source == "":
		return errors.New(`ytt needs funcContractV1["resource.star"]`)
	case r.YTT != nil && strings.Contains(r.YTT.FuncContractV1.Source, "currentTime"):
		return errors.New("currentTime cannot be honoured, since a verdict does not depend on the clock; remove it, and use --timeout")
	case r.YTT != nil && len(r.ConditionMatchers) > 0:
		return errors.New("its conditionMatchers would never be used, since it has ytt; remove one of the two")
	case len(r.ResourceMatchers) == 0:
		return errors.New("it has no resourceMatchers, so it would never be used; for every object, add `allMatcher: {}`")
	}
	return validateMatchers(r.ResourceMatchers)
}
