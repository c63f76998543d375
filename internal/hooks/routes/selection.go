package routes

import (
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
)

// labelSubresources are those through which some built-in kinds accept changes to labels or content.
const labelSubresources = ". status finalize approval resize"

// addSelection adds the terms for writes that could change whether the Hook selects an object.
func (t *terms) addSelection() {
	hook := t.hook
	leaving, entering := hook.GuardsLeaving(), hook.GuardsEntering()
	if !leaving && !entering {
		return
	}
	live := notTerminating
	if hook.OnAny(func(event v1alpha1.Event) bool { return match.OutlastsDeletion(event, hook.Pauses) }) {
		live = ""
	}
	if was, is := t.labelled("oldObject"), t.labelled("object"); was != "" {
		comparison := map[[2]bool]string{{true, true}: "!=", {true, false}: ">", {false, true}: "<"}[[2]bool{leaving, entering}]
		t.add(Select, t.convertedRule(labelSubresources), and(fmt.Sprintf("(%s) %s (%s)", was, comparison, is), t.named("object")), live)
	}
	changes, readsReplicas := t.fieldsOfWhen()
	notByKubernetes := "!" + t.users.Components().CEL()
	if len(changes) > 0 {
		t.add(Select, t.convertedRule(labelSubresources), and(t.labelledEither(), t.named("object")), and(live, notByKubernetes, or(changes...)))
	}
	if readsReplicas {
		t.add(SelectScale, t.rule("scale"), t.byRequestName(), notByKubernetes)
	}
	if selector := hook.Target.NamespaceLabels; !selector.Empty() {
		leaves := and(expr.SelectorCEL("oldObject", selector), "!("+expr.SelectorCEL("object", selector)+")")
		t.add(SelectNamespace, rule{"", "*", "namespaces", labelSubresources}, leaves, "")
	}
}

// fieldsOfWhen returns a CEL condition for each field by which a write could change what `when` says of an object,
// and whether scaling could.
func (t *terms) fieldsOfWhen() (changes []string, readsReplicas bool) {
	if t.hook.When == nil {
		return nil, false
	}
	// Under a scale event, scaling is what `when` is there to judge.
	judgesState := t.hook.OnAny(func(event v1alpha1.Event) bool { return !change.Scales(event) && event != v1alpha1.AfterReady })
	for _, path := range slices.Concat(t.hook.When.Paths("object"), t.hook.When.Paths("oldObject")) {
		dotted := strings.Join(path, ".")
		isReplicas := slices.Contains(t.resource.ReplicasPaths, dotted)
		if !hookrun.IsApproval(t.hook.RunHook) && len(path) > 0 && path[0] != "metadata" || isReplicas && !judgesState {
			continue
		}
		hasReplicas := slices.ContainsFunc(t.resource.ReplicasPaths, func(replicas string) bool { return strings.HasPrefix(replicas, dotted) })
		readsReplicas = readsReplicas || hookrun.IsApproval(t.hook.RunHook) && judgesState && hasReplicas
		// Two levels are maps in any schema. Below them, an index could fail, and the webhook with it.
		changed := differs(path[:min(len(path), 2)])
		if len(path) > 0 && path[0] == "status" {
			changed += " && !" + t.users.Controllers().CEL()
		}
		changes = append(changes, changed)
	}
	return slices.Compact(slices.Sorted(slices.Values(changes))), readsReplicas
}
