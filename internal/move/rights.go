package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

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

// may remembers each answer. Unlike kube.Rights it also remembers refusals, since a plan asks once for each object.
func (m *Mover) may(ctx context.Context, c collection, verb, name string) (bool, error) {
	side, right := m.Source, authorizationv1.ResourceAttributes{
		Verb: verb, Group: c.resource.Group, Resource: c.resource.Resource, Subresource: c.subresource, Namespace: c.namespace, Name: name,
	}
	if c.atTarget {
		side = m.Target
	}
	key := fmt.Sprint(c, verb, name)
	if allowed, asked := m.rights.Load(key); asked {
		return allowed.(bool), nil
	}
	allowed, err := kube.May(ctx, side.Client, right)
	if err != nil {
		return false, fmt.Errorf("asking %s for your rights: %w", side.Host, err)
	}
	m.rights.Store(key, allowed)
	return allowed, nil
}

// permitted returns the entries for which both clusters grant all that the move and its rollback need.
func (m *Mover) permitted(ctx context.Context, p *Plan, entries []*Entry) ([]*Entry, error) {
	granted := map[string]bool{}
	var failure error
	need := func(c collection, verbs ...string) bool {
		key := fmt.Sprint(c, verbs)
		if ok, asked := granted[key]; asked {
			return ok
		}
		missing := slices.DeleteFunc(verbs, func(verb string) bool {
			allowed, err := m.may(ctx, c, verb, "")
			if err != nil {
				failure = err
			}
			return allowed
		})
		granted[key] = len(missing) == 0
		if !granted[key] {
			p.refuse("you may not %s %s; ask for those verbs", strings.Join(missing, ", "), c)
		}
		return granted[key]
	}

	need(collection{resource: schema.GroupResource{Resource: "configmaps"}, namespace: p.journal.key.Namespace}, "create", "patch", "delete")
	entries = where(entries, func(e *Entry) bool {
		resource, err := m.Target.Objects.Resolve(ctx, e.GroupKind())
		if err != nil {
			failure = err
			return false
		}
		here := collection{resource: resource.GroupResource(), namespace: e.Namespace}
		there := here
		there.atTarget = true
		if e.Action == Copy && e.parent == nil && need(there, "get") {
			if present, err := m.Target.get(ctx, e.ID, e.Version); err != nil {
				failure = err
			} else if present != nil && moveOf(present) == "" {
				return true // a class, say, which only an administrator could have made
			}
		}
		ok := true
		if e.moves() {
			ok = need(here, "get", "patch", "delete")
		} else if e.parent != nil {
			ok = need(here, "patch")
		}
		if status := there; e.source.Object["status"] != nil && !isBuiltIn(e.source) && m.Target.Objects.KeepsStatusApart(resource.In(e.Version).GroupVersionResource) {
			status.subresource = "status"
			ok = need(status, "patch") && ok
		}
		return need(there, "get", "list", "create", "update", "patch", "delete") && ok
	})
	return entries, failure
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
