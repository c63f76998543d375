package describe

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

// Truncated follows a Part that is.
const Truncated = "The rest of that diff is not shown, since the run has no room for it."

// Part is a unified diff or a merge patch.
type Part struct {
	Heading, Text string
	Truncated     bool
}

// Change returns what an approver is asked to approve. A release has a Part for each object.
func Change(run *v1alpha1.HookRun) (parts []Part) {
	c, diff := hookrun.ChangeOf(&run.Spec), hookrun.DiffOf(&run.Spec)
	switch {
	case diff == "":
	case run.Spec.Event == v1alpha1.BeforeCreate:
		parts = append(parts, Part{Heading: "Requested object", Text: diff})
	default:
		parts = append(parts, Part{Heading: "Requested change", Text: diff})
	}
	switch {
	case c.Patch != nil && (diff == "" || strings.HasSuffix(diff, change.DiffIsCut)):
		parts = append(parts, Part{Heading: "Requested change, as a merge patch", Text: asYAML(c.Patch)})
	case c.Revert != nil:
		parts = append(parts, Part{Heading: "The change is stored already. This merge patch would undo it", Text: asYAML(c.Revert)})
	}
	for _, object := range c.Objects {
		id := kube.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
		parts = append(parts, Part{fmt.Sprintf("%s %s", object.Action, id), object.Diff, object.Truncated})
	}
	return parts
}

func asYAML(patch *runtime.RawExtension) string {
	spelled, err := yaml.JSONToYAML(patch.Raw)
	if err != nil {
		return string(patch.Raw)
	}
	return string(spelled)
}

// NotShown has a sentence for each thing that Change leaves out.
func NotShown(run *v1alpha1.HookRun) (notes []string) {
	c, release := hookrun.ChangeOf(&run.Spec), run.Spec.Release
	if c.Trimmed {
		notes = append(notes, "The run is only kept as a record, with no more than the start of each diff.")
	}
	switch {
	case release == nil:
		return notes
	case release.Unreadable != "":
		notes = append(notes, "Helm's record cannot be read, since "+release.Unreadable+". A pass covers none of its objects.")
	case release.Operation == v1alpha1.OperationApply:
		notes = append(notes, "A pass covers the whole revision. Later stages, prunes, and objects outside the selected namespaces are not shown.")
	case len(c.Objects) == 0 && !release.ClusterWide:
		notes = append(notes, "The manifest does not change. Helm still writes back what has drifted from it.")
	}
	if release.ClusterWide && run.Namespace != "" {
		notes = append(notes, fmt.Sprintf("Objects in namespaces other than %s are not shown to you.", hookrun.NamespaceOf(&run.Spec)))
	}
	return notes
}
