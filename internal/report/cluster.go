package report

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/internal/webhook"
)

// pageSize is small, since a tenant chooses how large its objects are.
const pageSize = 100

// cluster reaches the objects that are reported on, live.
type cluster struct {
	*kube.Client
	metadata metadata.Interface
	dryRun   []string
	below    *below.Finder
}

func newCluster(config *rest.Config, httpClient *http.Client) (*cluster, error) {
	whole, err := kube.NewClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	partial, err := metadata.NewForConfigAndClient(config, httpClient)
	return &cluster{Client: whole, metadata: partial, below: below.NewFinder(whole)}, err
}

// eachMetadata calls visit with the metadata of each object of r, page by page.
func (c *cluster) eachMetadata(ctx context.Context, r kube.Resource, visit func(*metav1.PartialObjectMetadata) error) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.metadata.Resource(r.GroupVersionResource).List(ctx, options)
	}}
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error { return visit(item.(*metav1.PartialObjectMetadata)) })
}

// writesThroughStatus is true of the kind whose generation rises with its annotations, unless they come through
// /status. That is no way for all kinds: a custom resource's /status ignores metadata.
func writesThroughStatus(r kube.Resource) bool { return kindOf(r) == deploymentKind }

// publish writes rep. A verdict holds only for the version that was judged, but the zero report needs no precondition.
func (c *cluster) publish(ctx context.Context, r kube.Resource, object metav1.Object, rep report) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion,omitempty"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	if rep != (report{}) {
		patch.Metadata.ResourceVersion = object.GetResourceVersion()
	}
	patch.Metadata.Annotations = map[string]*string{}
	for key, value := range rep.annotations() {
		if patch.Metadata.Annotations[key] = nil; value != "" {
			patch.Metadata.Annotations[key] = &value
		}
	}
	content, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	var subresources []string
	if writesThroughStatus(r) {
		subresources = []string{"status"}
	}
	options := metav1.PatchOptions{FieldManager: webhook.FieldManager, DryRun: c.dryRun}
	if _, err := c.metadata.Resource(r.GroupVersionResource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, content, options, subresources...); err != nil {
		return fmt.Errorf("annotating %s %s: %w", r.Kind, path.Join(object.GetNamespace(), object.GetName()), err)
	}
	return nil
}
