// Package wait says where selected objects stand, once or until they are done.
package wait

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/profile"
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

	// Outcome is what the state means to a wait.
	Outcome Outcome `json:"-"`
	uid     types.UID
}

func (i Item) with(v verdict.Verdict, outcome Outcome) Item {
	i.State, i.Message, i.Rule, i.Tentative, i.Outcome = v.State, v.Message, v.Rule, v.Tentative, outcome
	return i
}

func (i Item) key() key {
	return key{schema.FromAPIVersionAndKind(i.APIVersion, i.Kind).GroupKind(), types.NamespacedName{Namespace: i.Namespace, Name: i.Name}}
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

// Offline judges objects with no cluster, in order. Their descendants are looked for among them.
func Offline(ctx context.Context, profiles *profile.Set, objects []*unstructured.Unstructured, detail Detail) ([]Item, error) {
	judge, index := newJudge(profiles, verdict.DefinitionsIn(objects)), indexOf(objects)
	items := make([]Item, len(objects))
	for i, object := range objects {
		items[i] = detail.describe(ctx, judge, object, index, sets.New[types.UID]())
	}
	return items, ctx.Err()
}

func newJudge(profiles *profile.Set, kinds verdict.Kinds) *verdict.Judge {
	return &verdict.Judge{Profiles: profiles, Kinds: kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
}

func indexOf(objects []*unstructured.Unstructured) *graph.Index {
	var index graph.Index
	for _, object := range objects {
		index.Put(object)
	}
	return &index
}

// describe judges an object whose descendants are all in index. Owners can form a cycle, so each is shown once.
func (d Detail) describe(ctx context.Context, judge *verdict.Judge, object *unstructured.Unstructured, index *graph.Index, shown sets.Set[types.UID]) Item {
	item := d.item(object, judge.Verdict(ctx, object, func(context.Context, verdict.Scope) ([]*unstructured.Unstructured, error) {
		return index.Descendants(object), nil
	}))
	if d.Children {
		item.Children = d.children(ctx, judge, object, index, shown)
	}
	return item
}

func (d Detail) children(ctx context.Context, judge *verdict.Judge, owner *unstructured.Unstructured, index *graph.Index, shown sets.Set[types.UID]) []Item {
	var items []Item
	shown.Insert(owner.GetUID())
	for _, child := range index.Children(owner) {
		if !shown.Has(child.GetUID()) {
			items = append(items, d.describe(ctx, judge, child, index, shown))
		}
	}
	return items
}

func (d Detail) item(object *unstructured.Unstructured, v verdict.Verdict) Item {
	item := Item{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), uid: object.GetUID(),
	}.with(v, Unfinished)
	if d.Fields {
		item.Fields = verdict.Explain(object, v)
	}
	return item
}
