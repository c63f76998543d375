package routes

import (
	"context"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiadmission "k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

const decider = "alice"

// rights answers for the decider, as RBAC would.
type rights func(authorizationv1.ResourceAttributes) bool

func (may rights) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if may(authorizationv1.ResourceAttributes{Group: a.GetAPIGroup(), Resource: a.GetResource(), Namespace: a.GetNamespace(), Name: a.GetName(), Verb: a.GetVerb()}) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// compilePolicy compiles the policy's checks with the API server's own code.
func compilePolicy(t *testing.T) validating.Validator {
	compiler, err := admissioncel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	spec, declared := Policy("operator").Spec, admissioncel.OptionalVariableDeclarations{HasAuthorizer: true}
	for _, v := range spec.Variables {
		compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, declared, environment.StoredExpressions)
	}
	var checks []admissioncel.ExpressionAccessor
	for _, v := range spec.Validations {
		checks = append(checks, &validating.ValidationCondition{Expression: v.Expression, Message: v.Message})
	}
	none := compiler.CompileCondition(nil, declared, environment.StoredExpressions)
	return validating.NewValidator(compiler.CompileCondition(checks, declared, environment.StoredExpressions), nil, none, none, spec.FailurePolicy, nil)
}

// admits reports whether the policy lets the decider append action to run.
func admits(t *testing.T, policy validating.Validator, run *v1alpha1.HookRun, action v1alpha1.Action, may rights) bool {
	g, next := NewWithT(t), run.DeepCopy()
	next.Spec.Decisions = append(next.Spec.Decisions, v1alpha1.Decision{Hook: "h", Action: action, User: decider})
	kind, resource := v1alpha1.GroupVersion.WithKind("HookRun"), v1alpha1.GroupVersion.WithResource("hookruns")
	run.SetGroupVersionKind(kind)
	next.SetGroupVersionKind(kind)
	request := apiadmission.NewAttributesRecord(next, run, kind, "", run.Name, resource, "", apiadmission.Update, nil, false, &user.DefaultInfo{Name: decider})
	versioned, err := apiadmission.NewVersionedAttributes(request, kind, nil)
	g.Expect(err).NotTo(HaveOccurred())
	decisions := policy.Validate(t.Context(), resource, versioned, nil, nil, celconfig.RuntimeCELCostBudget, may).Decisions
	g.Expect(decisions).NotTo(BeEmpty())
	g.Expect(decisions).NotTo(ContainElement(HaveField("Evaluation", validating.EvalError)))
	return !slices.ContainsFunc(decisions, func(d validating.PolicyDecision) bool { return d.Action == validating.ActionDeny })
}

// runsToDecide has a run for each kind of Hook, requester and exemption from the rule against passing one's own request.
func runsToDecide() (runs []*v1alpha1.HookRun) {
	for _, hook := range []v1alpha1.RunHook{
		{Subscriber: v1alpha1.SubscriberApproval}, {Subscriber: v1alpha1.SubscriberApproval, Approvers: 1},
		{Subscriber: v1alpha1.SubscriberApproval, Approvers: 2}, {Subscriber: v1alpha1.SubscriberJob},
	} {
		hook.Name = "h"
		for _, requester := range []string{decider, "bob"} {
			for _, hook.AllowSelfApprove = range []bool{false, true} {
				for _, hook.AllowSelfSkip = range []bool{false, true} {
					runs = append(runs, &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{
						Requester: requester, Object: v1alpha1.ObjectReference{Namespace: "shop"}, Hooks: []v1alpha1.RunHook{hook},
					}})
				}
			}
		}
	}
	return runs
}

// expectOffers compares hookrun.Allowed with the policy. Of the decisions that the policy admits, it offers those that have
// an effect, but Skip only in the place of Approve, neither to someone who has agreed already, and nothing on a Hook that has passed.
func expectOffers(t *testing.T, policy validating.Validator, run *v1alpha1.HookRun, may rights, about string) {
	t.Helper()
	agreed := slices.Contains(hookrun.Supporters(run.Spec.Decisions, "h"), decider)
	var want []v1alpha1.Action
	for _, action := range []v1alpha1.Action{v1alpha1.ActionApprove, v1alpha1.ActionSkip, v1alpha1.ActionDeny, v1alpha1.ActionRetry} {
		needless := hookrun.StateOf(run, "h").Passes() || hookrun.Supports(action) && (agreed || len(want) > 0)
		if !needless && hookrun.Decidable(run, "h", action) == nil && admits(t, policy, run, action, may) {
			want = append(want, action)
		}
	}
	got, _ := hookrun.Allowed(run, run.Spec.Hooks[0], decider, may)
	NewWithT(t).Expect(got).To(Equal(want), "%s, on %+v", about, run.Spec)
}

func inState(run *v1alpha1.HookRun, state hookrun.State) *v1alpha1.HookRun {
	run.Status = v1alpha1.HookRunStatus{Phase: v1alpha1.PhaseRunning, Conditions: []metav1.Condition{{Type: "h", Reason: string(state)}}}
	return run
}

func TestTheDecisionsOnOfferAreThoseThatThePolicyAdmits(t *testing.T) {
	policy := compilePolicy(t)
	for _, run := range runsToDecide() {
		for _, verbs := range [][]string{nil, {"approve"}, {"skip"}, {"approve", "skip"}} {
			may := func(right authorizationv1.ResourceAttributes) bool { return slices.Contains(verbs, right.Verb) }
			for _, state := range []hookrun.State{hookrun.Waiting, hookrun.Denied, hookrun.Done} {
				for _, run.Spec.Decisions = range [][]v1alpha1.Decision{nil, {{Hook: "h", Action: v1alpha1.ActionSkip, User: decider}}} {
					expectOffers(t, policy, inState(run, state), may, fmt.Sprint(state, ", with the verbs ", verbs))
				}
			}
		}
	}
}

func TestOffersAndThePolicyAskForTheSameRight(t *testing.T) {
	policy := compilePolicy(t)
	for _, spec := range []v1alpha1.HookRunSpec{
		{},
		{Object: v1alpha1.ObjectReference{Namespace: "shop"}},
		{HookNamespace: "shop"},
		{Object: v1alpha1.ObjectReference{Namespace: "shop"}, Release: &v1alpha1.RunRelease{}},
		{Object: v1alpha1.ObjectReference{Namespace: "shop"}, Release: &v1alpha1.RunRelease{ClusterWide: true}},
	} {
		spec.Hooks = []v1alpha1.RunHook{{Name: "h", Subscriber: v1alpha1.SubscriberApproval}}
		run := inState(&v1alpha1.HookRun{Spec: spec}, hookrun.Waiting)
		only := func(right authorizationv1.ResourceAttributes) bool {
			return right == hookrun.Right(run, "h", "approve")
		}
		NewWithT(t).Expect(admits(t, policy, run, v1alpha1.ActionApprove, only)).To(BeTrue(), "%+v", spec)
	}
}
