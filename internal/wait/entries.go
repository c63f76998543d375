package wait

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

type key struct {
	kind schema.GroupKind
	name types.NamespacedName
}

// entry is the state of one selected object. The object itself is saved only if its verdict can change while it stays the same.
type entry struct {
	Item
	key   key
	order int
	// final is set once no later change matters.
	final bool
	// stream is the one that last had the object. Descendants are read in its namespace, which may be all.
	stream *stream
	// absent is set while the object is known not to exist.
	absent bool
	// staysDone is set once the object has completed, so that deleting it does not change its outcome.
	staysDone bool
	// seenEnded is about its last state, and seenUnfinished about any.
	seenEnded, seenUnfinished bool
	// saved is JSON, which takes a tenth of the memory.
	saved []byte

	// manifest, if any, is what the object must be. admitted is what a dry run has made of it.
	manifest, admitted *unstructured.Unstructured
	dryRunDone         bool
}

// expect adds a named object, as missing. It reports whether the object must be looked for.
func (t *tracker) expect(r kube.Resource, name types.NamespacedName, order int) bool {
	k, manifest := key{r.GroupKind(), name}, t.selection.Targets[order].manifest
	if t.selection.NamesOnly {
		manifest = nil
	}
	if e := t.entries[k]; e != nil {
		e.manifest = manifest // the last is applied last
		return false
	}
	e := &entry{key: k, order: order, manifest: manifest}
	t.entries[k] = e
	item := Item{APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: name.Namespace, Name: name.Name}
	if exempt := t.exemption(order); exempt != nil {
		t.set(e, item.with(*exempt, Done))
		return false
	}
	t.set(e, item.with(t.goal.absent(false)))
	return true
}

// exemption returns the verdict of a manifest that asks not to be waited for, or nil. A status still reads such an object.
func (t *tracker) exemption(order int) *readiness.Verdict {
	if t.statusOnly {
		return nil
	}
	return t.selection.Targets[order].exempt
}

func (t *tracker) put(ctx context.Context, s *stream, change kube.Change) {
	k := key{s.Resource.GroupKind(), change.Name}
	e := t.entries[k]
	if e == nil {
		e = &entry{key: k, order: s.order}
	}
	if e.uid != "" && e.uid != change.UID && t.goal.wantsGone() {
		t.remove(ctx, k) // it was replaced between two streams
	}
	e.stream, e.absent = s, false
	if e.final || e.staysDone && e.uid == change.UID && change.Object.GetDeletionTimestamp() != nil {
		return
	}
	if t.judge(ctx, e, change.Object) {
		t.entries[k] = e
		delete(t.deletedJobs, k)
	}
}

func (t *tracker) remove(ctx context.Context, k key) {
	e := t.entries[k]
	if e == nil || e.final {
		return
	}
	t.forget(e)
	_, outcome := t.goal.absent(true)
	// A deletion has happened even if a controller makes another object of that name.
	e.final = outcome != Unfinished
	if e.staysDone && !e.final {
		return
	}
	e.absent = true
	t.judgeAbsent(ctx, e)
}

// judgeAbsent judges an object that does not exist. One that a selector had found is dropped, unless it is done or has failed.
func (t *tracker) judgeAbsent(ctx context.Context, e *entry) {
	t.set(e, e.with(t.decideAbsent(ctx, e)))
	t.entries[e.key], e.seenUnfinished = e, true
	if !t.selection.Named() && e.Outcome == Unfinished {
		t.unfinished.Delete(e)
		delete(t.entries, e.key)
		if e.key.kind == jobKind {
			t.deletedJobs[e.key] = e
		}
	}
}

// markAbsent marks as absent the names that the first full read of s did not find.
func (t *tracker) markAbsent(ctx context.Context, s *stream) {
	for name := range s.names {
		switch e := t.entries[key{s.Resource.GroupKind(), name}]; {
		case e.stream == s:
		case e.stream != nil:
			t.remove(ctx, e.key)
		default:
			e.absent = true
			t.judgeAbsent(ctx, e)
		}
	}
}

// rejudgeRelated judges an object again, since an Event or a HookRun about it has changed.
func (t *tracker) rejudgeRelated(ctx context.Context, k key) {
	switch e := cmp.Or(t.entries[k], t.deletedJobs[k]); {
	case e == nil || e.final:
	case e.absent:
		t.judgeAbsent(ctx, e)
	default:
		t.judgeAgain(ctx, []*entry{e})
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
	dependent, whole := false, object
	t.kinds.failed = false
	if !t.goal.wantsGone() {
		object = withoutExpiry(object)
	}
	d := t.decide(ctx, e, object, func() readiness.Verdict {
		return t.verdicts.Verdict(ctx, object, func(ctx context.Context, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
			dependent = true
			return t.descendants(ctx, object, e.stream.Namespace, scope)
		})
	})
	item := t.detail.item(object, d.Verdict)
	item.Outcome = d.outcome
	if t.keepObjects {
		item.Object = whole
	}
	if t.detail.Children {
		item.Children = t.children(ctx, object)
	}
	if ctx.Err() != nil {
		return false
	}
	t.forget(e)
	t.set(e, item)
	e.staysDone = d.outcome == Done && object.GetDeletionTimestamp() == nil && e.endCountsAfterDeletion(object)
	e.seenEnded = ended(object)
	e.seenUnfinished = e.seenUnfinished || d.outcome == Unfinished
	if toRecheck := t.kinds.failed || d.polled || d.State == readiness.Unknown; d.related || !t.once && (toRecheck || dependent) {
		e.saved, _ = json.Marshal(object.Object) // it came from JSON
		include(t.toRecheck, e, toRecheck)
		if dependent {
			t.dependent[e.uid] = e
		}
	}
	return true
}

// judgeAgain judges the saved copies of the objects.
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
	t.toRecheck.Delete(e)
	delete(t.dependent, e.uid)
}

// errorTrackingKinds records that a lookup failed, so that the verdict is checked again. A new CRD's schema is published a moment late.
type errorTrackingKinds struct {
	readiness.Kinds
	failed bool
}

func (k *errorTrackingKinds) Statusless(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	statusless, err := k.Kinds.Statusless(ctx, kind)
	k.failed = k.failed || err != nil
	return statusless, err
}
