package hooks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// A guarded kind may not be watched, so an open run looks for its object at a quarter of its age, within these bounds.
const (
	minObjectCheck = 3 * time.Second
	maxObjectCheck = 5 * time.Minute
	// objectChecksPerSecond is for all held requests together, after a burst.
	objectChecksPerSecond, objectCheckBurst = 5, 100
)

// runner moves HookRuns to their end.
type runner struct {
	*cluster
	calls *calls
	// objectChecks limits the reads that only find out whether a held request still matters.
	objectChecks *rate.Limiter
	// replaced has, by run name, the resourceVersion that our last write replaced, until the cache moves on.
	replaced sync.Map
}

func (r *runner) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	stored := &v1alpha1.HookRun{}
	if err := r.client.Get(ctx, req.NamespacedName, stored); err != nil {
		r.calls.forget(req.Name)
		r.replaced.Delete(req.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if version, _ := r.replaced.Load(req.Name); version == stored.ResourceVersion {
		return reconcile.Result{}, nil // our own write is on its way
	}
	r.replaced.Delete(req.Name)

	run, now := stored.DeepCopy(), time.Now()
	var err error
	if isOpen(run) || undecided(run) {
		err = r.drive(ctx, run, now)
	} else if needsWaking(run, now) {
		err = r.wake(ctx, run)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if grace := r.calls.grace(run); stored.Status.Phase == "" && Running(run) && grace > 0 {
		return reconcile.Result{RequeueAfter: grace}, nil
	}

	if !equality.Semantic.DeepEqual(stored.Status, run.Status) {
		// An update, so that a verdict is never written over a decision that it has not seen.
		if err := r.client.Status().Update(ctx, run); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // that change brings us back
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("recording the status of HookRun %s: %w", run.Name, err)
		}
		if run.ResourceVersion != stored.ResourceVersion {
			r.replaced.Store(run.Name, stored.ResourceVersion)
		}
		r.announce(stored, run)
		r.measure(ctx, stored, run)
	}
	r.calls.sync(run, now)
	if !isOpen(run) {
		return reconcile.Result{}, nil
	}
	check := min(max(now.Sub(run.CreationTimestamp.Time)/4, minObjectCheck), maxObjectCheck)
	if deadline := Deadline(run); !deadline.IsZero() {
		check = max(min(check, time.Until(deadline)), time.Millisecond)
	}
	return reconcile.Result{RequeueAfter: check}, nil
}

// drive gathers the facts about an open run, and applies them to its status.
func (r *runner) drive(ctx context.Context, run *v1alpha1.HookRun, now time.Time) error {
	if onlyRecords(&run.Spec) {
		advance(run, nil, now)
		return nil
	}
	if awaitsHooks(run) {
		if err := r.assignHooks(ctx, run); err != nil || final(run) {
			return err
		}
	}
	if why, message, err := r.obsolete(ctx, run, now); err != nil || why != "" {
		if err == nil {
			cancel(run, why, message, now)
		}
		return err
	}
	reports, err := r.withdrawals(ctx, run)
	if err != nil {
		return err
	}
	if run.Status.Phase == "" {
		// The first subscribers are called before anything is written: a quick one then costs one write, not two.
		// Later ones are called only once it is on record that those before them have finished.
		began := r.calls.began(run, now)
		advance(run, reports, began)
		r.calls.sync(run, began)
	}
	r.calls.addReports(run, reports)
	r.addOverdueJobs(ctx, run, reports, now)
	advance(run, reports, now)
	return nil
}

// obsolete says why run no longer matters, if so.
func (r *runner) obsolete(ctx context.Context, run *v1alpha1.HookRun, now time.Time) (v1alpha1.Cancellation, string, error) {
	installation, err := admission.ReadInstallation(ctx, r.client)
	if err != nil {
		return "", "", err
	}
	if installation.Disarmed != "" {
		return v1alpha1.CancelledDisarmed, "Interlock was disarmed " + text.Clip(installation.Disarmed, maxNote), nil
	}
	// An earlier change's refusal still answers requests, so a skip must still be able to overrule it.
	if successor := r.successor(ctx, run); successor != "" && (Running(run) || Stored(&run.Spec)) {
		return v1alpha1.CancelledSuperseded, "the object, the request or its Hooks changed, and run " + successor + " took over", nil
	}
	if run.Spec.Object.UID == "" || !r.mustCheckObject(run, now) {
		return "", "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	object, err := r.objects.Get(ctx, run.Spec.Object)
	if err != nil && !errors.Is(err, objects.ErrGone) {
		return "", "", nil // which leaves the run to its deadline
	}
	if why, message := overtaken(&run.Spec, object); why != "" {
		return why, message, nil
	}
	if message := r.voided(ctx, run, object); message != "" {
		return v1alpha1.CancelledSuperseded, message, nil
	}
	return "", "", nil
}

// mustCheckObject is always true before a decision, so that nobody approves what can no longer happen.
// Otherwise the check only tidies up after a request, and many open runs must not load the API server with it.
func (r *runner) mustCheckObject(run *v1alpha1.HookRun, now time.Time) bool {
	return undecided(run) || now.Sub(run.CreationTimestamp.Time) >= minObjectCheck && (Stored(&run.Spec) || r.objectChecks.Allow())
}

// voided says why a pass of run could no longer admit its request, if so. An error leaves the run to its deadline.
func (r *runner) voided(ctx context.Context, run *v1alpha1.HookRun, object *unstructured.Unstructured) string {
	const changed = "the object has changed since the request"
	spec := &run.Spec
	newer := object.GetGeneration() != spec.Object.Generation
	if Stored(spec) || !precedes(spec.Event) || !newer && spec.Object.Generation != 0 && !changeIn(spec).Selection {
		return ""
	}
	if spec.Change == nil {
		if digest, err := r.contentDigest(ctx, object); err == nil && newer && digest != spec.ContentDigest {
			return changed
		}
		return ""
	}
	change, err := r.changeOf(ctx, run)
	if err != nil {
		return ""
	}
	if path, found := (fieldDigests{r.Certificates.Fingerprint, spec.Object}).overwritten(change.Fields, object.Object); found {
		return changed + ", in " + text.Clip(path, maxNote)
	}
	if newer && len(change.Fields) == 0 {
		return changed
	}
	return ""
}

// overtaken says why object, which is nil if it is gone, no longer waits for a run, if so.
func overtaken(spec *v1alpha1.HookRunSpec, object *unstructured.Unstructured) (v1alpha1.Cancellation, string) {
	ofDeletion := spec.Event == v1alpha1.Finalize || profile.IsPoint(spec.Event) || spec.Event == v1alpha1.BeforeDelete && Stored(spec)
	switch {
	case object == nil, object.GetDeletionTimestamp() != nil && !ofDeletion && !outlastsDeletion(spec.Event, Stored(spec)):
		return v1alpha1.CancelledObjectGone, "the object is gone"
	case spec.Event == v1alpha1.Finalize && len(finalizingHooks(object)) == 0:
		return v1alpha1.CancelledReleased, "its finalizers were removed"
	case profile.IsPoint(spec.Event) && !waitsAt(object, spec):
		return v1alpha1.CancelledReleased, "the object no longer waits at this point"
	case spec.Hold == v1alpha1.HoldReconcile:
		if p, err := readPending(object); err == nil && p.find(spec.Event) == nil {
			return v1alpha1.CancelledReleased, "the change was undone, or the hold removed"
		}
	}
	return "", ""
}

// successor names the run that has taken run's place, if any.
func (r *runner) successor(ctx context.Context, run *v1alpha1.HookRun) string {
	runs := r.runs.of(ctx, &run.Spec)
	if len(runs) == 0 || changeIn(&run.Spec).Generated || CompareRuns(runs[len(runs)-1], *run) <= 0 {
		return ""
	}
	return runs[len(runs)-1].Name
}

// withdrawals reports the run's Hooks that no longer exist, or no longer hold its event.
func (r *runner) withdrawals(ctx context.Context, run *v1alpha1.HookRun) (map[string]report, error) {
	reports := map[string]report{}
	for _, part := range hooksIn(run, func(s state) bool { return !s.passes() }) {
		if hook, err := r.hookOf(ctx, part); errors.Is(err, errWithdrawn) {
			reports[part.Name] = report{state: withdrawn, message: err.Error()}
		} else if err != nil {
			return nil, err
		} else if !guardOf(hook).takesPart(&run.Spec) {
			// A cache that is behind must not let an object go.
			if err := r.live.Get(ctx, client.ObjectKeyFromObject(hook), hook); err != nil {
				return nil, fmt.Errorf("reading Hook %s: %w", part.Name, err)
			}
			if !guardOf(hook).takesPart(&run.Spec) {
				reports[part.Name] = report{state: withdrawn, message: "the Hook no longer holds this event"}
			}
		}
	}
	return reports, nil
}

var errWithdrawn = errors.New("the Hook was deleted or replaced")

// hookOf returns the Hook that has a part in a run. Its absence lets an object go, so that is confirmed live.
func (c *cluster) hookOf(ctx context.Context, part v1alpha1.RunHook) (*v1alpha1.Hook, error) {
	for _, reader := range []client.Reader{c.client, c.live} {
		hook := &v1alpha1.Hook{}
		if err := reader.Get(ctx, client.ObjectKey{Name: part.Name}, hook); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading Hook %s: %w", part.Name, err)
		}
		if sameHook(part, partOf(hook)) {
			return hook, nil
		}
	}
	return nil, errWithdrawn
}

// withPredecessors maps a run to itself, and to the open ones that it supersedes.
func (r *runner) withPredecessors(ctx context.Context, object client.Object) []reconcile.Request {
	spec := &object.(*v1alpha1.HookRun).Spec
	return append(r.open(ctx, client.MatchingFields{bySubject: subjectKey(spec)}), requestFor(object.GetName()))
}

func (r *runner) runsOfHook(ctx context.Context, hook client.Object) []reconcile.Request {
	return r.open(ctx, client.MatchingFields{byOpenHook: hook.GetName()})
}

func (r *runner) runsIfDisarmed(ctx context.Context, _ client.Object) []reconcile.Request {
	if installation, _ := admission.ReadInstallation(ctx, r.client); installation.Disarmed == "" {
		return nil
	}
	return r.open(ctx)
}

func (r *runner) open(ctx context.Context, options ...client.ListOption) []reconcile.Request {
	runs, _ := r.runs.list(ctx, options...) // a synced cache does not fail
	var requests []reconcile.Request
	for i := range runs {
		if isOpen(&runs[i]) {
			requests = append(requests, requestFor(runs[i].Name))
		}
	}
	return requests
}

func requestFor(run string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: run}}
}
