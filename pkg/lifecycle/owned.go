package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// holderPrefix has a slash, which `interlock pause` allows in no holder of its own.
const holderPrefix = "lifecycle/"

// OwnedOptions configure [Owned].
type OwnedOptions struct {
	// Name is the service's. Its claims have the holder lifecycle/NAME, so after a change of Name the existing ones are never released.
	Name string
	// Kinds are those in which to look for descendants, at any depth. The controller needs the right to list them,
	// and to get and patch those that have a switch.
	Kinds []schema.GroupKind
	// Profiles, if set, gives Profiles that come before the built-in ones. It is called in every pass of a paused
	// or resuming object, so let it return embedded ones, or list the cluster's from a cache.
	Profiles func(context.Context) ([]v1alpha1.Profile, error)
}

// Owned returns a Pauser that pauses an object's descendants, each by the switch in its kind's Profile, as
// `interlock pause` does. It is done when all that can acknowledge have done so, and its message lists those that
// have no switch. It never looks outside a namespaced object's namespace. Its Reconcile and Delete do nothing.
func Owned[T client.Object](c cluster.Cluster, opts OwnedOptions) (Pauser[T], error) {
	if opts.Name == "" || len(opts.Kinds) == 0 {
		return nil, errors.New("holding owned objects needs a Name and at least one of Kinds")
	}
	live, err := kube.NewClient(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("creating the client of service %s: %w", opts.Name, err)
	}
	opts.Kinds = slices.Clone(opts.Kinds)
	return &owned[T]{opts, c.GetClient(), live, claim.Writer{Client: c.GetClient(), Live: c.GetAPIReader()}}, nil
}

type owned[T client.Object] struct {
	opts   OwnedOptions
	client client.Client
	live   *kube.Client
	writer claim.Writer
}

func (o *owned[T]) Name() string                                   { return o.opts.Name }
func (o *owned[T]) Reconcile(context.Context, T) (Progress, error) { return Progress{}, nil }
func (o *owned[T]) Delete(context.Context, T) (Progress, error)    { return Progress{}, nil }

// Pause goes from the top down, and past failures, so that as much stops as can.
func (o *owned[T]) Pause(ctx context.Context, object T) (Progress, error) {
	root, c, err := o.claimFor(object)
	if err != nil {
		return Progress{}, err
	}
	profiles, err := o.profiles(ctx)
	if err != nil {
		return Progress{}, err
	}
	resources, unserved, err := o.resources(ctx, root)
	if err != nil {
		return Progress{}, err
	}
	source := namedKinds{graph.Live{Objects: o.live, Profiles: profiles, KeepManagers: claim.Labelled}, resources}
	walker := graph.Walker{Source: source, Profiles: profiles, Kinds: o.live, Confined: true}
	nodes, err := walker.Tree(ctx, root)
	if err != nil {
		return Progress{}, fmt.Errorf("finding its descendants: %w", err)
	}

	t := unpaused{unserved: unserved}
	for _, gap := range walker.Gaps() {
		if errors.Is(gap.Cause, graph.ErrElsewhere) {
			t.elsewhere = append(t.elsewhere, gap.Where)
		} else {
			t.failed = append(t.failed, fmt.Errorf("looking for descendants in %s: %w", gap.Where, gap.Cause))
		}
	}
	for _, node := range nodes[1:] {
		id := kube.IDOf(node.Object)
		if pauses(id, root) {
			continue
		}
		c.Depth = node.Depth
		if err := o.take(ctx, profiles, node.Object, c, &t); err != nil && !errors.Is(err, kube.ErrGone) {
			t.failed = append(t.failed, fmt.Errorf("holding %s: %w", id, err))
		}
	}
	return t.progress(), errors.Join(t.failed...)
}

func (o *owned[T]) take(ctx context.Context, profiles *profile.Set, child *unstructured.Unstructured, c claim.Claim, t *unpaused) error {
	name := child.GetKind() + " " + child.GetName()
	sw, err := profiles.PauseSwitch(ctx, o.live, child)
	if sw == nil {
		t.switchless = append(t.switchless, name)
		return err
	}
	if child, _, err = o.writer.Take(ctx, child, sw.Setting, c); err != nil {
		return err
	}
	confirmed, err := sw.Confirmed(ctx, child)
	if sw.Acknowledges() && !confirmed {
		t.awaited = append(t.awaited, name)
	}
	return err
}

