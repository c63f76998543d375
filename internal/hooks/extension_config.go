package hooks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/text"
)

var extensionConfigKind = schema.GroupVersionKind{Group: "runtime.cluster.x-k8s.io", Version: "v1beta2", Kind: "ExtensionConfig"}

const (
	extensionLabel = "interlock.dev/extension-of"
	// discoveredWithin is how long after a change Cluster API's discovery is looked for often.
	discoveredWithin, recheckDiscovery = 30 * time.Second, 500 * time.Millisecond
)

// register tells Cluster API of the Hooks on its lifecycle events. Each has an ExtensionConfig of its own, for its
// namespaces and its failure policy. It returns when to look again.
func (a armer) register(ctx context.Context, plans []plan, disarmed bool) time.Duration {
	again, registered := recheckReady, map[string]bool{}
	for i := range plans {
		p := &plans[i]
		if g := guardOf(p.hook); !disarmed && p.resource != nil && g.kind == clusterKind && slices.ContainsFunc(g.events, ofCluster) {
			registered[extensionName(g)] = true
			problem := a.registerOne(ctx, g)
			if ready := meta.FindStatusCondition(p.hook.Status.Conditions, v1alpha1.ConditionReady); problem != nil &&
				(ready == nil || ready.Status == metav1.ConditionTrue || time.Since(ready.LastTransitionTime.Time) < discoveredWithin) {
				again = recheckDiscovery
			}
			p.problem = cmp.Or(p.problem, problem)
		}
	}
	// Without the rights to them, the operator has made none.
	if err := unregister(ctx, a.client, a.objects, registered, func(string) {}); err != nil && !apierrors.IsForbidden(err) {
		log.FromContext(ctx).Error(err, "Cannot delete the ExtensionConfigs that no Hook needs")
		again = min(again, recheckNotReady)
	}
	return again
}

// extensionName has no dots and 63 characters at most, as Cluster API demands.
func extensionName(g *guard) string {
	return fmt.Sprintf("interlock-%.44s-%.8s", notInName.ReplaceAllString(g.Name, "-"), g.UID)
}

func (a armer) registerOne(ctx context.Context, g *guard) *condition.Problem {
	namespaces, _ := runtime.DefaultUnstructuredConverter.ToUnstructured( // a plain struct
		target.Both(admission.Namespaces(g.target.Namespace, a.ExemptNamespaces), g.target.NamespaceSelector))
	config := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"clientConfig": map[string]any{
			"url":      fmt.Sprintf("%s/extension/%s/%s/%d", a.WebhookURL, g.Name, g.UID, g.generation),
			"caBundle": base64.StdEncoding.EncodeToString(a.Certificates.Bundle()),
		},
		"namespaceSelector": namespaces,
		"settings":          map[string]any{"token": a.tokenOf(g.UID)},
	}}}
	config.SetGroupVersionKind(extensionConfigKind)
	config.SetName(extensionName(g))
	config.SetLabels(map[string]string{extensionLabel: g.Name})
	config.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hook", Name: g.Name, UID: g.UID}})

	switch err := a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(config), client.ForceOwnership); {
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
		return condition.Problemf("NotInEffect", "Cluster API cannot use ExtensionConfig %s: %s", config.GetName(), text.Clip(discovered.Message, maxNote))
	}
	return nil
}

// unregister deletes our ExtensionConfigs but those to keep, and calls done with the name of each.
func unregister(ctx context.Context, c client.Writer, cluster *objects.Client, keep map[string]bool, done func(string)) error {
	resource, err := cluster.Resolve(ctx, extensionConfigKind.GroupKind())
	if errors.Is(err, objects.ErrNoSuchKind) {
		return nil
	} else if err != nil {
		return err
	}
	for config, err := range cluster.ListMetadata(ctx, resource, "", metav1.ListOptions{LabelSelector: extensionLabel}) {
		if err != nil {
			return fmt.Errorf("listing ExtensionConfigs: %w", err)
		}
		if !keep[config.GetName()] {
			if err := c.Delete(ctx, config); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting ExtensionConfig %s: %w", config.GetName(), err)
			}
			done(config.GetName())
		}
	}
	return nil
}

// Unregister deletes all our ExtensionConfigs, with the caller's rights, so that Cluster API no longer calls the operator.
func Unregister(ctx context.Context, c client.Writer, cluster *objects.Client, done func(name string)) error {
	return unregister(ctx, c, cluster, nil, done)
}
