package bench

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkUnselected counts the webhook calls caused by objects that a Hook only just fails to select.
func BenchmarkUnselected(b *testing.B) {
	const rounds, elsewhere = 50, "elsewhere"
	r := start(b, sandbox.Options{})
	r.must(r.client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: elsewhere}}))
	r.guardInstantly()

	// callsFor creates, relabels and deletes copies of each object.
	callsFor := func(objects ...client.Object) float64 {
		before := r.webhookCalls()
		for range rounds {
			for _, template := range objects {
				object := template.DeepCopyObject().(client.Object)
				object.SetName("bench")
				r.must(r.client.Create(r.ctx, object))
				r.must(r.client.Patch(r.ctx, object, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"labels":{"edited":"true"}}}`))))
				r.delete(object)
			}
		}
		return r.webhookCalls() - before
	}
	nearMisses := []client.Object{
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: elsewhere, Labels: guarded}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: guarded}},
	}
	unselected := callsFor(nearMisses...)
	control := callsFor(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: guarded}})
	if control < rounds {
		b.Fatalf("the API server counted %g webhook calls for %d selected objects, so its counter proves nothing", control, rounds)
	}
	b.ReportMetric(control, "control-calls")
	b.Logf("created, relabelled and deleted %d unselected objects; as a control, %d selected ones caused %g calls", rounds*len(nearMisses), rounds, control)
	atMost(b, 0, unselected, "calls", "webhook calls for unselected objects")
}

var webhookCounter = regexp.MustCompile(`(?m)^apiserver_admission_webhook_request_total\{.*\bname="([^"]+)".*\} (\S+)$`)

func (r *rig) apiServerMetrics() string {
	api, err := kubernetes.NewForConfig(r.Config)
	r.must(err)
	metrics, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(r.ctx)
	r.must(err)
	return string(metrics)
}

// webhookCalls is the API server's count. It leaves out the probe, which only the operator's own dry runs reach.
func (r *rig) webhookCalls() (calls float64) {
	for _, series := range webhookCounter.FindAllStringSubmatch(r.apiServerMetrics(), -1) {
		if !strings.HasPrefix(series[1], "probe-") {
			n, err := strconv.ParseFloat(series[2], 64)
			r.must(err)
			calls += n
		}
	}
	return calls
}
