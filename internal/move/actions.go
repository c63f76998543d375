package move

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/kube"
)

// ties are how the entries hang together, and with their neighbours. Its methods need no cluster.
type ties struct {
	// entries are sorted.
	entries []*Entry
	roots   []kube.ID
	byUID   map[types.UID]*Entry
	// outsiders are the owners that exist, and are no entries.
	outsiders map[types.UID]bool
	// users has, for an entry, the objects that name it as a reference.
	users map[kube.ID][]kube.ID
}

func tiesOf(entries []*Entry, roots []kube.ID) ties {
	t := ties{entries: entries, roots: roots, byUID: map[types.UID]*Entry{}, outsiders: map[types.UID]bool{}}
	for _, e := range entries {
		if e.source != nil {
			t.byUID[e.source.GetUID()] = e
		}
	}
	return t
}

func (s *survey) assignActions(ctx context.Context) error {
	t := tiesOf(s.Entries, s.Roots)
	t.users = s.users(ctx)
	for _, e := range where(s.Entries, func(e *Entry) bool { return e.source != nil }) {
		for _, ref := range e.source.GetOwnerReferences() {
			if _, asked := t.outsiders[ref.UID]; asked || t.byUID[ref.UID] != nil {
				continue
			}
			id := kube.ID{Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespace: e.Namespace, Name: ref.Name}
			owner, err := s.Source.get(ctx, id, "")
			if err != nil && !isDenial(err) {
				return err
			}
			t.outsiders[ref.UID] = err != nil || owner != nil && owner.GetUID() == ref.UID // in doubt, it exists
		}
	}
	if s.journal.Phase == Removing {
		for _, recorded := range s.journal.entries {
			// Another object may have taken the name of one that has left.
			if e := s.entries[recorded.ID]; e != nil && e.source != nil && (!recorded.moves() || markOf(e.source).move == s.journal.ID) {
				e.Action, e.settled = recorded.Action, true
			}
		}
	}
	t.keepShared()
	t.order()
	t.checkOwners()
	return nil
}

// leaveRebuilt leaves out what has no place at the target, and what only such objects own.
func leaveRebuilt(entries []*Entry, roots []kube.ID) {
	t := tiesOf(entries, roots)
	for _, e := range entries {
		owners, why := t.ownersOf(e), whyLeft(e.source)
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

func (t ties) ownersOf(e *Entry) (owners []*Entry) {
	if e.source == nil {
		return nil
	}
	for _, ref := range e.source.GetOwnerReferences() {
		if owner := t.byUID[ref.UID]; owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners
}

// keepShared has what others also use stay in the source, and so all that this uses.
func (t ties) keepShared() {
	leaving := map[kube.ID]bool{}
	for _, e := range t.entries {
		leaving[e.ID] = e.moves()
	}
	for again := true; again; {
		again = false
		for _, e := range t.entries {
			if !e.moves() || e.settled || slices.Contains(t.roots, e.ID) {
				continue
			}
			if why := t.whyShared(e, leaving); why != "" {
				e.Action, leaving[e.ID], again = Copy, false, true
				e.note("%s", why)
			}
		}
	}
}

func (t ties) whyShared(e *Entry, leaving map[kube.ID]bool) string {
	if containsOthers(e.source) {
		return "deleting it would take other objects along"
	}
	if isDefaultAccount(e.ID) {
		return "every namespace has its own"
	}
	for _, ref := range e.source.GetOwnerReferences() {
		if t.stays(ref) {
			return ref.Kind + " " + ref.Name + ", which stays, owns it"
		}
	}
	if e.parent != nil && e.parent.Action == Copy {
		return "it hangs from " + e.parent.String() + ", which stays"
	}
	for _, user := range t.users[e.ID] {
		if !leaving[user] {
			return user.String() + ", which stays, needs it"
		}
	}
	return ""
}

func (t ties) stays(owner metav1.OwnerReference) bool {
	return t.outsiders[owner.UID] || t.byUID[owner.UID] != nil && t.byUID[owner.UID].Action == Copy
}

// order puts each entry deeper than its owners, and than what it must be created after. A Namespace comes before all.
func (t ties) order() {
	const visiting, visited = 1, 2
	state, byID := map[*Entry]int{}, map[kube.ID]*Entry{}
	for _, e := range t.byUID {
		byID[e.ID] = e
	}
	var visit func(*Entry)
	visit = func(e *Entry) {
		if state[e] = visiting; e.GroupKind() == namespaceKind {
			e.Depth = namespaceDepth
		}
		for _, owner := range t.ownersOf(e) {
			if state[owner] == 0 {
				visit(owner)
			}
			if state[owner] == visiting {
				e.refuse("and %s own each other, so neither can go first; remove one of the owner references", owner.ID)
			} else if e.GroupKind() != namespaceKind {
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
	for _, e := range t.entries {
		if state[e] == 0 {
			visit(e)
		}
	}
}

// checkOwners finds what the owners that stay, and the garbage collector, would do about the move.
func (t ties) checkOwners() {
	sortEntries(t.entries)
	gone := map[types.UID]bool{}
	for _, e := range t.entries {
		if e.source == nil {
			continue
		}
		refs := e.source.GetOwnerReferences()
		collected := e.Action == Leave && slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return gone[ref.UID] }) &&
			!slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool {
				return t.outsiders[ref.UID] || t.byUID[ref.UID] != nil && !gone[ref.UID]
			})
		gone[e.source.GetUID()] = e.moves() || collected
		if finalizers := e.source.GetFinalizers(); collected && len(finalizers) > 0 && e.source.GetDeletionTimestamp() == nil {
			e.refuse("would be left behind and deleted, and its finalizer %s would run; let it end, or delete it first", finalizers[0])
		}
		for _, ref := range refs {
			switch {
			case !e.travels() || e.settled:
			case e.moves() && t.stays(ref) && ref.Controller != nil && *ref.Controller:
				e.refuse("is controlled by %s %s, which stays and would make it again; move that instead", ref.Kind, ref.Name)
			case t.outsiders[ref.UID]:
				e.note("loses its owner %s %s at the target", ref.Kind, ref.Name)
			}
		}
	}
}
