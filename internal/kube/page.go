package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

type page struct {
	Metadata metav1.ListMeta  `json:"metadata"`
	Items    []map[string]any `json:"items"`
}

// page lists with one pass over the JSON. The dynamic client makes several, which would be most of a wait's time.
func (c *Client) page(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) (page, error) {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	result := c.rest.Get().AbsPath(root, r.Group, r.Version).NamespaceIfScoped(namespace, namespace != "").Resource(r.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	var p page
	if err := result.Error(); err != nil {
		return p, err
	}
	data, _ := result.Raw() // its error is that of Error
	err := json.Unmarshal(data, &p)
	return p, err
}
