package wait

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

// unread is the verdict on an object that could not be looked for, and so must not be called missing.
var unread = newVerdict(readiness.Unknown, "", "has not been read yet")

// Report is the state of a selection.
type Report struct {
	Outcome Outcome
	// Items are in the order of the targets, and then of namespace and name.
	Items []Item
	// Lacks says what is missing that has no name: a type, a workload's next Pod, or any match at all.
	Lacks []string
	// Outage, if set, is why some of the items may be out of date.
	Outage error
}

// Unfinished returns the items that are not done, the failed ones first.
func (r Report) Unfinished() []Item {
	var failed, rest []Item
	for _, item := range r.Items {
		switch item.Outcome {
		case Failed:
			failed = append(failed, item)
		case Unfinished:
			rest = append(rest, item)
		}
	}
	return append(failed, rest...)
}

func (t *tracker) report() Report {
	r := Report{Outcome: t.outcome(), Outage: t.outage()}
	entries := slices.Collect(maps.Values(t.entries))
	for _, order := range t.unresolved {
		if target := t.selection.Targets[order]; target.Name == "" {
			r.Lacks = append(r.Lacks, "the cluster has no type "+target.Type)
		} else {
			entries = append(entries, &entry{Item: t.unresolvedItem(order), order: order})
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.order, b.order), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	r.Items = make([]Item, len(entries))
	for i, e := range entries {
		r.Items[i] = e.Item
	}
	if len(t.unanswered) > 0 {
		r.Lacks = append(r.Lacks, "the cluster has not finished listing the objects")
	}
	for s := range t.unserved {
		r.Lacks = append(r.Lacks, "the cluster no longer has the type "+s.Resource.GroupResource().String())
	}
	if len(t.unfinished) == 0 && len(t.unreadyWorkloads) > 0 { // else the Pods say more
		r.Lacks = append(r.Lacks, slices.Min(slices.Collect(maps.Values(t.unreadyWorkloads))))
	}
	slices.Sort(r.Lacks)
	r.Lacks = slices.Compact(r.Lacks)
	if len(r.Items)+len(r.Lacks) == 0 && r.Outage == nil {
		r.Lacks = []string{t.selection.noMatch()}
	}
	t.markUnread(r.Items)
	return r
}

func (t *tracker) markUnread(items []Item) {
	never := map[key]bool{}
	for s := range t.outdated {
		for name := range s.names {
			never[key{s.Resource.GroupKind(), name}] = !s.synced
		}
	}
	for i, item := range items {
		if item.State == readiness.Missing && never[item.key()] {
			items[i] = item.with(unread, Unfinished)
		}
	}
}

func (t *tracker) unresolvedItem(order int) Item {
	target := t.selection.Targets[order]
	item := Item{APIVersion: target.Kind.GroupVersion().String(), Kind: cmp.Or(target.Kind.Kind, target.Type), Namespace: target.Namespace, Name: target.Name}
	if exempt := t.exemption(order); exempt != nil {
		return item.with(*exempt, Done)
	}
	if t.discoveryErr != nil {
		return item.with(unread, Unfinished)
	}
	item = item.with(t.goal.absent(false))
	item.Message = kube.ErrNoSuchKind.Error()
	return item
}
