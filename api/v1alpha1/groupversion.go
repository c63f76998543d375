// Package v1alpha1 holds the kinds of the interlock.dev API group.
//
// +kubebuilder:object:generate=true
// +groupName=interlock.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "interlock.dev", Version: "v1alpha1"}

// ConditionReady is True once an object is really in effect. Otherwise its message gives the cause and the cure.
const ConditionReady = "Ready"

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Hook{}, &HookList{},
		&HookRun{}, &HookRunList{},
		&InterlockMachine{}, &InterlockMachineList{},
		&InterlockMachineTemplate{}, &InterlockMachineTemplateList{},
		&LocalHook{}, &LocalHookList{},
		&LocalRun{}, &LocalRunList{},
		&MachineDriver{}, &MachineDriverList{},
		&Pause{}, &PauseList{},
		&Profile{}, &ProfileList{},
		&Reconciler{}, &ReconcilerList{},
		&Waiver{}, &WaiverList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
