// Package harness has what test/integration and test/e2e share: a control plane with users, a namespace for each test,
// manifests, servers that play subscribers and drivers, and matchers. Tests import it with a dot, as they do Gomega.
package harness

import (
	"context"
	"errors"
	"flag"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/sandbox"
)

// The names of service accounts.
const (
	RobotName    = "system:serviceaccount:default:robot"
	PipelineName = "system:serviceaccount:default:pipeline"
	OperatorName = "system:serviceaccount:interlock-system:interlock"
)

// started has every *sandbox.Cluster as a key.
var started sync.Map

// RunTests runs a package's tests, and then stops their control planes.
func RunTests(m *testing.M) {
	// Tests mostly wait, so the number of cores is the wrong limit: WaitForSlot sets the pace.
	// A -parallel on the command line wins.
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == "test.parallel" })
	if !given {
		if err := flag.Set("test.parallel", "1000"); err != nil {
			panic(err)
		}
	}
	m.Run()
	for c := range started.Range {
		c.(*sandbox.Cluster).Stop()
	}
}

// ControlPlane is a control plane with the tests' users.
type ControlPlane struct {
	*sandbox.Cluster
	// Client is the administrator's, for setting up and looking on.
	Client     client.Client
	Identities map[string]*sandbox.Identity
}

// StartControlPlane starts one that runs until its Stop, or the end of RunTests.
func StartControlPlane(options sandbox.Options) (*ControlPlane, error) {
	ctx := context.Background()
	box, err := sandbox.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	started.Store(box, nil)

	c := &ControlPlane{Cluster: box, Identities: map[string]*sandbox.Identity{"admin": box.Identity}}
	scheme, err := kube.NewScheme()
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(box.Config)
	config.WarningHandler = rest.NoWarnings{}
	var errs [6]error
	c.Client, errs[0] = client.New(config, client.Options{Scheme: scheme, FieldOwner: "e2e"})
	c.Identities["alice"], errs[1] = box.User("alice")
	c.Identities["bob"], errs[2] = box.User("bob")
	c.Identities[RobotName], errs[3] = box.ServiceAccount(ctx, "default", "robot")
	c.Identities[PipelineName], errs[4] = box.ServiceAccount(ctx, "default", "pipeline")
	c.Identities["carol"], errs[5] = box.User("carol")
	err = errors.Join(errs[:]...)
	for _, name := range []string{"dave", "erin"} { // who have no rights until a test gives them some
		var errUser error
		c.Identities[name], errUser = box.User(name)
		err = errors.Join(err, errUser)
	}
	return c, err
}

// WaitForSlot makes the test parallel, and waits until it has a slot in each of the pools.
func WaitForSlot(t *testing.T, pools ...chan struct{}) {
	t.Helper()
	t.Parallel()
	for _, pool := range pools {
		pool <- struct{}{}
		t.Cleanup(func() { <-pool })
	}
}

func WebhookConfiguration() *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "interlock"}}
}
