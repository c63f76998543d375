package sandbox

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *Cluster) startControllers(ctx context.Context) error {
	user, err := c.User("system:kube-controller-manager")
	if err != nil {
		return err
	}
	manager, err := c.runComponent(ctx, "kube-controller-manager", user,
		"--use-service-account-credentials",
		"--leader-elect=false",
		"--secure-port=0",
		"--flex-volume-plugin-dir", c.path("flexvolume"), // it would create one under /usr
	)
	if err != nil {
		return err
	}

	// The garbage collector is the slowest to start, so wait until it collects something.
	configMaps := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            "sandbox-orphan",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}},
	}}
	if _, err := configMaps.Create(ctx, orphan, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating ConfigMap %s: %w", orphan.Name, err)
	}
	return manager.await(ctx, func(ctx context.Context) error {
		switch _, err := configMaps.Get(ctx, orphan.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		}
		return errors.New("the garbage collector is not running")
	})
}
