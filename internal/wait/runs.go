package wait

import (
	"context"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

var (
	hookRunKind  = v1alpha1.GroupVersion.WithKind("HookRun").GroupKind()
	localRunKind = v1alpha1.GroupVersion.WithKind("LocalRun").GroupKind()
)

// runKindFor is the kind of run that the users of a namespace may read, or, for no namespace, administrators.
func runKindFor(namespace string) schema.GroupKind {
	if namespace == "" {
		return hookRunKind
	}
	return localRunKind
}

func isRun(kind schema.GroupKind) bool { return kind == hookRunKind || kind == localRunKind }

func subjectOfRun(run *v1alpha1.HookRun) key {
	o := run.Spec.Object
	return key{schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind(), types.NamespacedName{Namespace: o.Namespace, Name: o.Name}}
}

// latestRuns returns the last run of each event on the object with that uid, which is empty if it does not exist.
func (t *tracker) latestRuns(ctx context.Context, k key, uid types.UID, hold v1alpha1.Hold) []*v1alpha1.HookRun {
	kind := runKindFor(k.name.Namespace)
	resource, asked := t.runResources[kind]
	if !asked {
		resource, _ = t.client.Resolve(ctx, kind) // it is empty where Interlock is not installed
		t.runResources[kind] = resource
	}
	if resource.Kind == "" {
		return nil
	}
	t.runs.follow(ctx, t, kube.Query{Resource: resource.In(v1alpha1.GroupVersion.Version), Namespace: k.name.Namespace, Fields: "spec.object.namespace=" + k.name.Namespace})
	var latest []*v1alpha1.HookRun
	all := t.runs.about(k)
	for _, run := range all {
		counts := run.Spec.Object.UID == uid && run.Spec.Hold == hold && run.Spec.Mode == "" && run.Spec.Bypass == "" && run.Status.Cancelled == ""
		for _, other := range all {
			if other.Spec.Event == run.Spec.Event && other.Spec.Object.UID == uid && other.Spec.Hold == hold && other.Spec.HookNamespace == run.Spec.HookNamespace && other.Spec.Sequence > run.Spec.Sequence {
				counts = false
			}
		}
		if counts {
			latest = append(latest, run)
		}
	}
	return latest
}

func refusedRun(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.ObservedDecisions >= len(run.Spec.Decisions)
}

func refusal(run *v1alpha1.HookRun) string {
	return fmt.Sprintf("its %s was refused by hook %s in run %s: %s", run.Spec.Event, run.Status.HeldBy, run.Name, run.Status.Message)
}

// storedChange turns the verdict on an object that Hooks keep paused into a failure, if they have refused its change.
func (t *tracker) storedChange(ctx context.Context, k key, object *unstructured.Unstructured, held readiness.Verdict) readiness.Verdict {
	for _, run := range t.latestRuns(ctx, k, object.GetUID(), v1alpha1.HoldReconcile) {
		if refusedRun(run) {
			v := newVerdict(readiness.Failed, held.Rule, refusal(run))
			// After a later edit, the run that replaces this one may be yet to come.
			v.Tentative = run.Spec.Object.Generation != object.GetGeneration()
			return v
		}
	}
	return held
}

// requestedChange adds to v what Hooks have made of a request to create or change the object. object is nil if there is none.
func (t *tracker) requestedChange(ctx context.Context, e *entry, object *unstructured.Unstructured, v readiness.Verdict) readiness.Verdict {
	var uid types.UID
	if object != nil {
		uid = object.GetUID()
	}
	for _, run := range t.latestRuns(ctx, e.key, uid, "") {
		lapsed := run.Status.ValidUntil != nil && time.Now().After(run.Status.ValidUntil.Time)
		switch {
		case run.Spec.Change == nil || lapsed:
		case refusedRun(run):
			v = newVerdict(readiness.Failed, v.Rule, refusal(run)+"; "+v.Message)
			// The refusal may be that of another change, and this one yet to be asked for.
			v.Tentative = !asksFor(run, e.manifest, object)
			return v
		case run.Status.Phase != v1alpha1.PhasePassed:
			return newVerdict(v.State, v.Rule, fmt.Sprintf("its %s is held by hook %s in run %s; %s", run.Spec.Event, run.Status.HeldBy, run.Name, v.Message))
		case asksFor(run, e.manifest, object):
			return newVerdict(v.State, v.Rule, fmt.Sprintf("run %s has passed, so apply it again; %s", run.Name, v.Message))
		}
	}
	return v
}

// asksFor reports whether run's change would make object, which may be nil, what manifest says.
func asksFor(run *v1alpha1.HookRun, manifest, object *unstructured.Unstructured) bool {
	if manifest == nil || run.Spec.Change.Patch == nil {
		return false
	}
	stored := []byte("{}")
	if object != nil {
		stored, _ = json.Marshal(object.Object) // it came from JSON
	}
	var changed unstructured.Unstructured
	patched, err := jsonpatch.MergePatch(stored, run.Spec.Change.Patch.Raw)
	if err != nil || json.Unmarshal(patched, &changed.Object) != nil {
		return false
	}
	changed.SetAPIVersion(run.Spec.Object.APIVersion)
	for range differences(withoutMetadata(contentOf(manifest, &changed)), changed.Object) {
		return false
	}
	return true
}
