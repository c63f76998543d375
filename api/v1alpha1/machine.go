package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// InterlockMachine is one instance of a MachineDriver, and the Node that runs on it.
// It works alone, and as a Cluster API infrastructure machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=interlock;cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name=Driver,type=string,JSONPath=`.spec.driver`
// +kubebuilder:printcolumn:name=ProviderID,type=string,JSONPath=`.spec.providerID`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type InterlockMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec InterlockMachineSpec `json:"spec"`
	// +optional
	Status InterlockMachineStatus `json:"status,omitzero"`
}

// InterlockMachineSpec says which instance a machine is, or how to make one.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.providerID) || has(self.providerID)",message="providerID cannot be removed, since it is the only link to the instance"
type InterlockMachineSpec struct {
	// driver is the name of a MachineDriver that allows this namespace. It cannot be changed.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="driver cannot be changed; make another machine"
	Driver string `json:"driver"`

	// providerID ties this machine to its instance and its Node, and must equal the Node's spec.providerID byte for byte.
	// The controller sets it once the instance exists, and changes it if it replaces the instance. Set it yourself,
	// beforehand, to adopt an instance. Read it once status.initialization.provisioned is true: until then it is empty,
	// or a claim that has not been checked. It is in spec so that it survives a move or a restore.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`

	// parameters go to the driver when it creates the instance. Its documentation says which there are.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`

	// bootstrapSecretName is a Secret in this namespace whose key "value" the instance gets as its user data.
	// Under Cluster API it is ignored, and the Machine's bootstrap data is used.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	BootstrapSecretName string `json:"bootstrapSecretName,omitempty"`

	// recreatePolicy says what happens when the instance vanishes. Omitted, it is Never.
	// Under Cluster API, which never links another Node, it is always Never.
	// +optional
	RecreatePolicy RecreatePolicy `json:"recreatePolicy,omitempty"`
}

// RecreatePolicy is what happens to a machine whose instance has vanished.
// +kubebuilder:validation:Enum=Never;Always
type RecreatePolicy string

const (
	// RecreateNever reports it.
	RecreateNever RecreatePolicy = "Never"
	// RecreateAlways makes another instance. The providerID and the Node follow.
	RecreateAlways RecreatePolicy = "Always"
)

// InterlockMachineStatus can all be rebuilt from the spec and the driver.
type InterlockMachineStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready and Paused, and Conflict while another machine claims the same providerID.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// initialization is as Cluster API's contract has it.
	// +optional
	Initialization MachineInitialization `json:"initialization,omitzero"`

	// providerID is the last spec.providerID that was found to be this machine's instance.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`

	// addresses are those that the driver knows of.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Addresses []MachineAddress `json:"addresses,omitempty"`

	// nodeName is the Node that has the same providerID.
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// MachineInitialization says whether a machine has had its instance.
type MachineInitialization struct {
	// provisioned is true once spec.providerID is known to be this machine's instance.
	// +optional
	Provisioned *bool `json:"provisioned,omitempty"`
}

// MachineAddress is a way to reach an instance.
type MachineAddress struct {
	// +required
	// +kubebuilder:validation:Enum=Hostname;ExternalIP;InternalIP;ExternalDNS;InternalDNS
	Type string `json:"type"`
	// +required
	// +kubebuilder:validation:MaxLength=256
	Address string `json:"address"`
}

// InterlockMachineList is a list of InterlockMachines.
//
// +kubebuilder:object:root=true
type InterlockMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []InterlockMachine `json:"items"`
}

// InterlockMachineTemplate is what Cluster API clones for each Machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=interlock;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
type InterlockMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec InterlockMachineTemplateSpec `json:"spec"`
	// +optional
	Status InterlockMachineTemplateStatus `json:"status,omitzero"`
}

// InterlockMachineTemplateStatus is what the driver says of a machine that does not exist yet.
// The cluster autoscaler needs it to scale a MachineDeployment up from zero.
type InterlockMachineTemplateStatus struct {
	// observedGeneration is the generation that the driver was last asked about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// capacity is what the machine's Node will have, such as cpu and memory.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// +optional
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
	// message says why the capacity is missing, or could not be checked.
	// +optional
	Message string `json:"message,omitempty"`
}

// NodeInfo has the platform of a machine's Node.
type NodeInfo struct {
	// architecture is as in the label kubernetes.io/arch.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// operatingSystem is as in the label kubernetes.io/os.
	// +optional
	OperatingSystem string `json:"operatingSystem,omitempty"`
}

// InterlockMachineTemplateSpec has the machine to clone.
type InterlockMachineTemplateSpec struct {
	// +required
	Template MachineTemplate `json:"template"`
}

// MachineTemplate is an InterlockMachine that has no instance.
type MachineTemplate struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.providerID)",message="a template cannot have a providerID, since all its machines would claim one instance"
	Spec InterlockMachineSpec `json:"spec"`
}

// TemplateMetadata is what each clone gets.
type TemplateMetadata struct {
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// InterlockMachineTemplateList is a list of InterlockMachineTemplates.
//
// +kubebuilder:object:root=true
type InterlockMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []InterlockMachineTemplate `json:"items"`
}
