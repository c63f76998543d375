package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/target"
)

// webhookTimeout is how long the API server waits for us.
const webhookTimeout = 15 * time.Second

// door is a way in which an event can befall a guarded object. Each is a webhook of its own, because selectors
// and the failure policy belong to a webhook, and are what keeps other requests independent of the operator.
type door string

const (
	createDoor    door = "create"
	updateDoor    door = "update"
	scaleDoor     door = "scale"
	deleteDoor    door = "delete"
	evictionDoor  door = "evict"
	namespaceDoor door = "delete-namespace"
	crdDoor       door = "delete-crd"
	// These get the writes that could change whether the Hook selects an object.
	selectionDoor          door = "select"
	scaleSelectionDoor     door = "select-scale"
	namespaceSelectionDoor door = "select-namespace"
	// These two amend the object.
	pauseDoor     door = "pause"
	finalizerDoor door = "finalizer"
)

// gatePath names the Hook's generation, so that a replica can tell when its cache is behind the API server.
const gatePath = "/hooks/{door}/{name}/{uid}/{generation}"

// notTerminating lets a deletion that has been admitted run to its end.
const notTerminating = "!has(oldObject.metadata.deletionTimestamp)"

// webhooks enforce Hooks.
type webhooks struct {
	validating []admissionv1.ValidatingWebhook
	mutating   []admissionv1.MutatingWebhook
}

// doorway derives the webhooks of one Hook.
type doorway struct {
	webhooks
	*guard
	resource v1alpha1.TargetResource
	endpoint admission.Endpoint
	config   Config
	// named selects namespaces by name, and namespaces by their labels as well.
	named, namespaces *metav1.LabelSelector
}

var everything = &metav1.LabelSelector{}

// webhooksFor derives the webhooks that enforce one Hook. Without a keeper, nothing is paused or given a finalizer.
func webhooksFor(g *guard, r v1alpha1.TargetResource, kept bool, config Config, endpoint admission.Endpoint) webhooks {
	d := &doorway{guard: g, resource: r, endpoint: endpoint, config: config, named: admission.Namespaces(g.target.Namespace, config.ExemptNamespaces)}
	d.namespaces = target.Both(d.named, g.target.NamespaceSelector)
	switch {
	case g.audit && g.marksInAdvance() && !g.on(v1alpha1.BeforeDelete):
		d.add(deleteDoor, d.rule(admissionv1.Delete), d.namespaces, g.target.Selector, d.live())
	case !g.audit && g.marksInAdvance() && kept:
		d.add(finalizerDoor, d.rule(admissionv1.Create), d.namespaces, g.target.Selector, d.is("object"))
	}
	if g.pauses && !g.audit && !kept {
		return d.webhooks
	}
	d.addWrites()
	d.addScale()
	if g.on(v1alpha1.BeforeDelete) {
		d.addDeletes()
	}
	d.addSelection()
	return d.webhooks
}

func (d *doorway) add(to door, rule admissionv1.RuleWithOperations, namespaces, objects *metav1.LabelSelector, conditions ...string) {
	if version := d.resource.Version; version != "" && (to == createDoor || to == updateDoor || to == selectionDoor) {
		// The API server converts the request. In another version a field may be absent, or hide in an annotation.
		rule.APIVersions = []string{version}
	}
	w := admission.NewWebhook(fmt.Sprintf("%s.%s", to, d.Name), d.endpoint.At(fmt.Sprintf("/hooks/%s/%s/%s/%d", to, d.Name, d.UID, d.generation)), webhookTimeout, rule)
	w.FailurePolicy = new(admissionv1.FailurePolicyType(d.policyAt(to)))
	w.NamespaceSelector, w.ObjectSelector = namespaces, objects
	w.MatchConditions = admission.Conditions(slices.DeleteFunc(conditions, func(c string) bool { return c == "true" })...)
	if to == pauseDoor || to == finalizerDoor {
		d.mutating = append(d.mutating, admission.Mutating(w))
	} else {
		d.validating = append(d.validating, w)
	}
}

// policyAt is what an outage or an internal error means for the requests at a door.
func (g *guard) policyAt(d door) v1alpha1.FailurePolicy {
	changes := slices.ContainsFunc(g.events, func(event v1alpha1.Event) bool { return event == v1alpha1.BeforeCreate || judgesChange(event) })
	switch {
	case g.audit, d == finalizerDoor: // the keeper can add a finalizer later
		return v1alpha1.FailurePolicyIgnore
	case d == createDoor, d == updateDoor, d == scaleDoor, d == extensionDoor, d == pauseDoor && changes:
		return g.spec.FailurePolicyFor(v1alpha1.BeforeUpdate) // all events but BeforeDelete have the same
	}
	return g.FailurePolicy
}

func (d *doorway) rule(operation admissionv1.OperationType, subresources ...string) admissionv1.RuleWithOperations {
	rule := admission.Rule(operation, d.resource.Group, d.resource.Name)
	for _, subresource := range subresources {
		rule.Resources = append(rule.Resources, d.resource.Name+"/"+subresource)
	}
	return rule
}

