package hooks

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
)

// addSelection adds the webhooks for writes that could change whether the Hook selects an object.
// The API server filters them, so other writes never wait for the operator.
func (d *doorway) addSelection() {
	if !d.guardsLeaving() && !d.guardsEntering() {
		return
	}
	t, r := &d.target, d.resource
	var changes []string
	if !t.Labels.Empty() {
		was, is := admission.SelectorCEL("oldObject", t.Labels), admission.SelectorCEL("object", t.Labels)
		if d.guardsLeaving() {
			changes = append(changes, was+" && !"+is)
		}
		if d.guardsEntering() {
			changes = append(changes, "!"+was+" && "+is)
		}
	}
	fields, readsReplicas := d.fieldsOfWhen()
	notByKubernetes := "!" + d.config.components().cel()
	if len(fields) > 0 {
		changes = append(changes, notByKubernetes+" && ("+strings.Join(fields, " || ")+")")
	}
	if len(changes) > 0 {
		selected := d.live()
		if slices.ContainsFunc(d.events, func(event v1alpha1.Event) bool { return outlastsDeletion(event, d.pauses) }) {
			selected = d.is("oldObject")
		}
		d.add(selectionDoor, labelRule(r.Group, r.Name), d.namespaces, t.Selector, selected, strings.Join(changes, " || "))
	}
	if readsReplicas {
		d.add(scaleSelectionDoor, admission.Rule(admissionv1.Update, r.Group, r.Name+"/scale"), d.namespaces, everything, d.byName(), notByKubernetes)
	}
	if !t.NamespaceLabels.Empty() {
		leaves := admission.SelectorCEL("oldObject", t.NamespaceLabels) + " && !" + admission.SelectorCEL("object", t.NamespaceLabels)
		d.add(namespaceSelectionDoor, labelRule("", "namespaces"), d.named, t.NamespaceSelector, leaves)
	}
}

// fieldsOfWhen returns a CEL condition for each field by which a write could change what `when` says of an object,
// and whether scaling could.
func (d *doorway) fieldsOfWhen() (changes []string, readsReplicas bool) {
	if d.when == nil {
		return nil, false
	}
	// Under a scale event, scaling is what `when` is there to judge.
	judgesState := slices.ContainsFunc(d.events, func(event v1alpha1.Event) bool { return !scales(event) && event != v1alpha1.AfterReady })
	for _, path := range slices.Concat(d.when.Paths("object"), d.when.Paths("oldObject")) {
		dotted := strings.Join(path, ".")
		isReplicas := slices.Contains(d.resource.ReplicasPaths, dotted)
		if !isApproval(d.RunHook) && len(path) > 0 && path[0] != "metadata" || isReplicas && !judgesState {
			continue
		}
		hasReplicas := slices.ContainsFunc(d.resource.ReplicasPaths, func(replicas string) bool { return strings.HasPrefix(replicas, dotted) })
		readsReplicas = readsReplicas || isApproval(d.RunHook) && judgesState && hasReplicas
		// Two levels are maps in any schema. Below them, an index could fail, and the webhook with it.
		changed := fmt.Sprintf("object%s != oldObject%[1]s", indexes(path[:min(len(path), 2)]))
		if len(path) > 0 && path[0] == "status" {
			changed += " && !" + d.config.controllers().cel()
		}
		changes = append(changes, changed)
	}
	return slices.Compact(slices.Sorted(slices.Values(changes))), readsReplicas
}

// indexes selects a field in CEL, as an optional value.
func indexes(path []string) string {
	var cel strings.Builder
	for _, name := range path {
		fmt.Fprintf(&cel, "[?%s]", admission.Quote(name))
	}
	return cel.String()
}

// labelRule includes the subresources through which some built-in kinds accept changes to labels or content.
func labelRule(group, resource string) admissionv1.RuleWithOperations {
	resources := []string{resource}
	for _, subresource := range []string{"status", "finalize", "approval", "resize"} {
		resources = append(resources, resource+"/"+subresource)
	}
	return admission.Rule(admissionv1.Update, group, resources...)
}
