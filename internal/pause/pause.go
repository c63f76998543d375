package pause

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

const (
	// WritesAtOnce is how many objects are patched at a time.
	WritesAtOnce = 16
	// maxPasses bounds the chase after children that controllers made just before they stopped.
	maxPasses = 3
)

// Result is the outcome of a pause or a resume.
type Result struct {
	// Items has the roots first, and then goes by depth.
	Items []*Item
	Gaps  []graph.Gap
}

// Pauser pauses trees once, with the rights of its user.
type Pauser struct {
	Client Client
	// Claim is taken on each object, with its root and depth.
	Claim claim.Claim
	// Scope is the part of each tree to pause. A root outside it has an item with no State.
	Scope v1alpha1.PauseScope
	// Timeout is the time to wait for acknowledgements, in all. After it, the rest is paused without waiting.
	Timeout time.Duration
	// DryRun says that the Writer stores nothing, so that there is nothing to wait for or to look at again.
	DryRun bool
	// Progress, if set, is told of each wait.
	Progress func(awaited []*Item)

	deadline time.Time
	items    map[itemKey]*Item
}

type itemKey struct {
	root kube.ID
	uid  types.UID
}

// Pause claims roots, which must be whole, and then their trees from the top down: a running parent could undo a
// child's switch, or make another child. With an error, the result has what was done until then.
func (p *Pauser) Pause(ctx context.Context, roots []*unstructured.Unstructured) (Result, error) {
	p.deadline, p.items = time.Now().Add(p.Timeout), map[itemKey]*Item{}
	var result Result
	for _, root := range roots {
		if item, isNew := p.item(kube.IDOf(root), root); isNew {
			result.Items = append(result.Items, item)
		}
	}
	if p.Scope.Includes(0) {
		p.pauseLevel(ctx, result.Items)
	}
	if p.Scope == v1alpha1.ScopeSelf {
		return result, ctx.Err()
	}
	// Under a root that refused, nothing is touched.
	tops := slices.DeleteFunc(slices.Clone(result.Items), func(i *Item) bool { return i.State == Failed || i.State == Gone })

	for pass, again := 0, len(tops) > 0; again && pass < maxPasses; pass++ {
		walker := p.Client.walker()
		levels, err := p.discover(ctx, walker, tops)
		if err != nil {
			return result, err
		}
		result.Gaps, again = walker.Gaps(), false
		for _, depth := range slices.Sorted(maps.Keys(levels)) {
			p.pauseLevel(ctx, levels[depth])
			result.Items = append(result.Items, levels[depth]...)
			// Only a parent that was running while we listed can have made a child that we missed.
			again = again || !p.DryRun && slices.ContainsFunc(levels[depth], func(i *Item) bool { return i.Paused() && len(i.Children) > 0 })
			if err := ctx.Err(); err != nil {
				return result, err
			}
		}
	}
	return result, ctx.Err()
}

func (s Client) walker() *graph.Walker {
	source := graph.Live{Objects: s.Objects, Profiles: s.Profiles, KeepManagers: claim.Labelled}
	return &graph.Walker{Source: source, Profiles: s.Profiles, Kinds: s.Objects}
}

func (p *Pauser) item(root kube.ID, object *unstructured.Unstructured) (item *Item, isNew bool) {
	key := itemKey{root, object.GetUID()}
	if item, known := p.items[key]; known {
		return item, false
	}
	p.items[key] = &Item{Object: object, Root: root}
	return p.items[key], true
}

// discover returns, by depth, the descendants that have no item yet.
func (p *Pauser) discover(ctx context.Context, walker *graph.Walker, tops []*Item) (map[int][]*Item, error) {
	levels := map[int][]*Item{}
	for _, top := range tops {
		nodes, err := walker.Tree(ctx, top.Object)
		if err != nil {
			return nil, fmt.Errorf("finding what hangs from %s: %w", top.Root, err)
		}
		for _, node := range nodes[1:] {
			if item, isNew := p.item(top.Root, node.Object); isNew {
				parent, _ := p.item(top.Root, node.Parent.Object)
				item.Depth, parent.Children = node.Depth, append(parent.Children, item)
				levels[node.Depth] = append(levels[node.Depth], item)
			} else if item.Paused() && item.Switch.ShownBy(node.Object.Object) {
				item.observe(ctx, node.Object) // its parent may have written the switch back before it stopped
			}
		}
	}
	return levels, nil
}

func (p *Pauser) pauseLevel(ctx context.Context, level []*Item) {
	workqueue.ParallelizeUntil(ctx, WritesAtOnce, len(level), func(i int) { p.Client.Take(ctx, level[i], p.Claim) })
	if !p.DryRun {
		p.await(ctx, level)
	}
}
