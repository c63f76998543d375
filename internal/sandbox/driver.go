package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
)

const driverManifest = `
apiVersion: v1
kind: Secret
metadata: {name: sandbox-driver, namespace: interlock-system}
stringData: {key: %q}
---
apiVersion: interlock.dev/v1alpha1
kind: MachineDriver
metadata: {name: sandbox}
spec:
  http: {url: %q, secretRef: {name: sandbox-driver, key: key}}
  namespaces: ["*"]
  adoptNamespaces: [default]
  pollInterval: 2s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: interlock-bootstrap-reader, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-bootstrap-reader}
subjects: [{kind: ServiceAccount, name: interlock, namespace: interlock-system}]
`

// StartDriver serves a machine driver whose Nodes join this cluster, as the MachineDriver "sandbox". Machines in
// namespace default may also adopt, and have bootstrap data. Call it after StartOperator, and stop the driver.
func (c *Cluster) StartDriver(ctx context.Context) (*kwokdriver.Driver, error) {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	driver, err := kwokdriver.Start(c.Config, secret)
	if err != nil {
		return nil, err
	}
	apply := c.Kubectl(ctx, "apply", "--server-side", "-f", "-")
	apply.Stdin = strings.NewReader(fmt.Sprintf(driverManifest, secret, driver.URL))
	if out, err := apply.CombinedOutput(); err != nil {
		driver.Stop()
		return nil, fmt.Errorf("applying MachineDriver sandbox: %w\n%s", err, out)
	}
	return driver, nil
}
