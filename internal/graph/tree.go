package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// MaxNodes is the most that a tree may have.
const MaxNodes = 100_000

// ErrElsewhere is the cause of the Gap where a confined Walker did not follow children out of a namespace.
var ErrElsewhere = errors.New("it names children outside its namespace")

// Node is an object in a tree.
type Node struct {
	Object *unstructured.Unstructured
	// Depth is greater than that of every parent, so that going by depth visits parents first.
	Depth int
	// Parent is the deepest of its parents, and nil for the root. Children are the nodes that have it as Parent.
	Parent   *Node
	Children []*Node

	edges []*Node
}

// declared has the children that an object's Profile gives it.
type declared struct {
	refs     []profile.Ref
	labelled []profile.Labelled
}

// Tree returns root and its descendants, each once, by depth. root must be whole.
func (w *Walker) Tree(ctx context.Context, root *unstructured.Unstructured) ([]*Node, error) {
	if err := w.start(ctx); err != nil {
		return nil, err
	}
	top := &Node{Object: root}
	nodes := map[types.UID]*Node{root.GetUID(): top}
	for level := []*Node{top}; len(level) > 0; {
		named, namespaces := make([]declared, len(level)), sets.New[string]()
		for i, node := range level {
			named[i] = w.declaredChildren(ctx, node.Object, namespaces)
		}
		if err := w.load(ctx, namespaces); err != nil {
			return nil, err
		}
		var next []*Node
		for i, node := range level {
			for _, child := range w.childrenOf(ctx, node.Object, named[i]) {
				if nodes[child.GetUID()] == nil {
					nodes[child.GetUID()] = &Node{Object: child}
					next = append(next, nodes[child.GetUID()])
				}
				node.edges = append(node.edges, nodes[child.GetUID()])
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if len(nodes) > MaxNodes {
				return nil, fmt.Errorf("more than %d objects hang from it, which is the limit; start lower", MaxNodes)
			}
		}
		level = next
	}
	return arrange(top), nil
}

// declaredChildren also adds to namespaces those in which object's children may be.
func (w *Walker) declaredChildren(ctx context.Context, object *unstructured.Unstructured, namespaces sets.Set[string]) (c declared) {
	own := object.GetNamespace()
	namespaces.Insert(own)
	reachable := func(namespace string) bool {
		if w.Confined && own != "" && namespace != own {
			w.gap(object, ErrElsewhere)
			return false
		}
		namespaces.Insert(namespace)
		return true
	}
	refs, labelled, err := w.Profiles.Children(ctx, w.Kinds, object)
	if err != nil {
		w.gap(object, err)
	}
	for _, ref := range refs {
		if w.clusterScoped.Has(ref.Kind) {
			ref.Namespace = ""
		}
		if reachable(ref.Namespace) {
			c.refs = append(c.refs, ref)
		}
	}
	for _, l := range labelled {
		l.Namespaces = append(slices.DeleteFunc(l.Namespaces, func(namespace string) bool { return !reachable(namespace) }), own)
		c.labelled = append(c.labelled, l)
	}
	return c
}

func (w *Walker) gap(object *unstructured.Unstructured, cause error) {
	where := kube.IDOf(object).String()
	if _, known := w.gaps[where]; !known || !errors.Is(cause, ErrElsewhere) { // ErrElsewhere must not replace a real failure
		w.gaps[where] = Gap{where, cause}
	}
}

// childrenOf may name a child twice.
func (w *Walker) childrenOf(ctx context.Context, parent *unstructured.Unstructured, c declared) []*unstructured.Unstructured {
	children := w.owned.Children(parent)
	for _, ref := range c.refs {
		if child := w.named[ref]; child != nil {
			children = append(children, child)
		}
	}
	for _, l := range c.labelled {
		for namespace, candidates := range w.inNamespace {
			if parent.GetNamespace() != "" && !slices.Contains(l.Namespaces, namespace) {
				continue
			}
			for _, candidate := range candidates {
				if hasLabels(candidate, l.Labels) && w.isOf(ctx, candidate, l.Kinds) {
					children = append(children, candidate)
				}
			}
		}
	}
	if len(c.refs)+len(c.labelled) > 0 {
		slices.SortFunc(children, byKindAndName)
	}
	return children
}

func hasLabels(object *unstructured.Unstructured, want map[string]string) bool {
	for key, value := range want {
		if got, found, _ := unstructured.NestedString(object.Object, "metadata", "labels", key); !found || got != value {
			return false
		}
	}
	return true
}

func (w *Walker) isOf(ctx context.Context, object *unstructured.Unstructured, kinds []v1alpha1.KindPattern) bool {
	kind := object.GroupVersionKind().GroupKind()
	return len(kinds) == 0 || slices.ContainsFunc(kinds, func(pattern v1alpha1.KindPattern) bool {
		covers, err := profile.Covers(pattern, kind, func() ([]string, error) { return w.Kinds.Categories(ctx, kind) })
		if err != nil {
			w.gap(object, err)
		}
		return covers
	})
}

// arrange gives each node the longest path from the root as its depth. A label often makes a whole tree the children
// of its root, and the shortest path would then put a Machine beside its MachineSet. An edge that closes a cycle is ignored.
func arrange(root *Node) []*Node {
	var order []*Node
	finished := map[*Node]int{}
	var visit func(*Node)
	visit = func(node *Node) {
		finished[node] = -1
		for _, child := range node.edges {
			if _, seen := finished[child]; !seen {
				visit(child)
			}
		}
		finished[node] = len(order)
		order = append(order, node)
	}
	visit(root)

	for _, node := range slices.Backward(order) {
		for _, child := range node.edges {
			if finished[child] < finished[node] && child.Depth <= node.Depth {
				child.Depth, child.Parent = node.Depth+1, node
			}
		}
	}
	slices.SortFunc(order, func(a, b *Node) int { return cmp.Or(cmp.Compare(a.Depth, b.Depth), byKindAndName(a.Object, b.Object)) })
	for _, node := range order[1:] {
		node.Parent.Children = append(node.Parent.Children, node)
	}
	return order
}
