package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/pkg/engine"
)

// step is one object to claim or release, for one root.
type step struct {
	object object
	root   kube.ID
	depth  int
}

type stepKey struct {
	uid  types.UID
	root kube.ID
}

func (s step) key() stepKey { return stepKey{s.object.GetUID(), s.root} }

// decision is what a Pause should claim now. Making it takes no request.
type decision struct {
	holder string
	target target.Matcher
	// selected are the objects that the target selects apart from `when`, and roots those for which that is true too.
	selected, roots []object
	// claims has the claims to take or to keep, and releases those to drop.
	claims, releases []step
	// blocked are the objects whose move the Pause blocks at present.
	blocked []object
	// targetUnknown is set if it is not known what the target selects.
	targetUnknown bool
	// undecided are the roots of which it is not known whether they match, and partial those whose tree may lack objects.
	undecided, partial sets.Set[kube.ID]
	// incomplete is set if a kind that matters is not seen, so that any tree may lack objects.
	incomplete bool

	kinds   sets.Set[schema.GroupKind]
	members sets.Set[types.UID]
	gaps    []graph.Gap
	problem *condition.Problem

	spec   v1alpha1.PauseSpec
	exempt []string
	view   *view
}

func newDecision(name string, v *view) *decision {
	return &decision{
		holder: claim.PausePrefix + name, view: v, undecided: sets.New[kube.ID](), partial: sets.New[kube.ID](),
		kinds: sets.New[schema.GroupKind](), members: sets.New[types.UID](),
	}
}

func decide(ctx context.Context, p *v1alpha1.Pause, v *view, exempt []string) *decision {
	d := newDecision(p.Name, v)
	d.spec, d.exempt = p.Spec, exempt
	d.selectRoots(ctx)
	d.walk(ctx)
	d.checkNamedKinds(ctx)
	unseen := slices.DeleteFunc(heldKinds(p), v.sees)
	kept := d.reviewClaims(ctx, len(unseen) > 0)
	for _, kind := range unseen {
		// A kind that was uninstalled is forgotten, unless a claim may depend on it.
		if kept || v.stalled[kind].State != engine.KindMissing {
			d.kinds.Insert(kind)
			d.incomplete = true
			d.report(v.whyUnseen(kind))
		}
	}
	return d
}

// report keeps the first problem.
func (d *decision) report(problem *condition.Problem) { d.problem = cmp.Or(d.problem, problem) }

func (d *decision) selectRoots(ctx context.Context) {
	var err error
	d.target, err = target.Compile(d.spec.Target)
	d.problem = d.targetProblem(err)
	if d.problem != nil {
		d.targetUnknown = true
		return
	}
	var when *expr.Condition
	if d.target.When != "" {
		if when, err = expr.CompileCondition(d.target.When, "object"); err != nil {
			d.report(condition.Problemf("InvalidExpression", "nothing changes until target.when is corrected: %v", err))
		}
	}
	if slices.Contains(d.exempt, d.target.Namespace) {
		d.report(condition.Problemf("NeverHeld", "namespace %s is exempt, so nothing there is held; choose another target", d.target.Namespace))
	}
	kind := target.KindOf(d.spec.Target)
	for _, o := range d.view.caches[kind].list(d.target.Namespace) {
		var namespaceLabels labels.Set
		if namespace := d.view.namespaceOf(o); namespace != nil {
			namespaceLabels = namespace.GetLabels()
		}
		if d.target.Selects(o, namespaceLabels) && !d.isExempt(o) && !d.view.terminating(o) {
			d.selected = append(d.selected, o)
		}
	}
	slices.SortFunc(d.selected, byID)
	for _, o := range d.selected {
		matches, err := true, err
		if when != nil {
			matches, err = when.Eval(ctx, expr.Variables{"object": o.Object})
		}
		if id := kube.IDOf(o); err != nil {
			d.undecided.Insert(id)
			d.report(condition.Problemf("ExpressionFailed", "target.when failed on %s, which is left as it is: %v; read a field that may be absent as object.spec.?field.orValue(...)", id, err))
		} else if matches {
			d.roots = append(d.roots, o)
		}
	}
	if d.spec.BlockMove && len(d.selected) > 0 {
		d.kinds.Insert(kind)
	}
}

