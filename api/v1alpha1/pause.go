package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Pause keeps objects paused, with all that hangs from them, each through its own controller's switch.
// It puts the switches back when it is deleted or expires, or a target stops matching.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name=Targets,type=integer,JSONPath=`.status.targets.count`
// +kubebuilder:printcolumn:name=Confirmed,type=integer,JSONPath=`.status.confirmed.count`
// +kubebuilder:printcolumn:name=Set,type=integer,JSONPath=`.status.set.count`
// +kubebuilder:printcolumn:name=Unsupported,type=integer,JSONPath=`.status.unsupported.count`
// +kubebuilder:printcolumn:name=Failed,type=integer,JSONPath=`.status.failed.count`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Expires,type=string,priority=1,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Pause struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec PauseSpec `json:"spec"`
	// +optional
	Status PauseStatus `json:"status,omitzero"`
}

// PauseSpec says what to hold, and until when.
type PauseSpec struct {
	// target selects the roots of the trees. An error in its `when` changes nothing for that object.
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.group) || !(self.group in ['interlock.dev', 'admissionregistration.k8s.io'])",message="Interlock's own kinds and admission configuration are never held"
	// +kubebuilder:validation:XValidation:rule="has(self.kind) && !has(self.kinds)",message="set kind; a Pause does not take kinds"
	// +kubebuilder:validation:XValidation:rule="!has(self.kind) || self.kind != 'Secret' || has(self.group) && self.group != ''",message="Secrets are never watched, so they cannot be a target"
	Target Target `json:"target"`

	// scope says what is paused: the targets and their descendants, the targets alone, or the descendants alone.
	// +optional
	// +kubebuilder:default=Tree
	Scope PauseScope `json:"scope,omitempty"`

	// kinds are the only ones to hold. The trees are still followed through other kinds. Omit it for all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Kinds []KindPattern `json:"kinds,omitempty"`

	// crossNamespace follows the children that a namespaced object names outside its namespace.
	// Whoever may write such an object can then have anything paused.
	// +optional
	CrossNamespace bool `json:"crossNamespace,omitempty"`

	// blockMove keeps the annotation clusterctl.cluster.x-k8s.io/block-move on each object that target selects
	// apart from `when`, until its descendants are held.
	// +optional
	BlockMove bool `json:"blockMove,omitempty"`

	// expiresAt is when to let go, such as "2027-01-02T08:00:00Z". The Pause itself stays.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self > timestamp('1970-01-01T00:00:00Z')",message="must be a time such as 2027-01-02T08:00:00Z"
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// reason is written on each held object, for whoever finds it paused.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// PauseScope is the part of each tree that is held.
// +kubebuilder:validation:Enum=Tree;Self;Descendants
type PauseScope string

const (
	// ScopeTree is the targets and all that hangs from them.
	ScopeTree PauseScope = "Tree"
	// ScopeSelf is the targets, without their descendants.
	ScopeSelf PauseScope = "Self"
	// ScopeDescendants leaves the targets themselves alone.
	ScopeDescendants PauseScope = "Descendants"
)

// Includes reports whether the scope has the objects at depth, where a target is at 0. The empty scope is Tree.
func (s PauseScope) Includes(depth int) bool {
	if depth == 0 {
		return s != ScopeDescendants
	}
	return s != ScopeSelf
}

// PauseStatus is what the operator last saw.
type PauseStatus struct {
	// observedGeneration is the generation that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has one entry, Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// targets are the objects that target selects now.
	// +optional
	Targets Tally `json:"targets"`

	// confirmed are the objects whose switch is on, and whose controller has acknowledged that.
	// +optional
	Confirmed Tally `json:"confirmed"`

	// set are the objects whose switch is on, with no acknowledgement.
	// +optional
	Set Tally `json:"set"`

	// unsupported are the objects that have no switch that Interlock knows or may use.
	// +optional
	Unsupported Tally `json:"unsupported"`

	// failed are the objects that could not be held, kept held, or let go.
	// +optional
	Failed Tally `json:"failed"`

	// unsearched are the places where descendants may have been missed: kinds that the operator cannot watch,
	// and objects whose children it did not follow.
	// +optional
	Unsearched Tally `json:"unsearched"`

	// resumeWarnings are the objects whose controller may not have gone back to work when the Pause resumed them,
	// each with what to do. They stay until a later resume has warnings of its own.
	// +optional
	ResumeWarnings Tally `json:"resumeWarnings,omitzero"`

	// heldKinds are the kinds of the held objects and of those above them, as Kind.group. Each is recorded before
	// the first write to it, so that the Pause knows where to let go.
	// +optional
	// +listType=set
	HeldKinds []string `json:"heldKinds,omitempty"`
}

// Tally counts things, and names the first of them.
type Tally struct {
	// count includes those that items leaves out.
	// +required
	Count int32 `json:"count"`

	// items are the first 20.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Items []TallyItem `json:"items,omitempty"`
}

// TallyItem is one thing in a Tally.
type TallyItem struct {
	// name is for people, such as "Deployment shop/web".
	// +required
	Name string `json:"name"`

	// message is what else there is to know of it.
	// +optional
	Message string `json:"message,omitempty"`
}

// PauseList is a list of Pauses.
//
// +kubebuilder:object:root=true
type PauseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Pause `json:"items"`
}
