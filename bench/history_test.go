package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkDeadTarget compares a hooked delete with one whose Hook also notifies a server that refuses, and one that hangs.
func BenchmarkDeadTarget(b *testing.B) {
	const warmUp, pairs = 20, 300
	r := start(b, sandbox.Options{})
	subscriber, refusing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), httptest.NewServer(nil)
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-r.ctx.Done() }))
	refusing.Close()
	b.Cleanup(subscriber.Close)
	b.Cleanup(hanging.Close)
	r.must(r.client.Create(r.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "interlock-system", Name: "dead"}, StringData: map[string]string{"refusing": refusing.URL, "hanging": hanging.URL},
	}))
	at := func(key string) *v1alpha1.NotifyServer {
		return &v1alpha1.NotifyServer{SecretRef: v1alpha1.URLReference{Name: "dead", Key: key}}
	}
	awaitEvent := r.watch(&corev1.EventList{})
	deletes := func(name string, targets ...v1alpha1.NotifyTarget) func() time.Duration {
		labels := map[string]string{"hook": name}
		r.awaitHook(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.HookSpec{
			Target: v1alpha1.Target{Kind: "ConfigMap", Namespace: namespace, Selector: &metav1.LabelSelector{MatchLabels: labels}},
			Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, HTTP: &v1alpha1.HTTPSubscriber{URL: subscriber.URL}, Notify: targets,
		}})
		return func() time.Duration {
			object := r.configMap(labels)
			took := r.timeDelete(object)
			awaitEvent("the Event Passed on "+object.Name, passedEvent(object))
			return took
		}
	}
	silent, notifying := deletes("silent"), deletes("notifying", v1alpha1.NotifyTarget{Slack: at("refusing")}, v1alpha1.NotifyTarget{CloudEvents: at("hanging")})
	interleave(warmUp, silent, notifying)
	without, with := interleave(pairs, silent, notifying)
	r.await("the operator to log a failed delivery", func() bool { return strings.Contains(r.operator.Log(), "it refuses the connection") })
	b.Logf("median of %d: %.1f ms with no target, %.1f ms with two dead ones", pairs, without.ms(0.5), with.ms(0.5))
	atMost(b, 1.1, with.ms(0.5)/without.ms(0.5), "x-hooked", "a hooked delete with dead targets against one with none")
}

// BenchmarkHistory has 10,000 kept runs in 50 namespaces, each an update that two people have approved.
func BenchmarkHistory(b *testing.B) {
	const teams, each, pairs = 50, 200, 5
	r := startFromImage(b)
	operator, err := client.New(r.operator.Identity.Config, client.Options{Scheme: r.client.Scheme(), FieldOwner: "interlock-localruns"})
	r.must(err)
	r.operator.Kill() // or it would end them, since their objects do not exist
	var group errgroup.Group
	group.SetLimit(8)
	for team := range teams {
		name := fmt.Sprint("team-", team)
		r.must(r.client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		for i := range each {
			group.Go(func() error {
				run := keptRun(name, i)
				status := run.Status
				if err := operator.Create(r.ctx, run); err != nil {
					return err
				}
				run.Status = status
				if err := operator.Status().Update(r.ctx, run); err != nil {
					return err
				}
				local := hookrun.Local(run)
				local.Annotations = map[string]string{"interlock.dev/run-version": run.ResourceVersion}
				local.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(run, v1alpha1.GroupVersion.WithKind("HookRun"))}
				return operator.Create(r.ctx, local)
			})
		}
	}
	r.must(group.Wait())
	b.Log("the runs are stored")
	r.must(r.operator.Start(r.ctx))
	var last v1alpha1.LocalRunList
	r.must(r.client.List(r.ctx, &last, client.InNamespace("team-7")))
	var run v1alpha1.HookRun
	r.must(r.client.Get(r.ctx, client.ObjectKey{Name: last.Items[0].Name}, &run))
	stored, err := json.Marshal([]client.Object{&run, &last.Items[0]})
	r.must(err)
	b.Logf("a kept run and its LocalRun take %d bytes in etcd, and %d of them %d MB", len(stored), teams*each, len(stored)*teams*each/1e6)

	timed := func(lines int, command func() *exec.Cmd) func() time.Duration {
		return func() time.Duration {
			began := time.Now()
			out, err := command().CombinedOutput()
			if err != nil || strings.Count(string(out), "\n") != lines+1 {
				b.Fatalf("%s: %v\n%.2000s", command(), err, out)
			}
			return time.Since(began)
		}
	}
	get, history := interleave(pairs,
		timed(each, func() *exec.Cmd {
			return r.Kubectl(r.ctx, "get", "hookruns", "--field-selector=spec.object.namespace=team-7")
		}),
		timed(2*each, func() *exec.Cmd { return r.Interlock(r.ctx, "history", "-n", "team-7") }))
	b.Logf("kubectl get: %.0f ms; history: %.0f ms", get.ms(0.5), history.ms(0.5))
	atMost(b, 1.5, history.ms(0.5)/get.ms(0.5), "x-kubectl", "history for one namespace against kubectl get of its runs")
	atMost(b, 250, r.resident("with all runs"), "MB", "the operator's resident memory")
}

func keptRun(team string, i int) *v1alpha1.HookRun {
	name, ended := fmt.Sprint(team, "-deployment-web-", i), time.Now().Add(-48*time.Hour)
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeUpdate, Sequence: int64(i), Requester: "bob@example.com",
		Object: v1alpha1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Resource: "deployments", Namespace: team, Name: "web", UID: types.UID(team)},
		Change: &v1alpha1.RunChange{Base: name, Digest: name, Trimmed: true, Diff: "@@ -20,7 +20,7 @@\n" + strings.Repeat("         image: example.com/web:1.2.3\n", 8)},
		Hooks: []v1alpha1.RunHook{{
			Name: "bench", UID: "bench", Subscriber: v1alpha1.SubscriberApproval, Approvers: 2, FailurePolicy: v1alpha1.FailurePolicyFail,
			Timeout: metav1.Duration{Duration: time.Hour}, ValidFor: metav1.Duration{Duration: time.Hour},
		}},
	}}
	write := func(edit func()) {
		before := run.DeepCopy()
		edit()
		hookrun.Advance(run, nil, ended)
		hookrun.RecordTransitions(before, run, ended)
	}
	write(func() {})
	for _, user := range []string{"alice@example.com", "carol@example.com"} {
		write(func() {
			run.Spec.Decisions = append(run.Spec.Decisions, v1alpha1.Decision{Hook: "bench", Action: v1alpha1.ActionApprove, User: user, Reason: "ticket 4711"})
		})
	}
	write(func() {
		run.Status.Admission = &v1alpha1.Admission{User: run.Spec.Requester, Time: metav1.NewTime(ended), Written: new(true)}
	})
	return run
}
