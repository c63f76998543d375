package report

import (
	"context"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const markPath = "/report"

// mark makes a change carry the pending report. It lets through untouched whatever it could only break.
func mark(_ context.Context, request webhook.AdmissionRequest) webhook.AdmissionResponse {
	var object struct {
		Metadata *metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(request.Object.Raw, &object); err != nil || object.Metadata == nil {
		return webhook.Allowed("")
	}
	annotations := pending.onto(object.Metadata.Annotations)
	if err := validation.ValidateAnnotationsSize(annotations); err != nil {
		return webhook.Allowed("").WithWarnings("Interlock cannot report on this object, since its annotations leave no room")
	}
	return webhook.Patched("", webhook.JSONPatchOp{Operation: "add", Path: "/metadata/annotations", Value: annotations})
}
