package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// Switch is a kind's own way to be paused or stopped.
//
// +kubebuilder:validation:XValidation:rule="[has(self.field), has(self.annotation), has(self.label)].exists_one(x, x)",message="set exactly one of field, annotation and label"
type Switch struct {
	// field is a field that is set to a value.
	// +optional
	Field *FieldSwitch `json:"field,omitempty"`

	// annotation is an annotation that is set to a value.
	// +optional
	Annotation *KeySwitch `json:"annotation,omitempty"`

	// label is a label that is set to a value.
	// +optional
	Label *KeySwitch `json:"label,omitempty"`

	// when is a CEL condition on `object`. Where it is false, the object has no such switch. Omit it for all objects.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	When string `json:"when,omitempty"`

	// freezes are the changes that the controller does not act on while the switch is on. Omit it for all three.
	// +optional
	// +listType=set
	Freezes []Change `json:"freezes,omitempty"`

	// effect tells people what the switch does, if that is less or more than stopping the controller.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Effect string `json:"effect,omitempty"`

	// confirmed is a CEL condition on `object` that is true once the controller has acknowledged the switch.
	// Omit it if the controller gives no sign.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Confirmed string `json:"confirmed,omitempty"`

	// onDelete is what happens to an object that is deleted while the switch is on. Omitted, it is Unknown.
	// +optional
	OnDelete OnDelete `json:"onDelete,omitempty"`

	// onResume is for a controller that does not go back to work when the switch is put back. Omit it if it does.
	// +optional
	OnResume *ResumeWarning `json:"onResume,omitempty"`

	// setByOwner is a CEL condition on `object` that is true if its owner's controller sets this switch, and puts it back.
	// A pause of a tree then leaves the switch to that controller, unless the object is the root.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	SetByOwner string `json:"setByOwner,omitempty"`
}

// ResumeWarning tells people that putting a switch back is not enough.
type ResumeWarning struct {
	// when is a CEL condition on `object`, as it is with the switch put back. Omit it for all objects.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	When string `json:"when,omitempty"`

	// message says what does not happen after a resume, and what to do about it.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message"`
}

// FieldSwitch is a field, and the value that turns it on.
type FieldSwitch struct {
	// path is the field's names joined by dots, such as "spec.paused".
	// +required
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,7}$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(apiVersion|kind|metadata|status)([.]|$)')",message="must be outside metadata and status"
	Path string `json:"path"`

	// value is a boolean, a string, a number or a list.
	// +required
	Value apiextensionsv1.JSON `json:"value"`
}

// KeySwitch is an annotation or a label, and the value that turns it on.
type KeySwitch struct {
	// key is the annotation's or label's key.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// value is what Interlock writes. Omitted, it is empty.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value,omitempty"`

	// anyValue says that the controller looks only for the key, so that even "false" pauses.
	// +optional
	AnyValue bool `json:"anyValue,omitempty"`
}

// Change is something that a controller acts on.
// +kubebuilder:validation:Enum=Create;Update;Scale
type Change string

// The changes that a switch can freeze.
const (
	ChangeCreate Change = "Create"
	ChangeUpdate Change = "Update"
	ChangeScale  Change = "Scale"
)

// OnDelete is what happens to an object that is deleted while it is paused.
// +kubebuilder:validation:Enum=Waits;Orphans;Proceeds;Unknown
type OnDelete string

const (
	// OnDeleteWaits means that its finalizer stays until it is resumed.
	OnDeleteWaits OnDelete = "Waits"
	// OnDeleteOrphans means that it goes, and leaves behind what it managed.
	OnDeleteOrphans OnDelete = "Orphans"
	// OnDeleteProceeds means that it is torn down as if it were not paused.
	OnDeleteProceeds OnDelete = "Proceeds"
	// OnDeleteUnknown means that nobody has found out.
	OnDeleteUnknown OnDelete = "Unknown"
)

// Relation finds objects from one object, by CEL on `object`. An expression that reads an absent field finds none.
//
// +kubebuilder:validation:XValidation:rule="has(self.refs) ? !has(self.labels) && !has(self.kinds) && !has(self.namespaces) : has(self.labels)",message="set either refs alone, or labels with optional kinds and namespaces"
type Relation struct {
	// refs gives a list of maps with kind and name, and optionally namespace, and group or apiVersion.
	// The namespace defaults to the object's, and the group to the core group.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Refs string `json:"refs,omitempty"`

	// labels gives a map of labels, all of which a related object has. An empty map finds none.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Labels string `json:"labels,omitempty"`

	// kinds are those in which to look for the labels. Omit it for all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Kinds []KindPattern `json:"kinds,omitempty"`

	// namespaces gives a list of the namespaces in which to look for the labels, besides the object's own.
	// An empty name stands for cluster-scoped objects.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Namespaces string `json:"namespaces,omitempty"`
}
