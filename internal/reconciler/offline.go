package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

// offlineInput is a Reconciler with its parents and children, read from files instead of a cluster.
type offlineInput struct {
	objects []object
	// namespace is for the objects that name none.
	namespace  string
	crds       definitions
	reconciler *v1alpha1.Reconciler
	role       role
	requests   []syncRequest
}

func readOfflineInput(ctx context.Context, objects []object, namespace string) (s *offlineInput, err error) {
	s = &offlineInput{objects: objects, namespace: namespace}
	if s.crds, err = readDefinitions(objects); err != nil {
		return nil, err
	}
	if err := s.readReconciler(ctx); err != nil {
		return nil, err
	}
	spec := s.reconciler.Spec
	parentKind := s.kind(v1alpha1.ChildKind{KindReference: spec.Parent.KindReference})
	parents, err := s.stored(ctx, parentKind)
	if err != nil {
		return nil, err
	} else if len(parents) == 0 {
		return nil, fmt.Errorf("the files have no %s for Reconciler %s; add one with --filename", parentKind.GroupKind(), s.reconciler.Name)
	}
	if parents = slices.DeleteFunc(parents, func(o object) bool { return !s.role.selects(o) && !s.role.owesFinalize(o) }); len(parents) == 0 {
		return nil, fmt.Errorf("no %s in the files is selected by Reconciler %s; check its labels and annotations", parentKind.GroupKind(), s.reconciler.Name)
	}
	if version := s.crds.version(parentKind.GroupVersionKind); version != nil && s.role.schemaProblem(*version) != "" {
		return nil, fmt.Errorf("the CRD of %s %s", parentKind.GroupKind(), s.role.schemaProblem(*version))
	}

	var kinds []childKind
	for _, child := range spec.Children {
		kinds = append(kinds, s.kind(child))
	}
	for _, parent := range parents {
		s.requests = append(s.requests, syncRequest{parent: parent, kinds: kinds, role: s.role})
	}
	for _, kind := range kinds {
		children, err := s.stored(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if err := s.assign(child); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *offlineInput) all(kind schema.GroupKind) []object {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o object) bool { return o.GroupVersionKind().GroupKind() != kind })
}

// misspelt finds an object that would be ignored only for the case of its kind.
func (s *offlineInput) misspelt(kind schema.GroupKind) error {
	for _, o := range s.objects {
		if written := o.GroupVersionKind().GroupKind(); written != kind && strings.EqualFold(written.String(), kind.String()) {
			return fmt.Errorf("%s is of kind %s, where %s is expected; spell them alike", o.GetName(), written, kind)
		}
	}
	return nil
}

func (s *offlineInput) readReconciler(ctx context.Context) error {
	kind := v1alpha1.GroupVersion.WithKind("Reconciler").GroupKind()
	if err := s.misspelt(kind); err != nil {
		return err
	}
	found := s.all(kind)
	if len(found) == 0 {
		return fmt.Errorf("the files have no Reconciler of %s; add one with --filename", v1alpha1.GroupVersion)
	} else if len(found) > 1 {
		return fmt.Errorf("the files have Reconcilers %s and %s; give only one", found[0].GetName(), found[1].GetName())
	}
	s.reconciler = &v1alpha1.Reconciler{}
	err := s.crds.admit(ctx, found[0])
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found[0].Object, s.reconciler)
	}
	if problem := invalidKinds(&s.reconciler.Spec); err == nil && problem != nil {
		err = errors.New(problem.Message)
	} else if err == nil && s.reconciler.Spec.Sync.HTTP != nil {
		err = errors.New("its sync is a server, and only Starlark can be rendered; try it on a cluster")
	} else if customize := s.reconciler.Spec.Customize; err == nil && customize != nil && customize.HTTP != nil {
		err = errors.New("its customize is a server, and only Starlark can be rendered; try it on a cluster")
	} else if err == nil {
		s.role, err = roleOf(s.reconciler)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", kube.IDOf(found[0]), err)
	}
	return nil
}

// kind replaces discovery. For a kind with no CRD, it takes the version from the files, or else from the script.
func (s *offlineInput) kind(declared v1alpha1.ChildKind) childKind {
	kind := groupKind(declared.KindReference)
	var inFiles, inScript string
	if found := s.all(kind); len(found) > 0 {
		inFiles = found[0].GroupVersionKind().Version
	}
	for _, prefix := range []string{kind.Group, kind.String()} { // the second is more specific, and wins
		if match := regexp.MustCompile(`["']` + regexp.QuoteMeta(prefix) + `/(v\d\w*)`).FindStringSubmatch(s.reconciler.Spec.Sync.Starlark); match != nil {
			inScript = match[1]
		}
	}
	version := cmp.Or(declared.Version, s.crds.preferred(kind), inFiles, inScript, "v1")
	return childKind{GroupVersionKind: kind.WithVersion(version), update: declared.Update, clusterScoped: s.crds.clusterScoped(kind)}
}

// stored returns the objects of a kind as the API server would have them.
func (s *offlineInput) stored(ctx context.Context, kind childKind) ([]object, error) {
	objects, seen := s.all(kind.GroupKind()), map[kube.ID]bool{}
	for _, o := range objects {
		o.SetNamespace(cmp.Or(o.GetNamespace(), s.namespace))
		if kind.clusterScoped {
			o.SetNamespace("")
		}
		o.SetManagedFields(nil)
		id := kube.IDOf(o)
		switch err := s.crds.admit(ctx, o); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", id, err)
		case o.GroupVersionKind() != kind.GroupVersionKind:
			return nil, fmt.Errorf("%s is in %s, but sync would get it in %s; convert it, or set version in the Reconciler", id, o.GetAPIVersion(), kind.GroupVersion())
		case seen[id]:
			return nil, fmt.Errorf("%s is in the files twice; remove one", id)
		}
		seen[id] = true
	}
	return objects, s.misspelt(kind.GroupKind())
}

// list is a [lister] of the objects in the files.
func (s *offlineInput) list(ctx context.Context, kind schema.GroupVersionKind, _ string) ([]object, error) {
	objects, err := s.stored(ctx, childKind{GroupVersionKind: kind, clusterScoped: s.crds.clusterScoped(kind.GroupKind())})
	if err != nil {
		return nil, InputError{err}
	}
	return objects, nil
}

// assign gives child to the parent that controls it. One that names no controller goes to the only parent that can own it.
// With customize, such an object may as well be a related one, so it is no child.
func (s *offlineInput) assign(child object) error {
	owner := metav1.GetControllerOf(child)
	if maker := child.GetAnnotations()[decoratorAnnotation]; owner == nil && s.reconciler.Spec.Customize != nil || maker != "" && maker != s.role.name {
		return nil
	}
	var match *syncRequest
	for i := range s.requests {
		req := &s.requests[i]
		switch parentKind := req.parent.GroupVersionKind().GroupKind(); {
		case req.parent.GetNamespace() != "" && req.parent.GetNamespace() != child.GetNamespace():
		case owner == nil && child.GroupVersionKind().GroupKind() == parentKind: // it is a parent
		case owner != nil && (owner.Name != req.parent.GetName() || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != parentKind):
		case match != nil:
			return fmt.Errorf("%s could be a child of %s or of %s; give it an ownerReference with controller: true, or render one parent",
				kube.IDOf(child), match.parent.GetName(), req.parent.GetName())
		default:
			match = req
		}
	}
	if match != nil {
		match.observed = append(match.observed, child)
	}
	return nil
}
