package wait

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// related caches Events or HookRuns by the object that they are about. They are watched only once a verdict
// needs them, and a wait continues without them if they cannot be read.
type related[T any] struct {
	subjectOf func(*T) key
	followed  sets.Set[string]
	subjects  map[types.UID]key
	bySubject map[key]map[types.UID]*T
}

func newRelated[T any](subjectOf func(*T) key) *related[T] {
	return &related[T]{subjectOf, sets.New[string](), map[types.UID]key{}, map[key]map[types.UID]*T{}}
}

// follow starts to read q, unless it has. The wait does not end before the first answer.
func (r *related[T]) follow(ctx context.Context, t *tracker, q kube.Query) {
	id := q.Namespace + "/" + q.Fields
	if r.followed.Has(id) {
		return
	}
	r.followed.Insert(id)
	t.start(ctx, &stream{Query: q, related: func(change kube.Change) {
		if subject, ok := r.apply(change); ok {
			t.rejudgeRelated(ctx, subject)
		}
	}})
}

func (r *related[T]) apply(change kube.Change) (subject key, ok bool) {
	if change.Type == kube.Removed {
		subject, ok = r.subjects[change.UID]
		delete(r.subjects, change.UID)
		delete(r.bySubject[subject], change.UID)
		return subject, ok
	}
	item := new(T)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(change.Object.Object, item) != nil {
		return subject, false
	}
	subject = r.subjectOf(item)
	if r.bySubject[subject] == nil {
		r.bySubject[subject] = map[types.UID]*T{}
	}
	r.subjects[change.UID], r.bySubject[subject][change.UID] = subject, item
	return subject, true
}

// about returns those that are about subject, in an order that does not vary.
func (r *related[T]) about(subject key) []*T {
	var items []*T
	for _, uid := range slices.Sorted(maps.Keys(r.bySubject[subject])) {
		items = append(items, r.bySubject[subject][uid])
	}
	return items
}
