package hookcmd

import (
	"fmt"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

// releaseRows are among the facts of a run.
func releaseRows(run *v1alpha1.HookRun) (rows [][]string) {
	of := run.Spec.Release
	if of == nil {
		return nil
	}
	switch {
	case of.Revision != "" && of.PreviousRevision != "":
		rows = append(rows, []string{"Revision:", of.PreviousRevision + " → " + of.Revision})
	case of.Revision+of.PreviousRevision != "":
		rows = append(rows, []string{"Revision:", of.Revision + of.PreviousRevision})
	}
	if of.Chart != "" {
		rows = append(rows, []string{"Chart:", of.Chart})
	}
	if of.ClusterWide {
		rows = append(rows, []string{"Approvers:", "need their verb cluster-wide, since the release has objects outside its namespace"})
	}
	return rows
}

// releaseExcerpts are the diffs of a release's objects, and what the run cannot show.
func releaseExcerpts(run *v1alpha1.HookRun) (all []excerpt) {
	of := run.Spec.Release
	if of == nil {
		return nil
	}
	for _, object := range run.Spec.Change.Objects {
		heading := fmt.Sprintf("%s %s:", object.Action, kube.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name})
		all = append(all, excerpt{heading, object.Diff})
		if object.Truncated {
			all = append(all, excerpt{heading: "The rest of that diff is not shown, since the run has no room for it."})
		}
	}
	switch {
	case of.Unreadable != "":
		all = append(all, excerpt{heading: "Helm's record cannot be read, since " + of.Unreadable + ". A pass covers none of its objects."})
	case of.Operation == v1alpha1.OperationApply:
		all = append(all, excerpt{heading: "A pass covers the whole revision. Later stages, prunes, and objects outside the selected namespaces are not shown."})
	case len(all) == 0 && !of.ClusterWide:
		all = append(all, excerpt{heading: "The manifest does not change. Helm still writes back what has drifted from it."})
	}
	if of.ClusterWide && run.Namespace != "" {
		all = append(all, excerpt{heading: fmt.Sprintf("Objects in namespaces other than %s are not shown to you.", hookrun.NamespaceOf(&run.Spec))})
	}
	return all
}
