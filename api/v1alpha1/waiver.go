package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxWaiver is the longest that a Waiver can last.
const MaxWaiver = 24 * time.Hour

// Waiver passes one Hook in its namespace, until it expires or is deleted. Creating it takes the verb bypass on that Hook.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=interlock
// +kubebuilder:printcolumn:name=Hook,type=string,JSONPath=`.spec.hook`
// +kubebuilder:printcolumn:name=To,type=string,JSONPath=`.spec.to`
// +kubebuilder:printcolumn:name="Granted By",type=string,JSONPath=`.status.grantedBy`
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`
type Waiver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a Waiver cannot be changed; delete it, and grant another"
	Spec WaiverSpec `json:"spec"`
	// +optional
	Status WaiverStatus `json:"status,omitzero"`
}

// WaiverSpec says which Hook is passed, for whom, for how long and why.
type WaiverSpec struct {
	// hook is the Hook's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Hook string `json:"hook"`

	// local is true if hook is a LocalHook of this namespace.
	// +optional
	Local bool `json:"local,omitempty"`

	// duration is how long the Waiver lasts, from its creation: 1s to 24h.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 30m or 2h"
	Duration metav1.Duration `json:"duration"`

	// reason is announced and recorded.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason"`

	// to is the one user whose requests pass. Omit it for all.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	To string `json:"to,omitempty"`
}

// WaiverStatus is set by the operator as the Waiver is created.
type WaiverStatus struct {
	// grantedBy is the user who created it.
	// +optional
	GrantedBy string `json:"grantedBy,omitempty"`

	// expiresAt is when it stops passing requests. It is deleted soon after.
	// +optional
	ExpiresAt metav1.Time `json:"expiresAt,omitzero"`

	// signature proves that the operator has checked that user's rights. Without it the Waiver passes nothing.
	// +optional
	Signature string `json:"signature,omitempty"`
}

// WaiverList is a list of Waivers.
//
// +kubebuilder:object:root=true
type WaiverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Waiver `json:"items"`
}

// RunWaiver is a Waiver, as a run records it.
type RunWaiver struct {
	// +required
	Name string `json:"name"`
	// +required
	GrantedBy string `json:"grantedBy"`
	// +optional
	To string `json:"to,omitempty"`
	// +required
	Reason string `json:"reason"`
	// +required
	ExpiresAt metav1.Time `json:"expiresAt"`
}
