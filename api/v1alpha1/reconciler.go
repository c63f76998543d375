package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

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
//
// +kubebuilder:validation:XValidation:rule="(has(self.mode) && self.mode == 'Decorator') == (has(oldSelf.mode) && oldSelf.mode == 'Decorator')",message="mode cannot be changed; delete the Reconciler and create it again"
// +kubebuilder:validation:XValidation:rule="has(self.customize) || !has(self.relatedScope)",message="relatedScope needs customize"
type ReconcilerSpec struct {
	// mode is Composite for the controller of a kind, and Decorator to add to objects that may have another controller.
	// It cannot be changed. Defaults to Composite.
	// +optional
	Mode ReconcilerMode `json:"mode,omitempty"`

	// parent is the kind to reconcile, which need not exist yet. Unless mode is Decorator, it is a custom resource with a status subresource.
	// +required
	Parent ParentKind `json:"parent"`

	// children are the kinds that a parent may own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Children []ChildKind `json:"children,omitempty"`

	// sync gives a parent's status, and all of its children. In Starlark it is the function sync(parent, children),
	// which may take related as a third parameter.
	// +required
	Sync Function `json:"sync"`

	// finalize is called instead of sync while a parent is being deleted or is no longer selected, until it answers finalized: true.
	// In Starlark it is the function finalize(parent, children). Omit it to leave the children to the garbage collector.
	// +optional
	Finalize *Function `json:"finalize,omitempty"`

	// customize names the objects that sync and finalize get as related. In Starlark it is the function customize(parent).
	// Omit it for none.
	// +optional
	Customize *Function `json:"customize,omitempty"`

	// relatedScope is where the related objects of a namespaced parent may be. Cluster lets whoever writes a parent
	// reach other namespaces, as far as customize allows. Defaults to Namespace, the parent's own.
	// +optional
	RelatedScope RelatedScope `json:"relatedScope,omitempty"`

	// metacontroller is set by `interlock convert`, for servers that rely on Metacontroller's behaviour.
	// +optional
	Metacontroller *Metacontroller `json:"metacontroller,omitempty"`

	// resyncPeriod repeats sync for every parent. Omit it to call sync only when a parent, a child or a related object changes.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 90s, 30m or 2h"
	ResyncPeriod *metav1.Duration `json:"resyncPeriod,omitempty"`
}

// ReconcilerMode says how much of a parent is the Reconciler's.
// +kubebuilder:validation:Enum=Composite;Decorator
type ReconcilerMode string

const (
	// ModeComposite owns the parent's status, and says whether it is ready.
	ModeComposite ReconcilerMode = "Composite"
	// ModeDecorator adds children, labels, annotations and fields of status to the parent.
	ModeDecorator ReconcilerMode = "Decorator"
)

// RelatedScope is where a namespaced parent's related objects may be.
// +kubebuilder:validation:Enum=Namespace;Cluster
type RelatedScope string

const (
	// RelatedInNamespace allows only the parent's namespace.
	RelatedInNamespace RelatedScope = "Namespace"
	// RelatedInCluster allows all namespaces, and cluster-scoped objects.
	RelatedInCluster RelatedScope = "Cluster"
)

// Metacontroller is the controller that a Reconciler succeeds. Its finalizers and children are taken over,
// and a server's response with no children deletes them all.
type Metacontroller struct {
	// controller is the CompositeController or DecoratorController, which servers get as controller.
	// Only its name has any other effect.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Controller runtime.RawExtension `json:"controller"`

	// generateSelector gives each child the label controller-uid, with its parent's UID.
	// +optional
	GenerateSelector bool `json:"generateSelector,omitempty"`
}

// ParentKind is a kind, and which of its objects are parents.
type ParentKind struct {
	KindReference `json:",inline"`

	// labelSelector chooses parents by their labels. Omit both selectors for all objects of the kind.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`

	// annotationSelector chooses parents by their annotations. With labelSelector, both must match.
	// +optional
	AnnotationSelector *AnnotationSelector `json:"annotationSelector,omitempty"`

	// ignoreStatusChanges spares the calls for a parent of which only the status has changed.
	// +optional
	IgnoreStatusChanges bool `json:"ignoreStatusChanges,omitempty"`
}

