// Package wait reports the readiness of selected objects, once or until they are done.
package wait

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// Item is the state of one object. Its JSON is the commands' output, which scripts depend on.
type Item struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Namespace  string          `json:"namespace"`
	Name       string          `json:"name"`
	State      readiness.State `json:"state"`
	Message    string          `json:"message"`
	Rule       string          `json:"rule"`
	Tentative  bool            `json:"tentative,omitempty"`

	// Fields are what the rule read, if that was asked for.
	Fields []readiness.Evidence `json:"fields,omitempty"`
	// Children are the object's children, if they were asked for.
	Children []Item `json:"children,omitempty"`
	// Event is the latest warning about an object that a wait left unfinished.
	Event string `json:"event,omitempty"`

	// Outcome is what the state means to a wait.
	Outcome Outcome `json:"-"`
	// Object is as it was last seen, if the Waiter keeps objects and it has existed.
	Object *unstructured.Unstructured `json:"-"`
	uid    types.UID
}

func (i Item) with(v readiness.Verdict, outcome Outcome) Item {
	i.State, i.Message, i.Rule, i.Tentative, i.Outcome = v.State, v.Message, v.Rule, v.Tentative, outcome
	return i
}

func (i Item) key() key {
	return key{schema.FromAPIVersionAndKind(i.APIVersion, i.Kind).GroupKind(), types.NamespacedName{Namespace: i.Namespace, Name: i.Name}}
}

// ID names the object.
func (i Item) ID() kube.ID {
	return kube.ID{Group: i.key().kind.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
}

// Ref names the object as `kubectl get -o name` does.
func (i Item) Ref() string {
	ref := strings.ToLower(i.key().kind.String())
	if i.Name == "" {
		return ref
	}
	return ref + "/" + i.Name
}

// Detail says what to add to each verdict.
type Detail struct {
	Fields, Children bool
}

// Offline judges the objects that match selector with no cluster, in order. Their descendants are looked for among all.
func Offline(ctx context.Context, profiles *profile.Set, objects []*unstructured.Unstructured, selector labels.Selector, detail Detail) ([]Item, error) {
	judge, index := newJudge(profiles, readiness.DefinitionsIn(objects)), indexOf(objects)
	walker := graph.Walker{Source: graph.Static(objects), Profiles: profiles, Kinds: judge.Kinds}
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return !selector.Matches(labels.Set(o.GetLabels())) })
	items := make([]Item, len(objects))
	for i, object := range objects {
		items[i] = detail.describe(ctx, judge, &graph.Node{Object: object}, index)
		if detail.Children {
			var err error
			if items[i].Children, err = detail.childItems(ctx, judge, &walker, object); err != nil {
				return nil, err
			}
		}
	}
	return items, ctx.Err()
}

func newJudge(profiles *profile.Set, kinds readiness.Kinds) *readiness.Judge {
	return &readiness.Judge{Profiles: profiles, Kinds: kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
}

func indexOf(objects []*unstructured.Unstructured) *graph.Index {
	var index graph.Index
	for _, object := range objects {
		index.Put(object)
	}
	return &index
}

// describe judges a node and those below it. What its rule may see of its descendants is in index.
func (d Detail) describe(ctx context.Context, judge *readiness.Judge, node *graph.Node, index *graph.Index) Item {
	item := d.item(node.Object, judge.Verdict(ctx, node.Object, func(context.Context, readiness.Scope) ([]*unstructured.Unstructured, error) {
		return index.Descendants(node.Object), nil
	}))
	for _, child := range node.Children {
		item.Children = append(item.Children, d.describe(ctx, judge, child, index))
	}
	return item
}

// childItems describes the descendants of root: the tree that a pause would walk.
func (d Detail) childItems(ctx context.Context, judge *readiness.Judge, walker *graph.Walker, root *unstructured.Unstructured) ([]Item, error) {
	nodes, err := walker.Tree(ctx, root)
	if err != nil {
		return nil, err
	}
	var index graph.Index
	for _, node := range nodes {
		index.Put(node.Object)
	}
	var items []Item
	for _, child := range nodes[0].Children {
		items = append(items, d.describe(ctx, judge, child, &index))
	}
	return items, nil
}

func (d Detail) item(object *unstructured.Unstructured, v readiness.Verdict) Item {
	item := Item{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), uid: object.GetUID(),
	}.with(v, Unfinished)
	if d.Fields {
		item.Fields = readiness.Explain(object, v)
	}
	return item
}
