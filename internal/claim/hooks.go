package claim

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// PausePrefix, followed by a Pause's name, is the holder of that Pause's claims.
const PausePrefix = "pause/"

// What Hooks leave on objects.
const (
	// HookPrefix, followed by a Hook's name, is the holder of an object that waits for that Hook.
	HookPrefix = "hook/"
	// HookFinalizerPrefix is followed by the Hook's name, so an object shows whom it will wait for.
	HookFinalizerPrefix = "hook.interlock.dev/"
	// PointSuffix follows a point's annotationPrefix. The kind's controller looks only at the key.
	PointSuffix = "/interlock"
)

// ByHook reports whether c is a Hook's claim, which only the end of its run releases.
func (c Claim) ByHook() bool { return strings.HasPrefix(c.Holder, HookPrefix) }

// Hooks returns the names of the Hooks that have a claim on object, sorted.
func Hooks(object *unstructured.Unstructured) []string {
	record, _ := Read(object) // a damaged one names nobody
	names := sets.New[string]()
	for _, claim := range record.Claims(Claim.ByHook) {
		names.Insert(strings.TrimPrefix(claim.Holder, HookPrefix))
	}
	return sets.List(names)
}

// amendedForHooks reports whether r differs from stored only by new claims of Hooks, and has at least one claim of a Hook.
// The webhook of Hooks may have added those earlier in the same write.
func (r Record) amendedForHooks(stored Record) (hooked bool) {
	for sw, claim := range stored.Claims(Any) {
		if !r.has(sw, claim) {
			return false
		}
	}
	for sw, claim := range r.Claims(Any) {
		if !claim.ByHook() && !stored.has(sw, claim) {
			return false
		}
		hooked = hooked || claim.ByHook()
	}
	return hooked
}

func (r Record) has(on *ClaimedSwitch, claim Claim) bool {
	for sw, other := range r.Claims(claim.Same) {
		if reflect.DeepEqual(sw.Setting, on.Setting) && other.Enforced == claim.Enforced {
			return true
		}
	}
	return false
}
