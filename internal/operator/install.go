package operator

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/charts"
	"interlock.dev/interlock/internal/webhook"
)

// installCRDs creates the namespace and the CRDs, and waits until the kinds are served.
func installCRDs(ctx context.Context, c client.Client, o Options) error {
	namespace := o.Namespace
	// Reading first spares an operator whose namespace exists the right to create any.
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	err := c.Get(ctx, client.ObjectKeyFromObject(ns), ns)
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.Create(ctx, ns))
	}
	if err != nil {
		return fmt.Errorf("creating namespace %s: %w", namespace, err)
	}

	files, err := fs.Glob(charts.CRDs, "interlock/definitions/*")
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := applyCRD(ctx, c, file); err != nil {
			return err
		}
	}

	var last error
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = checkInstalled(ctx, c, o)
		return last == nil || apierrors.IsForbidden(last), nil
	}); err != nil {
		return fmt.Errorf("waiting for the CRDs to be served: %w", last)
	}
	return nil
}

func applyCRD(ctx context.Context, c client.Client, file string) error {
	content, err := charts.CRDs.ReadFile(file)
	if err != nil {
		return err
	}
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(content, crd); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(crd), client.FieldOwner(webhook.FieldManager), client.ForceOwnership); err != nil {
		return fmt.Errorf("installing CRD %s: %w", crd.GetName(), err)
	}
	return nil
}

// checkInstalled fails at once where the manager would retry in silence for minutes.
func checkInstalled(ctx context.Context, c client.Client, o Options) error {
	lists := []client.ObjectList{&v1alpha1.ProfileList{}}
	for _, f := range features {
		if slices.Contains(o.Features, f.name) {
			lists = append(lists, f.reads...)
		}
	}
	for _, list := range lists {
		if err := c.List(ctx, list.DeepCopyObject().(client.ObjectList), client.Limit(1)); meta.IsNoMatchError(err) {
			return fmt.Errorf("the CRDs of Interlock are missing; start with --install-crds: %w", err)
		} else if err != nil {
			return fmt.Errorf("reading Interlock's kinds: %w", err)
		}
	}
	return nil
}
