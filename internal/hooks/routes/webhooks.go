package routes

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// budget keeps all webhooks within etcd's 1.5 MiB for one object.
	budget = 1 << 20
	// overhead is what a webhook takes besides its own fields: their ownership, and the two CAs of a rotation.
	overhead = 400 + 2*1150
)

// Options are what the webhooks depend on, besides the Hooks.
type Options struct {
	ExemptNamespaces []string
	Users            match.Users
	Endpoint         webhook.Endpoint
	// Appliers say how GitOps controllers mark their objects.
	Appliers []v1alpha1.ReleaseRule
}

// Webhooks enforce Hooks.
type Webhooks struct {
	Validating, Mutating []webhook.Webhook
	// Widened names the Hooks whose webhook also gets requests that no Hook selects, because there was no room to be exact.
	Widened sets.Set[types.NamespacedName]
}

// packing is how tightly the terms of one route and policy are packed. Each step takes fewer bytes than the one before.
type packing int

const (
	// byResource has webhooks for each resource and namespaceSelector, which the API server tells apart without CEL.
	byResource packing = iota
	// acrossResources shares webhooks among resources. It is still exact.
	acrossResources
	// withoutSelectors drops the namespaceSelectors, which no match condition can express.
	withoutSelectors
	// withoutConditions gets every request for the resources, in the Hooks' namespaces.
	withoutConditions
)

// family is the terms of one route and failure policy, and the webhooks that they make.
type family struct {
	address  Address
	terms    []term
	packing  packing
	webhooks []webhook.Webhook
	widened  []types.NamespacedName
	size     int
}

// Build returns the webhooks for targets. No Hook is ever left out: past the budget, the largest families are packed
// more tightly.
func Build(targets []Target, o Options) Webhooks { return build(targets, o, budget) }

func build(targets []Target, o Options, budget int) Webhooks {
	byAddress := map[Address]*family{}
	for _, target := range targets {
		for _, t := range termsOf(target, o) {
			address := Address{Route: t.route, Policy: PolicyAt(t.hook, t.route), Local: t.hook.IsLocal()}
			if byAddress[address] == nil {
				byAddress[address] = &family{address: address}
			}
			byAddress[address].terms = append(byAddress[address].terms, t)
		}
	}
	families := slices.SortedFunc(maps.Values(byAddress), func(a, b *family) int { return strings.Compare(a.address.path(), b.address.path()) })
	size := 0
	for _, f := range families {
		f.pack(o)
		size += f.size
	}
	for size > budget {
		f := slices.MinFunc(families, func(a, b *family) int { return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(b.size, a.size)) })
		if f.packing == withoutConditions {
			break
		}
		size -= f.size
		f.packing++
		f.pack(o)
		size += f.size
	}

	all, taken := Webhooks{Widened: sets.New[types.NamespacedName]()}, map[string]int{}
	for _, f := range families {
		all.Widened.Insert(f.widened...)
		for _, w := range f.webhooks {
			taken[w.Name]++
			if n := taken[w.Name]; n > 1 {
				w.Name = fmt.Sprint(n, ".", w.Name)
			}
			if route := f.address.Route; route == Pause || route == Finalizer {
				all.Mutating = append(all.Mutating, w)
			} else {
				all.Validating = append(all.Validating, w)
			}
		}
	}
	return all
}

// turn says which family is packed more tightly next, lowest first. All exact packings are tried before any is widened,
// and LocalHooks are widened in full before any Hook is.
func (f *family) turn() packing {
	switch {
	case f.packing == withoutConditions:
		return math.MaxInt
	case f.packing >= acrossResources && !f.address.Local:
		return f.packing + withoutConditions
	}
	return f.packing
}

func (f *family) pack(o Options) {
	f.webhooks, f.widened, f.size = nil, nil, 0
	groups := map[string][]term{}
	for _, t := range f.terms {
		exact := t
		if f.packing >= withoutSelectors {
			t.namespaceSelector = &metav1.LabelSelector{}
		}
		if f.packing >= withoutConditions || t.size() > maxCondition {
			t.selects, t.changes = "", ""
		}
		if t.size() < exact.size() || t.namespaceSelector.Size() < exact.namespaceSelector.Size() {
			f.widened = append(f.widened, t.hook.ID())
		}
		key := fmt.Sprint(metav1.FormatLabelSelector(t.namespaceSelector), t.hook.ByWildcard)
		// The kinds that a wildcard spells out can be many, and a rule for all kinds would let in requests for the other terms.
		if f.packing == byResource && !t.hook.ByWildcard || t.rule.resource == "*" {
			key += fmt.Sprint(t.rule)
		}
		groups[key] = append(groups[key], t)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		for _, terms := range split(groups[key]) {
			w := webhookFor(f.address, terms, o)
			f.webhooks = append(f.webhooks, w)
			f.size += w.Size() - len(o.Endpoint.CABundle) + overhead
		}
	}
}
