package bench

import (
	"testing"
	"time"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkWaitSpeed compares a wait on 1,000 ready objects with printing them.
func BenchmarkWaitSpeed(b *testing.B) {
	r := startBare(b, sandbox.Options{})
	r.fill("thousand", 1000)
	get := func() time.Duration { return r.timed(r.Kubectl(r.ctx, "get", "widgets", "-n", "thousand")) }
	wait := func() time.Duration { return r.timed(r.waitForAll("thousand")) }
	interleave(2, get, wait)
	gets, waits := interleave(15, get, wait)
	b.Logf("kubectl get %.0f ms, interlock wait %.0f ms", gets.ms(0.5), waits.ms(0.5))
	atMost(b, 1.5, waits.ms(0.5)/gets.ms(0.5), "x-get", "wait against kubectl get")
}
