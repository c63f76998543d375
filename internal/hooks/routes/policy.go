package routes

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/webhook"
)

// PolicyDenial is how the policy refuses a forged run.
const PolicyDenial = "only the operator creates HookRuns, but for those of BeforeMove, and writes their status, and a new run has no decisions"

// RelayManager is the field manager under which the operator writes LocalRuns, copies their decisions to HookRuns,
// adds objects to the runs of releases, and trims old runs.
const RelayManager = "interlock-localruns"

// Policy makes a pass unforgeable, on HookRuns and LocalRuns alike. The API server enforces it, so it holds while the
// operator is down. operator is the user name under which the operator writes.
func Policy(operator string) *registrationv1.ValidatingAdmissionPolicy {
	byOperator := "request.userInfo.username == " + expr.Quote(operator)
	writes := webhook.Rule(registrationv1.Create, v1alpha1.GroupVersion.Group, "hookruns", "hookruns/status", "localruns")
	writes.Operations = append(writes.Operations, registrationv1.Update)
	deletes := webhook.Rule(registrationv1.Delete, v1alpha1.GroupVersion.Group, "localruns")

	// The first check that fails gives the message, so each may assume those above it.
	checks := []registrationv1.Validation{{
		Expression: `!variables.local || !variables.created`,
		Message:    "only the operator creates LocalRuns",
	}, {
		Expression: `request.operation != 'DELETE'`,
		Message:    "a LocalRun with a decision that the operator has not taken in yet cannot be deleted",
	}, {
		Expression: `variables.created ? variables.spec.event == 'BeforeMove' && !has(object.spec.decisions) : !has(request.subResource)`,
		Message:    PolicyDenial,
	}, {
		Expression: `!variables.created || variables.own && variables.spec.all(field, field in ['event', 'object', 'requester', 'sequence']) &&
			has(variables.spec.object.uid) && has(variables.spec.object.name) && variables.spec.object.?resource.orValue('').matches('^[a-z0-9-]+$') &&
			!has(object.metadata.finalizers)`,
		Message: "a move's run names its object in full, has your own user name as requester, and leaves the rest to the operator",
	}, {
		Expression: `!variables.created || authorizer.group(variables.objectGroup).resource(string(variables.spec.object.resource)).
			namespace(variables.objectNamespace).name(string(variables.spec.object.name)).check('delete').allowed()`,
		Message: "a move's run needs the verb delete on its object",
	}, {
		Expression: `variables.created || [variables.spec, variables.oldSpec].all(spec, spec.all(field, field == 'decisions' ||
			` + byOperator + ` && (field == 'waiter' || field == 'hooks' && !has(oldObject.spec.hooks)) || variables.spec[?field] == variables.oldSpec[?field])) &&
			(!variables.local || dyn(object)[?'status'] == dyn(oldObject)[?'status']) &&
			['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
			dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field] || field == 'finalizers' && has(oldObject.metadata.deletionTimestamp))`,
		Message:           "a HookRun is frozen, apart from appending to spec.decisions",
		MessageExpression: `'a ' + request.kind.kind + ' is frozen, apart from appending to spec.decisions'`,
	}, {
		Expression: `variables.unchanged || size(variables.decisions) > 0 && variables.decisions == variables.oldDecisions + [variables.decision]`,
		Message:    "spec.decisions can only be appended to, one decision in each write",
	}, {
		Expression:        `variables.unchanged || variables.decision.user == request.userInfo.username`,
		Message:           "a decision's user must be your own user name",
		MessageExpression: `'a decision\'s user must be your own user name, ' + request.userInfo.username`,
	}, {
		Expression: `variables.unchanged || size(variables.hooks) == 1`,
		Message:    "a decision's hook must be one of spec.hooks",
	}, {
		// Only once, or a requester could fill the list and leave no room for a denial.
		Expression: `!variables.explains || variables.own && !variables.oldDecisions.exists(d, d.action == 'Explain')`,
		Message:    "only the requester can give the reason for a request, and only once",
	}, {
		Expression: `variables.unchanged || variables.explains || variables.verbs.exists(verb, authorizer.group('interlock.dev').resource(variables.hookResource).
			name(variables.decision.hook).namespace(variables.runNamespace).check(verb).allowed())`,
		Message: "a decision needs the verb approve or skip on the Hook",
		MessageExpression: `request.userInfo.username + ' needs the verb ' + variables.verbs[0] + ' on ' + variables.hookResource + '.interlock.dev/' + variables.decision.hook +
			(variables.runNamespace == '' ? ', cluster-wide' : ' in namespace ' + variables.runNamespace) +
			'; ClusterRole ' + (variables.verbs[0] == 'skip' ? 'interlock-skipper' : 'interlock-approver') + ' grants it'`,
	}, {
		Expression: `variables.unchanged || variables.decision.action != 'Approve' || variables.hooks[0].subscriber == 'approval'`,
		Message:    "only an approval can be approved; use Skip to pass another Hook",
	}, {
		Expression: `variables.unchanged || variables.decision.action != 'Approve' || !variables.own || variables.hooks[0].?allowSelfApprove.orValue(false)`,
		Message:    "you cannot approve your own request; ask someone else, since the Hook does not set approval.allowSelf",
	}, {
		Expression: `variables.unchanged || variables.decision.action != 'Skip' || !variables.own || variables.hooks[0].?allowSelfSkip.orValue(false)`,
		Message:    "you cannot skip a hook of your own request; ask someone else, since the Hook does not set allowSelfSkip",
	}, {
		Expression: `variables.unchanged || !variables.hooks[0].?requireReason.orValue(false) || variables.decision.?reason.orValue('').matches(r'[\pL\pN]')`,
		Message:    "this Hook sets requireReason; say why, with --reason",
	}, {
		Expression: `variables.unchanged || oldObject.?status.phase.orValue('') != 'Passed' && !oldObject.?status.cancelled.hasValue()`,
		Message:    "the run has passed or was cancelled, so a decision would change nothing",
	}}
	for i := range checks {
		checks[i].Reason = new(metav1.StatusReasonForbidden)
	}

	return &registrationv1.ValidatingAdmissionPolicy{Spec: registrationv1.ValidatingAdmissionPolicySpec{
		FailurePolicy:    new(registrationv1.Fail),
		MatchConstraints: &registrationv1.MatchResources{ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: writes}, {RuleWithOperations: deletes}}},
		// The operator may share its name with a person, so its decisions are checked like anyone's.
		MatchConditions: []registrationv1.MatchCondition{{
			Name: "not-the-operators-own-work",
			Expression: `!(` + byOperator + ` && (has(request.subResource) || request.operation == 'DELETE' ||
				request.?options.?fieldManager.orValue('') == '` + RelayManager + `' ||
				request.operation == 'CREATE' && request.resource.resource == 'hookruns' && !has(object.spec.decisions)))`,
		}, {
			// Kubernetes must be able to empty a namespace, and to collect the LocalRun of a HookRun that is gone.
			Name: "no-harmless-delete",
			Expression: `request.operation != 'DELETE' || !` + (match.Users{}).Components().CEL() + ` &&
				size(oldObject.spec.?decisions.orValue([])) > oldObject.?status.observedDecisions.orValue(0) &&
				oldObject.?status.phase.orValue('') != 'Passed' && !oldObject.?status.cancelled.hasValue()`,
		}},
		Variables: []registrationv1.Variable{
			{Name: "spec", Expression: `dyn(object.spec)`},
			{Name: "local", Expression: `request.resource.resource == 'localruns'`},
			{Name: "hookResource", Expression: `has(variables.spec.hookNamespace) ? 'localhooks' : 'hooks'`},
			{Name: "created", Expression: `request.operation == 'CREATE'`},
			{Name: "oldSpec", Expression: `dyn(oldObject.spec)`},
			{Name: "decisions", Expression: `variables.spec.?decisions.orValue([])`},
			{Name: "oldDecisions", Expression: `variables.oldSpec.?decisions.orValue([])`},
			{Name: "unchanged", Expression: `variables.created || variables.decisions == variables.oldDecisions`},
			{Name: "decision", Expression: `variables.decisions[size(variables.decisions) - 1]`},
			{Name: "explains", Expression: `!variables.unchanged && variables.decision.action == 'Explain'`},
			{Name: "hooks", Expression: `variables.spec.?hooks.orValue([]).filter(hook, hook.name == variables.decision.hook)`},
			// Any of these allows the decision. Whoever could give an approval alone may as well skip it.
			{Name: "verbs", Expression: `variables.decision.action != 'Skip' ? ['approve'] :
				variables.hooks[0].subscriber == 'approval' && variables.hooks[0].?approvers.orValue(1) <= 1 ? ['approve', 'skip'] : ['skip']`},
			{Name: "objectNamespace", Expression: `string(variables.spec.object[?'namespace'].orValue(''))`},
			{Name: "runNamespace", Expression: `variables.spec.?release.clusterWide.orValue(false) ? '' : string(variables.spec.?hookNamespace.orValue(variables.objectNamespace))`},
			{Name: "objectGroup", Expression: `variables.spec.object.apiVersion.contains('/') ? string(variables.spec.object.apiVersion).split('/')[0] : ''`},
			{Name: "own", Expression: `variables.spec.?requester.orValue('') == request.userInfo.username`},
		},
		Validations: checks,
	}}
}
