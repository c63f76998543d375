package routes

import (
	"fmt"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/webhook"
)

// either is true if the new or the old object exists, and meets condition.
func either(condition func(variable string) string) string {
	return or(and("object != null", condition("object")), and("oldObject != null", condition("oldObject")))
}

func annotation(variable, key string) string {
	return fmt.Sprintf("%s.metadata.?annotations[?%s].orValue('')", variable, expr.Quote(key))
}

// marked is true of an object that has the mark of any of the GitOps controllers.
func marked(appliers []v1alpha1.ReleaseRule) string {
	return either(func(variable string) string {
		marks := []string{"false"}
		for _, rule := range appliers {
			if rule.MemberLabel != "" {
				marks = append(marks, fmt.Sprintf("%s.metadata.?labels[?%s].hasValue()", variable, expr.Quote(rule.MemberLabel)))
			} else {
				marks = append(marks, annotation(variable, rule.MemberAnnotation)+" != ''")
			}
		}
		return or(marks...)
	})
}

// releaseTerms are for the writes with which a release begins, of any kind, in the namespaces of a Hook with `per: Release`.
// Helm's creates and updates are not among them, since they come after its record.
func releaseTerms(hook *match.Hook, appliers []v1alpha1.ReleaseRule) []term {
	record := and("request.resource.group == '' && request.resource.resource == 'secrets'", either(func(variable string) string {
		return fmt.Sprintf("%s[?'type'].orValue('') == %s && %[1]s.metadata.?name.orValue('').startsWith(%[3]s)", variable, expr.Quote(match.HelmRecordType), expr.Quote(match.HelmRecordPrefix))
	}))
	inProgress := "object != null && oldObject != null && oldObject.metadata.?labels[?'status'].orValue('').matches('^(pending-|uninstalling)')"
	uninstall := or(
		and("object == null", notTerminating, annotation("oldObject", release.NameAnnotation)+" != ''"),
		either(func(variable string) string {
			return annotation(variable, release.HookAnnotation) + ".contains('pre-delete')"
		})+" && (object == null || oldObject == null)")
	changed := or("object == null", "oldObject == null", webhook.ContentChanged, differs([]string{"metadata", "labels"}), differs([]string{"metadata", "annotations"}))
	dryRun := "request.?dryRun.orValue(false)"

	all, notExempt := rule{"*", "*", "*", "."}, notExempt(hook.Spec.Exempt)
	begins := or(and(record, "!("+inProgress+")"), and(uninstall), and(marked(appliers), "!"+dryRun, changed))
	progresses := or(and(record, inProgress), and(marked(appliers), dryRun))
	return []term{
		{hook, Release, all, hook.Target.Namespace, hook.Target.NamespaceSelector, begins, notExempt},
		{hook, ReleaseProgress, all, hook.Target.Namespace, hook.Target.NamespaceSelector, progresses, notExempt},
	}
}

// addUnconverted is for a kind whose writes the other routes get in its preferred version. A release's write in
// another version must be seen as it was made, to be compared with its manifest.
func (t *terms) addUnconverted() {
	if !t.hook.PerRelease || t.resource.Version == "" {
		return
	}
	byHelm := and("object != null", or(annotation("object", release.NameAnnotation)+" != ''", annotation("object", release.HookAnnotation)+" != ''"))
	selects := and("request.kind.version != "+expr.Quote(t.resource.Version), or(byHelm, marked(t.appliers)))
	t.all = append(t.all, term{t.hook, Release, t.rule("."), t.hook.Target.Namespace, t.hook.Target.NamespaceSelector, selects, notExempt(t.hook.Spec.Exempt)})
}
