package hookrun

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// world plays an object that is scaled down, its runs, and an operator that may lag and restart.
// The product's part is Choose, Advance and Cancel. The world keeps its own record of what was said and done.
type world struct {
	*WithT
	seed   uint64
	random *rand.Rand
	now    time.Time
	hooks  []v1alpha1.RunHook

	generation, replicas int64
	runs                 []v1alpha1.HookRun
	// heard is the operator's memory, by run and Hook. A restart loses it.
	heard map[string]map[string]Report
	// cause has each run and Hook that has had any reason to pass.
	cause map[[2]string]bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		WithT: NewWithT(t), seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, generation: 1, replicas: 1000,
		heard: map[string]map[string]Report{}, cause: map[[2]string]bool{},
	}
	for i := range 1 + w.random.IntN(3) {
		like := oneOf(w, backup, notify, signOff)
		w.hooks = append(w.hooks, part(fmt.Sprint("hook-", i), w.random.Int32N(3), like.Subscriber, like.FailurePolicy))
	}
	return w
}

func oneOf[T any](w *world, values ...T) T { return values[w.random.IntN(len(values))] }

func (w *world) must(ok bool, format string, args ...any) {
	if !ok {
		w.Expect(ok).To(BeTrue(), "seed %d: %s", w.seed, fmt.Sprintf(format, args...))
	}
}

// ask requests a step down, and reports whether it was let through.
func (w *world) ask(step int64, byController bool) bool {
	s := Request{ByController: byController, HookRunSpec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeScaleDown, Object: v1alpha1.ObjectReference{UID: "1", Generation: w.generation}, Hooks: w.hooks,
		Change: &v1alpha1.RunChange{Base: fmt.Sprint(w.replicas), Replicas: &v1alpha1.Replicas{From: w.replicas, To: w.replicas - step}},
	}}
	run, err := Choose(w.runs, s, w.now)
	if err != nil {
		return false
	}
	if run == nil {
		s.Sequence = int64(len(w.runs) + 1)
		w.runs = append(w.runs, v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: Name(&s.HookRunSpec, w.now), CreationTimestamp: metav1.NewTime(w.now)}, Spec: s.HookRunSpec})
		retry, _ := Choose(w.runs, s, w.now)
		w.must(retry != nil && retry.Spec.Sequence == s.Sequence, "a retry does not join its run")
		return false
	}
	if !Passed(run) {
		return false
	}
	granted := run.Spec.Change.Replicas.From - run.Spec.Change.Replicas.To
	w.must(run.Spec.Object.Generation == w.generation, "a pass for an earlier generation was used")
	w.must(step == granted || byController && step < granted, "a pass for a step of %d admitted one of %d", granted, step)
	w.must(w.now.Sub(run.Status.CompletedAt.Time) <= backup.ValidFor.Duration+time.Second, "a pass that had lapsed was used")
	for _, hook := range w.hooks {
		w.must(w.cause[[2]string{run.Name, hook.Name}], "admitted without %s", hook.Name)
	}
	w.generation, w.replicas = w.generation+1, w.replicas-step
	return true
}

// reconcile is the run controller's turn with one run.
func (w *world) reconcile(i int) {
	run := &w.runs[i]
	before := run.DeepCopy()
	for _, hook := range HooksIn(run, Is(Waiting)) {
		if hook.FailurePolicy == v1alpha1.FailurePolicyIgnore && w.now.Sub(StepOf(run, hook.Name).StartedAt.Time) >= hook.Timeout.Duration {
			w.cause[[2]string{run.Name, hook.Name}] = true
		}
	}
	switch {
	case !Running(run) && !Undecided(run):
	case i < len(w.runs)-1 && Running(run):
		Cancel(run, v1alpha1.CancelledSuperseded, "superseded", w.now)
	default:
		Advance(run, w.heard[run.Name], w.now)
		again := run.DeepCopy()
		Advance(again, nil, w.now)
		w.must(fmt.Sprint(again.Status) == fmt.Sprint(run.Status), "a restart changed the run")
	}
	delete(w.heard, run.Name)

	w.must(!Final(before) || fmt.Sprint(before.Status) == fmt.Sprint(run.Status), "a final verdict changed")
	for _, hook := range HooksIn(run, Is(Waiting)) {
		for _, earlier := range w.hooks {
			w.must(earlier.Order >= hook.Order || w.cause[[2]string{run.Name, earlier.Name}], "%s is called before %s has finished", hook.Name, earlier.Name)
		}
		if step := StepOf(before, hook.Name); step != nil && step.Attempt == StepOf(run, hook.Name).Attempt {
			w.must(step.Deadline == StepOf(run, hook.Name).Deadline, "the deadline of %s moved", hook.Name)
		}
	}
}

// say has a subscriber answer, if it is being called.
func (w *world) say(run *v1alpha1.HookRun, hook v1alpha1.RunHook, says State) {
	if StateOf(run, hook.Name) != Waiting || IsApproval(hook) {
		return
	}
	if says == Done || says == Unable && hook.FailurePolicy == v1alpha1.FailurePolicyIgnore {
		w.cause[[2]string{run.Name, hook.Name}] = true
	}
	if w.heard[run.Name] == nil {
		w.heard[run.Name] = map[string]Report{}
	}
	w.heard[run.Name][hook.Name] = Report{State: says}
}

