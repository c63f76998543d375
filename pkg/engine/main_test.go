package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// All tests share one control plane. Each has its own API group, namespace, manager and engine.
var (
	cluster *sandbox.Cluster
	admin   client.Client
)

func TestMain(m *testing.M) {
	if !level.Selected(level.Integration) {
		return
	}
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	gomega.SetDefaultEventuallyTimeout(level.Timeout)
	gomega.SetDefaultEventuallyPollingInterval(10 * time.Millisecond)

	if cluster, err = sandbox.Start(context.Background(), sandbox.Options{}); err != nil {
		return fmt.Errorf("starting the control plane: %w", err)
	}
	defer cluster.Stop()

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	if admin, err = client.New(cluster.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	// The examples find their cluster as a real program does.
	if err := os.Setenv("KUBECONFIG", cluster.Kubeconfig); err != nil {
		return err
	}
	m.Run()
	return nil
}
