package move

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
)

// compareProviders warns of what clusterctl would refuse. It does not refuse, since only clusterctl keeps these records:
// a provider that Helm has installed or upgraded has none, or an old one.
func (s *survey) compareProviders(ctx context.Context, here []*unstructured.Unstructured) error {
	if len(here) == 0 {
		return nil
	}
	there, err := s.target.collect(ctx, s.target.Objects.List, providerKind, "", metav1.ListOptions{})
	if isDenial(err) {
		s.plan.Warnings = append(s.plan.Warnings, fmt.Sprintf("the providers' versions are not compared: %v", err))
		return nil
	} else if err != nil {
		return err
	}
	s.plan.Warnings = append(s.plan.Warnings, providersBehind(here, there)...)
	return nil
}

// providersBehind describes each provider of here that there lacks, or has in an older version.
func providersBehind(here, there []*unstructured.Unstructured) (warnings []string) {
	for _, ours := range here {
		i := slices.IndexFunc(there, func(theirs *unstructured.Unstructured) bool {
			return stringAt(theirs, "providerName") == stringAt(ours, "providerName") && stringAt(theirs, "type") == stringAt(ours, "type")
		})
		if i < 0 {
			warnings = append(warnings, fmt.Sprintf("the target has no record of provider %s; check that it runs there, at %s or later", ours.GetName(), stringAt(ours, "version")))
			continue
		}
		needed, _ := version.ParseSemantic(stringAt(ours, "version")) // a version that cannot be read is not compared
		found, _ := version.ParseSemantic(stringAt(there[i], "version"))
		if needed != nil && found != nil && found.LessThan(needed) {
			warnings = append(warnings, fmt.Sprintf("provider %s is v%s at the target, and v%s in the source; upgrade the target's first", ours.GetName(), found, needed))
		}
	}
	return warnings
}
