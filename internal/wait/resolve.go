package wait

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// resolve starts the streams of the targets whose kinds the cluster now serves.
func (t *tracker) resolve(ctx context.Context) error {
	type group struct {
		resource kube.Resource
		names    sets.Set[types.NamespacedName]
	}
	found, err := t.lookupAll(ctx)
	if err != nil {
		return err
	}
	groups := map[schema.GroupVersionResource]group{}
	var unresolved []int
	for _, order := range t.unresolved {
		target := t.selection.Targets[order]
		resources := found[target.typeOnly()]
		if len(resources) == 0 {
			unresolved = append(unresolved, order)
		} else if len(resources) > 1 && target.Name != "" {
			return InputError{fmt.Errorf("%s is a category of types, so it takes no name; use --selector or --all", target.Type)}
		}
		for _, r := range resources {
			t.changed = true
			name := types.NamespacedName{Name: target.Name}
			if r.Namespaced {
				name.Namespace = target.Namespace
			}
			if r.Namespaced && name.Name != "" && name.Namespace == "" {
				return InputError{fmt.Errorf("%s/%s cannot be looked for in all namespaces; name its own with -n, or use --field-selector metadata.name=%[2]s", target.Type, name.Name)}
			} else if name.Name == "" {
				t.selectAll(ctx, r, name.Namespace)
			} else if t.expect(r, name, order) {
				if groups[r.GroupVersionResource].names == nil {
					groups[r.GroupVersionResource] = group{r, sets.New[types.NamespacedName]()}
				}
				groups[r.GroupVersionResource].names.Insert(name)
			}
		}
	}
	t.unresolved = unresolved
	for _, g := range groups {
		for _, s := range streamsFor(g.resource, g.names) {
			t.start(ctx, s)
		}
	}
	return nil
}

func (t Target) typeOnly() Target { return Target{Type: t.Type, Kind: t.Kind} }

// lookupAll asks once for each type. One that the cluster does not serve, or cannot say, has no resources.
func (t *tracker) lookupAll(ctx context.Context) (map[Target][]kube.Resource, error) {
	var discoveryErr error
	found := map[Target][]kube.Resource{}
	for _, order := range t.unresolved {
		typ := t.selection.Targets[order].typeOnly()
		if _, asked := found[typ]; asked {
			continue
		}
		resources, err := t.lookup(ctx, typ)
		switch unserved := errors.Is(err, kube.ErrNoSuchKind); {
		case unserved && t.typesMustExist && typ.Type != "":
			return nil, InputError{fmt.Errorf("the cluster has no type %q; see `kubectl api-resources`", typ.Type)}
		case err != nil && !unserved && (t.once || !t.discovered && ctx.Err() != nil):
			return nil, err
		case err != nil && !unserved:
			discoveryErr = err // such as an aggregated API that is still starting
		}
		found[typ] = resources
	}
	if ctx.Err() == nil { // the timeout itself is no outage
		t.discovered, t.discoveryErr = true, discoveryErr
		t.reportOutage()
	}
	return found, nil
}

func (t *tracker) lookup(ctx context.Context, target Target) ([]kube.Resource, error) {
	if target.Type != "" {
		return t.client.Lookup(ctx, target.Type)
	}
	resource, err := t.client.Resolve(ctx, target.Kind.GroupKind())
	if err != nil {
		return nil, err
	}
	// A user's rules are written for the manifest's version. The built-in ones need the latest: autoscaling/v1 has no conditions.
	if strings.Contains(resource.Group, ".") {
		resource = resource.In(target.Kind.Version)
	}
	return []kube.Resource{resource}, nil
}

// selectAll follows a kind, unless another word for it has been given.
func (t *tracker) selectAll(ctx context.Context, r kube.Resource, namespace string) {
	if t.selected.Has(r.GroupKind()) {
		return
	}
	t.selected.Insert(r.GroupKind())
	t.start(ctx, &stream{
		Query: kube.Query{Resource: r, Namespace: namespace, Labels: t.selection.Labels, Fields: t.selection.Fields},
		order: len(t.selected),
	})
	if r.GroupKind() == pods.GroupKind() {
		t.followWorkloads(ctx, namespace)
	}
}
