package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"interlock.dev/interlock/internal/sandbox/simulator"
)

// NodeName is the Node that [Options.Pods] or [Options.SimulatedPods] adds. Any other Node that is created is simulated too.
const NodeName = "sandbox"

// kwokStages are the rules, shipped in kwok's module, by which it plays the kubelet.
var kwokStages = []string{
	"node/fast/node-initialize.yaml",
	"node/heartbeat-with-lease/node-heartbeat-with-lease.yaml",
	"pod/fast/pod-ready.yaml",
	"pod/fast/pod-complete.yaml",
	"pod/fast/pod-delete.yaml",
}

func (c *Cluster) startNode(ctx context.Context) error {
	scheduler, err := c.startScheduler(ctx)
	if err != nil {
		return err
	}
	kwok, err := c.startKwok(ctx)
	if err != nil {
		return err
	}

	if err := c.createNode(ctx); err != nil {
		return err
	}
	if err := kwok.await(ctx, c.nodeTakesPods); err != nil {
		return err
	}

	// The scheduler takes its lease once its caches have synced.
	return scheduler.await(ctx, func(ctx context.Context) error {
		_, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "kube-scheduler", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startSimulator(ctx context.Context) error {
	user, err := c.User("simulator", "system:masters")
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(user.Config)
	if err != nil {
		return err
	}
	log, err := c.openLog("simulator")
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() {
		defer log.Close()
		simulator.Run(lifetime, client, log)
	})
	c.stopSimulator = func() {
		cancel()
		running.Wait()
	}

	if err := c.createNode(ctx); err != nil {
		return err
	}
	if err := await(ctx, "Node "+NodeName, c.nodeTakesPods); err != nil {
		return fmt.Errorf("%w\n%s", err, logTail(log.Name()))
	}
	return nil
}

func (c *Cluster) createNode(ctx context.Context) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:   NodeName,
		Labels: map[string]string{corev1.LabelHostname: NodeName, corev1.LabelOSStable: "linux"},
	}}
	if _, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating Node %s: %w", NodeName, err)
	}
	return nil
}

func (c *Cluster) nodeTakesPods(ctx context.Context) error {
	node, err := c.client.CoreV1().Nodes().Get(ctx, NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ready := simulator.IsReady(node); !ready || len(node.Spec.Taints) > 0 {
		return fmt.Errorf("no Pod can run on Node %s: ready is %t, taints are %v", NodeName, ready, node.Spec.Taints)
	}
	return nil
}

func (c *Cluster) startScheduler(ctx context.Context) (*process, error) {
	user, err := c.User("system:kube-scheduler")
	if err != nil {
		return nil, err
	}
	return c.runComponent(ctx, "kube-scheduler", user,
		"--secure-port=0",
		// It exits if it cannot renew its lease, which must not happen in RestartAPIServer.
		"--leader-elect-lease-duration=1h",
		"--leader-elect-renew-deadline=59m",
	)
}

func (c *Cluster) startKwok(ctx context.Context) (*process, error) {
	user, err := c.User("kwok", "system:masters")
	if err != nil {
		return nil, err
	}
	dir, err := moduleDir(ctx, controlPlaneModule, "sigs.k8s.io/kwok")
	if err != nil {
		return nil, err
	}
	args := []string{"--manage-all-nodes", "--node-lease-duration-seconds=40", "--cidr=10.244.0.0/16"}
	for _, stage := range kwokStages {
		args = append(args, "--config", filepath.Join(dir, "kustomize", "stage", stage))
	}
	return c.runComponent(ctx, "kwok", user, args...)
}
