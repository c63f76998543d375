package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Per says what shares one run.
// +kubebuilder:validation:Enum=Object;Release
type Per string

// The values of per.
const (
	PerObject  Per = "Object"
	PerRelease Per = "Release"
)

// Operation is what a release does.
// +kubebuilder:validation:Enum=Install;Upgrade;Rollback;Uninstall;Apply;Delete
type Operation string

// The first four are Helm's. The others are those of an object whose Profile has a release section.
const (
	OperationInstall   Operation = "Install"
	OperationUpgrade   Operation = "Upgrade"
	OperationRollback  Operation = "Rollback"
	OperationUninstall Operation = "Uninstall"
	OperationApply     Operation = "Apply"
	OperationDelete    Operation = "Delete"
)

// RunRelease is the release that a run is for.
type RunRelease struct {
	// +required
	Operation Operation `json:"operation"`

	// revision is the number of Helm's new record, or the revision of the source that is to be applied.
	// +optional
	Revision string `json:"revision,omitempty"`

	// previousRevision is the number of the Helm record that the changes start from.
	// +optional
	PreviousRevision string `json:"previousRevision,omitempty"`

	// chart is the name and version that Helm's record gives.
	// +optional
	Chart string `json:"chart,omitempty"`

	// clusterWide is set if a pass also covers selected objects outside the run's namespace.
	// A decision then needs its verb cluster-wide.
	// +optional
	ClusterWide bool `json:"clusterWide,omitempty"`

	// unreadable says why Helm's record cannot be read. A pass then covers the record, and none of the objects.
	// +optional
	Unreadable string `json:"unreadable,omitempty"`

	// appliedBy is the object whose controller is made to try again, such as a Kustomization or a HelmRelease.
	// +optional
	AppliedBy *ObjectReference `json:"appliedBy,omitempty"`
}

// ObjectAction is what a release does to one object.
// +kubebuilder:validation:Enum=Create;Update;Delete;Hook
type ObjectAction string

// The actions. Helm creates a Hook anew, and may delete it before and after.
const (
	ObjectCreate ObjectAction = "Create"
	ObjectUpdate ObjectAction = "Update"
	ObjectDelete ObjectAction = "Delete"
	ObjectHook   ObjectAction = "Hook"
)

// ReleaseObject is an object that a release changes.
type ReleaseObject struct {
	// +optional
	Group string `json:"group,omitempty"`
	// +required
	Kind string `json:"kind"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +required
	Name string `json:"name"`
	// +required
	Action ObjectAction `json:"action"`

	// diff is a unified diff of the object's YAML. It has no values of a Secret.
	// +optional
	Diff string `json:"diff,omitempty"`

	// truncated is set if the run had no room for the whole diff.
	// +optional
	Truncated bool `json:"truncated,omitempty"`

	// digest is a fingerprint of what a GitOps controller asks for. A pass covers no other content for this object.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// ReleaseStatus is how far a release has got.
type ReleaseStatus struct {
	// begunAt is when its first write was admitted. The others pass for an hour from then.
	// +optional
	BegunAt *metav1.Time `json:"begunAt,omitempty"`

	// revision is the number of the Helm record that was admitted.
	// +optional
	Revision string `json:"revision,omitempty"`

	// digest is a fingerprint of that record's manifest and hooks.
	// +optional
	Digest string `json:"digest,omitempty"`

	// ended is true once Helm has finished. The pass then covers nothing more.
	// +optional
	Ended bool `json:"ended,omitempty"`

	// retried is true once the GitOps controller has been made to try again, so that its dry runs show the changes.
	// +optional
	Retried bool `json:"retried,omitempty"`
}

// ReleaseRule says how the controller of a kind applies releases, for Hooks with `per: Release`.
//
// +kubebuilder:validation:XValidation:rule="has(self.memberLabel) != has(self.memberAnnotation)",message="set exactly one of memberLabel and memberAnnotation"
// +kubebuilder:validation:XValidation:rule="has(self.revision) == has(self.applier) && has(self.revision) == has(self.applied)",message="set revision, applier and applied together, or none of them for a controller that runs Helm"
type ReleaseRule struct {
	// memberLabel is the key of a label that the controller puts on each object that it applies.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	MemberLabel string `json:"memberLabel,omitempty"`

	// memberAnnotation is the same for a controller that uses an annotation.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	MemberAnnotation string `json:"memberAnnotation,omitempty"`

	// owner is CEL on `member` that gives the `namespace` and `name` of the object whose release it belongs to.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Owner string `json:"owner"`

	// revision is CEL on `object` that gives the revision which is being applied. The controller must store that
	// before its first write. Omit it for a controller that runs Helm, whose records say what a release is.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Revision string `json:"revision,omitempty"`

	// generation is CEL on `object` that gives a value which changes with its spec, for a kind whose metadata.generation
	// also counts writes of its status.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Generation string `json:"generation,omitempty"`

	// applied is a CEL condition on `object` that is true once that revision has been applied in full.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Applied string `json:"applied,omitempty"`

	// applier is CEL on `object` that gives the user name under which the controller writes.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Applier string `json:"applier,omitempty"`

	// retry is the annotation that makes the controller try again.
	// +optional
	Retry *RetryAnnotation `json:"retry,omitempty"`
}

// RetryAnnotation is an annotation that a controller reacts to.
type RetryAnnotation struct {
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// value defaults to the current time.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value,omitempty"`
}
