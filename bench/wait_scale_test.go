package bench

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkWaitScale compares a wait on 10,000 ready objects with one on 1,000, and takes its peak memory.
func BenchmarkWaitScale(b *testing.B) {
	r := startBare(b, sandbox.Options{})
	r.fill("thousand", 1000)
	r.fill("ten-thousand", 10000)
	var peak int64
	small := func() time.Duration { return r.timed(r.waitForAll("thousand")) }
	large := func() time.Duration {
		cmd := r.waitForAll("ten-thousand")
		took := r.timed(cmd)
		// Linux starts a child's figure at its parent's, so this can only be too high.
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		return took
	}
	interleave(1, small, large)
	smalls, larges := interleave(7, small, large)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	b.Logf("1,000 objects %.0f ms, 10,000 objects %.0f ms", smalls.ms(0.5), larges.ms(0.5))
	atMost(b, 12, larges.ms(0.5)/smalls.ms(0.5), "x-time", "10,000 objects against 1,000")
	atMost(b, 200, float64(peak)/1e6, "MB", "peak resident memory for 10,000 objects, in MB")
}
