package claim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// Someone may turn a switch on while a claim has it on already. That changes no value, so an update or a patch leaves
// no trace. An apply does: server-side in managedFields, and client-side in kubectl's last applied configuration.

const clientSideApply = "kubectl-client-side-apply"

// appliers names those whose applied configuration has the switch: server-side with any value, or client-side and on.
// One that also has the record was copied from the claimed object, and says nothing of what its author wants.
func (s *ClaimedSwitch) appliers(object *unstructured.Unstructured) []string {
	copiers := managersBy(object, recordPath, metav1.ManagedFieldsOperationApply)
	names := slices.DeleteFunc(managersBy(object, s.Path, metav1.ManagedFieldsOperationApply), func(name string) bool { return slices.Contains(copiers, name) })
	var applied map[string]any
	content, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if json.Unmarshal([]byte(content), &applied) == nil && s.On(applied) {
		if _, copied, _ := unstructured.NestedFieldNoCopy(applied, recordPath...); !copied {
			names = append(names, clientSideApply)
		}
	}
	return names
}

// appliedOn returns who has applied the switch as on since a claim turned it on, or nil.
func (s *ClaimedSwitch) appliedOn(object *unstructured.Unstructured) *Override {
	if s.WasOn() {
		return nil
	}
	// A server-side apply shares the field with us only if it has our value.
	shared := slices.Contains(managers(object, s.Path), FieldManager)
	names := slices.DeleteFunc(s.appliers(object), func(name string) bool {
		isNew := s.Appliers != nil && !slices.Contains(s.Appliers, name)
		return !isNew && (!shared || name == clientSideApply)
	})
	if len(names) == 0 {
		return nil
	}
	return &Override{s.Setting, s.Read(object.Object), names}
}
