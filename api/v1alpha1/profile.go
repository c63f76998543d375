package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Profile teaches Interlock about kinds. Each section is optional, and is looked up on its own.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Kinds,type=string,JSONPath=`.status.kinds`
// +kubebuilder:printcolumn:name=Report,type=string,JSONPath=`.spec.report`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Profile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec ProfileSpec `json:"spec"`
	// +optional
	Status ProfileStatus `json:"status,omitzero"`
}

// ProfileSpec says which kinds the Profile is about, and what there is to know of them.
type ProfileSpec struct {
	// kinds are the kinds that the Profile covers. They need not exist yet.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Kinds []KindPattern `json:"kinds"`

	// ready says how an object shows that it is done.
	// +optional
	Ready *ReadyRule `json:"ready,omitempty"`

	// report has the operator publish verdicts in the objects' annotations, for other tools.
	// +optional
	Report Report `json:"report,omitempty"`

	// pause is the switch that stops the kind's controller, and leaves its workloads running.
	// +optional
	Pause *Switch `json:"pause,omitempty"`

	// stop is a switch that stops workloads or traffic. It is used only on request.
	// +optional
	Stop *Switch `json:"stop,omitempty"`

	// children finds what hangs from an object, beyond ownerReferences.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Children []Relation `json:"children,omitempty"`

	// references finds what an object needs but does not own. A move copies those along.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	References []Relation `json:"references,omitempty"`

	// move says which objects `interlock move` must refuse.
	// +optional
	Move *MoveRule `json:"move,omitempty"`

	// release says how the kind's controller applies releases. The Profile must name its kinds in full.
	// +optional
	Release *ReleaseRule `json:"release,omitempty"`

	// points are the moments at which the kind's controller waits for hook annotations of its own to go.
	// Hooks name them as events.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.annotationPrefix == b.annotationPrefix))",message="each point needs an annotationPrefix of its own"
	Points []Point `json:"points,omitempty"`
}

// MoveRule refuses objects that a move would harm, such as those whose controller tears down on the delete event,
// paused or not.
type MoveRule struct {
	// refuseWhen is a CEL condition on `object`. Where it is true, or cannot be evaluated, the move is refused.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	RefuseWhen string `json:"refuseWhen"`

	// message says why, and what to do instead.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message,omitempty"`
}

// Point is a moment at which a controller waits while its object has an annotation with a certain prefix.
type Point struct {
	// name is the event's, such as PreDrain.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(Before|After|Finalize$)')",message="must not be Finalize, or begin with Before or After"
	Name string `json:"name"`

	// annotationPrefix is the part of the annotation's key before the slash.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	AnnotationPrefix string `json:"annotationPrefix"`

	// reached is a CEL condition on `object` that is true while the controller waits there.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Reached string `json:"reached"`
}

// KindPattern matches kinds by group and name, or by category.
//
// +kubebuilder:validation:XValidation:rule="has(self.kind) != has(self.category)",message="set exactly one of kind and category"
// +kubebuilder:validation:XValidation:rule="!has(self.group) || self.group != 'v1'",message="group takes no version; omit it for the core group"
type KindPattern struct {
	// group is an API group without a version, "*" for all, or "*.example.com" for those below a domain.
	// Omitted, it is the core group; beside category, it is any group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`
	Group string `json:"group,omitempty"`

	// kind is spelled as in a manifest, or is "*" for all kinds of the group.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[A-Za-z][-A-Za-z0-9]*)$`
	Kind string `json:"kind,omitempty"`

	// category matches the kinds that `kubectl get CATEGORY` lists.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Category string `json:"category,omitempty"`
}

// ReadyRule gives an object's verdict. Under every form, stale status and a field that is not there yet are Progressing.
//
// +kubebuilder:validation:XValidation:rule="[has(self.cel), has(self.waitFor), has(self.starlark), has(self.lua)].exists_one(x, x)",message="set exactly one of cel, waitFor, starlark and lua"
// +kubebuilder:validation:XValidation:rule="!has(self.failOn) || has(self.waitFor)",message="failOn goes with waitFor"
type ReadyRule struct {
	// cel judges by CEL expressions on `object`.
	// +optional
	CEL *CELRule `json:"cel,omitempty"`

	// waitFor makes the object Ready when all of these fields match.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	WaitFor []FieldMatch `json:"waitFor,omitempty"`

	// failOn makes the object Failed when any of these fields matches.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	FailOn []FieldMatch `json:"failOn,omitempty"`

	// starlark defines is_done(resource) or is_done(resource, associated), which returns a dict with done,
	// successful and message. associated are the object's descendants, without Secrets.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Starlark string `json:"starlark,omitempty"`

	// lua is a health script as for Argo CD. It reads `obj`, and returns a table with status and message.
	// Healthy is Ready. Degraded is Failed, but a wait goes on.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Lua string `json:"lua,omitempty"`
}

// CELRule has a condition for each state. They are tried in the order of the fields, and the first that is true
// decides. If none is, the object is Progressing.
type CELRule struct {
	// suspended is true while the object is paused on purpose.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Suspended string `json:"suspended,omitempty"`

	// progressing is true while neither failed nor ready can be trusted.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Progressing string `json:"progressing,omitempty"`

	// failed is true if the object will not become ready unless someone acts. It ends a wait.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Failed string `json:"failed,omitempty"`

	// failing is true while the object has an error that its controller may still overcome.
	// The state is Failed, but a wait goes on.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Failing string `json:"failing,omitempty"`

	// ready is true when the object is done.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Ready string `json:"ready"`

	// message gives the text to show. Without it, or if it gives none, the fields that were read are shown.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`
}

// FieldMatch compares a field with a value, as text.
type FieldMatch struct {
	// fieldQuery is a JSONPath (RFC 9535), such as "$.status.conditions[?(@.type=='Ready')].status".
	// If it finds several values, waitFor needs all to match, and failOn any.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	FieldQuery string `json:"fieldQuery"`

	// fieldValue is the text to compare with, case included. Omit it to match any value.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	FieldValue *string `json:"fieldValue,omitempty"`
}

// Report says which objects have their verdict published.
// +kubebuilder:validation:Enum=Annotated;All
type Report string

const (
	// ReportAnnotated covers the objects that carry a rule annotation, or kapp's minimum-replicas annotation.
	ReportAnnotated Report = "Annotated"
	// ReportAll covers every object of the Profile's kinds.
	ReportAll Report = "All"
)

// ProfileStatus says whether the Profile is in effect.
type ProfileStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has one entry, Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// kinds is spec.kinds on one line, for display.
	// +optional
	Kinds string `json:"kinds,omitempty"`
}

// ProfileList is a list of Profiles.
//
// +kubebuilder:object:root=true
type ProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Profile `json:"items"`
}
