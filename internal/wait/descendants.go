package wait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

var (
	pods        = kube.Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Kind: "Pod", Namespaced: true}
	replicaSets = kube.Resource{GroupVersionResource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"}, Kind: "ReplicaSet", Namespaced: true}
)

// descendants gives a rule what it asks for, or an error if the answer could mislead it.
func (t *tracker) descendants(ctx context.Context, root *unstructured.Unstructured, namespace string, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
	kinds, err := t.kindsIn(ctx, scope)
	if err != nil {
		return nil, err
	}
	found, err := t.graph.Descendants(ctx, root, namespace, kinds)
	switch {
	case err != nil || scope == readiness.Pods:
		return found.Objects, err
	case found.Stale != nil:
		return nil, found.Stale
	case len(found.Unlisted) == 0:
		return found.Objects, nil
	}
	unlisted := slices.SortedFunc(maps.Keys(found.Unlisted), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	cause := found.Unlisted[unlisted[0]]
	if found.Listed == 0 {
		return nil, cause
	}
	if !t.warnedOfUnlisted {
		t.warnedOfUnlisted = true
		t.notify(fmt.Sprintf("Warning: descendants may be missing, since %d of %d kinds cannot be listed, such as %s: %v",
			len(unlisted), len(unlisted)+found.Listed, unlisted[0], cause))
	}
	return found.Objects, nil
}

func (t *tracker) kindsIn(ctx context.Context, scope readiness.Scope) ([]kube.Resource, error) {
	switch {
	case scope == readiness.Pods:
		return []kube.Resource{replicaSets, pods}, nil
	case scope == readiness.ReplicaSets:
		return []kube.Resource{replicaSets}, nil
	case t.ownable != nil:
		return t.ownable, nil
	}
	all, failed, err := t.client.All(ctx)
	if err != nil {
		return nil, err
	}
	if len(failed) > 0 {
		t.warnOnce("descendants may be missing, since these API groups do not answer: " + strings.Join(slices.Sorted(maps.Keys(failed)), ", "))
	}
	t.ownable = slices.DeleteFunc(graph.Ownable(all), func(r kube.Resource) bool { return r.GroupKind() == kube.SecretKind })
	return t.ownable, nil
}

func (t *tracker) children(ctx context.Context, root *unstructured.Unstructured) []Item {
	items, err := t.detail.childItems(ctx, t.verdicts, &t.walker, root)
	if err != nil && ctx.Err() == nil {
		t.warnOnce("descendants are not shown: " + err.Error())
	}
	if gaps := t.walker.Gaps(); len(gaps) > 0 {
		t.warnOnce("descendants may be missing: " + graph.Summarize(gaps))
	}
	return items
}

// affected returns the entries whose verdicts depend on the changed descendants.
func (t *tracker) affected(changes graph.Changes) []*entry {
	if changes.All {
		return slices.Collect(maps.Values(t.dependent))
	}
	var entries []*entry
	for uid := range changes.Owners {
		if e := t.dependent[uid]; e != nil {
			entries = append(entries, e)
		}
	}
	return entries
}
