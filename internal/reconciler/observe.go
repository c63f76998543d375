package reconciler

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/pkg/engine"
)

type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:16]) }

func digestOf(content any) digest {
	text, _ := json.Marshal(content) // it came from JSON
	return sha256.Sum256(text)
}

// contentOf is the digest of child without its status and the metadata that the API server changes.
func contentOf(child object) digest {
	content := maps.Clone(child.Object)
	delete(content, "status")
	content["metadata"] = []any{child.GetUID(), child.GetLabels(), child.GetAnnotations(), child.GetOwnerReferences(), child.GetFinalizers()}
	return digestOf(content)
}

// applied records our last write of a child. While both digests still match, applying it again would change nothing.
// Comparing fields would not work, since the API server defaults and normalizes them.
type applied struct {
	wanted, result digest
	// resourceVersion is that of our last write, until the cache has it.
	resourceVersion string
	// outdated is set instead of a write, for a child that differs and waits its turn in a rollout.
	outdated bool
}

// childSet reads and writes the children of one parent, for one pass.
type childSet struct {
	syncRequest
	env *engine.Env
	now time.Time
	// applied has the children that the last response wanted.
	applied map[kube.ID]applied
	judge   func(context.Context, object) readiness.Verdict
	// rollout is why a rolling update is not done, if so.
	rollout *condition.Problem
}

// observe finds the parent's children. It goes to the API server only for those that we wrote a moment ago.
func (f *childSet) observe(ctx context.Context) error {
	for _, kind := range f.kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		// The namespace matters: anyone can name our parent as the owner of their object.
		if err := f.env.Client.List(ctx, list, client.InNamespace(f.parent.GetNamespace()), client.MatchingFields{engine.OwnerIndex: string(f.parent.GetUID())}); err != nil {
			return fmt.Errorf("listing its children of kind %s: %w", kind.Kind, err)
		}
		for i := range list.Items {
			f.observed = append(f.observed, &list.Items[i])
		}
	}
	found := byID(f.observed)
	for id, last := range f.applied {
		if last.resourceVersion == "" {
			continue
		}
		if cached := found[id]; cached != nil && !older(cached.GetResourceVersion(), last.resourceVersion) {
			last.resourceVersion = ""
		} else if live, err := f.get(ctx, f.env.APIReader, id); err != nil {
			return err
		} else if live == nil {
			delete(found, id)
		} else {
			live.SetManagedFields(nil)
			found[id] = live
		}
		f.applied[id] = last
	}
	f.observed = slices.DeleteFunc(slices.SortedFunc(maps.Values(found), compareObjects), func(child object) bool { return !f.owns(child) })
	return nil
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order < 0 || err != nil && a != b
}

func byID(children []object) map[kube.ID]object {
	index := make(map[kube.ID]object, len(children))
	for _, child := range children {
		index[kube.IDOf(child)] = child
	}
	return index
}

// get returns nil if there is no such object.
func (f *childSet) get(ctx context.Context, reader client.Reader, id kube.ID) (object, error) {
	child := &unstructured.Unstructured{}
	child.SetGroupVersionKind(id.GroupKind().WithVersion("any"))
	kind, _ := f.kindOf(child)
	child.SetGroupVersionKind(kind.GroupVersionKind)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, child); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", id, err)
	}
	return child, nil
}