func (d *decision) targetProblem(invalid error) *condition.Problem {
	switch kind := target.KindOf(d.spec.Target); {
	case invalid != nil:
		return condition.Problemf("InvalidTarget", "%v", invalid)
	case !d.view.sees(kind):
		return d.view.whyUnseen(kind)
	case !d.view.sees(kube.NamespaceKind):
		return d.view.whyUnseen(kube.NamespaceKind)
	case !d.view.kinds[kind].Namespaced && (d.target.Namespace != "" || !d.target.NamespaceLabels.Empty()):
		return condition.Problemf("InvalidTarget", "%s is cluster-scoped; remove target.namespace and target.namespaceSelector", kind)
	}
	return nil
}

func (d *decision) isExempt(o object) bool {
	return slices.Contains(d.exempt, kube.NamespaceOf(o))
}

func (d *decision) wants(kind schema.GroupKind) bool {
	return profile.Admits(d.spec.Kinds, kind, d.view.kinds[kind].Categories)
}

// walk adds a step for each object of the roots' trees that is to be paused.
func (d *decision) walk(ctx context.Context) {
	if d.spec.Scope == v1alpha1.ScopeSelf {
		for _, o := range d.roots {
			d.add(ctx, kube.IDOf(o), &graph.Node{Object: o})
		}
		return
	}
	walker := &graph.Walker{Source: d.view, Profiles: d.view.profiles, Kinds: d.view.kinds, Confined: !d.spec.CrossNamespace}
	trees := map[kube.ID][]*graph.Node{}
	for _, o := range d.roots {
		root := kube.IDOf(o)
		nodes, err := walker.Tree(ctx, o)
		trees[root] = nodes
		if err != nil {
			nodes = []*graph.Node{{Object: o}}
			d.partial.Insert(root)
			d.report(condition.Problemf("ChildrenUnknown", "finding what hangs from %s: %v", root, err))
		}
		for _, node := range nodes {
			d.add(ctx, root, node)
		}
	}
	d.gaps = walker.Gaps()
	unread := sets.New[string]()
	for _, gap := range d.gaps {
		if !errors.Is(gap.Cause, graph.ErrElsewhere) {
			unread.Insert(gap.Where)
			d.report(condition.Problemf("ChildrenUnknown", "%s; correct the Profile or the object", gap))
		}
	}
	for root, nodes := range trees {
		if slices.ContainsFunc(nodes, func(n *graph.Node) bool { return unread.Has(kube.IDOf(n.Object).String()) }) {
			d.partial.Insert(root)
		}
	}
}

func (d *decision) add(ctx context.Context, root kube.ID, node *graph.Node) {
	o := node.Object
	d.members.Insert(o.GetUID())
	if !d.spec.Scope.Includes(node.Depth) || !d.wants(kindOf(o)) || d.isExempt(o) || d.view.terminating(o) {
		return
	}
	d.claims = append(d.claims, step{o, root, node.Depth})
	if d.view.pausable(ctx, kindOf(o)) {
		for ; node != nil; node = node.Parent {
			d.kinds.Insert(kindOf(node.Object))
		}
	}
}

// checkNamedKinds reports the kinds in spec.kinds that are not watched. Without spec.kinds, the Pause covers whatever
// the operator has rights to, so nothing is missing.
func (d *decision) checkNamedKinds(ctx context.Context) {
	if len(d.spec.Kinds) == 0 || d.spec.Scope == v1alpha1.ScopeSelf {
		return
	}
	var forbidden []kube.Resource
	for _, kind := range kube.SortedKinds(d.view.kinds) {
		if d.view.sees(kind) || !d.wants(kind) || !d.view.pausable(ctx, kind) {
			continue
		}
		d.incomplete = true
		if _, watched := d.view.stalled[kind]; watched {
			d.report(d.view.whyUnseen(kind))
		} else {
			forbidden = append(forbidden, d.view.kinds[kind])
		}
	}
	if len(forbidden) > 0 {
		d.report(missingRights(forbidden...))
	}
}