// AnnotationSelector is a label selector for annotations, whose values may be any text.
type AnnotationSelector struct {
	// matchAnnotations must all be present, with these values.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	MatchAnnotations map[string]string `json:"matchAnnotations,omitempty"`

	// matchExpressions must all hold.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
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
//
// +kubebuilder:validation:XValidation:rule="!has(self.statusChecks) || has(self.update) && self.update in ['RollingRecreate', 'RollingInPlace']",message="statusChecks needs update: RollingRecreate or RollingInPlace"
type ChildKind struct {
	KindReference `json:",inline"`

	// update is what happens to a child that differs from what sync wants. Omitted, it is InPlaceOrRecreate for
	// ConfigMaps, Secrets, role bindings, and priority, runtime, ingress and storage classes, and InPlace for other kinds.
	// +optional
	Update ChildUpdate `json:"update,omitempty"`

	// statusChecks are what an updated child must pass before a rolling update goes on. Omitted, it must be Ready,
	// as `interlock status` judges it.
	// +optional
	StatusChecks *StatusChecks `json:"statusChecks,omitempty"`
}

// StatusChecks test a child's status. A status of an earlier generation never passes.
type StatusChecks struct {
	// conditions must all be in the child's status.conditions.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Conditions []ConditionCheck `json:"conditions,omitempty"`
}

// ConditionCheck is a condition that a child must have.
type ConditionCheck struct {
	// type is the condition's type, such as Ready.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// status is the one that it must have, such as "True". Omit it for any.
	// +optional
	// +kubebuilder:validation:Enum="True";"False";"Unknown"
	Status string `json:"status,omitempty"`

	// reason is the one that it must have. Omit it for any.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
}

// ChildUpdate is a way to make a child what it should be.
// +kubebuilder:validation:Enum=InPlace;InPlaceOrRecreate;Recreate;OnDelete;RollingRecreate;RollingInPlace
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
	// UpdateRollingRecreate is UpdateRecreate for one child at a time.
	UpdateRollingRecreate ChildUpdate = "RollingRecreate"
	// UpdateRollingInPlace is UpdateInPlace for one child at a time.
	UpdateRollingInPlace ChildUpdate = "RollingInPlace"
)

// Function is a script, or a server.
//
// +kubebuilder:validation:XValidation:rule="has(self.starlark) != has(self.http)",message="set exactly one of starlark and http"
type Function struct {
	// starlark defines the function, which returns the response as a dict.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Starlark string `json:"starlark,omitempty"`

	// http is a server that speaks the format of Metacontroller's hooks, and answers 200.
	// +optional
	HTTP *Server `json:"http,omitempty"`

	// keys says how children and related objects are named in a request. With v1, the default, an object in its parent's
	// namespace is "name". With v2 every namespaced object is "namespace/name".
	// +optional
	// +kubebuilder:validation:Enum=v1;v2
	Keys string `json:"keys,omitempty"`
}

// Server is where a function is called, and with which credentials. They are read again for each call.
//
// +kubebuilder:validation:XValidation:rule="!has(self.bearerToken) || !has(self.basicAuth)",message="set at most one of bearerToken and basicAuth"
// +kubebuilder:validation:XValidation:rule="!has(self.caBundle) || !has(self.caBundleFrom)",message="set at most one of caBundle and caBundleFrom"
type Server struct {
	HTTPSubscriber `json:",inline"`

	// timeout bounds one call. Defaults to 30s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('10m')",message="must be a duration from 1ms to 10m, such as 10s"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// bearerToken is sent in the header Authorization.
	// +optional
	BearerToken *BearerToken `json:"bearerToken,omitempty"`

	// basicAuth is sent in the header Authorization.
	// +optional
	BasicAuth *BasicAuth `json:"basicAuth,omitempty"`

	// clientCertificate is shown to a server that asks for one.
	// +optional
	ClientCertificate *ClientCertificate `json:"clientCertificate,omitempty"`

	// caBundleFrom has the PEM certificates to trust, in place of caBundle.
	// +optional
	CABundleFrom *CABundleSource `json:"caBundleFrom,omitempty"`
}

// SourceReference names a Secret or a ConfigMap.
type SourceReference struct {
	// name is its name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// namespace defaults to the operator's. In another, the operator needs the right to get it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// BearerToken is a token in a Secret.
type BearerToken struct {
	SourceReference `json:",inline"`

	// key is the entry with the token. Defaults to token.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`

	// scheme is the word before the token. Defaults to Bearer.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Scheme string `json:"scheme,omitempty"`
}

// BasicAuth is a user's name and password in a Secret.
type BasicAuth struct {
	SourceReference `json:",inline"`

	// usernameKey is the entry with the name. Defaults to username.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	UsernameKey string `json:"usernameKey,omitempty"`

	// passwordKey is the entry with the password. Defaults to password.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PasswordKey string `json:"passwordKey,omitempty"`
}

// ClientCertificate is a certificate and its private key in a Secret, as PEM.
type ClientCertificate struct {
	SourceReference `json:",inline"`

	// certKey is the entry with the certificate. Defaults to tls.crt.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	CertKey string `json:"certKey,omitempty"`

	// privateKeyKey is the entry with the private key. Defaults to tls.key.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PrivateKeyKey string `json:"privateKeyKey,omitempty"`
}

// CABundleSource is an entry of a Secret or a ConfigMap.
type CABundleSource struct {
	// kind is Secret or ConfigMap.
	// +required
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	SourceReference `json:",inline"`

	// key is the entry with the certificates. Defaults to ca.crt.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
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
