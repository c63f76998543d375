package bench

import (
	"testing"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkWaitVersusKubectl runs kubectl wait on 1,000 ready objects. That takes minutes, so it is run once,
// between two sets of our own samples.
func BenchmarkWaitVersusKubectl(b *testing.B) {
	r := startBare(b, sandbox.Options{})
	r.fill("thousand", 1000)
	var ours samples
	sample := func() {
		for range 5 {
			ours = append(ours, r.timed(r.waitForAll("thousand")))
		}
	}
	sample()
	theirs := r.timed(r.Kubectl(r.ctx, "wait", "widgets", "--all", "-n", "thousand", "--for", "condition=Ready", "--timeout", "15m"))
	sample()
	b.Logf("kubectl wait %.0f s, interlock wait %.0f ms", theirs.Seconds(), ours.ms(0.5))
	atLeast(b, 100, theirs.Seconds()*1000/ours.ms(0.5), "x-faster", "kubectl wait against wait")
}
