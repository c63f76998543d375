package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Action is what a move does with an object.
type Action string

const (
	// Move copies the object, and removes it from the source.
	Move Action = "Move"
	// Copy leaves it in the source too.
	Copy Action = "Copy"
	// Leave does not take it to the target.
	Leave Action = "Leave"
)

// The depths of what must be there before the roots, which have depth 0.
const (
	namespaceDepth = -2
	referenceDepth = -1
)

// Entry is one object of a plan. Its JSON is what the journal stores.
type Entry struct {
	kube.ID
	// Version is the one in which both clusters are read and written.
	Version string `json:"version"`
	Action  Action `json:"action"`
	// Depth is greater than that of each owner.
	Depth int `json:"depth"`

	// Notes say why, and what else the user should know.
	Notes []string `json:"-"`
	// Problems keep the move from starting.
	Problems []string `json:"-"`

	root kube.ID
	// parent is the entry below which it was found. A root has none, and neither has a reference.
	parent *Entry
	// committed is set once the move is past its point of no return, if the object was in it by then.
	committed bool
	pause     *profile.Switch
	// global is set if Cluster API expects the object in every management cluster.
	global bool
	// accounts are set on a role binding that is copied for their sake.
	accounts []kube.ID
	// needs are the objects that it names as references.
	needs []kube.ID
	// source and target are the object as last seen in each cluster, or nil.
	source, target *unstructured.Unstructured
}

func (e *Entry) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func (e *Entry) refuse(format string, args ...any) {
	e.Problems = append(e.Problems, fmt.Sprintf(format, args...))
}

func (e *Entry) moves() bool   { return e.Action == Move }
func (e *Entry) travels() bool { return e.Action != Leave }

// getsCopy is false of a default ServiceAccount, whose settings are added to the target's own instead.
func (e *Entry) getsCopy() bool { return e.travels() && !isDefaultAccount(e.ID) }

// Plan is what a move will do, as the clusters stand.
type Plan struct {
	// Entries go by depth.
	Entries []*Entry
	// Warnings concern no single object.
	Warnings []string
	// Resumes is the phase in which an earlier try stopped, if one has.
	Resumes Phase
	// Finished is set if the roots have moved already.
	Finished bool

	problems []string
	journal  *journal
}

// Problems returns all that keeps the move from going on.
func (p *Plan) Problems() []string {
	problems := slices.Clone(p.problems)
	for _, e := range p.Entries {
		for _, problem := range e.Problems {
			problems = append(problems, e.String()+" "+problem)
		}
	}
	return problems
}

// Refusal is the problems that were found.
type Refusal []string

func (r Refusal) Error() string { return strings.Join(r, "; ") }

func (p *Plan) refusal() error {
	if problems := p.Problems(); len(problems) > 0 {
		return Refusal(problems)
	}
	return nil
}

func (p *Plan) refuse(format string, args ...any) {
	p.problems = append(p.problems, fmt.Sprintf(format, args...))
}

// complete adds the recorded objects that the last look no longer found.
func (p *Plan) complete(recorded []*Entry) {
	known := map[kube.ID]bool{}
	for _, e := range p.Entries {
		known[e.ID] = true
	}
	p.Entries = append(p.Entries, where(recorded, func(e *Entry) bool { return !known[e.ID] })...)
	sortEntries(p.Entries)
}

func where(entries []*Entry, match func(*Entry) bool) []*Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return !match(e) })
}

func sortEntries(entries []*Entry) {
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), compareIDs(a.ID, b.ID))
	})
}

func compareIDs(a, b kube.ID) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// levels splits sorted entries by depth.
func levels(entries []*Entry) (all [][]*Entry) {
	for i, e := range entries {
		if i == 0 || e.Depth != entries[i-1].Depth {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], e)
	}
	return all
}

// some names a few entries, and counts the rest.
func some(entries []*Entry) string {
	const named = 3
	var names []string
	for _, e := range entries[:min(len(entries), named)] {
		names = append(names, e.String())
	}
	if len(entries) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(entries)-named)
	}
	return strings.Join(names, ", ")
}
