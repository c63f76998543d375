package readiness

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

var (
	pauseFields = strings.Fields(`spec.paused spec.pause spec.suspend spec.suspended spec.runPolicy.suspend
		spec.strategy.paused spec.updateStrategy.paused spec.updateStrategy.rollingUpdate.paused
		spec.stopped spec.halted spec.shutdown spec.hibernate spec.hibernated spec.disabled spec.disable`)
	// desiredStateFields name the state that the object is to be in.
	desiredStateFields = strings.Fields("spec.state spec.desiredState spec.powerState spec.runStrategy spec.job.state spec.lifecycle.desiredPhase spec.managementState")
	// pausingDesiredStates pause an object if its spec has them. In a status, Hibernating would mean that it is not paused yet.
	pausingDesiredStates = strings.Fields("Unmanaged Hibernating")
	// pauseAnnotation matches the part after the domain of an annotation that pauses, as in example.com/reconcile-paused.
	pauseAnnotation = regexp.MustCompile(`^(reconcil(e|iation)-)?(paused?|suspend(ed)?)(-reconcil(e|iation|ing))?$`)
)

// pauseField is the field of the spec that pauses the object, by its name. It is empty if none is set.
func (s *subject) pauseField() string {
	for _, field := range pauseFields {
		if s.isTrue(strings.Split(field, ".")...) {
			return field
		}
	}
	return ""
}

// askedToPause gives the verdict on an object whose spec or annotations ask its controller to pause or stop it.
func (s *subject) askedToPause() (Verdict, bool) {
	suspended := func(query, value string) (Verdict, bool) {
		return Verdict{State: Suspended, Message: shown(query) + " is " + value, Fields: []string{query}, bySpec: true}, true
	}
	if field := s.pauseField(); field != "" {
		return suspended("$."+field, "set")
	}
	for _, field := range desiredStateFields {
		if desired := s.text(strings.Split(field, ".")...); vocabulary[strings.ToLower(desired)] == paused || slices.Contains(pausingDesiredStates, desired) {
			return suspended("$."+field, desired)
		}
	}
	// An annotation of another domain speaks to another controller, such as the one that deploys the object.
	annotations, group := s.child("metadata", "annotations"), "."+s.GroupVersionKind().Group
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		domain, name, _ := strings.Cut(key, "/")
		sameProject := strings.HasSuffix(group, "."+domain) || strings.HasSuffix(domain, group)
		if sameProject && pauseAnnotation.MatchString(name) && annotations.isTrue(key) {
			return suspended(expr.Child("$.metadata.annotations", key), "set")
		}
	}
	return Verdict{}, false
}
