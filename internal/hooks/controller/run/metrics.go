package run

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/hooks/store"
)

const (
	outcomeCancelled = "Cancelled"
	// allLocalHooks is their one value of the label hook, since tenants choose their names.
	allLocalHooks = "LocalHooks"
)

var (
	hookReadyDesc   = prometheus.NewDesc("interlock_hook_ready", "1 if a Hook is Ready, and else 0. LocalHooks are left out.", []string{"hook"}, nil)
	longestWaitDesc = prometheus.NewDesc("interlock_hook_longest_wait_seconds", "How long the oldest step of a Hook has waited. LocalHooks and windows are left out.", []string{"hook"}, nil)
)

var heldObjectsDesc = prometheus.NewDesc("interlock_hook_held_objects", "Objects that a run holds now, or refuses.", []string{"group", "kind"}, nil)

// runMetrics has no label whose value a tenant can choose, so the series are bounded by the Hooks.
type runMetrics struct {
	cache client.Reader
	hooks *lookup.Hooks
	runs  *store.Store
	clock clock.PassiveClock

	// mu keeps a run that ends as its Hook is deleted from bringing back the Hook's series.
	mu                             sync.Mutex
	runsTotal                      *prometheus.CounterVec
	subscriberSeconds, holdSeconds *prometheus.HistogramVec
}

func newMetrics(config Config) *runMetrics {
	// Times in a run have whole seconds, and an approval may take days.
	buckets := []float64{1, 2, 5, 15, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600}
	return &runMetrics{
		cache: config.Client, hooks: config.Hooks, runs: config.Runs, clock: config.Clock,
		runsTotal: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "interlock_hook_runs_total", Help: "How each Hook's part in a run ended.",
		}, []string{"hook", "event", "outcome"}),
		subscriberSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "interlock_hook_subscriber_duration_seconds", Help: "Time from a Hook's turn to its subscriber's answer.", Buckets: buckets,
		}, []string{"hook"}),
		holdSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "interlock_hook_hold_duration_seconds", Help: "Time from the start of a run that holds something to its verdict.", Buckets: buckets,
		}, []string{"event", "outcome"}),
	}
}

// Start exports the metrics. Only the leader does, so that a sum over replicas counts nothing twice.
func (m *runMetrics) Start(ctx context.Context) error {
	for _, collector := range []prometheus.Collector{m.runsTotal, m.subscriberSeconds, m.holdSeconds, heldObjects{ctx, m.runs, m.clock}, hookStates{ctx, m}} {
		if err := metrics.Registry.Register(collector); err != nil {
			return err
		}
		defer metrics.Registry.Unregister(collector)
	}
	<-ctx.Done()
	return nil
}

func (m *runMetrics) forgetIfDeleted(hook types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if hook.Namespace == "" && m.hooks.Get(hook) == nil {
		m.runsTotal.DeletePartialMatch(prometheus.Labels{"hook": hook.Name})
		m.subscriberSeconds.DeleteLabelValues(hook.Name)
	}
}

