package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LocalHook is a Hook that a namespace's admin writes for that namespace. It has none of the operator's rights:
// it can send out only what its author may read, and only to that namespace's Services or to allowed hosts.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 57",message="a LocalHook's name may have at most 57 characters"
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.status.target`
// +kubebuilder:printcolumn:name=Events,type=string,JSONPath=`.status.events`
// +kubebuilder:printcolumn:name=Order,type=integer,JSONPath=`.spec.order`
// +kubebuilder:printcolumn:name=Subscriber,type=string,JSONPath=`.status.subscriber`
// +kubebuilder:printcolumn:name=Timeout,type=string,JSONPath=`.status.timeout`
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.failurePolicy`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Window,type=string,JSONPath=`.status.window`
// +kubebuilder:printcolumn:name=Hold,type=string,priority=1,JSONPath=`.spec.hold`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type LocalHook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HookSpec `json:"spec"`
	// +optional
	Status HookStatus `json:"status,omitzero"`
}

// LocalHookList is a list of LocalHooks.
//
// +kubebuilder:object:root=true
type LocalHookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LocalHook `json:"items"`
}

// LocalRun shows a HookRun of the same name in the namespace of its object. The operator keeps it, and others may only
// append decisions, which count as if they were made on the HookRun.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=interlock
// +kubebuilder:selectablefield:JSONPath=`.spec.event`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.kind`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.namespace`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.name`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Event,type=string,JSONPath=`.spec.event`
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.object.kind`
// +kubebuilder:printcolumn:name=Object,type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Held By",type=string,JSONPath=`.status.heldBy`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Requester,type=string,priority=1,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.message`
type LocalRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HookRunSpec `json:"spec"`
	// +optional
	Status HookRunStatus `json:"status,omitzero"`
}

// LocalRunList is a list of LocalRuns.
//
// +kubebuilder:object:root=true
type LocalRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LocalRun `json:"items"`
}
