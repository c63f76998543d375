package move

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// maxObjects keeps the journal within a ConfigMap.
const maxObjects = 20_000

// survey is one look at the source, which finds the entries of a plan.
type survey struct {
	source, target Side
	profiles       *profile.Set
	roots          []kube.ID
	// namespace is set if all of it moves, as by clusterctl.
	namespace string
	plan      *Plan

	walker  graph.Walker
	listed  listedObjects
	entries map[kube.ID]*Entry
	// extras are copied because clusterctl would take them, though no entry may name them.
	extras []extra
	// fetched has the references that were read ahead, with nil for one that does not exist.
	fetched map[kube.ID]*unstructured.Unstructured
	// gaps are the places that could not be read, besides the walker's.
	gaps []graph.Gap
}

// listedObjects is a Source that remembers all that it has listed: the neighbours of the objects that move.
type listedObjects struct {
	graph.Live
	mu      sync.Mutex
	objects map[types.UID]*unstructured.Unstructured
	// complete are those that lack nothing, and so need not be read again.
	complete sets.Set[*unstructured.Unstructured]
}

// isCustom chooses the neighbours that keep their managedFields. Pods and the like are too many, and seldom move.
func isCustom(object *unstructured.Unstructured) bool { return !isBuiltIn(object) }

func (c *listedObjects) List(ctx context.Context, r kube.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	whole := c.ListsWhole(ctx, r)
	found, err := c.Live.List(ctx, r, namespace)
	whole = whole && c.ListsWhole(ctx, r) // the kind may have changed meanwhile
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range found {
		c.objects[object.GetUID()] = object
		if whole && c.KeepManagers(object) {
			c.complete.Insert(object)
		}
	}
	return found, err
}

func (m *Mover) walker(source graph.Source) graph.Walker {
	return graph.Walker{Source: source, Profiles: m.Profiles, Kinds: m.Source.Objects, ListsAtOnce: RequestsAtOnce}
}

// survey fills in the entries of p, each with its source and its action.
func (m *Mover) survey(ctx context.Context, p *Plan) error {
	s := &survey{source: m.Source, target: m.Target, profiles: m.Profiles, roots: m.Roots, namespace: m.wholeNamespace(), plan: p, entries: map[kube.ID]*Entry{}}
	s.fetched = map[kube.ID]*unstructured.Unstructured{}
	s.listed.Live = graph.Live{Objects: m.Source.Objects, Profiles: m.Profiles, ForReferences: true, KeepManagers: isCustom}
	s.listed.objects, s.listed.complete = map[types.UID]*unstructured.Unstructured{}, sets.New[*unstructured.Unstructured]()
	s.walker = m.walker(&s.listed)

	for _, step := range []func(context.Context) error{
		s.walkRoots, s.walkCommitted, s.walkAttached, s.takeAsClusterctl, s.readWhole, s.followReferences, s.assignActions, s.noteSelectors, s.addNamespaces,
	} {
		if err := step(ctx); err != nil {
			return err
		}
		p.Entries = slices.Collect(maps.Values(s.entries))
		if len(p.Entries) > graph.MaxNodes {
			return fmt.Errorf("more than %d objects hang from the roots, which is the limit; move fewer at a time", graph.MaxNodes)
		}
		sortEntries(p.Entries)
	}
	if n := len(where(p.Entries, (*Entry).travels)); n > maxObjects {
		return fmt.Errorf("the move has %d objects, and the limit is %d; move fewer at a time", n, maxObjects)
	}
	if gaps := graph.Summarize(append(s.walker.Gaps(), s.gaps...)); gaps != "" && m.AllowUnlisted {
		p.Warnings = append(p.Warnings, "dependants may have been missed, and would be deleted with their owners: "+gaps)
	} else if gaps != "" {
		p.refuse("dependants may have been missed, and would be deleted with their owners: %s; mend that, or pass --allow-unlisted", gaps)
	}
	return nil
}

