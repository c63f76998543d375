package clusterapi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/webhook"
)

var extensionConfigKind = schema.GroupVersionKind{Group: "runtime.cluster.x-k8s.io", Version: "v1beta2", Kind: "ExtensionConfig"}

const extensionLabel = "interlock.dev/extension-of"

// Registrar tells Cluster API of the Hooks on its lifecycle events. Each has an ExtensionConfig of its own, for its
// namespaces and its failure policy.
type Registrar struct {
	Client           client.Client
	Objects          *kube.Client
	Server           *webhook.Server
	ExemptNamespaces []string
}

// Sync leaves an ExtensionConfig for each of hooks, and no other. It returns, by name, why a Hook is not in effect yet.
// An error means that an ExtensionConfig is left over.
func (r Registrar) Sync(ctx context.Context, hooks []*match.Hook) (map[string]*condition.Problem, error) {
	problems, keep := map[string]*condition.Problem{}, sets.New[string]()
	for _, hook := range hooks {
		keep.Insert(configName(hook))
		if problem := r.register(ctx, hook); problem != nil {
			problems[hook.Name] = problem
		}
	}
	err := unregister(ctx, r.Client, r.Objects, keep, func(string) {})
	if apierrors.IsForbidden(err) { // without the rights to them, the operator has made none
		err = nil
	}
	return problems, err
}

// configName has no dots and 63 characters at most, as Cluster API demands.
func configName(hook *match.Hook) string {
	return fmt.Sprintf("interlock-%.44s-%.8s", hookrun.NotInName.ReplaceAllString(hook.Name, "-"), hook.UID)
}

func (r Registrar) register(ctx context.Context, hook *match.Hook) *condition.Problem {
	selector := target.Both(webhook.Namespaces(r.ExemptNamespaces), hook.Target.NamespaceSelector)
	if hook.Target.Namespace != "" {
		selector.MatchLabels = map[string]string{corev1.LabelMetadataName: hook.Target.Namespace}
	}
	namespaces, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(selector) // a plain struct
	config := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"clientConfig": map[string]any{
			"url":      fmt.Sprintf("%s/extension/%s/%s/%d", r.Server.WebhookURL, hook.Name, hook.UID, hook.Generation),
			"caBundle": base64.StdEncoding.EncodeToString(r.Server.Certificates.Bundle()),
		},
		"namespaceSelector": namespaces,
		"settings":          map[string]any{"token": Tokens(r.Server.Certificates.Fingerprint).of(hook.UID)},
	}}}
	config.SetGroupVersionKind(extensionConfigKind)
	config.SetName(configName(hook))
	config.SetLabels(map[string]string{extensionLabel: hook.Name})
	config.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hook", Name: hook.Name, UID: hook.UID}})

	switch err := r.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(config), client.ForceOwnership); {
	case apierrors.IsForbidden(err):
		return condition.Problemf("MissingRights", `%v; if it lacks the right, add the rule {apiGroups: [%q], resources: ["extensionconfigs"], verbs: ["list", "create", "patch", "delete"]} %s`,
			err, extensionConfigKind.Group, condition.WhereRightsGo)
	case err != nil:
		return condition.Problemf("NotInEffect", "applying ExtensionConfig %s: %v", config.GetName(), err)
	}
	var state struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(config.Object, &state) // what is malformed is not discovered
	switch discovered := meta.FindStatusCondition(state.Status.Conditions, "Discovered"); {
	case discovered == nil || discovered.ObservedGeneration != config.GetGeneration():
		return condition.Problemf("NotInEffect", "Cluster API has not taken up ExtensionConfig %s; it needs the feature gates RuntimeSDK and ClusterTopology", config.GetName())
	case discovered.Status != metav1.ConditionTrue:
		return condition.Problemf("NotInEffect", "Cluster API cannot use ExtensionConfig %s: %s", config.GetName(), text.Clip(discovered.Message, hookrun.MaxNote))
	}
	return nil
}

// Unregister deletes all our ExtensionConfigs, with the caller's rights, so that Cluster API no longer calls the operator.
func Unregister(ctx context.Context, c client.Writer, cluster *kube.Client, done func(name string)) error {
	return unregister(ctx, c, cluster, nil, done)
}

func unregister(ctx context.Context, c client.Writer, cluster *kube.Client, keep sets.Set[string], done func(string)) error {
	resource, err := cluster.Resolve(ctx, extensionConfigKind.GroupKind())
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil
	} else if err != nil {
		return err
	}
	for config, err := range cluster.ListMetadata(ctx, resource, "", metav1.ListOptions{LabelSelector: extensionLabel}) {
		if err != nil {
			return fmt.Errorf("listing ExtensionConfigs: %w", err)
		}
		if keep.Has(config.GetName()) {
			continue
		}
		if err := c.Delete(ctx, config); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ExtensionConfig %s: %w", config.GetName(), err)
		}
		done(config.GetName())
	}
	return nil
}
