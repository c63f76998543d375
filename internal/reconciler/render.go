package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/kube"
)

// placeholderUID is for a parent that comes from a file, and has no UID.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

// InputError is a mistake in the files, as opposed to one in the script.
type InputError struct{ error }

// Rendering is the result for one parent.
type Rendering struct {
	// Parent has the status that the script gives. Ready is left out, since it takes live children.
	Parent   object
	Children []object
	// Dropped are the fields of that status which the parent's CRD would not store.
	Dropped []string
	// Decorated is set if the script is a decorator's, so that Parent also has the labels and annotations that it gives.
	Decorated bool
	// Ignored are the fields of the status that a decorator may not change.
	Ignored []string
}

// Render calls the script of the one Reconciler among objects for each parent among them, with no cluster.
// objects may have CRDs, and must have that of the kind Reconciler. Those that name no namespace get namespace.
func Render(ctx context.Context, objects []object, namespace string) ([]Rendering, error) {
	s, err := readOfflineInput(ctx, objects, namespace)
	if err != nil {
		return nil, InputError{err}
	}
	sync, finalize, customize := functionsOf(s.reconciler, callout.Secrets{})
	for _, f := range []*function{&sync, finalize, customize} {
		if f == nil || f.HTTP != nil {
			continue
		}
		if problem := f.check(ctx); problem != nil {
			return nil, fmt.Errorf("in Reconciler %s, %s", s.reconciler.Name, problem.Message)
		}
	}
	var all []Rendering
	for _, req := range s.requests {
		f := &sync
		if isDeleting(req.parent) || !s.role.selects(req.parent) {
			f = finalize
		}
		rendering, err := s.render(ctx, f, customize, req)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kube.IDOf(req.parent), err)
		}
		all = append(all, rendering)
	}
	return all, nil
}

func (s *offlineInput) render(ctx context.Context, f, customize *function, req syncRequest) (Rendering, error) {
	if f == nil || f.HTTP != nil {
		return Rendering{}, InputError{errors.New("it is being deleted or no longer selected, and the Reconciler has no Starlark finalize; remove its deletionTimestamp or finalizer")}
	}
	parent := req.parent.DeepCopy()
	req.parent.SetGeneration(max(parent.GetGeneration(), 1))
	if parent.GetUID() == "" {
		req.parent.SetUID(placeholderUID)
	}
	if customize != nil {
		rules, err := customize.rules(ctx, req, s.crds.catalog(s.objects))
		if err == nil {
			req.related, err = collect(ctx, rules, s.list)
		}
		if err != nil {
			return Rendering{}, err
		}
	}
	resp, err := f.call(ctx, req)
	if err != nil {
		return Rendering{}, err
	}
	if resp.finalized && parent.GetDeletionTimestamp() != nil {
		resp.children = nil // the operator applies none either
	}
	for _, child := range resp.children {
		// The garbage collector would delete a child whose owner does not exist.
		owners := slices.DeleteFunc(child.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == placeholderUID })
		if len(owners) == 0 {
			owners = nil
		}
		child.SetOwnerReferences(owners)
	}
	rendering := Rendering{Parent: parent, Children: resp.children, Decorated: s.role.decorator}
	if s.role.decorator {
		mergeMetadata(parent.GetLabels(), resp.labels, parent.SetLabels)
		mergeMetadata(parent.GetAnnotations(), resp.annotations, parent.SetAnnotations)
		if resp.status != nil {
			d := s.role.decorate(parent, resp.status)
			parent.Object["status"], rendering.Ignored = d.status, d.ignored
		}
	} else {
		status := withoutOurs(resp.status)
		status["observedGeneration"], parent.Object["status"] = req.parent.GetGeneration(), status
	}
	rendering.Dropped, err = s.crds.prune(parent)
	return rendering, err
}
