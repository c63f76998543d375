package check

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	holdsKey  = "interlock.dev/holds"
	pausedKey = "interlock.dev/paused"
)

var pauseHolder = regexp.MustCompile(`"holder":"pause/([^"]+)"`)

func (o Object) paused() bool {
	return ptr.Deref(o.Spec.Paused, false) || metav1.HasAnnotation(o.ObjectMeta, pausedKey)
}

// pauses names the Pauses that hold o.
func (o Object) pauses() (names []string) {
	for _, match := range pauseHolder.FindAllStringSubmatch(o.Annotations[holdsKey], -1) {
		names = append(names, match[1])
	}
	return names
}

// parentOf returns the life of a Part's App.
func (h *history) parentOf(part Object) *life {
	if owner := metav1.GetControllerOf(&part); owner != nil {
		return h.of(keyOf(owner.Kind, part.Namespace, owner.Name))
	}
	return &life{}
}

func pausesLast(h *history, result *Result) {
	for _, l := range h.lives {
		for old, v := range l.steps() {
			for _, name := range old.pauses() {
				if slices.Contains(v.pauses(), name) && (v.paused() || v.write.User.Username != h.Operator) || v.UID != old.UID {
					continue
				}
				// An object is let go when it is deleted, and when its root is.
				free := slices.ContainsFunc([]*life{h.of(key{resource: "pauses", name: name}), l, h.parentOf(v.Object)}, func(cause *life) bool {
					return h.deleteAsked(cause).Before(v.write.ended())
				})
				result.expect(free, "the %s ended the hold of Pause %s, which was in force", v.write, name)
			}
		}
	}
}

// pausedRest looks at the images that parents were given while paused. A child must not have one until its parent was stored unpaused with it.
func pausedRest(h *history, result *Result) {
	for _, l := range h.lives {
		for _, child := range l.versions {
			if child.Kind != "Part" {
				continue
			}
			parent := h.parentOf(child.Object)
			i := slices.IndexFunc(parent.versions, func(v version) bool { return child.sameImage(v.Spec) })
			if i < 0 || !parent.versions[i].paused() || parent.versions[i].revision > child.revision {
				continue
			}
			given := parent.versions[i].write
			resumed := slices.ContainsFunc(parent.versions[i:], func(v version) bool { return !v.paused() && v.revision < child.revision })
			perhaps := parent.first(request.began, func(r request) bool { return r.writes() && r.inDoubt() && r.ended().After(given.began()) })
			result.expect(resumed || perhaps.Before(child.write.ended()), "the %s passed on image %s of %s, which was paused", child.write, child.Spec.Image, parent)
		}
	}
}

// restored compares the switch of each object that was held and is no longer with what its create asked for.
func restored(h *history, result *Result) {
	held := func(o Object) bool { return metav1.HasAnnotation(o.ObjectMeta, holdsKey) }
	for _, o := range h.Objects {
		if l := h.of(o.key()); !held(o) && slices.ContainsFunc(l.versions, func(v version) bool { return held(v.Object) }) {
			result.expect(ptr.Equal(o.Spec.Paused, l.asked.Spec.Paused) && o.paused() == l.asked.paused(), "the switch of %s is not as it was before its hold", l)
		}
	}
}
