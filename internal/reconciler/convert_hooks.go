package reconciler

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"interlock.dev/interlock/api/v1alpha1"
)

// metacontrollerTimeout is its default, which is shorter than ours.
const metacontrollerTimeout = 10 * time.Second

func (c *converter) convertHooks(source sourceSpec, spec *v1alpha1.ReconcilerSpec) (err error) {
	hooks := source.Hooks
	if hooks.Sync == nil {
		return errors.New("spec.hooks.sync is missing; add it, since every Reconciler has a sync")
	}
	var sync *v1alpha1.Function
	for _, h := range []struct {
		name string
		from *sourceHook
		into **v1alpha1.Function
	}{{"sync", hooks.Sync, &sync}, {"finalize", hooks.Finalize, &spec.Finalize}, {"customize", hooks.Customize, &spec.Customize}} {
		if h.from == nil {
			continue
		}
		if *h.into, err = c.functionOf(*h.from, source); err != nil {
			return fmt.Errorf("spec.hooks.%s: %w", h.name, err)
		}
	}
	spec.Sync = *sync
	if hooks.Customize != nil && hooks.Customize.Version == "v2" {
		spec.Customize.Keys, spec.RelatedScope = "", v1alpha1.RelatedInCluster
		c.warnf("customize is v2, so a parent's related objects may be in other namespaces; remove relatedScope to keep each in its own")
	}
	if hooks.PreUpdateChild != nil || hooks.PostUpdateChild != nil {
		c.warnf("preUpdateChild and postUpdateChild are left out; Metacontroller never calls them either")
	}
	return nil
}

func (c *converter) functionOf(hook sourceHook, source sourceSpec) (*v1alpha1.Function, error) {
	w := hook.Webhook
	f := &v1alpha1.Function{HTTP: &v1alpha1.Server{Timeout: cmp.Or(w.Timeout, &metav1.Duration{Duration: metacontrollerTimeout})}}
	switch hook.Version {
	case "", "v1":
	case "v2":
		f.Keys = "v2"
	default:
		return nil, fmt.Errorf("version is %q; use v1 or v2", hook.Version)
	}
	switch w.ResponseUnMarshallMode {
	case "", "loose":
	case "strict":
		c.warnf("responseUnMarshallMode is left out; an unknown key is an error only where it could hide the list of children")
	default:
		return nil, fmt.Errorf("webhook.responseUnMarshallMode is %q; use loose or strict", w.ResponseUnMarshallMode)
	}
	if w.ETag.Enabled {
		c.warnf("etag is left out, so the server gets no If-None-Match and must answer in full")
	}

	address := w.URL
	if s := w.Service; address == "" {
		if s == nil || w.Path == "" || s.Name == "" || s.Namespace == "" {
			return nil, errors.New("webhook needs url, or else path and a service with name and namespace")
		}
		// A URL keeps the host that the server's certificate names. Our service would add .svc to it.
		address = fmt.Sprintf("%s://%s.%s:%d%s", cmp.Or(s.Protocol, "http"), s.Name, s.Namespace, cmp.Or(s.Port, 80), w.Path)
	}
	parsed, err := url.Parse(address)
	switch { // no error quotes the URL, which may hold a password
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "":
		return nil, errors.New("the webhook's address must be an http:// or https:// URL, and its path must begin with /")
	case parsed.User != nil:
		return nil, errors.New("webhook.url has a user and password; move them to a Secret, and name it in basicAuth")
	case !strings.ContainsAny(parsed.Hostname(), ".:"):
		c.warnf("the host %s is now looked up from the operator's Pod; if it is a Service in another namespace, write NAME.NAMESPACE", parsed.Hostname())
	}
	f.HTTP.URL = address

	credentials := w.sourceCredentials
	for _, config := range source.EndpointConfigs {
		if credentials == (sourceCredentials{}) && (strings.EqualFold(config.Host, parsed.Host) || strings.EqualFold(config.Host, parsed.Hostname())) {
			credentials = config.sourceCredentials
		}
	}
	return f, c.convertCredentials(credentials, f.HTTP)
}

func (c *converter) convertCredentials(from sourceCredentials, server *v1alpha1.Server) error {
	read := func(kind string, ref v1alpha1.SourceReference) v1alpha1.SourceReference {
		if ref.Namespace != "" {
			c.warnf("the operator needs the right to get %s %s/%s", kind, ref.Namespace, ref.Name)
		}
		return ref
	}
	switch ca := from.CABundle; {
	case ca == nil:
	case ca.SecretRef != nil && ca.ConfigMapRef == nil && ca.Inline == "":
		server.CABundleFrom = &v1alpha1.CABundleSource{Kind: "Secret", SourceReference: read("Secret", ca.SecretRef.SourceReference), Key: ca.SecretRef.Key}
	case ca.ConfigMapRef != nil && ca.SecretRef == nil && ca.Inline == "":
		server.CABundleFrom = &v1alpha1.CABundleSource{Kind: "ConfigMap", SourceReference: read("ConfigMap", ca.ConfigMapRef.SourceReference), Key: ca.ConfigMapRef.Key}
	case ca.SecretRef != nil || ca.ConfigMapRef != nil:
		return errors.New("caBundle must have only one of inline, secretRef and configMapRef")
	default:
		server.CABundle = []byte(ca.Inline)
		if _, err := certutil.ParseCertsPEM(server.CABundle); err != nil {
			return errors.New("caBundle.inline must hold PEM certificates")
		}
	}
	if tls := from.ClientTLS; tls != nil {
		server.ClientCertificate = &v1alpha1.ClientCertificate{SourceReference: read("Secret", tls.SecretRef), CertKey: tls.CertKey, PrivateKeyKey: tls.PrivateKeyKey}
	}
	if from.Authorization != nil && from.BasicAuth != nil {
		return errors.New("it has both authorization and basicAuth; remove one")
	}
	if token := from.Authorization; token != nil {
		server.BearerToken = &v1alpha1.BearerToken{SourceReference: read("Secret", token.SecretRef.SourceReference), Key: token.SecretRef.Key, Scheme: token.Type}
	}
	if basic := from.BasicAuth; basic != nil {
		server.BasicAuth = &v1alpha1.BasicAuth{SourceReference: read("Secret", basic.SecretRef), UsernameKey: basic.UsernameKey, PasswordKey: basic.PasswordKey}
	}
	return nil
}
