package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/pkg/engine"
)

// facts are what one pass of the planner has found out.
type facts struct {
	resolve   func(schema.GroupKind) (kube.Resource, error)
	covered   []coveredKind
	reporters map[schema.GroupKind]engine.Status
	// webhooks is why the webhook is not in effect.
	webhooks *condition.Problem
}

func (f facts) statusOf(p *v1alpha1.Profile) v1alpha1.ProfileStatus {
	problem, reason, message := cmp.Or(ruleProblem(p), f.kindProblem(p)), "Accepted", "the Profile is valid"
	if p.Spec.Report != "" {
		kinds := f.reportedFor(p)
		problem = cmp.Or(f.webhooks, problem, f.reporterProblem(kinds))
		reason, message = "Reporting", "verdicts are published on "+strings.Join(kube.KindNames(kinds), ", ")
		if len(kinds) == 0 {
			reason, message = "NothingToReport", "the Profile is valid, but matches no kind yet, or another Profile's report comes first"
		}
	}
	return v1alpha1.ProfileStatus{
		ObservedGeneration: p.Generation, Kinds: describe(p.Spec.Kinds), Conditions: condition.WithReady(p.Status.Conditions, p.Generation, problem, reason, message),
	}
}

func ruleProblem(p *v1alpha1.Profile) *condition.Problem {
	if err := readiness.Check(profile.FromCluster(p)); err != nil {
		return condition.Problemf("InvalidRule", "objects are Unknown until the rule is corrected: %v", err)
	}
	return nil
}

// kindProblem checks only kinds that are named exactly. A pattern may well match nothing yet.
func (f facts) kindProblem(p *v1alpha1.Profile) *condition.Problem {
	for i, k := range p.Spec.Kinds {
		if k.Category != "" || strings.Contains(k.Group+k.Kind, "*") {
			continue
		}
		kind, field := schema.GroupKind{Group: k.Group, Kind: k.Kind}, fmt.Sprintf("spec.kinds[%d]", i)
		switch r, err := f.resolve(kind); {
		case err != nil:
			return condition.Unresolved(err, "Profile", field)
		case p.Spec.Report != "" && !reportable(r):
			return condition.Problemf("NeverReported", "%s is never reported on, like Secrets, Events, Interlock's kinds, admission configuration and kinds that cannot be watched; remove %s, or report", kind, field)
		}
	}
	return nil
}

func (f facts) reportedFor(p *v1alpha1.Profile) (kinds []schema.GroupKind) {
	for _, k := range f.covered {
		if k.profile == p.Name {
			kinds = append(kinds, k.GroupKind())
		}
	}
	return kinds
}

// reporterProblem explains one kind that has no reporter, preferably one that is not merely starting, and names the others.
func (f facts) reporterProblem(kinds []schema.GroupKind) *condition.Problem {
	stalled := slices.DeleteFunc(slices.Clone(kinds), func(k schema.GroupKind) bool { return f.reporters[k].State == engine.Running })
	if len(stalled) == 0 {
		return nil
	}
	i := max(0, slices.IndexFunc(stalled, func(k schema.GroupKind) bool { return f.reporters[k].State != engine.Starting }))
	status := f.reporters[stalled[i]]
	problem := condition.Problemf(string(status.State), "%s is not reported on: %s", stalled[i], status.Message)
	if status.State == engine.Forbidden {
		problem.Reason = "MissingRights"
		problem.Message += "; that is, " + condition.WhereRightsGo
	}
	if others := slices.Delete(stalled, i, i+1); len(others) > 0 {
		problem.Message += ". Nor are " + strings.Join(kube.KindNames(others), ", ")
	}
	return problem
}

// describe spells patterns as kubectl spells kinds: Deployment.apps, *.example.com.
func describe(patterns []v1alpha1.KindPattern) string {
	all := make([]string, len(patterns))
	for i, k := range patterns {
		all[i] = schema.GroupKind{Group: k.Group, Kind: cmp.Or(k.Kind, "category:"+k.Category)}.String()
	}
	return strings.Join(all, ",")
}
