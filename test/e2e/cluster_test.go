// Package e2e tests Interlock as its users meet it: through kubectl and the interlock command, on a real
// control plane, with the operator under its restricted service account.
//
// Every test runs in parallel, in a namespace of its own. It begins with shared, or with exclusive if it
// kills the operator, needs other flags, or would disturb the tests beside it.
package e2e

import (
	"context"
	"errors"
	"flag"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/sandbox"
)

const (
	// sharedAtOnce stays well under the operator's cap on open calls.
	sharedAtOnce      = 12
	exclusiveClusters = 2
	ownClusters       = 2
	// withClusterAPIAtOnce is low since Cluster API's controllers retry slowly once a call has timed out.
	withClusterAPIAtOnce = 3

	robotName    = "system:serviceaccount:default:robot"
	pipelineName = "system:serviceaccount:default:pipeline"
	operatorName = "system:serviceaccount:interlock-system:interlock"
)

var (
	sharedSeats    = make(chan struct{}, sharedAtOnce)
	sharedOperator *sandbox.Operator
	sharedCluster  = sync.OnceValues(func() (*cluster, error) {
		c, err := startCluster(sandbox.Options{Pods: true})
		if err == nil {
			sharedOperator, err = c.StartOperator(context.Background(), "--pipeline-users", pipelineName)
		}
		return c, err
	})

	// idleClusters are started on first use, and lent to one test at a time.
	idleClusters = make(chan func() (*cluster, error), exclusiveClusters)

	ownSeats        = make(chan struct{}, ownClusters)
	clusterAPISeats = make(chan struct{}, withClusterAPIAtOnce)

	// started has every *sandbox.Cluster as a key.
	started sync.Map
)

func TestMain(m *testing.M) {
	// Tests mostly wait, so the number of cores is the wrong limit: the seats and idleClusters set the pace.
	// A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	log.SetLogger(logr.Discard())
	for range exclusiveClusters {
		idleClusters <- sync.OnceValues(func() (*cluster, error) { return startCluster(sandbox.Options{Controllers: true}) })
	}
	m.Run()
	for c := range started.Range {
		c.(*sandbox.Cluster).Stop()
	}
}

// cluster is a control plane with the tests' users.
type cluster struct {
	*sandbox.Cluster
	// client is the administrator's, for setting up and looking on.
	client     client.Client
	identities map[string]*sandbox.Identity
}

func startCluster(options sandbox.Options) (*cluster, error) {
	ctx := context.Background()
	box, err := sandbox.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	started.Store(box, nil)

	c := &cluster{Cluster: box, identities: map[string]*sandbox.Identity{"admin": box.Identity}}
	scheme, config := runtime.NewScheme(), rest.CopyConfig(box.Config)
	config.WarningHandler = rest.NoWarnings{}
	var errs [8]error
	errs[0], errs[1] = clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)
	c.client, errs[2] = client.New(config, client.Options{Scheme: scheme, FieldOwner: "e2e"})
	c.identities["alice"], errs[3] = box.User("alice")
	c.identities["bob"], errs[4] = box.User("bob")
	c.identities[robotName], errs[5] = box.ServiceAccount(ctx, "default", "robot")
	c.identities[pipelineName], errs[6] = box.ServiceAccount(ctx, "default", "pipeline")
	c.identities["carol"], errs[7] = box.User("carol")
	return c, errors.Join(errs[:]...)
}

// takeSeat makes the test parallel, and waits for its turn.
func takeSeat(t *testing.T, seats chan struct{}) {
	t.Helper()
	t.Parallel()
	seats <- struct{}{}
	t.Cleanup(func() { <-seats })
}

// shared gives the test a namespace on the cluster whose operator runs throughout.
func shared(t *testing.T) *stage {
	t.Helper()
	takeSeat(t, sharedSeats)
	return onSharedCluster(t)
}

// onSharedCluster takes no seat, so that a test which is one long wait begins at once.
func onSharedCluster(t *testing.T) *stage {
	t.Helper()
	c, err := sharedCluster()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newStage(t, c, sharedOperator)
}

// exclusive gives the test a cluster to itself, and a new operator with the given flags.
func exclusive(t *testing.T, flags ...string) *stage {
	t.Helper()
	t.Parallel()
	g, ctx := NewWithT(t), context.Background()
	start := <-idleClusters
	t.Cleanup(func() { idleClusters <- start })
	c, err := start()
	g.Expect(err).NotTo(HaveOccurred())
	operator, err := c.StartOperator(ctx, flags...)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		operator.Kill()
		g.Expect(install.RemoveWebhooks(ctx, c.client)).To(Succeed())
		g.Expect(c.client.DeleteAllOf(ctx, &v1alpha1.Hook{})).To(Succeed())
	})
	return newStage(t, c, operator)
}

// ownCluster is for a test that needs other options, or a cluster on which no earlier test has left anything.
func ownCluster(t *testing.T, options sandbox.Options) *cluster {
	t.Helper()
	takeSeat(t, ownSeats)
	c, err := startCluster(options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(c.Stop)
	return c
}

func onOwnCluster(t *testing.T, options sandbox.Options, flags ...string) *stage {
	t.Helper()
	c := ownCluster(t, options)
	operator, err := c.StartOperator(t.Context(), flags...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newStage(t, c, operator)
}

func webhookConfiguration() *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "interlock"}}
}
