package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// ConfigurationName is the name of both our webhook configurations.
	ConfigurationName = "interlock"

	// anchorName is the CRD that stands for the installation. It owns the admission configuration and carries the
	// disarmed mark, so both can be found without knowing the operator's namespace, and both go when it does.
	anchorName         = "hooks.interlock.dev"
	disarmedAnnotation = "interlock.dev/disarmed"

	// UntilReinstalled ends the note of a disarm that is part of uninstalling. The CRDs stay, and so does the note.
	UntilReinstalled = " for uninstalling"
)

// Installation is what the cluster says of Interlock as a whole.
type Installation struct {
	// Disarmed says who disarmed Interlock, and when. It is empty while Interlock is armed.
	Disarmed string
	operator string
	owner    metav1.OwnerReference
}

// ReadInstallation returns a NotFound error if Interlock is not installed.
func ReadInstallation(ctx context.Context, reader client.Reader) (Installation, error) {
	crd := anchor()
	if err := reader.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil {
		return Installation{}, fmt.Errorf("reading CRD %s: %w", anchorName, err)
	}
	return Installation{
		Disarmed: crd.Annotations[disarmedAnnotation],
		operator: crd.Annotations[operatorAnnotation],
		owner:    metav1.OwnerReference{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: crdKind, Name: anchorName, UID: crd.UID},
	}, nil
}

// Disarm tells the operator, alive or not, to stand down, and removes the webhooks. The note says who did, and when.
func Disarm(ctx context.Context, c client.Client, note string) error {
	// The mark comes first, or a live operator would put the webhooks back.
	if err := annotateAnchor(ctx, c, disarmedAnnotation, &note); client.IgnoreNotFound(err) != nil {
		return err
	}
	return RemoveWebhooks(ctx, c)
}

// Rearm lets the operator put its webhooks back. It returns a NotFound error if Interlock is not installed.
func Rearm(ctx context.Context, c client.Client) error {
	return annotateAnchor(ctx, c, disarmedAnnotation, nil)
}

// RearmIfReinstalled ends the disarm of an uninstall, once an install has put the empty webhook configuration back.
func RearmIfReinstalled(ctx context.Context, live client.Client) error {
	installation, err := ReadInstallation(ctx, live)
	if err != nil || !strings.HasSuffix(installation.Disarmed, UntilReinstalled) {
		return err
	}
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := live.Get(ctx, client.ObjectKey{Name: ConfigurationName}, &configuration); err != nil || len(configuration.Webhooks) > 0 {
		return client.IgnoreNotFound(err)
	}
	return Rearm(ctx, live)
}

// Configurations returns our webhook configurations, with nothing but kind and name. The one that holds comes first.
func Configurations() []*metav1.PartialObjectMetadata {
	var all []*metav1.PartialObjectMetadata
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		all = append(all, &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: kind},
			ObjectMeta: metav1.ObjectMeta{Name: ConfigurationName},
		})
	}
	return all
}

// RemoveWebhooks deletes those of our webhook configurations that exist.
func RemoveWebhooks(ctx context.Context, c client.Client) error {
	for _, configuration := range Configurations() {
		if err := c.Delete(ctx, configuration); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s %s: %w", configuration.Kind, ConfigurationName, err)
		}
	}
	return nil
}

func annotateAnchor(ctx context.Context, c client.Client, key string, value *string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {key: value}}})
	if err != nil {
		return err
	}
	if err := c.Patch(ctx, anchor(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("writing annotation %s on CRD %s: %w", key, anchorName, err)
	}
	return nil
}

const crdKind = "CustomResourceDefinition"

// CRDMetadata returns an empty CRD in the form that the operator caches.
func CRDMetadata() *metav1.PartialObjectMetadata {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(crdKind))
	return crd
}

// IsAnchor reports whether crd is the one that [ReadInstallation] reads.
func IsAnchor(crd client.Object) bool { return crd.GetName() == anchorName }

func anchor() *metav1.PartialObjectMetadata {
	crd := CRDMetadata()
	crd.Name = anchorName
	return crd
}
