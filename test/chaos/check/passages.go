package check

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/api/v1alpha1"
)

// passage is an object's going past a Hook that fails closed.
type passage struct {
	hook v1alpha1.Hook
	subject
	// such says whether a call showed the subscriber the content that went past.
	such func(Spec) bool
	// by is when it had certainly happened.
	by time.Time
	// writes are the requests that may have done it. It is enough that one of them was entitled to.
	writes []request
	// storedBy is who made the change that waited under hold: Reconcile.
	storedBy string
}

func (p passage) String() string { return fmt.Sprintf("%s went ahead by %s", p.subject, stamp(p.by)) }

// failsClosed restates the default failurePolicy, so that a wrong default in the API package is noticed.
func failsClosed(hook v1alpha1.Hook, event v1alpha1.Event) bool {
	byDefault := event == v1alpha1.BeforeDelete || hook.Spec.Approval != nil || hook.Spec.Window != nil
	return slices.Contains(hook.Spec.Events, event) &&
		(hook.Spec.FailurePolicy == v1alpha1.FailurePolicyFail || hook.Spec.FailurePolicy == "" && byDefault)
}

func resourceOf(hook v1alpha1.Hook) string { return keyOf(hook.Spec.Target.Kind, "", "").resource }

// matches is true if there is no selector.
func matches(selector *metav1.LabelSelector, o Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(o.Labels))
}

// selects reports whether the Hook selected l when it was created.
func selects(hook v1alpha1.Hook, l *life) bool {
	return l.resource == resourceOf(hook) && matches(hook.Spec.Target.Selector, l.asked)
}

// guarded yields each Hook that fails closed at some event with each object that it selects.
// It leaves out those that hold whole releases.
func (h *history) guarded(yield func(v1alpha1.Hook, *life) bool) {
	for _, hook := range h.Hooks {
		if hook.Spec.Per == v1alpha1.PerRelease || !slices.ContainsFunc(hook.Spec.Events, func(event v1alpha1.Event) bool { return failsClosed(hook, event) }) {
			continue
		}
		for _, l := range h.lives {
			if selects(hook, l) && !yield(hook, l) {
				return
			}
		}
	}
}

// passages yields all that needed a pass. Once an object has left a Hook's selection, it needs none of that Hook.
func (h *history) passages(yield func(passage) bool) {
	for hook, l := range h.guarded {
		events := l.releases()
		if hook.Spec.Hold != v1alpha1.HoldReconcile {
			events = slices.Concat(l.changes(), h.deletion(l), h.finalization(hook, l), l.pointsPassed())
		}
		departures := h.departures(hook, l)
		events = slices.DeleteFunc(events, func(p passage) bool {
			return !failsClosed(hook, p.event) || slices.ContainsFunc(departures, func(d passage) bool { return d.writes[0].began().Before(p.by) })
		})
		for _, p := range slices.Concat(events, departures) {
			if p.hook = hook; !h.bypassed(p) && !yield(p) {
				return
			}
		}
	}
}

// bypassed reports whether p was done by a person with the verb bypass, and recorded before it was admitted.
func (h *history) bypassed(p passage) bool {
	for name, versions := range h.runs {
		run := versions[0]
		if run.Spec.Bypass == "" || subjectOf(run).key != p.key || run.Spec.Event != p.event || !slices.Contains(h.Bypassers, run.Spec.Requester) ||
			!slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Name == p.hook.Name }) {
			continue
		}
		recorded := h.of(runKey(name)).first(request.began, request.creates)
		if slices.ContainsFunc(p.writes, func(r request) bool { return r.User.Username == run.Spec.Requester && recorded.Before(r.ended()) }) {
			return true
		}
	}
	return false
}

func whatever(Spec) bool { return true }

func (v version) sameImage(s Spec) bool { return s.Image == v.Spec.Image }

// between returns the writes that may have turned old into v, earliest first.
func (l *life) between(old, v version) []request {
	return append(l.matching(func(r request) bool {
		return r.writes() && r.inDoubt() && r.ended().After(old.write.began()) && r.began().Before(v.write.ended())
	}), v.write)
}

// changes are the create, the updates and the scaling down of l.
func (l *life) changes() (all []passage) {
	if born := l.bornBy(); born.Before(never) {
		creates := l.matching(func(r request) bool { return r.creates() && r.mayBeStored() && r.began().Before(born) })
		all = append(all, passage{subject: subject{event: v1alpha1.BeforeCreate, key: l.key}, such: version{Object: l.asked}.sameImage, by: born, writes: creates})
	}
	for old, v := range l.steps() {
		if old.Spec.Image != v.Spec.Image {
			update := subject{event: v1alpha1.BeforeUpdate, key: l.key, image: v.Spec.Image}
			all = append(all, passage{subject: update, such: v.sameImage, by: v.write.ended(), writes: l.between(old, v)})
		}
	}
	scales := l.matching(func(r request) bool { return r.ObjectRef.Subresource == "scale" && r.writes() && r.mayBeStored() })
	for i, r := range scales {
		to := decode[struct{ Spec struct{ Replicas int } }](r.ResponseObject).Spec.Replicas
		if r.succeeded() && to < l.asked.Spec.Size {
			such := func(s Spec) bool { return s.Size == to }
			all = append(all, passage{subject: subject{event: v1alpha1.BeforeScaleDown, key: l.key}, such: such, by: r.ended(), writes: scales[:i+1]})
		}
	}
	return all
}

