package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/sandbox"
)

const widgetProfile = `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: widgets},
  spec: {kinds: [{group: example.com, kind: Widget}], pause: {field: {path: spec.paused, value: true}}}}`

// tree is a namespace of Widgets, in which each owns ten others.
type tree struct {
	*rig
	namespace, rules string
	size             int
}

func (r *rig) plant(namespace string, size int) tree {
	t := tree{r, namespace, filepath.Join(r.b.TempDir(), "rules.yaml"), size}
	r.must(os.WriteFile(t.rules, []byte(widgetProfile), 0o600))
	r.timed(r.Kubectl(r.ctx, "create", "namespace", namespace))
	widgets := make([]*unstructured.Unstructured, size)
	for from, to := 0, 1; from < size; from, to = to, min(10*to+1, size) {
		t.each(from, to, func(i int) error {
			if widgets[i] = widget(namespace, i, "True"); i > 0 {
				owner := widgets[(i-1)/10]
				widgets[i].SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
			}
			return r.client.Create(r.ctx, widgets[i])
		})
	}
	return t
}

func (t tree) each(from, to int, write func(int) error) {
	var writes errgroup.Group
	writes.SetLimit(pause.WritesAtOnce)
	for i := from; i < to; i++ {
		writes.Go(func() error { return write(i) })
	}
	t.must(writes.Wait())
}

func (t tree) command(verb string) *exec.Cmd {
	return t.Interlock(t.ctx, verb, "widget/widget-0", "-n", t.namespace, "--rules", t.rules)
}

// pause times the command from its start to its exit, checks its work, and undoes it.
func (t tree) pause() time.Duration {
	took := t.timed(t.command("pause"))
	held := &unstructured.UnstructuredList{}
	held.SetGroupVersionKind(widget("", 0, "").GroupVersionKind())
	t.must(t.client.List(t.ctx, held, client.InNamespace(t.namespace), client.HasLabels{claim.Label}))
	if len(held.Items) != t.size {
		t.b.Fatalf("%d of %d Widgets are held", len(held.Items), t.size)
	}
	t.timed(t.command("resume"))
	return took
}

// patchAll times the least that any pause must do, for someone who knows the names and keeps no record. It then undoes it.
func (t tree) patchAll() time.Duration {
	patch := func(value string) {
		t.each(0, t.size, func(i int) error {
			return t.client.Patch(t.ctx, widget(t.namespace, i, ""), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"paused":`+value+`}}`)))
		})
	}
	began := time.Now()
	patch("true")
	took := time.Since(began)
	patch("null")
	return took
}

func BenchmarkPauseSpeed(b *testing.B) {
	r := startBare(b, sandbox.Options{})
	small := r.plant("small", 1_000)
	bare, paused := interleave(5, small.patchAll, small.pause)
	b.ReportMetric(bare.ms(0.5), "bare-ms")
	b.ReportMetric(paused.ms(0.5), "pause-ms")
	atMost(b, 2, paused.ms(0.5)/bare.ms(0.5), "x-bare", "pausing a tree of 1,000 over 1,000 bare patches")

	large := r.plant("large", 10_000)
	again := samples{small.pause()}
	took := samples{large.pause()}
	again = append(again, small.pause(), small.pause())
	b.ReportMetric(took.ms(0.5), "10k-ms")
	atMost(b, 12, took.ms(0.5)/again.ms(0.5), "x-1k", "pausing 10,000 over pausing 1,000")
}

func BenchmarkPauseWrites(b *testing.B) {
	r := startBare(b, sandbox.Options{Audit: true})
	t := r.plant("audited", 1_000)
	r.timed(t.command("pause"))
	writes := 0
	r.await("the audit log", func() bool {
		events, err := r.AuditEvents()
		r.must(err)
		writes = 0
		for _, e := range events {
			if e.ObjectRef != nil && e.ObjectRef.Resource == "widgets" && (e.Verb == "patch" || e.Verb == "update") {
				writes++
			}
		}
		return writes >= t.size
	})
	atMost(b, 1, float64(writes)/float64(t.size), "writes/object", "writes for each object of a paused tree")
}