func (s *survey) walkRoots(ctx context.Context) error {
	if s.namespace != "" {
		return s.walkNamespace(ctx)
	}
	for _, id := range s.roots {
		root, err := s.source.get(ctx, id, "")
		switch {
		case err != nil:
			return err
		case root == nil && s.plan.journal.Phase != Removing:
			s.plan.refuse("%s does not exist in the source; check its name, --namespace and --context", id)
		case root != nil && containsOthers(root):
			s.plan.refuse("%s cannot be moved, since deleting it would take other objects along; name those", id)
		case root != nil:
			if err := s.walk(ctx, root, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// walkCommitted finds what is still to be removed, also if the owners between it and a root are gone.
func (s *survey) walkCommitted(ctx context.Context) error {
	if s.plan.journal.Phase != Removing {
		return nil
	}
	strays, err := s.source.read(ctx, where(s.plan.journal.entries, func(e *Entry) bool { return e.moves() && s.entries[e.ID] == nil }))
	for _, recorded := range s.plan.journal.entries {
		if stray := strays[recorded.ID]; err == nil && stray != nil && moveOf(stray) == s.plan.journal.ID && s.entries[recorded.ID] == nil {
			err = s.walk(ctx, stray, recorded.Depth)
		}
	}
	return err
}

func (s *survey) walk(ctx context.Context, root *unstructured.Unstructured, depth int) error {
	nodes, err := s.walker.Tree(ctx, root)
	if err != nil {
		return fmt.Errorf("finding what hangs from %s: %w", kube.IDOf(root), err)
	}
	for _, node := range nodes {
		id := kube.IDOf(node.Object)
		if known := s.entries[id]; known != nil && known.Depth >= depth+node.Depth {
			continue
		} else if known == nil {
			s.entries[id] = &Entry{ID: id, Action: Move, source: node.Object}
		}
		e := s.entries[id]
		e.Depth, e.root = depth+node.Depth, kube.IDOf(root)
		if node.Parent != nil {
			e.parent = s.entries[kube.IDOf(node.Parent.Object)]
		}
	}
	return nil
}

// list returns the whole objects of a kind, and none if the source does not serve it.
func (s *survey) list(ctx context.Context, kind schema.GroupKind, namespace string, options metav1.ListOptions) ([]*unstructured.Unstructured, error) {
	return s.source.collect(ctx, s.source.Objects.List, kind, namespace, options)
}

// listMetadata is list, for kinds whose content is large or secret.
func (s *survey) listMetadata(ctx context.Context, kind schema.GroupKind, namespace string, options metav1.ListOptions) ([]*unstructured.Unstructured, error) {
	return s.source.collect(ctx, s.source.Objects.ListMetadata, kind, namespace, options)
}

type lister func(context.Context, kube.Resource, string, metav1.ListOptions) iter.Seq2[*unstructured.Unstructured, error]

func (s Side) collect(ctx context.Context, list lister, kind schema.GroupKind, namespace string, options metav1.ListOptions) (found []*unstructured.Unstructured, err error) {
	resource, err := s.Objects.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		namespace = ""
	}
	found, err = kube.Collect(list(ctx, resource, namespace, options))
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	return found, nil
}

// asGap records a read of kind that was forbidden, and returns any other error.
func (s *survey) asGap(kind schema.GroupKind, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if !slices.ContainsFunc(s.gaps, func(gap graph.Gap) bool { return gap.Where == kind.String() }) {
		s.gaps = append(s.gaps, graph.Gap{Where: kind.String(), Cause: err})
	}
	return nil
}

// readWhole replaces what the walk has seen, which may be metadata alone.
func (s *survey) readWhole(ctx context.Context) (err error) {
	for _, e := range s.plan.Entries {
		if e.Version, err = s.versionOf(ctx, e.GroupKind()); err != nil {
			return err
		}
	}
	partial := where(s.plan.Entries, func(e *Entry) bool {
		return !s.listed.complete.Has(e.source) || e.source.GroupVersionKind().Version != e.Version
	})
	whole, err := s.source.read(ctx, partial)
	for _, e := range partial {
		e.source = whole[e.ID]
		if e.source == nil {
			delete(s.entries, e.ID)
		}
	}
	return err
}

// versionOf is the source's preferred version, unless the target serves only another of the source's.
func (s *survey) versionOf(ctx context.Context, kind schema.GroupKind) (string, error) {
	here, err := s.source.Objects.Resolve(ctx, kind)
	if err != nil {
		return "", err
	}
	there, err := s.target.Objects.Resolve(ctx, kind)
	if err != nil && !errors.Is(err, kube.ErrNoSuchKind) {
		return "", fmt.Errorf("at %s: %w", s.target.Host, err)
	}
	for _, version := range append([]string{here.Version}, here.Versions...) {
		if slices.Contains(there.Versions, version) {
			return version, nil
		}
	}
	return here.Version, nil
}

// addNamespaces adds those that the target lacks. They take their labels along, which may set a Pod Security level.
func (s *survey) addNamespaces(ctx context.Context) error {
	asked := map[string]bool{"": true}
	for _, e := range where(s.plan.Entries, (*Entry).travels) {
		id := kube.ID{Kind: kube.NamespaceKind.Kind, Name: e.Namespace}
		if asked[id.Name] || s.entries[id] != nil {
			continue
		}
		asked[id.Name] = true
		if there, err := s.target.get(ctx, id, "v1"); there != nil || apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return err
		}
		namespace := kube.NewObject(kube.NamespaceKind.WithVersion("v1"), "", id.Name)
		if here, err := s.source.get(ctx, id, "v1"); here != nil {
			namespace.SetLabels(here.GetLabels())
		} else if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		s.entries[id] = &Entry{ID: id, Version: "v1", Action: Copy, Depth: namespaceDepth, Notes: []string{"the target lacks it"}, source: namespace}
	}
	return nil
}
