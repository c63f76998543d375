package bench

import (
	"testing"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkReconcilerStart times new Reconcilers until their first parent is Ready. Nothing warms up:
// the first also starts the watch of ConfigMaps and the process for scripts, as a user's first would.
func BenchmarkReconcilerStart(b *testing.B) {
	const kinds = 20
	r := start(b, sandbox.Options{})
	r.installNotes(kinds, 1)
	var took samples
	for kind := range kinds {
		took = append(took, r.firstParent(kind))
	}
	b.Logf("of %d new Reconcilers, the first took %v and the median %.0f ms", kinds, took[0], took.ms(0.5))
	atMost(b, 1, took.ms(1)/1000, "s", "seconds from a new Reconciler to its first Ready parent, at the slowest")
}
