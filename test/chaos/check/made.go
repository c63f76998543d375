package check

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// childrenOnce rests on the workload's never wanting a child again that it has ceased to want.
func childrenOnce(h *history, result *Result) {
	for _, l := range h.lives {
		if l.resource != "parts" || len(l.versions) == 0 {
			continue
		}
		result.Cases++
		for old, v := range l.steps() {
			if old.UID == v.UID {
				continue
			}
			// A child goes with its CRD. And the collector may take it before the operator has seen that the parent is gone.
			redefined := h.containers(l)[1].first(request.began, func(r request) bool { return r.creates() && r.ended().After(old.write.began()) })
			orphaned := h.deleteAsked(h.parentOf(v.Object))
			result.expect(redefined.Before(v.write.ended()) || orphaned.Before(v.write.ended()), "the %s made it a second time", v.write)
		}
	}
}

// childrenMatch knows what sync answers: an App wants spec.size Parts, numbered from 0, with its image.
func childrenMatch(h *history, result *Result) {
	wanted := map[key]Object{}
	for _, app := range h.Objects {
		for i := 0; app.Kind == "App" && i < app.Spec.Size; i++ {
			wanted[keyOf("Part", app.Namespace, fmt.Sprintf("%s-%d", app.Name, i))] = app
		}
	}
	for _, part := range h.Objects {
		if part.Kind != "Part" {
			continue
		}
		if app, found := wanted[part.key()]; found {
			result.expect(metav1.IsControlledBy(&part, &app) && part.Spec.Image == app.Spec.Image, "%s is not as %s wants it", part.key(), app.key())
		} else {
			result.expect(false, "%s is left over", part.key())
		}
		delete(wanted, part.key())
	}
	for part, app := range wanted {
		result.expect(false, "%s lacks %s", app.key(), part)
	}
}

func instancesOnce(h *history, result *Result) {
	counts := map[string]int{}
	for _, machine := range h.Driver.Created {
		counts[machine]++
	}
	for _, machine := range slices.Sorted(maps.Keys(counts)) {
		result.expect(counts[machine] == 1, "machine %s has had %d instances", machine, counts[machine])
	}
}

func instancesMatch(h *history, result *Result) {
	var claimed []string
	for _, o := range h.Objects {
		switch id := o.Spec.ProviderID; o.Kind {
		case "InterlockMachine":
			claimed = append(claimed, id)
			result.expect(slices.Contains(h.Driver.Instances, id), "%s has no instance", o.key())
		case "Node":
			result.expect(!slices.Contains(h.Driver.Deleted, id), "%s has outlived its instance", o.key())
		}
	}
	for _, id := range h.Driver.Instances {
		result.expect(slices.Contains(claimed, id), "instance %s has no machine", id)
	}
}
