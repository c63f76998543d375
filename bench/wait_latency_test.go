package bench

import (
	"bufio"
	"testing"
	"time"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkWaitLatency times a wait on 1,000 objects from sending the write that makes the last one ready, to its exit.
func BenchmarkWaitLatency(b *testing.B) {
	r := startBare(b, sandbox.Options{})
	r.fill("thousand", 1000)
	var exits samples
	for range 20 {
		r.setReady("thousand", 0, "False")
		cmd := r.waitForAll("thousand")
		progress, err := cmd.StderrPipe()
		r.must(err)
		r.must(cmd.Start())
		_, err = bufio.NewReader(progress).ReadString('\n') // it has listed them all
		r.must(err)

		began := time.Now()
		r.setReady("thousand", 0, "True")
		r.must(cmd.Wait())
		exits = append(exits, time.Since(began))
	}
	b.Logf("median %.1f ms", exits.ms(0.5))
	atMost(b, 100, exits.ms(1), "max-ms", "the slowest exit after the last object turned ready, in ms")
}
