package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/window"
	"interlock.dev/interlock/internal/text"
)

// windowOf returns how the window of part stands for w. It is false for any other subscriber.
func (r *request) windowOf(w hookrun.Request, part v1alpha1.RunHook) (window.State, bool) {
	if part.Subscriber != v1alpha1.SubscriberWindow {
		return window.State{}, false
	}
	hook := r.handler.Hooks.Get(hookrun.HookID(&w.HookRunSpec, part.Name))
	if hook == nil || !hookrun.SameHook(hook.RunHook, part) {
		return window.State{}, false
	}
	// A namespace whose delete was accepted is emptied, even if a window closes meanwhile.
	return hook.WindowAt(cmp.Or(w.AcceptedAt, r.handler.Clock.Now())), true
}

// withoutOpenWindows spares an object's write the run, and a controller the second try, that an open window would cost.
// A release keeps its run, which lets it finish after the window has closed.
func (r *request) withoutOpenWindows(wanted []hookrun.Request) (kept []hookrun.Request) {
	for _, w := range wanted {
		hooks := slices.DeleteFunc(slices.Clone(w.Hooks), func(part v1alpha1.RunHook) bool {
			state, _ := r.windowOf(w, part)
			return state.Open && w.Release == nil
		})
		if len(hooks) == len(w.Hooks) || len(r.calledAmong(hooks)) > 0 {
			w.Hooks = hooks
			kept = append(kept, w)
		}
	}
	return kept
}

// closedWindow returns the refusal for a person whom a window keeps out, if there is one.
func (r *request) closedWindow(ctx context.Context, wanted []hookrun.Request) (string, error) {
	if !r.byPerson {
		return "", nil
	}
	for _, w := range wanted {
		for _, part := range w.Hooks {
			state, isWindow := r.windowOf(w, part)
			if !isWindow || state.Open || r.handler.Runs.Complete(ctx, w).IsWaived(part) {
				continue
			}
			// Someone may have skipped the window, and a release that has begun goes on.
			run, err := r.handler.Runs.Find(ctx, w)
			if run != nil && (hookrun.Passed(run) || hookrun.StateOf(run, part.Name) == hookrun.Skipped) {
				continue
			}
			if w.Release != nil && w.Release.Operation == v1alpha1.OperationUninstall {
				_, err = r.handler.Runs.Join(ctx, w) // Helm goes on after a refusal, and only an open run stops its deletes
			}
			if err != nil && !isLimit(err) {
				return "", err
			}
			refusal := fmt.Sprintf("%s is refused by hook %s: the window is %s. %s", r.describe(&v1alpha1.HookRun{Spec: w.HookRunSpec}, 1), part.Name, state, text.Line(part.Message))
			return strings.TrimSpace(refusal), nil
		}
	}
	return "", nil
}