// pauses reports whether id can keep root paused. If root paused it in turn, neither would ever resume.
func pauses(id kube.ID, root *unstructured.Unstructured) bool {
	record, _ := claim.Read(root) // a damaged one names nobody
	for range record.Claims(func(c claim.Claim) bool { return c.Root == id }) {
		return true
	}
	return id.GroupKind() == clusterKind && id.Name == clusterName(root)
}

// Resume goes by the claims and not by the tree, which may have changed. It releases the deepest first.
func (o *owned[T]) Resume(ctx context.Context, object T) (Progress, error) {
	root, ours, err := o.claimFor(object)
	if err != nil {
		return Progress{}, err
	}
	resources, _, err := o.resources(ctx, root)
	if err != nil {
		return Progress{}, err
	}
	profiles, err := o.profiles(ctx)
	if err != nil {
		return Progress{}, err
	}
	finder := claim.SwitchFinder{Kinds: o.live, Profiles: profiles, Cluster: o.writer.Live}
	byDepth := map[int][]*unstructured.Unstructured{}
	for _, resource := range resources {
		for child, err := range o.live.List(ctx, resource, root.GetNamespace(), metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				return Progress{}, fmt.Errorf("listing held %s: %w", resource.GroupResource(), err)
			}
			record, err := claim.Read(child)
			if err != nil { // it may be anyone's, so it must not keep every object in the namespace paused
				log.FromContext(ctx).Error(err, "Cannot tell who holds an object", "held", kube.IDOf(child).String())
			}
			for _, c := range record.Claims(ours.Same) {
				byDepth[c.Depth] = append(byDepth[c.Depth], child)
			}
		}
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		for _, child := range byDepth[depth] {
			_, released, err := o.writer.Release(ctx, child, finder, ours.Same)
			if err != nil && !errors.Is(err, kube.ErrGone) {
				return Progress{}, fmt.Errorf("releasing %s: %w", kube.IDOf(child), err)
			}
			for _, r := range released {
				if r.Refused != nil {
					log.FromContext(ctx).Error(r.Refused, "An object stays paused", "held", kube.IDOf(child).String())
				}
			}
		}
	}
	return Progress{}, nil
}

func (o *owned[T]) claimFor(object T) (*unstructured.Unstructured, claim.Claim, error) {
	kind, err := o.client.GroupVersionKindFor(object)
	if err != nil {
		return nil, claim.Claim{}, err
	}
	root, err := snapshot(object, kind)
	if err != nil {
		return nil, claim.Claim{}, err
	}
	return root, claim.Claim{Holder: holderPrefix + o.opts.Name, Root: kube.IDOf(root), Since: metav1.Now()}, nil
}

func (o *owned[T]) profiles(ctx context.Context) (*profile.Set, error) {
	if o.opts.Profiles == nil {
		return profile.NewSet(nil, nil), nil
	}
	given, err := o.opts.Profiles(ctx)
	if err != nil {
		return nil, fmt.Errorf("getting Profiles: %w", err)
	}
	profiles := make([]*profile.Profile, len(given))
	for i := range given {
		profiles[i] = profile.FromCluster(&given[i])
	}
	return profile.NewSet(nil, profiles), nil
}

// resources returns those of the named kinds that can be descendants of root, and the kinds that the cluster lacks.
func (o *owned[T]) resources(ctx context.Context, root metav1.Object) (resources []kube.Resource, unserved []string, err error) {
	for _, kind := range o.opts.Kinds {
		switch resource, err := o.live.Resolve(ctx, kind); {
		case errors.Is(err, kube.ErrNoSuchKind):
			unserved = append(unserved, kind.String())
		case err != nil:
			return nil, nil, err
		case resource.Namespaced || root.GetNamespace() == "":
			resources = append(resources, resource)
		}
	}
	return resources, unserved, nil
}

// namedKinds is a [graph.Source] with only the kinds that the controller has rights to.
type namedKinds struct {
	graph.Live
	resources []kube.Resource
}

func (n namedKinds) Resources(context.Context) ([]kube.Resource, []graph.Gap, error) {
	return n.resources, nil, nil
}
