package routes

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

// Target is a Hook as it applies to one kind, with what is known of that kind. A Hook with wildcards has a Target for
// match.AnyKind, and one for each matching kind whose writes a rule for all kinds could misjudge.
type Target struct {
	Hook     *match.Hook
	Resource v1alpha1.TargetResource
	// Except is for match.AnyKind. It has those other kinds, as "group/resource".
	Except []string
	// Watched is set if the object controller serves the kind. Without it nothing is paused or given a finalizer,
	// since nothing would let it go.
	Watched bool
	// OfReleases is set on one more Target of a Hook with `per: Release`, which has no Resource.
	OfReleases bool
}

// term says which requests on one route a Hook needs. Its conditions are CEL, and empty for true. They must never
// fail, since the API server skips an Ignore webhook whose condition fails, without a word. So users' `when` is never among them.
type term struct {
	hook  *match.Hook
	route Route
	rule  rule
	// namespace is empty for all.
	namespace         string
	namespaceSelector *metav1.LabelSelector
	// selects is about the object's name and labels, and changes about what the request does to it.
	selects, changes string
}

// rule is a webhook's rule in a form that can be compared.
type rule struct {
	group, version, resource string
	// subresources are separated by spaces. "." stands for the resource itself.
	subresources string
}

// terms collects those of one Target.
type terms struct {
	hook     *match.Hook
	resource v1alpha1.TargetResource
	except   []string
	users    match.Users
	appliers []v1alpha1.ReleaseRule
	all      []term
}

func termsOf(target Target, o Options) []term {
	hook := target.Hook
	if target.OfReleases {
		return releaseTerms(hook, o.Appliers)
	}
	t := &terms{hook: hook, resource: target.Resource, except: target.Except, users: o.Users, appliers: o.Appliers}
	if hook.Kind == match.AnyKind {
		t.resource = v1alpha1.TargetResource{Group: "*", Name: "*", Namespaced: true, ReplicasPaths: []string{"spec.replicas"}}
	}
	switch {
	case hook.Audit && hook.MarksInAdvance() && !hook.On(v1alpha1.BeforeDelete):
		t.add(Delete, t.rule("."), t.selects("oldObject"), notTerminating)
	case !hook.Audit && hook.MarksInAdvance() && target.Watched:
		t.add(Finalizer, t.rule("."), t.selects("object"), "")
	}
	if hook.Pauses && !hook.Audit && !target.Watched {
		return t.all
	}
	t.addWrites()
	t.addScale()
	if hook.On(v1alpha1.BeforeDelete) {
		t.addDeletes()
	}
	t.addSelection()
	t.addUnconverted()
	return t.all
}

func (t *terms) add(route Route, rule rule, selects, changes string) {
	hook, judgesContent := t.hook, route == Create || route == Update || route == Select
	switch {
	case hook.IsLocal() && (route == Evict || route == DeleteCRD), hook.ByWildcard && hook.Kind != match.AnyKind && !judgesContent:
		return
	case rule.resource == "*" && judgesContent && len(t.except) > 0:
		changes = and(`!(request.resource.group + "/" + request.resource.resource in `+expr.QuoteList(t.except)+")", changes)
	}
	if rule.resource == "*" && (route == Scale || route == SelectScale) { // whose kind is Scale
		selects = and(matchingKinds(hook, "request.resource.group", ""), selects)
	} else if rule.resource == "*" {
		selects = and(matchingKinds(hook, "request.resource.group", "request.kind.kind"), selects)
	}
	if route != Finalizer {
		changes = and(notExempt(hook.Spec.Exempt), changes)
	}
	added := term{hook, route, rule, hook.Target.Namespace, hook.Target.NamespaceSelector, selects, changes}
	switch route {
	case DeleteCRD: // which is in no namespace
		added.namespace, added.namespaceSelector = "", &metav1.LabelSelector{}
	case SelectNamespace: // the API server would apply the webhook's own namespaceSelector to the new labels
		added.namespaceSelector = &metav1.LabelSelector{}
	}
	t.all = append(t.all, added)
}

// rule covers every version of the Hook's kind, so that none is missed between a change to a CRD and our reaction.
func (t *terms) rule(subresources string) rule {
	return rule{t.resource.Group, "*", t.resource.Name, subresources}
}

// convertedRule has the API server convert a write to the preferred version. In another version a field may be
// absent, or hide in an annotation.
func (t *terms) convertedRule(subresources string) rule {
	return rule{t.resource.Group, cmp.Or(t.resource.Version, "*"), t.resource.Name, subresources}
}

// notTerminating lets a deletion that has been admitted run to its end.
const notTerminating = "!has(oldObject.metadata.deletionTimestamp)"

// named is true if variable has the name that the Hook selects, and is none of Helm's records.
func (t *terms) named(variable string) string {
	name := variable + ".metadata.?name.orValue('')"
	switch {
	case t.hook.Target.Name != "":
		return name + " == " + expr.Quote(t.hook.Target.Name)
	case t.hook.LeavesOutHelmRecords():
		return fmt.Sprintf("!(request.resource.group == '' && request.resource.resource in ['secrets', 'configmaps'] && %s.startsWith(%s) && %s[?'type'].orValue(%s) == %[4]s)", name, expr.Quote(match.HelmRecordPrefix), variable, expr.Quote(match.HelmRecordType))
	}
	return ""
}

