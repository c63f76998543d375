package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"interlock.dev/interlock/api/v1alpha1"
)

// No label takes a value that a tenant can choose, so the series are bounded by the Hooks.
var (
	// Times in a run have whole seconds, and an approval may take days.
	secondsBuckets = []float64{1, 2, 5, 15, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600}

	runsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "interlock_hook_runs_total", Help: "How each Hook's part in a run ended.",
	}, []string{"hook", "event", "outcome"})
	subscriberSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "interlock_hook_subscriber_duration_seconds", Help: "Time from a Hook's turn to its subscriber's answer.", Buckets: secondsBuckets,
	}, []string{"hook"})
	holdSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "interlock_hook_hold_duration_seconds", Help: "Time from the start of a run that holds something to its verdict.", Buckets: secondsBuckets,
	}, []string{"event", "outcome"})
	heldObjectsDesc = prometheus.NewDesc("interlock_hook_held_objects", "Objects that a run holds now, or refuses.", []string{"group", "kind"}, nil)

	// hookSeries keeps a run that ends as its Hook is deleted from bringing back the Hook's series.
	hookSeries sync.Mutex
)

const outcomeCancelled = "Cancelled"

// setupMetrics has only the leader export them, so that a sum over replicas counts nothing twice.
func setupMetrics(ctx context.Context, mgr manager.Manager, c *cluster) error {
	hooks, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.Hook{})
	if err != nil {
		return err
	}
	_, err = hooks.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: dropSeries})
	return errors.Join(err, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for _, collector := range []prometheus.Collector{runsTotal, subscriberSeconds, holdSeconds, heldObjects{ctx, c.runs}} {
			if err := metrics.Registry.Register(collector); err != nil {
				return err
			}
			defer metrics.Registry.Unregister(collector)
		}
		<-ctx.Done()
		return nil
	})))
}

func dropSeries(hook any) {
	name, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(hook) // a Hook has a name
	hookSeries.Lock()
	defer hookSeries.Unlock()
	runsTotal.DeletePartialMatch(prometheus.Labels{"hook": name})
	subscriberSeconds.DeleteLabelValues(name)
}

// measure records what has ended between two stored statuses of a run.
func (c *cluster) measure(ctx context.Context, before, run *v1alpha1.HookRun) {
	event := string(run.Spec.Event)
	if outcome, ended := runOutcome(before, run); ended && keepsWaiting(run) {
		holdSeconds.WithLabelValues(event, outcome).Observe(wholeSecondsSince(run.CreationTimestamp.Time))
	}
	hookSeries.Lock()
	defer hookSeries.Unlock()
	for _, hook := range run.Spec.Hooks {
		outcome, ended := hookOutcome(before, run, hook.Name)
		if !ended || isCarriedOver(run, hook) || apierrors.IsNotFound(c.client.Get(ctx, client.ObjectKey{Name: hook.Name}, &v1alpha1.Hook{})) {
			continue
		}
		runsTotal.WithLabelValues(hook.Name, event, outcome).Inc()
		// An approval before its turn has no step, and kept nobody waiting.
		if step := stepOf(run, hook.Name); step != nil && isSubscribersAnswer(hook, state(outcome)) {
			subscriberSeconds.WithLabelValues(hook.Name).Observe(wholeSecondsSince(step.StartedAt.Time))
		}
	}
}

func runOutcome(before, run *v1alpha1.HookRun) (outcome string, ended bool) {
	if run.Status.Cancelled != "" {
		return outcomeCancelled, before.Status.Cancelled == ""
	}
	return string(run.Status.Phase), !Running(run) && run.Status.Phase != before.Status.Phase
}

func hookOutcome(before, run *v1alpha1.HookRun, hook string) (outcome string, ended bool) {
	s := stateOf(run, hook)
	if s.open() {
		return outcomeCancelled, run.Status.Cancelled != "" && Running(before)
	}
	return string(s), s != stateOf(before, hook)
}

func isSubscribersAnswer(hook v1alpha1.RunHook, s state) bool {
	return s == done || s == refused || hook.Subscriber == v1alpha1.SubscriberApproval && (s == approved || s == denied)
}

// keepsWaiting is false of the runs that nothing waits for.
func keepsWaiting(run *v1alpha1.HookRun) bool {
	return !onlyRecords(&run.Spec) && run.Spec.Event != v1alpha1.AfterReady
}

// wholeSecondsSince cuts the present as the stored time was cut, or every sample would be half a second too long.
func wholeSecondsSince(stored time.Time) float64 {
	return float64(max(0, time.Now().Unix()-stored.Unix()))
}

// heldObjects counts at each scrape, since a refusal lapses with no write.
type heldObjects struct {
	ctx  context.Context
	runs *ledger
}

func (heldObjects) Describe(descs chan<- *prometheus.Desc) { descs <- heldObjectsDesc }

func (h heldObjects) Collect(samples chan<- prometheus.Metric) {
	runs, _ := h.runs.list(h.ctx) // a synced cache does not fail
	for kind, n := range countHeld(runs, time.Now()) {
		samples <- prometheus.MustNewConstMetric(heldObjectsDesc, prometheus.GaugeValue, float64(n), kind.Group, kind.Kind)
	}
}

// countHeld also has the kinds whose runs have all ended, so that their gauge falls to zero.
func countHeld(runs []v1alpha1.HookRun, now time.Time) map[schema.GroupKind]int {
	counts, seen := map[schema.GroupKind]int{}, sets.New[Subject]()
	for i := range runs {
		object := SubjectOf(&runs[i])
		n := counts[object.GroupKind]
		if keepsWaiting(&runs[i]) && Holding(&runs[i], now) && !seen.Has(object) {
			seen.Insert(object)
			n++
		}
		counts[object.GroupKind] = n
	}
	return counts
}
