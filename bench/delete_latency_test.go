package bench

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	b.Logf("the API server's mean time for each request: %s", r.meanTimes())
	atMost(b, 4, hooked.ms(0.5)/plain.ms(0.5), "x-plain", "median hooked delete over median plain delete")
}

var requestTime = regexp.MustCompile(`(?m)^apiserver_request_duration_seconds_(sum|count)\{.*dry_run="",.*resource="(hookruns|localruns|configmaps)",.*subresource="(\w*)",verb="(POST|PUT|GET)".*\} (\S+)$`)

// meanTimes says where the time of a hooked delete goes.
func (r *rig) meanTimes() string {
	totals := map[string]map[string]float64{"sum": {}, "count": {}}
	for _, series := range requestTime.FindAllStringSubmatch(r.apiServerMetrics(), -1) {
		value, err := strconv.ParseFloat(series[5], 64)
		r.must(err)
		totals[series[1]][series[4]+" "+path.Join(series[2], series[3])] += value
	}
	var means []string
	for _, request := range slices.Sorted(maps.Keys(totals["sum"])) {
		means = append(means, fmt.Sprintf("%s %.1f ms", request, 1000*totals["sum"][request]/totals["count"][request]))
	}
	return strings.Join(means, ", ")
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
