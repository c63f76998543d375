// Package wait says where selected objects stand, once or until they are done.
package wait

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/verdict"
)

// Item is where one object stands. Its JSON is the commands' output, which scripts depend on.
type Item struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Namespace  string        `json:"namespace"`
	Name       string        `json:"name"`
	State      verdict.State `json:"state"`
	Message    string        `json:"message"`
	Rule       string        `json:"rule"`
	Tentative  bool          `json:"tentative,omitempty"`

	// Fields are what the rule read, if that was asked for.
	Fields []verdict.Evidence `json:"fields,omitempty"`
	// Children are the objects that this one owns, if they were asked for.
	Children []Item `json:"children,omitempty"`
	// Event is the latest warning about an object that a wait left unfinished.
	Event string `json:"event,omitempty"`
}

func newItem(object *unstructured.Unstructured, v verdict.Verdict) Item {
	return Item{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(),
		State: v.State, Message: v.Message, Rule: v.Rule, Tentative: v.Tentative,
	}
}

// Ref names the object as `kubectl get -o name` does.
func (i Item) Ref() string {
	ref := strings.ToLower(schema.FromAPIVersionAndKind(i.APIVersion, i.Kind).GroupKind().String())
	if i.Name == "" {
		return ref
	}
	return ref + "/" + i.Name
}

// Detail says what to add to each verdict.
type Detail struct {
	Fields, Children bool
}

// Offline judges objects with no cluster, in order. Their descendants are looked for among them.
func Offline(ctx context.Context, judge *verdict.Judge, objects []*unstructured.Unstructured, detail Detail) ([]Item, error) {
	var index graph.Index
	for _, object := range objects {
		index.Put(object)
	}
	items := make([]Item, len(objects))
	for i, object := range objects {
		items[i] = detail.describe(ctx, judge, object, &index, sets.New[types.UID]())
	}
	return items, ctx.Err()
}

// describe judges an object whose descendants are all in index. Owners can form a cycle, so each is shown once.
func (d Detail) describe(ctx context.Context, judge *verdict.Judge, object *unstructured.Unstructured, index *graph.Index, shown sets.Set[types.UID]) Item {
	item := d.item(object, judge.Verdict(ctx, object, func(context.Context, verdict.Scope) ([]*unstructured.Unstructured, error) {
		return index.Descendants(object), nil
	}))
	if !d.Children {
		return item
	}
	shown.Insert(object.GetUID())
	for _, child := range index.Children(object) {
		if !shown.Has(child.GetUID()) {
			item.Children = append(item.Children, d.describe(ctx, judge, child, index, shown))
		}
	}
	return item
}

func (d Detail) item(object *unstructured.Unstructured, v verdict.Verdict) Item {
	item := newItem(object, v)
	if d.Fields {
		item.Fields = verdict.Explain(object, v)
	}
	return item
}
