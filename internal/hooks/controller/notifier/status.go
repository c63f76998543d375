package notifier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/notify"
	"interlock.dev/interlock/internal/text"
)

// server reads a target's URL anew, and holds a LocalHook to its rules. Without a Hook, it is the history's.
func (n *Notifier) server(ctx context.Context, hook *match.Hook, target v1alpha1.NotifyTarget) (notify.Server, error) {
	c := n.config
	if hook == nil {
		return notify.HistoryServer(c.HistoryURL)
	}
	_, spec := target.Service()
	key := client.ObjectKey{Namespace: c.Namespace, Name: spec.SecretRef.Name}
	if hook.IsLocal() {
		key.Namespace = hook.Namespace
	}
	if err := c.Authors.CheckTarget(ctx, hook, target); err != nil {
		return notify.Server{}, err
	}
	var secret corev1.Secret
	switch err := c.Live.Get(ctx, key, &secret); {
	case apierrors.IsNotFound(err):
		return notify.Server{}, fmt.Errorf("there is no Secret %s", key)
	case apierrors.IsForbidden(err) && hook.IsLocal():
		return notify.Server{}, fmt.Errorf("the operator may not read Secret %s; bind the ClusterRole interlock-localhook-runner to it there", key)
	case err != nil:
		return notify.Server{}, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	server, err := notify.NewServer(target, string(secret.Data[spec.SecretRef.Key]))
	if err != nil {
		return server, fmt.Errorf("key %s of Secret %s cannot be used: %w", spec.SecretRef.Key, key, err)
	}
	if hook.IsLocal() {
		server.IP, err = c.Subscribers.ResolveLocal(ctx, hook.Namespace, server.URL())
	}
	return server, err
}

// SetStatus adds to the status of object, which hook is compiled from, whether its targets work.
func (n *Notifier) SetStatus(ctx context.Context, hook *match.Hook, object *v1alpha1.Hook, status *v1alpha1.HookStatus) {
	status.NotifyTest = object.Status.NotifyTest
	if id := object.Annotations[v1alpha1.NotifyTestAnnotation]; id != "" && (status.NotifyTest == nil || status.NotifyTest.ID != text.Clip(id, maxTestID)) {
		if result := n.test(ctx, hook, text.Clip(id, maxTestID)); result != nil {
			status.NotifyTest = result
		}
	}
	if len(hook.Notify) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionNotifying)
		return
	}
	var failures []string
	for i, target := range hook.Spec.Notify {
		_, err := n.server(ctx, hook, target)
		if failure := n.failureOf(destinationOf(hook, target)); err == nil && failure != "" {
			err = errors.New(failure)
		}
		if err != nil {
			failures = append(failures, fmt.Sprintf("target %s: %v", hook.Notify[i], err))
		}
	}
	condition := metav1.Condition{
		Type: v1alpha1.ConditionNotifying, ObservedGeneration: hook.Generation, Status: metav1.ConditionTrue, Reason: "NoFailure", Message: "no delivery is failing",
	}
	if len(failures) > 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "TargetFails", text.Clip(strings.Join(failures, ". "), 4096)
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

const (
	maxTestID = 64
	// keepTest outlasts a test, and the write of its result.
	keepTest = 5 * time.Minute
)

// test sends a sample to each target in the background, and returns nil until that is done. A Hook has one test at a time.
func (n *Notifier) test(ctx context.Context, hook *match.Hook, id string) *v1alpha1.NotifyTest {
	if known, found := n.tests.Get(hook.UID); found {
		if result := known.(*v1alpha1.NotifyTest); result == nil || result.ID == id {
			return result
		}
	}
	n.tests.Set(hook.UID, (*v1alpha1.NotifyTest)(nil), keepTest)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		sample := []notify.Event{notify.Sample(string(hook.UID)+"/"+id, hook.Namespace, hook.Name, n.config.Clock.Now())}
		errs := make([]error, len(hook.Notify))
		var group sync.WaitGroup
		for i, target := range hook.Spec.Notify {
			group.Go(func() {
				server, err := n.server(ctx, hook, target)
				if err == nil {
					_, err = server.Send(ctx, sample)
				}
				errs[i] = err
			})
		}
		group.Wait()
		result := &v1alpha1.NotifyTest{ID: id, Failures: map[string]string{}}
		for i, err := range errs {
			if err != nil {
				result.Failures[hook.Notify[i]] = err.Error()
			}
		}
		n.tests.Set(hook.UID, result, keepTest)
		n.announce(ctx, hook.ID())
	}()
	return nil
}

var failingDesc = prometheus.NewDesc("interlock_notifications_failing", "1 while a target of a Hook, or the history's URL, cannot be used or reached.", []string{"of"}, nil)

// failing leaves out LocalHooks, whose names tenants choose, and whose failures are theirs to mend.
type failing struct {
	ctx      context.Context
	notifier *Notifier
}

func (failing) Describe(descs chan<- *prometheus.Desc) { descs <- failingDesc }

func (f failing) Collect(samples chan<- prometheus.Metric) {
	add := func(of string, fails bool) {
		samples <- prometheus.MustNewConstMetric(failingDesc, prometheus.GaugeValue, map[bool]float64{true: 1}[fails], of)
	}
	if f.notifier.config.HistoryURL != "" {
		add("history", f.notifier.failureOf(history) != "")
	}
	var hooks v1alpha1.HookList
	_ = f.notifier.config.Client.List(f.ctx, &hooks, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for _, hook := range hooks.Items {
		if len(hook.Spec.Notify) > 0 {
			add("hook/"+hook.Name, meta.IsStatusConditionFalse(hook.Status.Conditions, v1alpha1.ConditionNotifying))
		}
	}
}
