package hookrun

import (
	"cmp"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// Right is what a user needs to use verb on a Hook of run.
func Right(run *v1alpha1.HookRun, hook, verb string) authorizationv1.ResourceAttributes {
	right := authorizationv1.ResourceAttributes{Group: v1alpha1.GroupVersion.Group, Resource: "hooks", Name: hook, Verb: verb, Namespace: NamespaceOf(&run.Spec)}
	if run.Spec.HookNamespace != "" {
		right.Resource = "localhooks"
	}
	if run.Spec.Release != nil && run.Spec.Release.ClusterWide {
		right.Namespace = ""
	}
	return right
}

// Allowed returns the decisions on hook that user could make now, and why they cannot pass it, if so. may says whether
// they have a right. It is for offering choices: the admission policy has the last word, and a test beside it compares the two.
func Allowed(run *v1alpha1.HookRun, hook v1alpha1.RunHook, user string, may func(authorizationv1.ResourceAttributes) bool) (actions []v1alpha1.Action, whyNot string) {
	state := StateOf(run, hook.Name)
	if state.Passes() || Decidable(run, hook.Name, v1alpha1.ActionSkip) != nil {
		return nil, ""
	}
	has := func(verb string) bool { return may(Right(run, hook.Name, verb)) }
	own, approver := user == run.Spec.Requester, has("approve")
	canApprove := approver && IsApproval(hook) && state.Open()
	// Whoever could give an approval alone may as well skip it.
	canSkip := func() bool { return approver && IsApproval(hook) && hook.Approvers <= 1 || has("skip") }

	switch {
	case slices.Contains(Supporters(run.Spec.Decisions, hook.Name), user):
		whyNot = "You have agreed already. It needs another person."
	case canApprove && (!own || hook.AllowSelfApprove):
		actions = append(actions, v1alpha1.ActionApprove)
	case (!own || hook.AllowSelfSkip) && canSkip():
		actions = append(actions, v1alpha1.ActionSkip)
	case own:
		whyNot = "This is your own request, so someone else must pass it."
	default:
		role := "interlock-skipper"
		if IsApproval(hook) && state.Open() {
			role = "interlock-approver"
		}
		whyNot = "To pass it you need the role " + role + " in " + cmp.Or(Right(run, hook.Name, "").Namespace, "all namespaces") + "."
	}
	if approver && state.Open() {
		actions = append(actions, v1alpha1.ActionDeny)
	} else if approver {
		actions = append(actions, v1alpha1.ActionRetry)
	}
	return actions, whyNot
}
