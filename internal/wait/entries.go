package wait

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
)

type key struct {
	kind schema.GroupKind
	name types.NamespacedName
}

// entry is what is kept of an object: its verdict, and the object itself only if that can change without it.
type entry struct {
	Item
	order int
	// final is set once no later change matters.
	final bool
	// searchIn is the namespace in which descendants are read: that of the object's stream, which may be all.
	searchIn string
	// saved is JSON, which takes a tenth of the memory.
	saved []byte
}

// expect adds a named object, as missing. It reports whether the object must be looked for.
func (t *tracker) expect(r objects.Resource, name types.NamespacedName, order int) bool {
	k := key{r.GroupKind(), name}
	if t.entries[k] != nil {
		return false
	}
	e := &entry{order: order}
	t.entries[k] = e
	item := Item{APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: name.Namespace, Name: name.Name}
	if exempt := t.exemption(order); exempt != nil {
		t.set(e, item.with(*exempt, Done))
		return false
	}
	t.set(e, item.with(t.goal.absent(false)))
	return true
}

// exemption spares a wait from looking for an object whose manifest asks so. A status still shows it.
func (t *tracker) exemption(order int) *verdict.Verdict {
	if t.survey {
		return nil
	}
	return t.Selection.Targets[order].exempt
}

func (t *tracker) put(ctx context.Context, s *stream, change objects.Change) {
	k := key{s.Resource.GroupKind(), change.Name}
	e := t.entries[k]
	if e == nil {
		e = &entry{order: s.order}
	}
	if e.searchIn = s.Namespace; !e.final && t.judge(ctx, e, change.Object) {
		t.entries[k] = e
	}
}

func (t *tracker) remove(k key) {
	e := t.entries[k]
	if e == nil || e.final {
		return
	}
	t.forget(e)
	t.set(e, e.with(t.goal.absent(true)))
	// A deletion has happened even if a controller makes another object of that name.
	e.final = e.Outcome != Unfinished
	if !t.Selection.Named() && e.Outcome != Failed {
		t.unfinished.Delete(e)
		delete(t.entries, k)
	}
}

func (t *tracker) set(e *entry, item Item) {
	e.Item, t.changed = item, true
	include(t.unfinished, e, item.Outcome != Done)
	include(t.failed, e, item.Outcome == Failed)
}

func include[T comparable](set sets.Set[T], member T, in bool) {
	if in {
		set.Insert(member)
	} else {
		set.Delete(member)
	}
}

// judge gives e the verdict on object, unless ctx ends meanwhile.
func (t *tracker) judge(ctx context.Context, e *entry, object *unstructured.Unstructured) bool {
	dependent := false
	t.kinds.failed = false
	v, outcome := t.goal.present(ctx, object, func() verdict.Verdict {
		return t.verdicts.Verdict(ctx, object, func(ctx context.Context, scope verdict.Scope) ([]*unstructured.Unstructured, error) {
			dependent = true
			return t.descendants(ctx, object, e.searchIn, scope)
		})
	})
	item := t.detail.item(object, v)
	if item.Outcome = outcome; t.detail.Children {
		item.Children = t.children(ctx, object)
	}
	if ctx.Err() != nil {
		return false
	}
	t.forget(e)
	t.set(e, item)
	if unsure := t.kinds.failed || v.State == verdict.Unknown; !t.once && (unsure || dependent) {
		e.saved, _ = json.Marshal(object.Object) // it came from JSON
		include(t.unsure, e, unsure)
		if dependent {
			t.dependent[e.uid] = e
		}
	}
	return true
}

// judgeAgain sends no request for the objects.
func (t *tracker) judgeAgain(ctx context.Context, entries []*entry) {
	for _, e := range entries {
		var object unstructured.Unstructured
		if json.Unmarshal(e.saved, &object.Object) == nil && !t.judge(ctx, e, &object) {
			return
		}
	}
}

func (t *tracker) forget(e *entry) {
	e.saved = nil
	t.unsure.Delete(e)
	delete(t.dependent, e.uid)
}

// fallibleKinds notes when a verdict had to do without an answer. A new CRD's schema is published a moment late.
type fallibleKinds struct {
	verdict.Kinds
	failed bool
}

func (k *fallibleKinds) Statusless(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	statusless, err := k.Kinds.Statusless(ctx, kind)
	k.failed = k.failed || err != nil
	return statusless, err
}
