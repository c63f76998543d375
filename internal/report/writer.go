package report

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

// writer writes and removes reports.
type writer struct {
	objects *kube.Client
	dryRun  []string
}

// writesThroughStatus is true of Deployments, whose generation rises with their annotations unless those are written
// through /status. Other kinds cannot use that: a custom resource's /status ignores metadata.
func writesThroughStatus(r kube.Resource) bool { return r.Group == "apps" && r.Kind == "Deployment" }

// publish writes rep. A verdict is valid only for the version that was judged, but the zero report needs no precondition.
func (w writer) publish(ctx context.Context, r kube.Resource, object *unstructured.Unstructured, rep report) error {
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
		patch.Metadata.Annotations[key] = nil
		if value != "" {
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
	options := metav1.PatchOptions{FieldManager: webhook.FieldManager, DryRun: w.dryRun}
	if err := w.objects.PatchMetadata(ctx, r, object, content, options, subresources...); err != nil {
		return fmt.Errorf("annotating %s: %w", kube.IDOf(object), err)
	}
	return nil
}
