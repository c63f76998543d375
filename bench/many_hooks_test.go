package bench

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkManyHooks compares a cluster that has 5,000 Hooks in 1,000 namespaces with one that has a single Hook.
func BenchmarkManyHooks(b *testing.B) {
	const teams, hooksEach, warmUp, pairs = 1000, 5, 20, 200
	one, many := start(b, sandbox.Options{}), start(b, sandbox.Options{})
	one.guardInstantly()
	many.guardInstantly()

	began := time.Now()
	var group errgroup.Group
	group.SetLimit(8)
	for team := range teams {
		group.Go(func() error {
			name := fmt.Sprint("team-", team)
			err := many.client.Create(many.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
			for i := range hooksEach {
				err = errors.Join(err, many.client.Create(many.ctx, teamHook(name, fmt.Sprint("app-", i))))
			}
			return err
		})
	}
	many.must(group.Wait())
	// The API server would end a watch that falls behind so many changes.
	ready := sets.New[string]()
	many.await("all Hooks to be Ready", func() bool {
		time.Sleep(time.Second)
		var list v1alpha1.HookList
		many.must(many.client.List(many.ctx, &list))
		for _, hook := range list.Items {
			if meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready") {
				ready.Insert(hook.Name)
			}
		}
		return len(ready) == teams*hooksEach+1
	})
	b.Logf("all %d Hooks were Ready %s after the first was created", len(ready), time.Since(began).Round(time.Second))
	awaitHook := many.watchIn("", &v1alpha1.HookList{})
	awaitReady := func(n int) {
		awaitHook(fmt.Sprint(n, " Hooks to be Ready"), func(e watch.Event) bool {
			if hook := e.Object.(*v1alpha1.Hook); meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready") {
				ready.Insert(hook.Name)
			} else if ready.Has(hook.Name) {
				b.Errorf("Hook %s is no longer Ready: %v", hook.Name, hook.Status.Conditions)
			}
			return len(ready) == n
		})
	}
	// This one comes after the watch's events for all that exist.
	many.must(many.client.Create(many.ctx, teamHook("team-500", "late")))
	awaitReady(len(ready) + 1)

	var oneMore samples
	for i := range 5 {
		began := time.Now()
		many.must(many.client.Create(many.ctx, teamHook("team-500", fmt.Sprint("late-", i))))
		awaitReady(len(ready) + 1)
		oneMore = append(oneMore, time.Since(began))
	}
	atMost(b, 2, oneMore.ms(1)/1000, "s-ready", "seconds until one more Hook is Ready, at the slowest")

	// Longer than a recheck of the webhooks.
	before := many.configurationWrites()
	time.Sleep(70 * time.Second)
	atMost(b, 0, many.configurationWrites()-before, "idle-writes", "writes to Hooks, CRDs and admission configuration in 70 idle seconds")

	compare := func(what, unit string, sample func(*rig) func() time.Duration) {
		interleave(warmUp, sample(one), sample(many))
		few, lots := interleave(pairs, sample(one), sample(many))
		b.Logf("%s: %.1f ms with one Hook, %.1f ms with all", what, few.ms(0.5), lots.ms(0.5))
		atMost(b, 1.5, lots.ms(0.5)/few.ms(0.5), unit, what+", with 5,000 Hooks against 1")
	}
	compare("a hooked delete", "x-hooked", (*rig).hookedDeletes)
	compare("a delete that no Hook selects", "x-unrelated", (*rig).plainDeletes)
	atMost(b, 250, many.resident("with all Hooks"), "MB", "the operator's resident memory")
}

func teamHook(namespace, app string) *v1alpha1.Hook {
	return &v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + app}, Spec: v1alpha1.HookSpec{
		Target: v1alpha1.Target{Kind: "ConfigMap", Namespace: namespace, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, Approval: &v1alpha1.ApprovalSubscriber{},
	}}
}

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*\bdry_run="",group="(?:interlock\.dev|admissionregistration\.k8s\.io|apiextensions\.k8s\.io)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// configurationWrites is the API server's count.
func (r *rig) configurationWrites() (writes float64) {
	for _, series := range writeCounter.FindAllStringSubmatch(r.apiServerMetrics(), -1) {
		n, err := strconv.ParseFloat(series[1], 64)
		r.must(err)
		writes += n
	}
	if writes == 0 {
		r.b.Fatal("the API server has counted no write at all, so its counter proves nothing")
	}
	return writes
}

// BenchmarkSharedCalls counts the webhook calls for a delete that 20 Hooks select, half of them under each failure policy.
func BenchmarkSharedCalls(b *testing.B) {
	const deletes = 20
	r := start(b, sandbox.Options{})
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(subscriber.Close)
	for i := range 20 {
		r.createHook(fmt.Sprint("hook-", i), v1alpha1.HookSpec{
			HTTP: &v1alpha1.HTTPSubscriber{URL: subscriber.URL}, FailurePolicy: []v1alpha1.FailurePolicy{v1alpha1.FailurePolicyFail, v1alpha1.FailurePolicyIgnore}[i%2],
		})
	}
	before, timeDelete := r.webhookCalls(), r.hookedDeletes()
	for range deletes {
		timeDelete()
	}
	atMost(b, 2, (r.webhookCalls()-before)/deletes, "calls", "webhook calls for a delete that 20 Hooks select")
}
