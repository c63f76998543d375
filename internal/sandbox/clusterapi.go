package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	clusterAPI       = "sigs.k8s.io/cluster-api"
	clusterAPIModule = "tools/clusterapi"
)

// clusterAPIBindings tie the roles in Cluster API's module to an account, as its release does.
const clusterAPIBindings = `
{apiVersion: v1, kind: Namespace, metadata: {name: capi-system}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: capi-manager},
  roleRef: {kind: ClusterRole, name: manager-role}, subjects: [{kind: ServiceAccount, namespace: capi-system, name: capi-manager}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: capi-manager-providers},
  roleRef: {kind: ClusterRole, name: aggregated-manager-role}, subjects: [{kind: ServiceAccount, namespace: capi-system, name: capi-manager}]}
`

// installClusterAPI creates the CRDs and roles that are in Cluster API's module.
func (c *Cluster) installClusterAPI(ctx context.Context) error {
	dir, err := moduleDir(ctx, clusterAPIModule, clusterAPI)
	if err != nil {
		return err
	}
	config := filepath.Join(dir, "core", "config")
	crds, err := readCRDs(filepath.Join(config, "crd", "bases"))
	if err != nil {
		return fmt.Errorf("reading Cluster API's CRDs: %w", err)
	}
	for _, crd := range crds {
		// The older versions would need the conversion webhook.
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		metav1.SetMetaDataLabel(&crd.ObjectMeta, "clusterctl.cluster.x-k8s.io", "") // as by clusterctl init
	}
	if err := c.installCRDs(ctx, crds); err != nil {
		return fmt.Errorf("installing Cluster API's CRDs: %w", err)
	}
	apply := c.Kubectl(ctx, "apply", "--server-side", "--validate=false", "-f", "-",
		"-f", filepath.Join(config, "rbac", "role.yaml"), "-f", filepath.Join(config, "rbac", "aggregated_role.yaml"))
	apply.Stdin = strings.NewReader("---" + clusterAPIBindings)
	if out, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("applying Cluster API's RBAC rules: %w\n%s", err, out)
	}
	return nil
}

func (c *Cluster) startClusterAPI(ctx context.Context) error {
	account, err := c.ServiceAccount(ctx, "capi-system", "capi-manager")
	if err != nil {
		return err
	}
	manager, err := c.runComponent(ctx, "cluster-api", account,
		// It listens nowhere. Its webhook server cannot be kept to loopback.
		"--webhook-port=-1", "--health-addr=0", "--diagnostics-address=0",
		// The rate limit would add a second to each step of each object.
		"--feature-gates=RuntimeSDK=true,ClusterTopology=true,ReconcilerRateLimiting=false",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
	)
	if err != nil {
		return err
	}
	// Its readiness probe only tells of the webhook server. An ExtensionConfig that came before this would wait ten seconds.
	return manager.await(ctx, func(context.Context) error {
		log, err := os.ReadFile(manager.log)
		if err == nil && !bytes.Contains(log, []byte("The extension registry is warmed up")) {
			return errors.New("it has not read the ExtensionConfigs")
		}
		return err
	})
}

// Clusterctl prepares a clusterctl command, which neither reads the user's configuration nor looks for a newer version.
// If clusterctl cannot be built, running the command says why.
func (id *Identity) Clusterctl(ctx context.Context, args ...string) *exec.Cmd {
	path, err := Program(ctx, id.cluster.opts.Log, "clusterctl")
	cmd, home := id.command(ctx, path, err, args), id.cluster.path("clusterctl")
	cmd.Env = append(cmd.Env, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CONFIG_DIRS="+home)
	return cmd
}
