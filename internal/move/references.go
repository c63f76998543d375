package move

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// followReferences adds what the travelling objects need, and what that needs in turn.
func (s *survey) followReferences(ctx context.Context) error {
	leaveRebuilt(s.plan.Entries, s.roots)
	if err := s.follow(ctx, where(s.plan.Entries, (*Entry).travels)); err != nil {
		return err
	}
	for _, add := range []func(context.Context) ([]*Entry, error){s.addExtras, s.addRoleBindings} {
		added, err := add(ctx)
		if err == nil {
			err = s.follow(ctx, where(added, (*Entry).travels))
		}
		if err != nil {
			return err
		}
	}
	// Most Pods name a default ServiceAccount of which there is nothing to say, and a Service need have no Endpoints.
	maps.DeleteFunc(s.entries, func(id kube.ID, e *Entry) bool {
		return (comesWithNamespace(id) || id.Kind == "Endpoints" && e.source == nil) && e.Depth == referenceDepth && !e.travels() && len(e.Problems) == 0
	})
	return nil
}

// follow goes breadth first, so that the references of each round can be read together.
func (s *survey) follow(ctx context.Context, due []*Entry) (err error) {
	for len(due) > 0 && len(s.entries) <= graph.MaxNodes {
		var needed []kube.ID
		for _, user := range due {
			user.needs, err = s.needs(ctx, user.source)
			if err != nil {
				user.refuse("may need objects that cannot be found: %v", err)
			}
			if len(user.accounts) > 0 { // its other subjects are not the move's concern
				user.needs = []kube.ID{createdAfter(user.source)}
			}
			needed = append(needed, user.needs...)
		}
		s.readAhead(ctx, needed)
		var next []*Entry
		for _, user := range due {
			added, err := s.addNeeds(ctx, user)
			if err != nil {
				return err
			}
			next = append(next, added...)
		}
		due = next
	}
	return nil
}

// addNeeds returns the entries whose own needs are to be followed.
func (s *survey) addNeeds(ctx context.Context, user *Entry) (due []*Entry, _ error) {
	for _, id := range user.needs {
		if known := s.entries[id]; known != nil {
			if known.Action == Leave && known.parent != nil && whyLeft(known.source) == "" { // only its owner is of no use
				known.Action, known.Notes, due = Copy, []string{user.String() + " needs it"}, append(due, known)
			}
			continue
		} else if len(s.entries) > graph.MaxNodes {
			break
		}
		e, err := s.reference(ctx, id, user, user.String()+" needs it")
		if err != nil {
			return nil, err
		}
		if e.travels() && !mustBeInstalled(e.source) {
			due = append(due, e)
		}
	}
	return due, nil
}

// readAhead spares reference a round trip for each of ids. It leaves any failure for that to meet and report.
func (s *survey) readAhead(ctx context.Context, ids []kube.ID) {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), compareIDs))
	ids = slices.DeleteFunc(ids, func(id kube.ID) bool { return s.entries[id] != nil })
	var mu sync.Mutex
	_ = each(ctx, ids[:min(len(ids), maxObjects)], func(ctx context.Context, id kube.ID) error {
		version, err := s.versionOf(ctx, id.GroupKind())
		if err != nil {
			return nil
		}
		if object, err := s.source.get(ctx, id, version); err == nil {
			mu.Lock()
			defer mu.Unlock()
			s.fetched[id] = object
		}
		return nil
	})
}

// reference adds an entry that is copied, never moved: there is no telling who else uses it.
func (s *survey) reference(ctx context.Context, id kube.ID, user *Entry, why string) (e *Entry, err error) {
	e = &Entry{ID: id, Action: Leave, Depth: referenceDepth, root: user.root}
	s.entries[id] = e
	if _, unserved := s.source.Objects.Resolve(ctx, id.GroupKind()); unserved == nil {
		if e.Version, err = s.versionOf(ctx, id.GroupKind()); err != nil {
			return nil, err
		}
	}
	var fetched bool
	if e.source, fetched = s.fetched[id]; !fetched {
		e.source, err = s.source.get(ctx, id, e.Version)
	}
	switch {
	case apierrors.IsForbidden(err) && (id.Namespace == "" || comesWithNamespace(id)): // the target is likely to have its own
		e.note("%s, but you may not read it", why)
		return e, s.asGap(id.GroupKind(), err)
	case isDenial(err):
		e.refuse("is needed by %s, and cannot be read: %v", user.ID, err)
	case err != nil:
		return nil, err
	case e.source == nil:
		e.note("%s names it, but it does not exist", user.ID)
	case whyLeft(e.source) != "":
		e.note("%s", whyLeft(e.source))
	default:
		e.Action = Copy
		e.note("%s", why)
	}
	return e, nil
}