// releases are the ends of the pauses in which a stored image waited.
func (l *life) releases() (all []passage) {
	for old, v := range l.steps() {
		if !old.paused() || v.paused() {
			continue
		}
		released := subject{event: v1alpha1.BeforeUpdate, key: l.key, image: v.Spec.Image}
		if v.sameImage(l.asked.Spec) {
			released.event = v1alpha1.BeforeCreate
		}
		stored := l.versions[slices.IndexFunc(l.versions, func(first version) bool { return first.sameImage(v.Spec) })]
		all = append(all, passage{subject: released, such: v.sameImage, by: v.write.ended(), writes: l.between(old, v), storedBy: stored.write.User.Username})
	}
	return all
}

// deletion has the delete of l, if it was accepted or l has gone.
func (h *history) deletion(l *life) []passage {
	by, gone := h.goneBy(l)
	accepted := h.firstDelete(l, request.ended, request.succeeded)
	if !gone && accepted.Equal(never) {
		return nil
	}
	by = earlier(by, accepted)
	writes := slices.DeleteFunc(h.deletes(l), func(r request) bool { return !r.mayBeStored() })
	for _, r := range h.collectionDeletes {
		// One that fails may have deleted some objects first.
		_, query, _ := strings.Cut(r.RequestURI, "?")
		values, _ := url.ParseQuery(query)
		selector, err := labels.Parse(values.Get("labelSelector"))
		if r.key() == (key{l.resource, l.namespace, ""}) && r.ended().After(l.bornBy()) && err == nil && selector.Matches(labels.Set(l.asked.Labels)) {
			writes = append(writes, r)
		}
	}
	writes = slices.DeleteFunc(writes, func(r request) bool { return r.began().After(by) })
	return []passage{{subject: subject{event: v1alpha1.BeforeDelete, key: l.key}, such: whatever, by: by, writes: writes}}
}

// finalization has the removal of the Hook's finalizer from l, if it had one and has lost it.
func (h *history) finalization(hook v1alpha1.Hook, l *life) []passage {
	by, released := h.goneBy(l)
	var last *version
	for i, v := range l.versions {
		if slices.Contains(v.Finalizers, "hook.interlock.dev/"+hook.Name) {
			last = &l.versions[i]
		} else if last != nil {
			by, released = earlier(by, v.write.ended()), true
		}
	}
	if !released || last == nil {
		return nil
	}
	writes := l.matching(func(r request) bool {
		return r.writes() && !r.deletes() && r.mayBeStored() && r.ended().After(last.write.ended()) && r.began().Before(by)
	})
	return []passage{{subject: subject{event: v1alpha1.Finalize, key: l.key}, such: whatever, by: by, writes: writes}}
}

// The workload's Profile has one point, at which an object waits while it has this annotation.
const (
	point           = v1alpha1.Event("PreShutdown")
	pointAnnotation = "pre-shutdown.example.com/interlock"
)

// pointsPassed are the removals of the point's annotation from l. The subscriber must have seen l at the point.
func (l *life) pointsPassed() (all []passage) {
	for old, v := range l.steps() {
		if metav1.HasAnnotation(old.ObjectMeta, pointAnnotation) && !metav1.HasAnnotation(v.ObjectMeta, pointAnnotation) {
			all = append(all, passage{subject: subject{event: point, key: l.key}, such: v.sameImage, by: v.write.ended(), writes: l.between(old, v)})
		}
	}
	return all
}

// departures are the writes to l, or to its namespace, that took it out of the Hook's selection.
func (h *history) departures(hook v1alpha1.Hook, l *life) (all []passage) {
	find := func(written *life, selected func(Object) bool) {
		for old, v := range written.steps() {
			at := v.write.ended()
			if selected(old.Object) && !selected(v.Object) && l.bornBy().Before(at) && at.Before(h.deleteAsked(l)) {
				leaving := subject{event: v1alpha1.BeforeUpdate, key: written.key, selection: true}
				all = append(all, passage{subject: leaving, such: whatever, by: at, writes: written.between(old, v)})
			}
		}
	}
	target := hook.Spec.Target
	find(l, func(o Object) bool {
		return matches(target.Selector, o) && (target.When == "" || o.Spec.Image != "scratch")
	})
	find(h.containers(l)[0], func(namespace Object) bool { return matches(target.NamespaceSelector, namespace) })
	return all
}
