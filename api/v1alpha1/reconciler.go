package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Reconciler says how another kind is reconciled. Creating it starts a controller, and deleting it stops that one alone.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="a Reconciler's name may have at most 63 characters"
// +kubebuilder:printcolumn:name=Parent,type=string,JSONPath=`.spec.parent.kind`
// +kubebuilder:printcolumn:name=Children,type=string,JSONPath=`.status.children`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Reconciler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec ReconcilerSpec `json:"spec"`
	// +optional
	Status ReconcilerStatus `json:"status,omitzero"`
}

// ReconcilerSpec names the kinds, and the function from a parent to its children.
type ReconcilerSpec struct {
	// parent is the kind to reconcile: a custom resource with a status subresource. It need not exist yet.
	// +required
	Parent KindReference `json:"parent"`

	// children are the kinds that a parent may own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Children []ChildKind `json:"children,omitempty"`

	// sync gives a parent's status, and all of its children. In Starlark it is the function sync(parent, children).
	// +required
	Sync Function `json:"sync"`

	// finalize is called instead of sync while a parent is being deleted, until it answers finalized: true.
	// In Starlark it is the function finalize(parent, children). Omit it to leave the children to the garbage collector.
	// +optional
	Finalize *Function `json:"finalize,omitempty"`

	// resyncPeriod repeats sync for every parent. Omit it to call sync only when a parent or a child changes.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 90s, 30m or 2h"
	ResyncPeriod *metav1.Duration `json:"resyncPeriod,omitempty"`
}

// KindReference names one kind.
type KindReference struct {
	// group is the kind's API group, without a version, such as "apps". Omit it for the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == '' || (self != 'v1' && !format.dns1123Subdomain().validate(self).hasValue())",message="must be an API group without a version, such as apps; omit it for the core group"
	Group string `json:"group,omitempty"`

	// version is the one that sync reads and writes. Omit it for the one that the cluster prefers.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Version string `json:"version,omitempty"`

	// kind is spelled as in a manifest, such as "Deployment".
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind"`
}

// ChildKind is a kind that a parent may own.
type ChildKind struct {
	KindReference `json:",inline"`

	// update is what happens to a child that differs from what sync wants. Omitted, it is InPlaceOrRecreate for
	// ConfigMaps, Secrets, role bindings, and priority, runtime, ingress and storage classes, and InPlace for other kinds.
	// +optional
	Update ChildUpdate `json:"update,omitempty"`
}

// ChildUpdate is a way to make a child what it should be.
// +kubebuilder:validation:Enum=InPlace;InPlaceOrRecreate;Recreate;OnDelete
type ChildUpdate string

const (
	// UpdateInPlace changes the child, and never deletes it.
	UpdateInPlace ChildUpdate = "InPlace"
	// UpdateInPlaceOrRecreate changes the child, or deletes it and makes it again if an immutable field differs.
	UpdateInPlaceOrRecreate ChildUpdate = "InPlaceOrRecreate"
	// UpdateRecreate deletes the child and makes it again, for kinds such as Pod and Job that can hardly change.
	UpdateRecreate ChildUpdate = "Recreate"
	// UpdateOnDelete leaves the child as it is until someone deletes it.
	UpdateOnDelete ChildUpdate = "OnDelete"
)

// Function is a script, or a server.
//
// +kubebuilder:validation:XValidation:rule="has(self.starlark) != has(self.http)",message="set exactly one of starlark and http"
type Function struct {
	// starlark defines the function, which returns a dict with status and children.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Starlark string `json:"starlark,omitempty"`

	// http is a server that speaks the format of Metacontroller's CompositeController, and answers 200.
	// +optional
	HTTP *HTTPSubscriber `json:"http,omitempty"`
}

// ReconcilerStatus says whether the controller runs.
type ReconcilerStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has one entry, Ready: True while the controller runs.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// parent is the kind that this Reconciler has taken on, and whose objects may have its finalizer.
	// +optional
	Parent *TargetResource `json:"parent,omitempty"`

	// childKinds are those that it has last run with, and whose objects a paused parent may hold.
	// +optional
	// +listType=atomic
	ChildKinds []metav1.GroupKind `json:"childKinds,omitempty"`

	// children is spec.children on one line, for display.
	// +optional
	Children string `json:"children,omitempty"`
}

// ReconcilerList is a list of Reconcilers.
//
// +kubebuilder:object:root=true
type ReconcilerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Reconciler `json:"items"`
}
