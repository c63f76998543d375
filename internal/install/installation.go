// Package install keeps the state of the installation as a whole, on its CRDs: whether it is disarmed, how its operator
// is set up, and on which kinds something may be left to undo.
package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

// anchorName is the CRD that stands for the installation. It owns the admission configuration and carries the
// disarmed annotation, so both can be found without knowing the operator's namespace, and both go when it does.
const anchorName = "hooks.interlock.dev"

// Installation is what the cluster says of Interlock as a whole.
type Installation struct {
	// Disarmed says who disarmed Interlock, and when. It is empty while Interlock is armed.
	Disarmed string
	operator string
	// Owner is for the admission configuration.
	Owner metav1.OwnerReference
}

// ErrNotInstalled is what a user is told when the cluster lacks our CRDs.
var ErrNotInstalled = errors.New("this cluster does not have Interlock installed; check --context, or install it with its Helm chart")

// ReadInstallation returns a NotFound error if Interlock is not installed.
func ReadInstallation(ctx context.Context, reader client.Reader) (Installation, error) {
	crd := CRDMetadata()
	if err := reader.Get(ctx, client.ObjectKey{Name: anchorName}, crd); err != nil {
		return Installation{}, fmt.Errorf("reading CRD %s: %w", anchorName, err)
	}
	return Installation{
		Disarmed: crd.Annotations[disarmedAnnotation],
		operator: crd.Annotations[operatorAnnotation],
		Owner:    metav1.OwnerReference{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: kube.CRDKind.Kind, Name: anchorName, UID: crd.UID},
	}, nil
}

// annotateCRD removes the annotation if value is nil.
func annotateCRD(ctx context.Context, c client.Client, name, key string, value *string) error {
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {key: value}}}) // strings always marshal
	crd := CRDMetadata()
	crd.Name = name
	if err := c.Patch(ctx, crd, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("writing annotation %s on CRD %s: %w", key, name, err)
	}
	return nil
}

// CRDMetadata returns an empty CRD in the form that the operator caches.
func CRDMetadata() *metav1.PartialObjectMetadata {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRDKind.Kind))
	return crd
}

// IsAnchor reports whether crd is the one that [ReadInstallation] reads.
func IsAnchor(crd client.Object) bool { return crd.GetName() == anchorName }