// needs returns the references of object, most of which its Profile gives. With an error, it still returns what it has found.
func (s *survey) needs(ctx context.Context, object *unstructured.Unstructured) (ids []kube.ID, err error) {
	refs, labelled, err := s.profiles.References(ctx, s.source.Objects, object)
	for _, ref := range refs {
		id := kube.ID{Group: ref.Kind.Group, Kind: ref.Kind.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if resource, err := s.source.Objects.Resolve(ctx, ref.Kind); err == nil && !resource.Namespaced {
			id.Namespace = ""
		}
		ids = append(ids, id)
	}
	if isToken(object) { // a Profile for Secrets would have them all listed whole
		ids = append(ids, accountOf(object))
	}
	if isOneOf(object, "ValidatingAdmissionPolicyBinding."+admissionv1.GroupName, "MutatingAdmissionPolicyBinding."+admissionv1.GroupName) {
		found, failed := s.policyParameters(ctx, object)
		ids, err = append(ids, found...), errors.Join(err, failed)
	}
	for _, l := range labelled {
		found, err := s.withLabels(ctx, l, append(l.Namespaces, object.GetNamespace()))
		ids = append(ids, found...)
		if err != nil {
			return ids, err
		}
	}
	return ids, err
}

// policyParameters returns the objects that an admission policy's binding names in paramRef. The policy gives their kind.
func (s *survey) policyParameters(ctx context.Context, object *unstructured.Unstructured) (ids []kube.ID, err error) {
	var binding admissionv1.ValidatingAdmissionPolicyBinding // a mutating one has the same fields
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &binding); err != nil || binding.Spec.ParamRef == nil {
		return nil, err
	}
	policy, err := s.source.get(ctx, kube.ID{Group: admissionv1.GroupName, Kind: strings.TrimSuffix(binding.Kind, "Binding"), Name: binding.Spec.PolicyName}, "")
	if policy == nil {
		return nil, err
	}
	ref := binding.Spec.ParamRef
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", ref.Name).String()}
	if ref.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
		if err != nil {
			return nil, err
		}
		options = metav1.ListOptions{LabelSelector: selector.String()}
	}
	kind := schema.FromAPIVersionAndKind(stringAt(policy, "spec", "paramKind", "apiVersion"), stringAt(policy, "spec", "paramKind", "kind"))
	found, err := s.listMetadata(ctx, kind.GroupKind(), ref.Namespace, options)
	for _, parameter := range found {
		ids = append(ids, kube.IDOf(parameter))
	}
	return ids, err
}

func (s *survey) withLabels(ctx context.Context, l profile.Labelled, namespaces []string) (ids []kube.ID, err error) {
	resources, _, err := s.listed.Resources(ctx)
	for _, r := range resources {
		if !profile.Admits(l.Kinds, r.GroupKind(), r.Categories) {
			continue
		}
		for _, namespace := range namespaces {
			if !r.Namespaced && namespace != "" {
				continue
			}
			for object, err := range s.source.Objects.ListMetadata(ctx, r, namespace, metav1.ListOptions{LabelSelector: l.Labels.String()}) {
				if err != nil {
					return ids, fmt.Errorf("listing %s: %w", r.GroupResource(), err)
				}
				ids = append(ids, kube.IDOf(object))
			}
		}
	}
	return ids, err
}

// users returns, for each entry, the objects in and around the plan that need it.
func (s *survey) users(ctx context.Context) map[kube.ID][]kube.ID {
	users := map[kube.ID][]kube.ID{}
	add := func(user kube.ID, needs []kube.ID) {
		for _, id := range needs {
			if s.entries[id] != nil {
				users[id] = append(users[id], user)
			}
		}
	}
	for _, e := range where(s.plan.Entries, (*Entry).travels) {
		add(e.ID, e.needs)
	}
	for _, neighbour := range s.listed.objects {
		if id := kube.IDOf(neighbour); s.entries[id] == nil && neighbour.GetDeletionTimestamp() == nil {
			needs, _ := s.needs(ctx, neighbour) // an error in a neighbour's references must not stop the move
			add(id, needs)
		}
	}
	for _, ids := range users {
		slices.SortFunc(ids, compareIDs)
	}
	return users
}
