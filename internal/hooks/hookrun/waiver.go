package hookrun

import (
	"fmt"
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// Waivable reports whether the Waivers of a run's namespace count for it. They do not where a pass would outlast them,
// as for leaving a Hook's selection, or would reach beyond that namespace.
func Waivable(spec *v1alpha1.HookRunSpec) bool {
	return spec.Object.Namespace != "" && !OnlyRecords(spec) && !ChangeOf(spec).Selection && spec.Event != v1alpha1.AfterReady &&
		(spec.Release == nil || !spec.Release.ClusterWide)
}

// Waives reports whether waiver passes hook for a request of requester at now.
func Waives(waiver v1alpha1.RunWaiver, hook v1alpha1.RunHook, requester string, now time.Time) bool {
	// A hidden requester could be the Waiver's author.
	own := requester == waiver.GrantedBy || hook.HiddenRequester
	return now.Before(waiver.ExpiresAt.Time) && (waiver.To == "" || waiver.To == requester) && (!IsApproval(hook) || hook.AllowSelfApprove || !own)
}

// waive passes hook, and keeps a copy of the Waiver, which is soon deleted.
func (p progress) waive(hook string, waiver v1alpha1.RunWaiver) {
	if p.Status.Waivers == nil {
		p.Status.Waivers = map[string]v1alpha1.RunWaiver{}
	}
	p.Status.Waivers[hook] = waiver
	by := waiver.GrantedBy
	if waiver.To != "" {
		by += " for " + waiver.To
	}
	p.set(hook, Waived, text.Clip(fmt.Sprintf("waived by %s until %s: %s", by, waiver.ExpiresAt.UTC().Format(time.RFC3339), waiver.Reason), MaxReason))
}

// Waive passes those Hooks of an open run that have not passed, and for which its own request r now has a Waiver.
// Advance must follow.
func Waive(run *v1alpha1.HookRun, r Request, now time.Time) {
	for _, hook := range r.Hooks {
		// A new run's carried pass is left to Advance.
		if hook.Waiver != nil && !StateOf(run, hook.Name).Passes() && (run.Status.Phase != "" || hook.CarriedOver == nil) {
			progress{run, now}.waive(hook.Name, *hook.Waiver)
		}
	}
}

// IsWaived reports whether r has a Waiver for hook.
func (r Request) IsWaived(hook v1alpha1.RunHook) bool {
	return slices.ContainsFunc(r.Hooks, func(own v1alpha1.RunHook) bool { return SameHook(own, hook) && own.Waiver != nil })
}

// waivesWhatHolds reports whether r has a Waiver that run will never take in: it has refused a request, or is another user's.
func (r Request) waivesWhatHolds(run *v1alpha1.HookRun) bool {
	if Running(run) {
		return run.Spec.Requester != r.Requester && slices.ContainsFunc(HooksIn(run, State.Open), r.IsWaived)
	}
	refusers := HooksIn(run, State.Refuses)
	return !Stored(&run.Spec) && len(refusers) > 0 && len(slices.DeleteFunc(refusers, r.IsWaived)) == 0
}
