package check

import (
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
)

// releasesWait looks at each write that Helm made to an object or a hook. The subscriber must have been shown that very write.
func releasesWait(h *history, result *Result) {
	for _, hook := range h.Hooks {
		for _, l := range h.lives {
			if hook.Spec.Per != v1alpha1.PerRelease || len(l.versions) == 0 || l.resource != resourceOf(hook) || !matches(hook.Spec.Target.Selector, l.versions[0].Object) {
				continue
			}
			release := keyOf("Release", l.namespace, l.versions[0].Labels["release"])
			expectShown := func(r request, shows func(v1alpha1.ReleaseObject) bool) {
				result.expect(slices.ContainsFunc(h.Calls, func(c Call) bool {
					finished := c.Hook == hook.Name && c.Object.key() == release && !c.Finished.IsZero() && c.Finished.Before(r.ended())
					return finished && slices.ContainsFunc(c.Objects, func(o v1alpha1.ReleaseObject) bool { return o.Name == l.name && shows(o) })
				}), "the %s was stored before hook %s had finished with it", r, hook.Name)
			}
			for _, v := range l.versions {
				if !v.write.deletes() {
					expectShown(v.write, func(o v1alpha1.ReleaseObject) bool { return strings.Contains(o.Diff, "\n+  image: "+v.Spec.Image+"\n") })
				}
			}
			for _, r := range l.matching(func(r request) bool { return r.deletes() && r.succeeded() }) {
				// Helm deletes what is left of a hook before it runs that again.
				expectShown(r, func(o v1alpha1.ReleaseObject) bool {
					return o.Action == v1alpha1.ObjectDelete || o.Action == v1alpha1.ObjectHook
				})
			}
		}
	}
}
