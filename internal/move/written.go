package move

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/readiness"
)

// writtenBefore dates the field managers of the status before the copy was created, whatever the two clusters' clocks say.
// By that, wait tells a status that was copied from one that the target's controller has written.
func writtenBefore(created time.Time, managers []any) []any {
	for _, entry := range managers {
		fields, _ := entry.(map[string]any)
		_, ownsStatus, _ := unstructured.NestedFieldNoCopy(fields, "fieldsV1", "f:status")
		written, _ := fields["time"].(string)
		if at, err := time.Parse(time.RFC3339, written); ownsStatus && (err != nil || created.Sub(at) < readiness.CopiedStatusAge) {
			fields["time"] = created.Add(-readiness.CopiedStatusAge).UTC().Format(time.RFC3339)
		}
	}
	return managers
}
