package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/admission"
)

// The ledger lists the kinds that may carry reports, so that they can be withdrawn. It is an annotation on the CRD,
// which outlasts the Profiles, the webhooks and the operator.
const (
	ledgerCRD        = "profiles.interlock.dev"
	ledgerAnnotation = "interlock.dev/reported-kinds"
)

type ledger struct {
	kinds sets.Set[schema.GroupKind]
	crd   *metav1.PartialObjectMetadata
}

func readLedger(ctx context.Context, live client.Reader) (*ledger, error) {
	l := &ledger{sets.New[schema.GroupKind](), admission.CRDMetadata()}
	if err := live.Get(ctx, client.ObjectKey{Name: ledgerCRD}, l.crd); err != nil {
		return nil, fmt.Errorf("reading CRD %s: %w", ledgerCRD, err)
	}
	for name := range strings.FieldsSeq(l.crd.Annotations[ledgerAnnotation]) {
		l.kinds.Insert(schema.ParseGroupKind(name))
	}
	return l, nil
}

func (l *ledger) sorted() []schema.GroupKind {
	return slices.SortedFunc(slices.Values(l.kinds.UnsortedList()), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}

// save writes the ledger, if it has changed.
func (l *ledger) save(ctx context.Context, c client.Client) error {
	var names []string
	for _, kind := range l.sorted() {
		names = append(names, kind.String())
	}
	value := strings.Join(names, " ")
	if value == l.crd.Annotations[ledgerAnnotation] {
		return nil
	}
	patch := client.MergeFrom(l.crd.DeepCopy())
	metav1.SetMetaDataAnnotation(&l.crd.ObjectMeta, ledgerAnnotation, value)
	if err := c.Patch(ctx, l.crd, patch); err != nil {
		return fmt.Errorf("writing annotation %s on CRD %s: %w", ledgerAnnotation, ledgerCRD, err)
	}
	return nil
}
