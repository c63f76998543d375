package webhook

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

// Endpoint is how the API server reaches the operator.
type Endpoint struct {
	URL      string
	CABundle []byte

	// sign, if set, adds the signature by which the Server recognizes the API server.
	sign func(path string) string
}

// At returns the client configuration of a webhook that is served at path. A host NAME.NAMESPACE.svc becomes a
// reference to that Service, since an API server cannot look up the cluster's names.
func (e Endpoint) At(path string) admissionv1.WebhookClientConfig {
	if e.sign != nil {
		path = e.sign(path)
	}
	if u, err := url.Parse(e.URL); err == nil {
		if labels := strings.Split(u.Hostname(), "."); len(labels) == 3 && labels[2] == "svc" {
			port, _ := strconv.ParseInt(cmp.Or(u.Port(), "443"), 10, 32) // the options have checked it
			return admissionv1.WebhookClientConfig{
				Service: &admissionv1.ServiceReference{Name: labels[0], Namespace: labels[1], Path: &path, Port: new(int32(port))}, CABundle: e.CABundle,
			}
		}
	}
	return admissionv1.WebhookClientConfig{URL: new(e.URL + path), CABundle: e.CABundle}
}

// pathOf undoes At.
func pathOf(config admissionv1.WebhookClientConfig) string {
	if config.Service != nil && config.Service.Path != nil {
		return *config.Service.Path
	}
	if config.URL != nil {
		if u, err := url.Parse(*config.URL); err == nil {
			return u.Path
		}
	}
	return ""
}