func (w *world) decide(run *v1alpha1.HookRun, hook v1alpha1.RunHook, action v1alpha1.Action) {
	if action == v1alpha1.ActionSkip || action == v1alpha1.ActionApprove && IsApproval(hook) {
		w.cause[[2]string{run.Name, hook.Name}] = true
	}
	run.Spec.Decisions = append(run.Spec.Decisions, v1alpha1.Decision{Hook: hook.Name, Action: action, User: "reviewer"})
}

func (w *world) reconcileAll() {
	for i := range w.runs {
		w.reconcile(i)
	}
}

func TestRandomRunsKeepTheGuarantees(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(1000) {
		w := newWorld(t, seed)
		w.ask(1, false)
		for range 60 {
			i, hook := max(0, len(w.runs)-oneOf(w, 1, 1, 1, 2)), oneOf(w, w.hooks...)
			switch w.random.IntN(10) {
			case 0, 1:
				if w.ask(oneOf[int64](w, 1, 1, 2, 3), oneOf(w, false, true)) {
					seen["admitted"]++
				}
			case 2:
				w.now = w.now.Add(oneOf(w, time.Second, 20*time.Second, 4*time.Minute, 11*time.Minute, 31*time.Minute))
			case 3, 4:
				w.say(&w.runs[i], hook, oneOf(w, Waiting, Done, Done, Done, Refused, Unable))
			case 5:
				w.decide(&w.runs[i], hook, oneOf(w, v1alpha1.ActionApprove, v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry))
			case 6:
				clear(w.heard) // the operator is killed
			case 7:
				// Someone scales up again: all is as it was, but for the generation.
				if w.replicas < 1000 {
					w.generation, w.replicas = w.generation+1, 1000
				}
			default:
				w.reconcile(i)
			}
		}
		for range len(w.hooks) + 1 {
			w.reconcileAll()
			w.now = w.now.Add(11 * time.Minute)
		}
		for _, run := range w.runs {
			w.must(!Running(&run), "run %d never ends", run.Spec.Sequence)
			for _, condition := range run.Status.Conditions {
				seen[condition.Reason]++
			}
		}
	}
	// Else the walk is too tame to prove anything.
	for _, outcome := range []State{"admitted", Done, Approved, Skipped, TimeoutIgnored, FailureIgnored, Refused, Denied, TimedOut, Unable} {
		NewWithT(t).Expect(seen[string(outcome)]).To(BeNumerically(">=", 20), string(outcome))
	}
}

func TestAnAutoscalerThatKeepsChangingItsMindGetsThrough(t *testing.T) {
	const steps = 20
	for name, mind := range map[string]func(w *world, try int64) int64{
		"at random":        func(w *world, _ int64) int64 { return 1 + w.random.Int64N(steps) },
		"always further":   func(_ *world, try int64) int64 { return min(1+try/3, steps) },
		"back and forward": func(_ *world, try int64) int64 { return 1 + try%2 },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				w := newWorld(t, seed)
				w.hooks = []v1alpha1.RunHook{backup}
				takes := oneOf(w, time.Second, time.Minute, 9*time.Minute)
				// It asks every second, which is far more often than any autoscaler.
				for try := int64(0); !w.ask(mind(w, try), true); try++ {
					w.now = w.now.Add(time.Second)
					if latest := &w.runs[len(w.runs)-1]; w.now.Sub(latest.CreationTimestamp.Time) > takes {
						w.say(latest, backup, Done)
					}
					w.reconcileAll()
					w.must(len(w.runs) <= 10, "%d runs for one scaling", len(w.runs))
					w.must(w.now.Sub(epoch) < 6*takes+2*time.Minute, "it starves, with a subscriber that takes %s", takes)
				}
			}
		})
	}
}

func TestCreatesByGenerateNameGoSideBySide(t *testing.T) {
	g := NewWithT(t)
	var runs []v1alpha1.HookRun
	create := func(template int, now time.Time) error {
		s := asking(0, backup)
		s.Change = &v1alpha1.RunChange{Generated: true, Digest: fmt.Sprint(template)}
		run, err := Choose(runs, s, now)
		if run == nil && err == nil {
			runs = append(runs, v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}, Spec: s.HookRunSpec})
		}
		return err
	}
	for try := range 10 * maxGenerated {
		g.Expect(create(try%maxGenerated, epoch)).To(Succeed())
	}
	g.Expect(runs).To(HaveLen(maxGenerated))
	g.Expect(create(maxGenerated, epoch.Add(time.Hour))).To(MatchError(ContainSubstring("which is the limit")))

	story{&runs[0], epoch}.wait(0).hear(backup, Done)
	g.Expect(create(maxGenerated, epoch.Add(MinInterval/2))).NotTo(Succeed(), "quick hooks must not make a flood either")
	g.Expect(create(maxGenerated, epoch.Add(MinInterval))).To(Succeed())
}
