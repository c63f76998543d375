package reconciler

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// These are the specs of Metacontroller's two kinds, with every field, so that a misspelt one is an error.

type compositeSpec struct {
	sourceSpec
	ParentResource struct {
		sourceParent
		RevisionHistory *struct {
			FieldPaths []string `json:"fieldPaths"`
		} `json:"revisionHistory"`
	} `json:"parentResource"`
	ChildResources   []sourceChild `json:"childResources"`
	GenerateSelector bool          `json:"generateSelector"`
}

type decoratorSpec struct {
	sourceSpec
	Resources   []decoratedResource `json:"resources"`
	Attachments []sourceChild       `json:"attachments"`
}

type sourceSpec struct {
	Hooks struct {
		Sync            *sourceHook `json:"sync"`
		Finalize        *sourceHook `json:"finalize"`
		Customize       *sourceHook `json:"customize"`
		PreUpdateChild  *sourceHook `json:"preUpdateChild"`
		PostUpdateChild *sourceHook `json:"postUpdateChild"`
	} `json:"hooks"`
	ResyncPeriodSeconds int32 `json:"resyncPeriodSeconds"`
	EndpointConfigs     []struct {
		Host string `json:"host"`
		sourceCredentials
	} `json:"endpointConfigs"`
}

type sourceResource struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
}

type sourceParent struct {
	sourceResource
	LabelSelector       *metav1.LabelSelector `json:"labelSelector"`
	IgnoreStatusChanges bool                  `json:"ignoreStatusChanges"`
}

type decoratedResource struct {
	sourceParent
	AnnotationSelector *v1alpha1.AnnotationSelector `json:"annotationSelector"`
}

type sourceChild struct {
	sourceResource
	UpdateStrategy struct {
		Method       v1alpha1.ChildUpdate  `json:"method"`
		StatusChecks v1alpha1.StatusChecks `json:"statusChecks"`
	} `json:"updateStrategy"`
}

type sourceHook struct {
	Version string        `json:"version"`
	Webhook sourceWebhook `json:"webhook"`
}

type sourceWebhook struct {
	sourceCredentials
	URL     string `json:"url"`
	Path    string `json:"path"`
	Service *struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		Port      int32  `json:"port"`
		Protocol  string `json:"protocol"`
	} `json:"service"`
	Timeout *metav1.Duration `json:"timeout"`
	ETag    struct {
		Enabled             bool  `json:"enabled"`
		CacheTimeoutSeconds int32 `json:"cacheTimeoutSeconds"`
		CacheCleanupSeconds int32 `json:"cacheCleanupSeconds"`
	} `json:"etag"`
	ResponseUnMarshallMode string `json:"responseUnMarshallMode"`
}

type sourceEntry struct {
	v1alpha1.SourceReference
	Key string `json:"key"`
}

type sourceCredentials struct {
	CABundle *struct {
		Inline       string       `json:"inline"`
		SecretRef    *sourceEntry `json:"secretRef"`
		ConfigMapRef *sourceEntry `json:"configMapRef"`
	} `json:"caBundle"`
	ClientTLS *struct {
		SecretRef     v1alpha1.SourceReference `json:"secretRef"`
		CertKey       string                   `json:"certKey"`
		PrivateKeyKey string                   `json:"privateKeyKey"`
	} `json:"clientTLS"`
	Authorization *struct {
		Type      string      `json:"type"`
		SecretRef sourceEntry `json:"secretRef"`
	} `json:"authorization"`
	BasicAuth *struct {
		SecretRef   v1alpha1.SourceReference `json:"secretRef"`
		UsernameKey string                   `json:"usernameKey"`
		PasswordKey string                   `json:"passwordKey"`
	} `json:"basicAuth"`
}
