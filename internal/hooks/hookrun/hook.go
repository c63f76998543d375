package hookrun

import (
	"cmp"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
)

// ByOrder sorts Hooks as they take their turns.
func ByOrder(a, b v1alpha1.RunHook) int {
	return cmp.Or(cmp.Compare(a.Order, b.Order), strings.Compare(a.Name, b.Name))
}

// Names returns the names of hooks.
func Names(hooks []v1alpha1.RunHook) []string {
	out := make([]string, len(hooks))
	for i, hook := range hooks {
		out[i] = hook.Name
	}
	return out
}

// SameHook is false for a Hook that was re-created or given another type of subscriber. Other edits keep its runs.
func SameHook(a, b v1alpha1.RunHook) bool { return a.UID == b.UID && a.Subscriber == b.Subscriber }

// SameAs is SameHook for one Hook.
func SameAs(hook v1alpha1.RunHook) func(v1alpha1.RunHook) bool {
	return func(other v1alpha1.RunHook) bool { return SameHook(hook, other) }
}

// IsApproval reports whether hook waits for a person.
func IsApproval(hook v1alpha1.RunHook) bool { return hook.Subscriber == v1alpha1.SubscriberApproval }

// Works reports whether hook does something, such as a backup, rather than wait for a person or a condition.
func Works(hook v1alpha1.RunHook) bool {
	return hook.Subscriber == v1alpha1.SubscriberHTTP || hook.Subscriber == v1alpha1.SubscriberJob
}
