package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkDeleteLatency compares a delete that passes one instant HTTP subscriber with a plain one.
// It times the API call alone, and without an audit log: kubectl's start, or any other cost that
// both deletes share, would flatter the ratio.
func BenchmarkDeleteLatency(b *testing.B) {
	const warmUp, pairs = 20, 300
	r := start(b, sandbox.Options{})
	r.guardInstantly()
	plainDelete, hookedDelete := r.plainDeletes(), r.hookedDeletes()
	interleave(warmUp, plainDelete, hookedDelete)
	plain, hooked := interleave(pairs, plainDelete, hookedDelete)

	b.ReportMetric(plain.ms(0.5), "plain-ms")
	b.ReportMetric(hooked.ms(0.5), "hooked-ms")
	b.Logf("90th percentile of %d: plain %.1f ms, hooked %.1f ms", pairs, plain.ms(0.9), hooked.ms(0.9))
	atMost(b, 4, hooked.ms(0.5)/plain.ms(0.5), "x-plain", "median hooked delete over median plain delete")
}

func (r *rig) timeDelete(object *corev1.ConfigMap) time.Duration {
	began := time.Now()
	r.delete(object)
	return time.Since(began)
}

// plainDeletes returns a function that times the delete of an object which no Hook selects.
func (r *rig) plainDeletes() func() time.Duration {
	return func() time.Duration { return r.timeDelete(r.configMap(nil)) }
}

// hookedDeletes returns a function that times the delete of a guarded object.
func (r *rig) hookedDeletes() func() time.Duration {
	awaitEvent := r.watch(&corev1.EventList{})
	return func() time.Duration {
		object := r.configMap(guarded)
		took := r.timeDelete(object)
		// This proves that the hook ran, and keeps its last write from slowing the next sample.
		awaitEvent("the Event Passed on "+object.Name, passedEvent(object))
		return took
	}
}
