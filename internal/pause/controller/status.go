package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/text"
)

const (
	maxItems = 20
	maxNote  = 512
	maxEvent = 1000
)

// status is what the pass has left in force.
func (p *pass) status(ctx context.Context) v1alpha1.PauseStatus {
	d, of := p.decision, p.pause
	status := v1alpha1.PauseStatus{Unsearched: d.unsearched(ctx), HeldKinds: kindNames(d.kinds), ResumeWarnings: resumeWarnings(of, p.resumed)}
	if d.targetUnknown || len(d.undecided)+len(d.partial) > 0 || d.incomplete {
		// Some trees are unknown, so keep watching the kinds that were recorded for them.
		status.HeldKinds = kindNames(d.kinds.Clone().Insert(heldKinds(of)...))
	}
	for _, o := range d.roots {
		count(&status.Targets, kube.IDOf(o).String(), "")
	}
	tallies := map[pause.State]*v1alpha1.Tally{
		pause.Confirmed: &status.Confirmed, pause.Set: &status.Set, pause.Unsupported: &status.Unsupported, pause.Failed: &status.Failed,
	}
	var failure *condition.Problem
	items := distinct(p.items)
	for _, item := range items {
		if tally := tallies[item.State]; tally != nil {
			count(tally, kube.IDOf(item.Object).String(), item.Message)
		}
		if item.State == pause.Failed && failure == nil {
			failure = p.failure(item)
		}
	}
	reason, message := "Paused", fmt.Sprintf("%d confirmed, %d set, %d unsupported", status.Confirmed.Count, status.Set.Count, status.Unsupported.Count)
	if len(d.roots) == 0 {
		reason, message = "NoTargets", "nothing is held until an object matches the target"
	} else if status.Confirmed.Count+status.Set.Count == 0 {
		reason, message = "NothingToHold", "no object in scope has a switch that Interlock knows; a Profile can teach it one"
	}
	if slices.ContainsFunc(d.gaps, func(gap graph.Gap) bool { return errors.Is(gap.Cause, graph.ErrElsewhere) }) {
		message += "; children in other namespaces were not followed: see status.unsearched"
	} else if status.Unsearched.Count > 0 && len(d.roots) > 0 {
		message += "; some kinds were not looked into: see status.unsearched"
	}
	if i := slices.IndexFunc(items, func(item *pause.Item) bool { return item.ResumeWarning != "" }); i >= 0 {
		message += fmt.Sprintf("; %s: %s", kube.IDOf(items[i].Object), items[i].ResumeWarning)
	}
	return withReady(status, of, cmp.Or(d.problem, failure, p.waiting(), p.view.webhook), reason, message)
}

// resumeWarnings lists the warnings of released. With none, it keeps those in p's status, since nothing shows when
// a controller has gone back to work.
func resumeWarnings(p *v1alpha1.Pause, released []*pause.Item) (tally v1alpha1.Tally) {
	for _, item := range distinct(released) {
		if item.ResumeWarning != "" {
			count(&tally, kube.IDOf(item.Object).String(), item.ResumeWarning)
		}
	}
	if tally.Count == 0 {
		return p.Status.ResumeWarnings
	}
	return tally
}

// distinct gives each object once, in a fixed order. A failure under any root counts.
func distinct(items []*pause.Item) []*pause.Item {
	byUID := map[types.UID]*pause.Item{}
	for _, item := range items {
		if uid := item.Object.GetUID(); byUID[uid] == nil || item.State == pause.Failed {
			byUID[uid] = item
		}
	}
	return slices.SortedFunc(maps.Values(byUID), func(a, b *pause.Item) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), byID(a.Object, b.Object))
	})
}

func (p *pass) failure(item *pause.Item) *condition.Problem {
	if lacksRights(item.Err) {
		return missingRights(p.view.kinds[kindOf(item.Object)])
	}
	return condition.Problemf("Failed", "%s: %s", kube.IDOf(item.Object), item.Message)
}

// lacksRights tells the authorizer's refusal from that of admission, which has the same code.
func lacksRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
}

func (p *pass) waiting() *condition.Problem {
	if len(p.pending) == 0 || len(p.awaited) == 0 {
		return nil
	}
	return condition.Problemf(condition.ReasonPausing, "%s and what else is below are held once the controller of %s has acknowledged its switch, or after %s",
		kube.IDOf(p.pending[0]), kube.IDOf(p.awaited[0]), text.Duration(ackTimeout))
}

// unsearched puts first what is most likely to hide something with a switch.
func (d *decision) unsearched(ctx context.Context) (tally v1alpha1.Tally) {
	if d.spec.Scope == v1alpha1.ScopeSelf {
		return tally
	}
	for _, gap := range d.gaps {
		message := gap.Cause.Error()
		if errors.Is(gap.Cause, graph.ErrElsewhere) {
			message += ", which are followed only with spec.crossNamespace"
		}
		count(&tally, gap.Where, message)
	}
	for _, group := range slices.Sorted(maps.Keys(d.view.undiscovered)) {
		count(&tally, "API group "+group, d.view.undiscovered[group].Error())
	}
	var pausable, others []schema.GroupKind
	for _, kind := range kube.SortedKinds(d.view.kinds) {
		switch {
		case d.view.sees(kind):
		case d.wants(kind) && d.view.pausable(ctx, kind):
			pausable = append(pausable, kind)
		default:
			others = append(others, kind)
		}
	}
	for _, kind := range append(pausable, others...) {
		count(&tally, kind.String(), cmp.Or(d.view.stalled[kind].Message, "the operator may not list and watch it"))
	}
	return tally
}

func count(tally *v1alpha1.Tally, name, message string) {
	tally.Count++
	if len(tally.Items) < maxItems {
		tally.Items = append(tally.Items, v1alpha1.TallyItem{Name: name, Message: text.Clip(message, maxNote)})
	}
}

// endStatus is that of a Pause that is no longer in force.
func endStatus(p *v1alpha1.Pause, why *condition.Problem, kinds []string, released ...*pause.Item) v1alpha1.PauseStatus {
	return withReady(v1alpha1.PauseStatus{HeldKinds: kinds, ResumeWarnings: resumeWarnings(p, released)}, p, why, "", "")
}

func withReady(status v1alpha1.PauseStatus, of *v1alpha1.Pause, problem *condition.Problem, reason, message string) v1alpha1.PauseStatus {
	status.ObservedGeneration, status.Conditions = of.Generation, condition.WithReady(of.Status.Conditions, of.Generation, problem, reason, message)
	return status
}

func heldKinds(p *v1alpha1.Pause) (kinds []schema.GroupKind) {
	for _, name := range p.Status.HeldKinds {
		if kind := schema.ParseGroupKind(name); kind.Kind != "" && !neverWatched(kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func kindNames(kinds sets.Set[schema.GroupKind]) []string {
	return kube.KindNames(kube.SortedKinds(kinds))
}

func join(first, second string) string { return strings.TrimSuffix(first+"; "+second, "; ") }

// missingRights names all that it takes to pause a kind, so that one edit cures it.
func missingRights(resources ...kube.Resource) *condition.Problem {
	rules := make([]string, len(resources))
	for i, r := range resources {
		rules[i] = fmt.Sprintf(`{apiGroups: [%q], resources: [%q], verbs: [get, list, watch, patch]}`, r.Group, r.Resource)
	}
	return condition.Problemf("MissingRights", "the operator lacks rights; add %s these rules: [%s]", condition.WhereRightsGo, strings.Join(rules, ", "))
}
