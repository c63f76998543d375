package claim

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// PausePrefix, followed by a Pause's name, is the holder of what that Pause holds.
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

// Hooks returns the names of the Hooks that hold object, sorted.
func Hooks(object *unstructured.Unstructured) []string {
	record, _ := Read(object) // a damaged one names nobody
	names := sets.New[string]()
	for _, claim := range record.Claims(Claim.ByHook) {
		names.Insert(strings.TrimPrefix(claim.Holder, HookPrefix))
	}
	return sets.List(names)
}

// amendedForHooks reports whether r is stored as the webhook of Hooks may have left it, earlier in the same write:
// a Hook holds it, no claim is gone, and none is new but a Hook's.
func (r Record) amendedForHooks(stored Record) (hooked bool) {
	for held, claim := range stored.Claims(Any) {
		if !r.has(held, claim) {
			return false
		}
	}
	for held, claim := range r.Claims(Any) {
		if !claim.ByHook() && !stored.has(held, claim) {
			return false
		}
		hooked = hooked || claim.ByHook()
	}
	return hooked
}

func (r Record) has(on *ClaimedSwitch, claim Claim) bool {
	for held, other := range r.Claims(claim.Same) {
		if reflect.DeepEqual(held.Setting, on.Setting) && other.Enforced == claim.Enforced {
			return true
		}
	}
	return false
}
