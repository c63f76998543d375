package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkLocalHooks compares a delete that one of 1,000 LocalHooks selects with one that a cluster's only Hook selects.
func BenchmarkLocalHooks(b *testing.B) {
	const teams, hooksEach, warmUp, pairs = 200, 5, 20, 300
	one, many := start(b, sandbox.Options{}), start(b, sandbox.Options{}, "--local-hook-hosts", "127.0.0.1")
	one.guardInstantly()
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(subscriber.Close)
	many.createHook("first", v1alpha1.HookSpec{Mode: v1alpha1.ModeAudit, Approval: &v1alpha1.ApprovalSubscriber{}}) // so that the webhooks are in place
	many.delete(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: "first"}})

	for team := range teams {
		name := namespace
		if team > 0 {
			name = fmt.Sprint("team-", team)
			many.must(many.client.Create(many.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		}
		for i := range hooksEach {
			hook := teamHook(name, fmt.Sprint("app-", i))
			hook.Namespace = name
			if i == 0 {
				hook.Spec.Target.Selector.MatchLabels, hook.Spec.Approval, hook.Spec.HTTP = guarded, nil, &v1alpha1.HTTPSubscriber{URL: subscriber.URL}
			}
			many.must(many.client.Create(many.ctx, (*v1alpha1.LocalHook)(hook)))
		}
	}
	many.await("all LocalHooks to be Ready", func() bool {
		var list v1alpha1.LocalHookList
		many.must(many.client.List(many.ctx, &list))
		return !slices.ContainsFunc(list.Items, func(hook v1alpha1.LocalHook) bool {
			return !meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready")
		})
	})

	withHook, withLocalHooks := one.hookedDeletes(), many.hookedDeletes()
	interleave(warmUp, withHook, withLocalHooks)
	few, lots := interleave(pairs, withHook, withLocalHooks)
	b.Logf("%.1f ms with one Hook, %.1f ms with all LocalHooks", few.ms(0.5), lots.ms(0.5))
	atMost(b, 1.2, lots.ms(0.5)/few.ms(0.5), "x-hook", "a hooked delete with 200 namespaces of 5 LocalHooks, against one Hook")
}

// BenchmarkFlood times a hooked delete while a controller in another namespace asks for 100 different deletes a second.
func BenchmarkFlood(b *testing.B) {
	const noisy, objects, perSecond, rounds, perRound = "noisy", 3000, 100, 5, 40
	r := start(b, sandbox.Options{})
	r.guardInstantly()
	r.must(r.client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: noisy}}))
	hook := teamHook(noisy, "flood")
	r.must(r.client.Create(r.ctx, hook))
	r.await("the other Hook to be Ready", func() bool {
		r.must(r.client.Get(r.ctx, client.ObjectKeyFromObject(hook), hook))
		return meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready")
	})
	victims := make(chan *corev1.ConfigMap, objects)
	for range objects {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: noisy, GenerateName: "flood-", Labels: hook.Spec.Target.Selector.MatchLabels}}
		r.must(r.client.Create(r.ctx, object))
		victims <- object
	}
	controller := r.crowd().controller

	timeDelete := r.hookedDeletes()
	var quiet, flooded samples
	var asked atomic.Int32
	for range rounds {
		for range perRound {
			quiet = append(quiet, timeDelete())
		}
		ctx, stop := context.WithCancel(r.ctx)
		var flood sync.WaitGroup
		flood.Go(func() {
			for limiter := rate.NewLimiter(perSecond, 1); limiter.Wait(ctx) == nil; {
				object := <-victims
				victims <- object
				flood.Go(func() {
					if err := controller.Delete(r.ctx, object); !apierrors.IsTooManyRequests(err) {
						b.Errorf("a delete of the flood was not held: %v", err)
					}
					asked.Add(1)
				})
			}
		})
		for range perRound {
			flooded = append(flooded, timeDelete())
		}
		stop()
		flood.Wait()
	}
	b.Logf("%.1f ms when quiet, %.1f ms during %d held requests", quiet.ms(0.5), flooded.ms(0.5), asked.Load())
	atMost(b, 2, flooded.ms(0.5)/quiet.ms(0.5), "x-quiet", "a hooked delete while another namespace floods the operator, against none")
}
