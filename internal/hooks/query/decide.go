package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

const (
	// MaxReason is the API's limit on a Decision's reason, in characters.
	MaxReason = 1024
	// ConfirmTimeout is how long to wait for the operator to accept a decision or cancel the run. After it, the decision counts as made.
	ConfirmTimeout = 3 * time.Second
)

// ErrAmbiguous means that a decision could be meant for more than one Hook of a run.
var ErrAmbiguous = errors.New("more than one hook could be meant")

// ErrChanged means that a run no longer shows what its approver has seen.
var ErrChanged = errors.New("it has changed since it was shown; look at it again")

// chooseHooks returns the Hooks of run that action is for, or says why there is none. named may be empty.
// Only approve can be for several: all the approvals that are open.
func chooseHooks(run *v1alpha1.HookRun, named string, action v1alpha1.Action, now time.Time) ([]string, error) {
	run = hookrun.Preview(run, now)
	if named != "" {
		return []string{named}, hookrun.Decidable(run, named, action)
	}
	switch candidates := hookrun.Candidates(run, action); {
	case len(candidates) > 0 && action == v1alpha1.ActionApprove:
		return hookrun.Names(slices.DeleteFunc(hookrun.HooksIn(run, hookrun.State.Open), func(hook v1alpha1.RunHook) bool { return !hookrun.IsApproval(hook) })), nil
	case len(candidates) == 1:
		return candidates, nil
	case len(candidates) > 1:
		return nil, fmt.Errorf("%w (%s)", ErrAmbiguous, strings.Join(candidates, ", "))
	}
	// The Hook that is in the way explains best.
	for _, match := range []func(hookrun.State) bool{hookrun.State.Refuses, hookrun.State.Open, hookrun.State.Passes} {
		for _, hook := range hookrun.HooksIn(run, match) {
			if err := hookrun.Decidable(run, hook.Name, action); err != nil {
				return nil, err
			}
		}
	}
	return nil, errors.New("none of its hooks waits for that")
}

// Decide appends decision to run, which it updates. If the run has moved on, so that the decision
// would have no effect, it writes nothing and says why.
func Decide(ctx context.Context, c client.Client, run *v1alpha1.HookRun, decision v1alpha1.Decision) error {
	return decide(ctx, c, run, decision, func(*v1alpha1.HookRun) bool { return true })
}

// DecideAsShown is Decide for a user who has been shown run. It fails with ErrChanged if a release has got more objects since.
func DecideAsShown(ctx context.Context, c client.Client, run *v1alpha1.HookRun, decision v1alpha1.Decision) error {
	size := hookrun.ChangeOf(&run.Spec).Size
	return decide(ctx, c, run, decision, func(live *v1alpha1.HookRun) bool { return hookrun.ChangeOf(&live.Spec).Size == size })
}

func decide(ctx context.Context, c client.Client, run *v1alpha1.HookRun, decision v1alpha1.Decision, asShown func(*v1alpha1.HookRun) bool) error {
	err := appendDecision(ctx, c, run, decision, asShown)
	if namespace := hookrun.NamespaceOf(&run.Spec); apierrors.IsForbidden(err) && run.Namespace == "" && namespace != "" {
		// Someone who reads all HookRuns may be an approver in just this namespace.
		local := run.DeepCopy()
		local.Namespace = namespace
		if errLocal := appendDecision(ctx, c, local, decision, asShown); !apierrors.IsNotFound(errLocal) {
			*run, err = *local, errLocal
		}
	}
	return err
}

// Explain gives the requester's reason for run. It does nothing if the run has one already.
func Explain(ctx context.Context, c client.Client, run *v1alpha1.HookRun, user, reason string) error {
	if hookrun.Explanation(run) != "" || len(run.Spec.Hooks) == 0 {
		return nil
	}
	return Decide(ctx, c, run, v1alpha1.Decision{Hook: run.Spec.Hooks[0].Name, Action: v1alpha1.ActionExplain, User: user, Reason: reason})
}

func appendDecision(ctx context.Context, c client.Client, run *v1alpha1.HookRun, decision v1alpha1.Decision, asShown func(*v1alpha1.HookRun) bool) error {
	// The operator and other deciders write to the same run, so conflicts come in bursts.
	backoff := wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}
	return retry.RetryOnConflict(backoff, func() error {
		live := v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace}}
		if err := c.Get(ctx, client.ObjectKeyFromObject(run), stored(&live)); err != nil {
			return err
		}
		if err := hookrun.Decidable(hookrun.Preview(&live, time.Now()), decision.Hook, decision.Action); err != nil {
			return err
		} else if !asShown(&live) {
			return ErrChanged
		}
		if hookrun.Supports(decision.Action) && hookrun.StateOf(&live, decision.Hook).Open() && slices.Contains(hookrun.Supporters(live.Spec.Decisions, decision.Hook), decision.User) {
			return fmt.Errorf("you have agreed to hook %s already; it needs another person", decision.Hook)
		}
		patch := client.MergeFromWithOptions(stored(live.DeepCopy()), client.MergeFromWithOptimisticLock{})
		live.Spec.Decisions = append(live.Spec.Decisions, decision)
		if err := c.Patch(ctx, stored(&live), patch); err != nil {
			return err
		}
		*run = live
		return nil
	})
}

// PolicyMessage returns the admission policy's own words, if it has refused a decision. The API server wraps them in a long prefix.
func PolicyMessage(err error) (string, bool) {
	_, message, found := strings.Cut(err.Error(), " denied request: ")
	return message, found
}

// AwaitDecision updates run until the operator has taken in its decisions, or ctx ends. It fails if the operator
// has cancelled the run instead, as it does when the object has changed so that a pass would admit nothing.
func AwaitDecision(ctx context.Context, c client.Reader, run *v1alpha1.HookRun) error {
	made := len(run.Spec.Decisions)
	// An operator that is down or slow will take them in later.
	_ = wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		live := v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace}}
		if err := c.Get(ctx, client.ObjectKeyFromObject(run), stored(&live)); err != nil {
			return false, err
		}
		*run = live
		return hookrun.Final(run) || run.Status.ObservedDecisions >= made, nil
	})
	if run.Status.Cancelled != "" && run.Status.ObservedDecisions < made {
		return hookrun.CancelledError(run)
	}
	return nil
}