func (t *terms) labelled(variable string) string {
	return expr.SelectorCEL(variable, t.hook.Target.Labels)
}

func (t *terms) selects(variable string) string { return and(t.labelled(variable), t.named(variable)) }

// labelledEither is for an update, which must not slip out by changing the labels as well.
func (t *terms) labelledEither() string { return or(t.labelled("object"), t.labelled("oldObject")) }

// byRequestName is for a route whose object is not the selected one, and so has none of its labels.
func (t *terms) byRequestName() string {
	if t.hook.Target.Name == "" {
		return ""
	}
	return "request.name == " + expr.Quote(t.hook.Target.Name)
}

// addWrites has the API server decide which updates are changes, so that the others never wait for the operator.
func (t *terms) addWrites() {
	hook := t.hook
	var changes []string
	if hook.On(v1alpha1.BeforeUpdate) {
		changed := webhook.ContentChanged
		if path := t.resource.StopSwitch; path != nil {
			changed += " || " + differs(path)
		}
		// Of what Kubernetes' own components write, only scaling is held.
		changes = append(changes, and("!"+t.users.Components().CEL(), changed))
	}
	if hook.Kind == match.AnyKind && hook.OnAny(change.IsUpdate) {
		changes = []string{webhook.ContentChanged} // the replicas can be in any field
	} else if hook.OnAny(change.IsUpdate) {
		for _, path := range t.resource.ReplicasPaths {
			changes = append(changes, t.scaling(path))
		}
	}
	subresources := "."
	if hook.Kind == kube.PodKind && !hook.ByWildcard {
		subresources = ". resize ephemeralcontainers"
	}
	if !hook.Pauses || hook.Audit {
		if hook.On(v1alpha1.BeforeCreate) {
			t.add(Create, t.convertedRule("."), t.selects("object"), "")
		}
		if len(changes) > 0 {
			t.add(Update, t.convertedRule(subresources), and(t.labelledEither(), t.named("object")), or(changes...))
		}
		return
	}
	if hook.On(v1alpha1.BeforeCreate) {
		t.add(Pause, t.rule(subresources), t.selects("object"), "oldObject == null")
	}
	// While an object is paused, a write that could drop the pause or its records comes here too.
	paused := fmt.Sprintf("oldObject.metadata.?annotations[?%s].hasValue()", expr.Quote(pending.Key))
	changes = append(changes, and(paused, or(differs([]string{"metadata", "annotations"}), differs([]string{"metadata", "labels"}), webhook.ContentChanged)))
	t.add(Pause, t.rule(subresources), and("oldObject != null", t.labelledEither(), t.named("object")), and("oldObject != null", or(changes...)))
}

func (t *terms) addScale() {
	if len(t.resource.ReplicasPaths) == 0 || !t.hook.OnAny(change.IsUpdate) {
		return
	}
	scaling := t.scaling("spec.replicas")
	if strings.ContainsAny(t.resource.Group, ".*") && (t.hook.On(v1alpha1.BeforeScaleDown) || t.hook.On(v1alpha1.BeforeUpdate)) {
		scaling += " || !object.?spec.replicas.hasValue()" // a Scale shows a custom kind's absent count as zero too
	}
	t.add(Scale, t.rule("scale"), t.byRequestName(), scaling)
}

// scaling is true of an update that changes the count at path in a way that concerns the Hook. One that pauses
// counts from what the controller last acted on, so either way may.
func (t *terms) scaling(path string) string {
	comparison := "!="
	switch up, down := t.hook.On(v1alpha1.BeforeScaleUp), t.hook.On(v1alpha1.BeforeScaleDown); {
	case t.hook.On(v1alpha1.BeforeUpdate) || t.hook.Pauses || up == down:
	case up:
		comparison = ">"
	default:
		comparison = "<"
	}
	// An absent count is one beside an explicit zero, and else zero.
	return fmt.Sprintf("[0, 1].exists(absent, object%s.orValue(absent) %s oldObject%[1]s.orValue(absent))", indexes(strings.Split(path, ".")), comparison)
}

func (t *terms) addDeletes() {
	r := t.resource
	t.add(Delete, t.rule("."), t.selects("oldObject"), notTerminating)
	if t.hook.Kind == kube.PodKind {
		t.add(Evict, t.rule("eviction"), t.byRequestName(), "")
	}
	if r.Namespaced {
		t.add(DeleteNamespace, rule{"", "*", "namespaces", "."}, "", notTerminating)
	}
	crds := rule{kube.CRDKind.Group, "*", crdResource, "."}
	if t.hook.Kind == match.AnyKind {
		ours := "oldObject.spec.group in " + expr.QuoteList(match.NotByWildcardGroups)
		t.add(DeleteCRD, crds, and("oldObject.spec.scope == 'Namespaced' && !("+ours+")", matchingKinds(t.hook, "oldObject.spec.group", "oldObject.spec.names.kind")), notTerminating)
	} else if strings.Contains(r.Group, ".") { // a CRD's group must have a dot
		t.add(DeleteCRD, crds, "oldObject.metadata.name == "+expr.Quote(r.Name+"."+r.Group), notTerminating)
	}
}
