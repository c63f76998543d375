package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Target selects objects of one kind, or for a Hook of several. An object must meet every field that is set.
type Target struct {
	// group is the kind's API group, without a version, such as "apps". Omit it for the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == '' || (self != 'v1' && !format.dns1123Subdomain().validate(self).hasValue())",message="must be an API group without a version, such as apps; omit it for the core group"
	Group string `json:"group,omitempty"`

	// kind is spelled as in a manifest, such as "Deployment". The cluster need not serve it yet.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind,omitempty"`

	// kinds takes the place of group and kind, in a Hook or LocalHook. A wildcard matches only namespaced kinds, and
	// leaves out what Kubernetes writes itself.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(k.category))",message="a Hook cannot select by category; name the kinds, or use a wildcard"
	Kinds []KindPattern `json:"kinds,omitempty"`

	// namespace selects the objects of one namespace. Omit it for all.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// name selects the objects of exactly this name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// selector selects objects by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// namespaceSelector selects objects by the labels of their namespace.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// when is a CEL condition on `object`, the whole target. Hooks also see `oldObject` and
	// `request`, and count an error as a match.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	When string `json:"when,omitempty"`
}
