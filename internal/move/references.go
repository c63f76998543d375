package move

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/profile"
)

// followReferences adds what the travelling objects need, and what that needs in turn.
func (s *survey) followReferences(ctx context.Context) error {
	leaveRebuilt(s.Entries, s.Roots)
	for due := where(s.Entries, (*Entry).travels); len(due) > 0 && len(s.entries) <= graph.MaxNodes; due = due[1:] {
		user := due[0]
		needs, err := s.needs(ctx, user.source)
		if err != nil {
			user.refuse("may need objects that cannot be found: %v", err)
		}
		for _, id := range needs {
			if s.entries[id] != nil || comesWithNamespace(id) {
				continue
			}
			e, err := s.reference(ctx, id, user)
			if err != nil {
				return err
			}
			if s.entries[id] = e; e.travels() {
				due = append(due, e)
			}
		}
	}
	return nil
}

// reference is always copied, never moved: there is no telling who else uses it.
func (s *survey) reference(ctx context.Context, id hold.ID, user *Entry) (e *Entry, err error) {
	e = &Entry{ID: id, Action: Leave, Depth: referenceDepth, root: user.root}
	if _, unserved := s.Source.Objects.Resolve(ctx, id.GroupKind()); unserved == nil {
		if e.Version, err = s.versionOf(ctx, id.GroupKind()); err != nil {
			return nil, err
		}
	}
	switch e.source, err = s.Source.get(ctx, id, e.Version); {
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
		e.note("%s needs it", user.ID)
	}
	return e, nil
}

// needs returns what object's Profile gives as its references. With an error, it still returns what it has found.
func (s *survey) needs(ctx context.Context, object *unstructured.Unstructured) (ids []hold.ID, err error) {
	refs, labelled, err := s.Profiles.References(ctx, s.Source.Objects, object)
	for _, ref := range refs {
		id := hold.ID{Group: ref.Kind.Group, Kind: ref.Kind.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if resource, err := s.Source.Objects.Resolve(ctx, ref.Kind); err == nil && !resource.Namespaced {
			id.Namespace = ""
		}
		ids = append(ids, id)
	}
	for _, l := range labelled {
		found, err := s.withLabels(ctx, l, append(l.Namespaces, object.GetNamespace()))
		if ids = append(ids, found...); err != nil {
			return ids, err
		}
	}
	return ids, err
}

func (s *survey) withLabels(ctx context.Context, l profile.Labelled, namespaces []string) (ids []hold.ID, err error) {
	resources, _, err := s.listed.Resources(ctx)
	for _, r := range resources {
		if !profile.Admits(l.Kinds, r.GroupKind(), r.Categories) {
			continue
		}
		for _, namespace := range namespaces {
			if !r.Namespaced && namespace != "" {
				continue
			}
			for object, err := range s.Source.Objects.ListMetadata(ctx, r, namespace, metav1.ListOptions{LabelSelector: l.Labels.String()}) {
				if err != nil {
					return ids, fmt.Errorf("listing %s: %w", r.GroupResource(), err)
				}
				ids = append(ids, hold.IDOf(object))
			}
		}
	}
	return ids, err
}

// users returns, for each entry, the objects in and around the plan that need it.
func (s *survey) users(ctx context.Context) map[hold.ID][]hold.ID {
	users := map[hold.ID][]hold.ID{}
	add := func(object *unstructured.Unstructured) {
		needs, _ := s.needs(ctx, object) // a neighbour's trouble is not the move's, and an entry's is on record
		for _, id := range needs {
			if s.entries[id] != nil {
				users[id] = append(users[id], hold.IDOf(object))
			}
		}
	}
	for _, e := range where(s.Entries, (*Entry).travels) {
		add(e.source)
	}
	for _, neighbour := range s.listed.objects {
		if s.entries[hold.IDOf(neighbour)] == nil && neighbour.GetDeletionTimestamp() == nil {
			add(neighbour)
		}
	}
	for _, ids := range users {
		slices.SortFunc(ids, compareIDs)
	}
	return users
}
