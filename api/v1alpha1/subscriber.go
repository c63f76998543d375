package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// SubscriberType names the field of a Hook that holds its subscriber.
type SubscriberType string

// The subscriber types.
const (
	SubscriberHTTP     SubscriberType = "http"
	SubscriberJob      SubscriberType = "job"
	SubscriberApproval SubscriberType = "approval"
	SubscriberUntil    SubscriberType = "until"
	SubscriberWindow   SubscriberType = "window"
)

// HTTPSubscriber is a server that gets each event as a POST. It answers 202 while it works, any other 2xx when
// it is done, and 412 to refuse. Anything else is retried until the Hook's timeout.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.service)",message="set exactly one of url and service"
type HTTPSubscriber struct {
	// url is where to post. Redirects are not followed.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@]+([/?][^#]*)?$') && isURL(self)",message="must be an http:// or https:// URL with no user, password or fragment"
	URL string `json:"url,omitempty"`

	// service is a Service to post to, by its name in the cluster's DNS.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// caBundle holds the PEM certificates to trust, in base64. Omit it to trust the system's.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	CABundle []byte `json:"caBundle,omitempty"`

	// secretRef names the key that signs each call, as Standard Webhooks describes. Omit it for unsigned calls.
	// +optional
	SecretRef *SecretKeyReference `json:"secretRef,omitempty"`
}

// ServiceReference is an HTTP endpoint behind a Service.
type ServiceReference struct {
	// namespace is the Service's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// name is the Service's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// scheme is https unless set to http.
	// +optional
	// +kubebuilder:default=https
	// +kubebuilder:validation:Enum=http;https
	Scheme string `json:"scheme,omitempty"`

	// port defaults to the scheme's: 443 or 80.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// path is the URL's path. It defaults to "/".
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[^?#]*$`
	Path string `json:"path,omitempty"`
}

// SecretKeyReference is one key of a Secret in the operator's namespace, or in a LocalHook's own.
type SecretKeyReference struct {
	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the entry that holds "whsec_" followed by the signing key in base64.
	// +optional
	// +kubebuilder:default=secret
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// ObjectNamespace stands, in a JobSubscriber, for the namespace of the object.
const ObjectNamespace = "$(OBJECT_NAMESPACE)"

// JobSubscriber is a Job that is made once for each run. Complete passes, and Failed refuses.
type JobSubscriber struct {
	// namespace is where the Job runs. Omit it for the operator's, or a LocalHook's own. $(OBJECT_NAMESPACE) trusts the object's tenant,
	// who can then decide how the Job ends.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?|\$\(OBJECT_NAMESPACE\))$`
	Namespace string `json:"namespace,omitempty"`

	// spec is the spec of a batch/v1 Job. $(OBJECT_NAME) and $(OBJECT_NAMESPACE) are variables in its containers,
	// and expand in its other fields. A mistake in it keeps the Hook from being Ready.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
}

// ApprovalSubscriber is a person, or an outside controller, who appends a decision to the run.
type ApprovalSubscriber struct {
	// approvers is how many different users must approve, none of them the requester. One denial refuses. Defaults to 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10
	Approvers int32 `json:"approvers,omitempty"`

	// allowSelf lets whoever made a request approve or skip it. They still need the verb approve. It also spares the
	// one approver more that it otherwise takes where Kubernetes hides who asked.
	// +optional
	AllowSelf bool `json:"allowSelf,omitempty"`
}