// is narrows a door to the object that the Hook names, and keeps out our own CRDs and Helm's records.
func (d *doorway) is(variable string) string {
	conditions := []string{"true"}
	if d.target.Name != "" {
		conditions = append(conditions, variable+".metadata.?name.orValue('') == "+admission.Quote(d.target.Name))
	}
	if d.kind == crdKind {
		conditions = append(conditions, variable+".spec.group != "+admission.Quote(v1alpha1.GroupVersion.Group))
	}
	if d.leavesOutHelmRecords() {
		conditions = append(conditions, fmt.Sprintf("!(%s.metadata.?name.orValue('').startsWith(%s) && %[1]s[?'type'].orValue(%[3]s) == %[3]s)",
			variable, admission.Quote(helmRecordPrefix), admission.Quote(helmRecordType)))
	}
	return strings.Join(conditions, " && ")
}

func (d *doorway) live() string { return notTerminating + " && " + d.is("oldObject") }

// byName narrows a door whose object is not the guarded one, and so has none of its labels.
func (d *doorway) byName() string {
	if d.target.Name == "" {
		return "true"
	}
	return "request.name == " + admission.Quote(d.target.Name)
}

// addWrites has the API server decide which updates are changes, so that the others never wait for the operator.
func (d *doorway) addWrites() {
	var changes []string
	if d.on(v1alpha1.BeforeUpdate) {
		// Of what Kubernetes' own components write, only scaling is held.
		changed := admission.ContentChanged
		if path := d.resource.StopSwitch; path != nil {
			changed += fmt.Sprintf(" || object%s != oldObject%[1]s", indexes(path))
		}
		changes = append(changes, fmt.Sprintf("!%s && (%s)", d.config.components().cel(), changed))
	}
	if slices.ContainsFunc(d.events, judgesChange) {
		for _, path := range d.resource.ReplicasPaths {
			changes = append(changes, d.scaling(path))
		}
	}
	update := d.rule(admissionv1.Update)
	if d.kind == podKind {
		update = d.rule(admissionv1.Update, "resize", "ephemeralcontainers")
	}
	if !d.pauses || d.audit {
		if d.on(v1alpha1.BeforeCreate) {
			d.add(createDoor, d.rule(admissionv1.Create), d.namespaces, d.target.Selector, d.is("object"))
		}
		if len(changes) > 0 {
			d.add(updateDoor, update, d.namespaces, d.target.Selector, d.is("oldObject"), strings.Join(changes, " || "))
		}
		return
	}
	if d.on(v1alpha1.BeforeCreate) {
		update.Operations = append(update.Operations, admissionv1.Create)
	}
	// While an object is paused, a write that could drop the pause or its records comes here too.
	const marksChanged = "object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?labels != oldObject.metadata.?labels"
	changes = append(changes, fmt.Sprintf("oldObject.metadata.?annotations[?%s].hasValue() && (%s || %s)", admission.Quote(pendingKey), marksChanged, admission.ContentChanged))
	d.add(pauseDoor, update, d.namespaces, d.target.Selector, d.is("object"),
		"request.?options.?fieldManager.orValue('') != "+admission.Quote(hold.FieldManager),
		"oldObject == null || "+strings.Join(changes, " || "))
}

func (d *doorway) addScale() {
	if len(d.resource.ReplicasPaths) == 0 || !slices.ContainsFunc(d.events, judgesChange) {
		return
	}
	scaling := d.scaling("spec.replicas")
	if strings.Contains(d.resource.Group, ".") && (d.on(v1alpha1.BeforeScaleDown) || d.on(v1alpha1.BeforeUpdate)) {
		scaling += " || !object.?spec.replicas.hasValue()" // a Scale shows a custom kind's absent count as zero too
	}
	d.add(scaleDoor, admission.Rule(admissionv1.Update, d.resource.Group, d.resource.Name+"/scale"), d.namespaces, everything, d.byName(), scaling)
}

// scaling is true of an update that changes the count at path in a way that concerns the Hook. One that pauses
// counts from what the controller last acted on, so either way may.
func (d *doorway) scaling(path string) string {
	comparison := "!="
	switch up, down := d.on(v1alpha1.BeforeScaleUp), d.on(v1alpha1.BeforeScaleDown); {
	case d.on(v1alpha1.BeforeUpdate) || d.pauses || up == down:
	case up:
		comparison = ">"
	default:
		comparison = "<"
	}
	// An absent count is one beside an explicit zero, and else zero: see [shape.scaling].
	return fmt.Sprintf("[0, 1].exists(absent, object%s.orValue(absent) %s oldObject%[1]s.orValue(absent))", indexes(strings.Split(path, ".")), comparison)
}

func (d *doorway) addDeletes() {
	t, r := &d.target, d.resource
	d.add(deleteDoor, d.rule(admissionv1.Delete), d.namespaces, t.Selector, d.live())
	if d.kind == podKind {
		d.add(evictionDoor, admission.Rule(admissionv1.Create, "", "pods/eviction"), d.namespaces, everything, d.byName())
	}
	if r.Namespaced {
		d.add(namespaceDoor, admission.Rule(admissionv1.Delete, "", "namespaces"), d.namespaces, everything, notTerminating)
	}
	if strings.Contains(r.Group, ".") { // a CRD's group must have a dot
		d.add(crdDoor, admission.Rule(admissionv1.Delete, crdKind.Group, "customresourcedefinitions"), everything, everything,
			notTerminating+" && oldObject.metadata.name == "+admission.Quote(r.Name+"."+r.Group))
	}
}