// observe records what has ended between two stored statuses of a run.
func (m *runMetrics) observe(before, run *v1alpha1.HookRun) {
	event := string(run.Spec.Event)
	if outcome, ended := runOutcome(before, run); ended && keepsWaiting(run) {
		m.holdSeconds.WithLabelValues(event, outcome).Observe(m.wholeSecondsSince(run.CreationTimestamp.Time))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, hook := range run.Spec.Hooks {
		outcome, ended := hookOutcome(before, run, hook.Name)
		if !ended || hookrun.IsCarriedOver(run, hook) || m.hooks.Get(hookrun.HookID(&run.Spec, hook.Name)) == nil {
			continue
		}
		label := hook.Name
		if run.Spec.HookNamespace != "" {
			label = allLocalHooks
		}
		m.runsTotal.WithLabelValues(label, event, outcome).Inc()
		// An approval before its turn has no step, and kept nobody waiting.
		if step := hookrun.StepOf(run, hook.Name); step != nil && isSubscribersAnswer(hook, hookrun.State(outcome)) {
			m.subscriberSeconds.WithLabelValues(label).Observe(m.wholeSecondsSince(step.StartedAt.Time))
		}
	}
}

// wholeSecondsSince cuts the present as the stored time was cut, or every sample would be half a second too long.
func (m *runMetrics) wholeSecondsSince(stored time.Time) float64 {
	return float64(max(0, m.clock.Now().Unix()-stored.Unix()))
}

func runOutcome(before, run *v1alpha1.HookRun) (outcome string, ended bool) {
	if run.Status.Cancelled != "" {
		return outcomeCancelled, before.Status.Cancelled == ""
	}
	return string(run.Status.Phase), !hookrun.Running(run) && run.Status.Phase != before.Status.Phase
}

func hookOutcome(before, run *v1alpha1.HookRun, hook string) (outcome string, ended bool) {
	s := hookrun.StateOf(run, hook)
	if s.Open() {
		return outcomeCancelled, run.Status.Cancelled != "" && hookrun.Running(before)
	}
	return string(s), s != hookrun.StateOf(before, hook)
}

func isSubscribersAnswer(hook v1alpha1.RunHook, s hookrun.State) bool {
	return s == hookrun.Done || s == hookrun.Refused || hookrun.IsApproval(hook) && (s == hookrun.Approved || s == hookrun.Denied)
}

// keepsWaiting is false of the runs that nothing waits for.
func keepsWaiting(run *v1alpha1.HookRun) bool {
	return !hookrun.OnlyRecords(&run.Spec) && run.Spec.Event != v1alpha1.AfterReady
}

// heldObjects counts at each scrape, since a refusal lapses with no write.
type heldObjects struct {
	ctx   context.Context
	runs  *store.Store
	clock clock.PassiveClock
}

func (heldObjects) Describe(descs chan<- *prometheus.Desc) { descs <- heldObjectsDesc }

func (h heldObjects) Collect(samples chan<- prometheus.Metric) {
	for kind, n := range countHeld(h.runs.All(h.ctx), h.clock.Now()) {
		samples <- prometheus.MustNewConstMetric(heldObjectsDesc, prometheus.GaugeValue, float64(n), kind.Group, kind.Kind)
	}
}

// countHeld also has the kinds whose runs have all ended, so that their gauge falls to zero.
func countHeld(runs []v1alpha1.HookRun, now time.Time) map[schema.GroupKind]int {
	counts, seen := map[schema.GroupKind]int{}, sets.New[query.Subject]()
	for i := range runs {
		object := query.SubjectOf(&runs[i])
		n := counts[object.GroupKind()]
		if keepsWaiting(&runs[i]) && hookrun.Holding(&runs[i], now) && !seen.Has(object) {
			seen.Insert(object)
			n++
		}
		counts[object.GroupKind()] = n
	}
	return counts
}

// hookStates has the gauges that alerts are made of.
type hookStates struct {
	ctx     context.Context
	metrics *runMetrics
}

func (hookStates) Describe(descs chan<- *prometheus.Desc) {
	descs <- hookReadyDesc
	descs <- longestWaitDesc
}

func (h hookStates) Collect(samples chan<- prometheus.Metric) {
	var hooks v1alpha1.HookList
	_ = h.metrics.cache.List(h.ctx, &hooks, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for _, hook := range hooks.Items {
		var ready float64
		if meta.IsStatusConditionTrue(hook.Status.Conditions, v1alpha1.ConditionReady) {
			ready = 1
		}
		samples <- prometheus.MustNewConstMetric(hookReadyDesc, prometheus.GaugeValue, ready, hook.Name)
	}
	longest := map[string]float64{}
	for _, run := range h.metrics.runs.All(h.ctx) {
		if run.Spec.HookNamespace != "" || !hookrun.Running(&run) {
			continue
		}
		for _, hook := range hookrun.HooksIn(&run, hookrun.Is(hookrun.Waiting)) {
			if hook.Subscriber != v1alpha1.SubscriberWindow {
				longest[hook.Name] = max(longest[hook.Name], h.metrics.wholeSecondsSince(hookrun.StepOf(&run, hook.Name).StartedAt.Time))
			}
		}
	}
	for hook, seconds := range longest {
		samples <- prometheus.MustNewConstMetric(longestWaitDesc, prometheus.GaugeValue, seconds, hook)
	}
}
