package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	fluxModule          = "tools/flux"
	kustomizeController = "github.com/fluxcd/kustomize-controller"
)

const fluxBinding = `---
{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: flux},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: flux-system, name: kustomize-controller}]}
`

// StartFlux runs Flux's kustomize-controller until the cluster stops. There is no source-controller: whoever makes
// a GitRepository serves its tarball, and writes its status.artifact.
func (c *Cluster) StartFlux(ctx context.Context) error {
	dir, err := moduleDir(ctx, fluxModule, kustomizeController)
	if err != nil {
		return err
	}
	crds, err := readCRDs(filepath.Join(dir, "config", "crd", "bases"))
	if err != nil {
		return fmt.Errorf("reading Flux's CRDs: %w", err)
	}
	for kind, plural := range map[string]string{"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories", "Bucket": "buckets", "ExternalArtifact": "externalartifacts"} {
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".source.toolkit.fluxcd.io"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "source.toolkit.fluxcd.io", Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
				}},
			},
		})
	}
	if err := c.installCRDs(ctx, crds); err != nil {
		return fmt.Errorf("installing Flux's CRDs: %w", err)
	}
	apply := c.Kubectl(ctx, "apply", "--server-side", "--validate=false", "-f", "-")
	apply.Stdin = strings.NewReader(fluxBinding)
	if out, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("applying Flux's RBAC rules: %w\n%s", err, out)
	}
	account, err := c.ServiceAccount(ctx, "flux-system", "kustomize-controller")
	if err != nil {
		return err
	}
	path, err := c.tethered(ctx, "kustomize-controller")
	if err != nil {
		return err
	}
	// It listens nowhere.
	_, err = c.run("kustomize-controller", path, append(account.Env(), "RUNTIME_NAMESPACE=flux-system"), "--metrics-addr=0", "--health-addr=0")
	return err
}
