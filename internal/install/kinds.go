package install

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

// KindList lists the kinds whose objects a feature may have written to, so that it can undo that. It is stored in an
// annotation on one of our CRDs, which outlasts the feature's own objects, the webhooks and the operator.
type KindList struct {
	Kinds sets.Set[schema.GroupKind]

	crd, annotation, saved string
}

// ReadKindList returns a NotFound error if the CRD is not installed.
func ReadKindList(ctx context.Context, live client.Reader, crd, annotation string) (*KindList, error) {
	stored := CRDMetadata()
	if err := live.Get(ctx, client.ObjectKey{Name: crd}, stored); err != nil {
		return nil, fmt.Errorf("reading CRD %s: %w", crd, err)
	}
	l := &KindList{Kinds: sets.New[schema.GroupKind](), crd: crd, annotation: annotation, saved: stored.Annotations[annotation]}
	for name := range strings.FieldsSeq(l.saved) {
		l.Kinds.Insert(schema.ParseGroupKind(name))
	}
	return l, nil
}

// Sorted returns the kinds by name.
func (l *KindList) Sorted() []schema.GroupKind { return kube.SortedKinds(l.Kinds) }

// Save writes the list, if it has changed.
func (l *KindList) Save(ctx context.Context, c client.Client) error {
	value := strings.Join(kube.KindNames(l.Sorted()), " ")
	if value == l.saved {
		return nil
	}
	if err := annotateCRD(ctx, c, l.crd, l.annotation, &value); err != nil {
		return err
	}
	l.saved = value
	return nil
}
