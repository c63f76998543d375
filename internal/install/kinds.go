package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KindList lists the kinds on which a job may have left marks, so that they can be taken back. It is an annotation on
// one of our CRDs, which outlasts the objects that asked for the marks, the webhooks and the operator.
type KindList struct {
	Kinds sets.Set[schema.GroupKind]

	crd        *metav1.PartialObjectMetadata
	annotation string
}

// ReadKindList returns a NotFound error if the CRD is not installed.
func ReadKindList(ctx context.Context, live client.Reader, crd, annotation string) (*KindList, error) {
	l := &KindList{Kinds: sets.New[schema.GroupKind](), crd: CRDMetadata(), annotation: annotation}
	if err := live.Get(ctx, client.ObjectKey{Name: crd}, l.crd); err != nil {
		return nil, fmt.Errorf("reading CRD %s: %w", crd, err)
	}
	for name := range strings.FieldsSeq(l.crd.Annotations[annotation]) {
		l.Kinds.Insert(schema.ParseGroupKind(name))
	}
	return l, nil
}

// Sorted returns the kinds by name.
func (l *KindList) Sorted() []schema.GroupKind {
	return slices.SortedFunc(maps.Keys(l.Kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}

// Save writes the list, if it has changed.
func (l *KindList) Save(ctx context.Context, c client.Client) error {
	var names []string
	for _, kind := range l.Sorted() {
		names = append(names, kind.String())
	}
	value := strings.Join(names, " ")
	if value == l.crd.Annotations[l.annotation] {
		return nil
	}
	saved := l.crd.DeepCopy() // so that a Save that failed can be repeated
	metav1.SetMetaDataAnnotation(&saved.ObjectMeta, l.annotation, value)
	if err := c.Patch(ctx, saved, client.MergeFrom(l.crd)); err != nil {
		return fmt.Errorf("writing annotation %s on CRD %s: %w", l.annotation, l.crd.Name, err)
	}
	l.crd = saved
	return nil
}
