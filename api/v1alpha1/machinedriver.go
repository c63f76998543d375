package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MachineDriver is a server that creates, gets, deletes and lists the instances of InterlockMachines.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Instances,type=integer,JSONPath=`.status.instances`
// +kubebuilder:printcolumn:name=Unclaimed,type=integer,JSONPath=`.status.unclaimedCount`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type MachineDriver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec MachineDriverSpec `json:"spec"`
	// +optional
	Status MachineDriverStatus `json:"status,omitzero"`
}

// MachineDriverSpec says where the driver is, and who may use it.
type MachineDriverSpec struct {
	// http is the driver's server.
	// +required
	HTTP HTTPSubscriber `json:"http"`

	// namespaces are those whose machines may use the driver. "*" stands for all.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	Namespaces []string `json:"namespaces"`

	// adoptNamespaces are those whose machines may also take, and so delete, an instance that was not made for them.
	// "*" stands for all. Omit it for none.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	AdoptNamespaces []string `json:"adoptNamespaces,omitempty"`

	// pollInterval is how often the driver is asked for its instances, and so how soon one that vanishes is noticed.
	// +optional
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('1h')",message="must be a duration from 1s to 1h, such as 30s or 5m"
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
}

// MachineDriverStatus says whether the driver answers, and what it has.
type MachineDriverStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has one entry, Ready: True while the driver answers.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// instances counts all that the driver has.
	// +optional
	Instances int32 `json:"instances"`

	// unclaimedCount counts the instances that no machine claims. They are never deleted.
	// +optional
	UnclaimedCount int32 `json:"unclaimedCount"`

	// unclaimed has the providerIDs of the first hundred of those.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Unclaimed []string `json:"unclaimed,omitempty"`
}

// MachineDriverList is a list of MachineDrivers.
//
// +kubebuilder:object:root=true
type MachineDriverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineDriver `json:"items"`
}
