package move

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/kube"
)

// ownerGraph is who owns and who uses each entry. Its methods need no cluster.
type ownerGraph struct {
	// entries are sorted.
	entries []*Entry
	roots   []kube.ID
	byUID   map[types.UID]*Entry
	// outsiders are the owners that exist, and are no entries.
	outsiders map[types.UID]bool
	// users has, for an entry, the objects that name it as a reference.
	users map[kube.ID][]kube.ID
}

func newOwnerGraph(entries []*Entry, roots []kube.ID) ownerGraph {
	g := ownerGraph{entries: entries, roots: roots, byUID: map[types.UID]*Entry{}, outsiders: map[types.UID]bool{}}
	for _, e := range entries {
		if e.source != nil {
			g.byUID[e.source.GetUID()] = e
		}
	}
	return g
}

func (s *survey) assignActions(ctx context.Context) error {
	g := newOwnerGraph(s.plan.Entries, s.roots)
	g.users = s.users(ctx)
	for _, e := range where(s.plan.Entries, func(e *Entry) bool { return e.source != nil }) {
		for _, ref := range e.source.GetOwnerReferences() {
			if _, asked := g.outsiders[ref.UID]; asked || g.byUID[ref.UID] != nil {
				continue
			}
			id := kube.ID{Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespace: e.Namespace, Name: ref.Name}
			owner, err := s.source.get(ctx, id, "")
			if err != nil && !isDenial(err) {
				return err
			}
			g.outsiders[ref.UID] = err != nil || owner != nil && owner.GetUID() == ref.UID // in doubt, it exists
		}
	}
	if s.plan.journal.Phase == Removing {
		for _, recorded := range s.plan.journal.entries {
			// Another object may have taken the name of one that has left.
			if e := s.entries[recorded.ID]; e != nil && e.source != nil && (!recorded.moves() || moveOf(e.source) == s.plan.journal.ID) {
				e.Action, e.committed = recorded.Action, true
			}
		}
	}
	g.keepShared()
	g.order()
	g.checkOwners()
	return nil
}

// leaveRebuilt leaves out what has no place at the target, and what only such objects own.
func leaveRebuilt(entries []*Entry, roots []kube.ID) {
	g := newOwnerGraph(entries, roots)
	for _, e := range entries {
		owners, why := g.ownersOf(e), whyLeft(e.source)
		if followsSelector(e.source) && (e.parent == nil || !isOneOf(e.parent.source, "Service")) {
			why = "its Service makes it again"
		} else if comesWithNamespace(e.ID) && slices.Contains(roots, e.ID) {
			why = "every namespace has its own"
		}
		switch {
		case why != "" && slices.Contains(roots, e.ID):
			e.refuse("cannot be moved by itself: %s", why)
		case why != "":
			e.Action = Leave
			e.note("%s", why)
		case len(owners) > 0 && !slices.ContainsFunc(owners, (*Entry).travels) && !slices.Contains(roots, e.ID):
			e.Action = Leave
			e.note("it belongs to %s", owners[0].ID)
		}
	}
}

func (g ownerGraph) ownersOf(e *Entry) (owners []*Entry) {
	if e.source == nil {
		return nil
	}
	for _, ref := range e.source.GetOwnerReferences() {
		if owner := g.byUID[ref.UID]; owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners
}

// keepShared turns Move into Copy for each entry that something in the source still needs, until none is left.
func (g ownerGraph) keepShared() {
	leaving := map[kube.ID]bool{}
	for _, e := range g.entries {
		leaving[e.ID] = e.moves()
	}
	for again := true; again; {
		again = false
		for _, e := range g.entries {
			if !e.moves() || e.committed || slices.Contains(g.roots, e.ID) {
				continue
			}
			if why := g.whyShared(e, leaving); why != "" {
				e.Action, leaving[e.ID], again = Copy, false, true
				e.note("%s", why)
			}
		}
	}
}

func (g ownerGraph) whyShared(e *Entry, leaving map[kube.ID]bool) string {
	if containsOthers(e.source) {
		return "deleting it would take other objects along"
	}
	if isDefaultAccount(e.ID) {
		return "every namespace has its own"
	}
	for _, ref := range e.source.GetOwnerReferences() {
		if g.stays(ref) {
			return ref.Kind + " " + ref.Name + ", which stays, owns it"
		}
	}
	if e.parent != nil && e.parent.Action == Copy {
		return "it hangs from " + e.parent.String() + ", which stays"
	}
	for _, user := range g.users[e.ID] {
		if !leaving[user] {
			return user.String() + ", which stays, needs it"
		}
	}
	return ""
}

func (g ownerGraph) stays(owner metav1.OwnerReference) bool {
	return g.outsiders[owner.UID] || g.byUID[owner.UID] != nil && g.byUID[owner.UID].Action == Copy
}

// order puts each entry deeper than its owners, and than what it must be created after. A Namespace comes before all.
func (g ownerGraph) order() {
	const visiting, visited = 1, 2
	state, byID := map[*Entry]int{}, map[kube.ID]*Entry{}
	for _, e := range g.byUID {
		byID[e.ID] = e
	}
	var visit func(*Entry)
	visit = func(e *Entry) {
		state[e] = visiting
		if e.GroupKind() == kube.NamespaceKind {
			e.Depth = namespaceDepth
		}
		for _, owner := range g.ownersOf(e) {
			if state[owner] == 0 {
				visit(owner)
			}
			if state[owner] == visiting {
				e.refuse("and %s own each other, so neither can go first; remove one of the owner references", owner.ID)
			} else if e.GroupKind() != kube.NamespaceKind {
				e.Depth = max(e.Depth, owner.Depth+1)
			}
		}
		if e.source != nil && e.travels() {
			first := byID[createdAfter(e.source)]
			if first != nil && state[first] == 0 {
				visit(first)
			}
			if state[first] == visited {
				e.Depth = max(e.Depth, first.Depth+1)
			}
		}
		state[e] = visited
	}
	for _, e := range g.entries {
		if state[e] == 0 {
			visit(e)
		}
	}
}

// checkOwners finds what the owners that stay, and the garbage collector, would do about the move.
func (g ownerGraph) checkOwners() {
	sortEntries(g.entries)
	gone := map[types.UID]bool{}
	for _, e := range g.entries {
		if e.source == nil {
			continue
		}
		refs := e.source.GetOwnerReferences()
		collected := e.Action == Leave && slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return gone[ref.UID] }) &&
			!slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool {
				return g.outsiders[ref.UID] || g.byUID[ref.UID] != nil && !gone[ref.UID]
			})
		gone[e.source.GetUID()] = e.moves() || collected
		if finalizers := e.source.GetFinalizers(); collected && len(finalizers) > 0 && e.source.GetDeletionTimestamp() == nil {
			e.refuse("would be left behind and deleted, and its finalizer %s would run; let it end, or delete it first", finalizers[0])
		}
		for _, ref := range refs {
			switch {
			case !e.travels() || e.committed:
			case e.moves() && g.stays(ref) && ref.Controller != nil && *ref.Controller:
				e.refuse("is controlled by %s %s, which stays and would make it again; move that instead", ref.Kind, ref.Name)
			case g.outsiders[ref.UID]:
				e.note("loses its owner %s %s at the target", ref.Kind, ref.Name)
			}
		}
	}
}
