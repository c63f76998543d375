package move

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
)

// collection is what rights are asked about.
type collection struct {
	atTarget               bool
	resource               schema.GroupResource
	subresource, namespace string
}

type right struct {
	collection
	verb string
}

// may remembers each answer. Unlike kube.Rights it also remembers refusals, since a plan asks once for each object.
func (m *Mover) may(ctx context.Context, c collection, verb, name string) (bool, error) {
	side, attributes := m.Source, authorizationv1.ResourceAttributes{
		Verb: verb, Group: c.resource.Group, Resource: c.resource.Resource, Subresource: c.subresource, Namespace: c.namespace, Name: name,
	}
	if c.atTarget {
		side = m.Target
	}
	key := fmt.Sprint(c, verb, name)
	if allowed, asked := m.rights.Load(key); asked {
		return allowed.(bool), nil
	}
	allowed, err := kube.May(ctx, side.Client, attributes)
	if err != nil {
		return false, fmt.Errorf("asking %s for your rights: %w", side.Host, err)
	}
	m.rights.Store(key, allowed)
	return allowed, nil
}

// demand is some verbs that are needed on a collection.
type demand struct {
	collection
	verbs []string
}

// demandsOf returns what the move and its rollback need for e, and first of all the right to read it at the target.
func (m *Mover) demandsOf(ctx context.Context, e *Entry) (look demand, all []demand, _ error) {
	resource, err := m.Target.Objects.Resolve(ctx, e.GroupKind())
	if err != nil {
		return look, nil, err
	}
	here := collection{resource: resource.GroupResource(), namespace: e.Namespace}
	there := here
	there.atTarget = true
	if e.moves() {
		all = append(all, demand{here, []string{"get", "patch", "delete"}})
	} else if e.parent != nil {
		all = append(all, demand{here, []string{"patch"}})
	}
	if status := there; e.source.Object["status"] != nil && !isBuiltIn(e.source) && m.Target.Objects.KeepsStatusApart(resource.In(e.Version).GroupVersionResource) {
		status.subresource = "status"
		all = append(all, demand{status, []string{"patch"}})
	}
	return demand{there, []string{"get"}}, append(all, demand{there, []string{"get", "list", "create", "update", "patch", "delete"}}), nil
}

// ask has the answer for each verb of demands. The questions go out together, since each takes a round trip.
func (m *Mover) ask(ctx context.Context, demands []demand) (map[right]bool, error) {
	granted := map[right]bool{}
	for _, d := range demands {
		for _, verb := range d.verbs {
			granted[right{d.collection, verb}] = false
		}
	}
	var mu sync.Mutex
	return granted, each(ctx, slices.Collect(maps.Keys(granted)), func(ctx context.Context, r right) error {
		allowed, err := m.may(ctx, r.collection, r.verb, "")
		mu.Lock()
		defer mu.Unlock()
		granted[r] = allowed
		return err
	})
}

// permitted returns the entries for which both clusters grant all that the move and its rollback need.
func (m *Mover) permitted(ctx context.Context, p *Plan, entries []*Entry) (_ []*Entry, err error) {
	journal := demand{collection{resource: schema.GroupResource{Resource: "configmaps"}, namespace: p.journal.key.Namespace}, []string{"create", "patch", "delete"}}
	looks, demands, all := map[*Entry]demand{}, map[*Entry][]demand{}, []demand{journal}
	for _, e := range entries {
		if looks[e], demands[e], err = m.demandsOf(ctx, e); err != nil {
			return nil, err
		}
		all = append(all, demands[e]...)
	}
	granted, err := m.ask(ctx, all)
	if err != nil {
		return nil, err
	}
	met := func(demands ...demand) bool {
		ok := true
		for _, d := range demands {
			missing := slices.DeleteFunc(slices.Clone(d.verbs), func(verb string) bool { return granted[right{d.collection, verb}] })
			if len(missing) == 0 {
				continue
			}
			ok = false
			if problem := fmt.Sprintf("you may not %s %s; ask for those verbs", strings.Join(missing, ", "), d.collection); !slices.Contains(p.problems, problem) {
				p.refuse("%s", problem)
			}
		}
		return ok
	}
	met(journal)

	// A reference that the target has needs no more rights. It may be a class, which only an administrator could have made.
	var present sync.Map
	if err := each(ctx, where(entries, func(e *Entry) bool { return e.Action == Copy && e.parent == nil && met(looks[e]) }), func(ctx context.Context, e *Entry) error {
		there, err := m.Target.get(ctx, e.ID, e.Version)
		if there != nil && moveOf(there) == "" {
			present.Store(e, nil)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return where(entries, func(e *Entry) bool {
		_, isPresent := present.Load(e)
		return isPresent || met(demands[e]...)
	}), nil
}

func (c collection) String() string {
	s := strings.TrimSuffix(c.resource.String()+"/"+c.subresource, "/")
	if c.namespace != "" {
		s += " in namespace " + c.namespace
	}
	if c.atTarget {
		return s + " of the target"
	}
	return s + " of the source"
}
