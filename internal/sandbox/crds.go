package sandbox

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube/manifest"
)

// readCRDs returns the CustomResourceDefinitions in a file or a directory.
func readCRDs(path string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files, err := manifest.ReadPath(path, false, nil)
	if err != nil {
		return nil, err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, file := range files {
		for _, object := range file.Objects {
			if object.GetKind() != "CustomResourceDefinition" {
				continue
			}
			crd := &apiextensionsv1.CustomResourceDefinition{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd); err != nil {
				return nil, fmt.Errorf("reading CRD %s in %s: %w", object.GetName(), path, err)
			}
			crds = append(crds, crd)
		}
	}
	return crds, nil
}

// installCRDs creates the definitions, and waits until discovery lists their kinds.
func (c *Cluster) installCRDs(ctx context.Context, crds []*apiextensionsv1.CustomResourceDefinition) error {
	scheme := runtime.NewScheme()
	if err := apiextensionsv1.AddToScheme(scheme); err != nil {
		return err
	}
	admin, err := client.New(c.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if err := admin.Create(ctx, crd); err != nil {
			return fmt.Errorf("creating CRD %s: %w", crd.Name, err)
		}
	}
	for _, crd := range crds {
		if err := await(ctx, "CRD "+crd.Name, func(context.Context) error { return c.served(crd) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) served(crd *apiextensionsv1.CustomResourceDefinition) error {
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		list, err := c.client.Discovery().ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version.Name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural }) {
			return fmt.Errorf("version %s is not served yet", version.Name)
		}
	}
	return nil
}
