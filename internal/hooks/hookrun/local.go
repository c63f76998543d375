package hookrun

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

// NamespaceOf is the namespace whose people may see a run and decide on it. It is empty if only administrators may.
func NamespaceOf(spec *v1alpha1.HookRunSpec) string {
	return cmp.Or(spec.HookNamespace, spec.Object.Namespace)
}

// ShareOf names the share of the limits that a run counts against. A namespace's LocalHooks have one of their own,
// so that they cannot use up that of its Hooks.
func ShareOf(spec *v1alpha1.HookRunSpec) string {
	if spec.HookNamespace != "" {
		return spec.HookNamespace + "/local"
	}
	return spec.Object.Namespace
}

// HookID names the Hook, or the LocalHook, that has a part of that name in a run.
func HookID(spec *v1alpha1.HookRunSpec, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: spec.HookNamespace, Name: name}
}

// Local returns what the people of run's namespace may see of it. It leaves out the objects and Jobs of other
// namespaces, and those Jobs' logs.
func Local(run *v1alpha1.HookRun) *v1alpha1.LocalRun {
	local := &v1alpha1.LocalRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: NamespaceOf(&run.Spec), Name: run.Name},
		Spec:       *run.Spec.DeepCopy(), Status: *run.Status.DeepCopy(),
	}
	if c := local.Spec.Change; local.Spec.Release != nil {
		c.Objects = slices.DeleteFunc(c.Objects, func(o v1alpha1.ReleaseObject) bool { return o.Namespace != "" && o.Namespace != local.Namespace })
		c.Fields = nil // their paths name the objects
	}
	local.Status.Delivered = nil
	for i, step := range local.Status.Steps {
		if step.Job.Namespace != local.Namespace {
			local.Status.Steps[i].Job, local.Status.Steps[i].Log = v1alpha1.JobReference{}, ""
		}
	}
	return local
}

// NotYetRelayed returns the decisions on a LocalRun that its HookRun lacks. Both lists begin alike, and each may have
// grown since: the HookRun's by decisions that were made on it, and by those that were relayed already.
func NotYetRelayed(onLocalRun, onHookRun []v1alpha1.Decision) (missing []v1alpha1.Decision) {
	for _, decision := range onLocalRun {
		if i := slices.Index(onHookRun, decision); i >= 0 {
			onHookRun = onHookRun[i+1:]
		} else {
			missing, onHookRun = append(missing, decision), nil
		}
	}
	return missing
}
