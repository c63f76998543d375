package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
)

const (
	crdPlural = "customresourcedefinitions"
	kindIndex = "kind"
)

var catalogRules = rulesFor(Kind{Group: apiextensionsv1.GroupName}, crdPlural)

// catalog finds the resource behind a kind. It trusts CustomResourceDefinitions over
// discovery, which lags behind them, cannot be watched, and does not show a re-creation.
type catalog struct {
	crds      toolscache.SharedIndexInformer
	discovery *discovery.DiscoveryClient
}

func newCatalog(config *rest.Config, httpClient *http.Client, changed func(schema.GroupKind)) (*catalog, error) {
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	crdClient, err := apiextensionsclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	crds := toolscache.NewSharedIndexInformer(
		toolscache.NewListWatchFromClient(crdClient.RESTClient(), crdPlural, metav1.NamespaceAll, fields.Everything()),
		&apiextensionsv1.CustomResourceDefinition{}, 0,
		toolscache.Indexers{kindIndex: func(obj any) ([]string, error) { return []string{definedKind(obj).String()}, nil }},
	)
	if err := crds.SetTransform(trimDefinition); err != nil {
		return nil, err
	}
	_, err = crds.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(definedKind(obj)) },
		DeleteFunc: func(obj any) { changed(definedKind(obj)) },
		UpdateFunc: func(old, obj any) {
			// A deletion and a creation can arrive as one update, even to another kind.
			changed(definedKind(old))
			changed(definedKind(obj))
		},
	})
	return &catalog{crds: crds, discovery: discoveryClient}, err
}

func (c *catalog) resolve(ctx context.Context, kind Kind) (resource, error) {
	select {
	case <-c.crds.HasSyncedChecker().Done():
	case <-ctx.Done():
		return resource{}, errors.New("the API server has not delivered the list of CustomResourceDefinitions yet")
	}
	crds, err := c.crds.GetIndexer().ByIndex(kindIndex, kind.groupKind().String())
	if err != nil {
		return resource{}, fmt.Errorf("looking up %s: %w", kind.groupKind(), err)
	}
	if len(crds) == 0 {
		return discover(ctx, c.discovery, kind)
	}
	// Several may claim a kind, but only one gets it. That one stays established while it is
	// being deleted, when controllers must still run to take their finalizers off its objects.
	for _, obj := range crds {
		crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition)
		if ok && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return definedResource(crd, kind)
		}
	}
	return resource{}, stateErrorf(KindMissing, "the CustomResourceDefinition of %s is not established: see its conditions", kind.groupKind())
}

func definedResource(crd *apiextensionsv1.CustomResourceDefinition, kind Kind) (resource, error) {
	var served []string
	for _, v := range crd.Spec.Versions {
		if v.Served {
			served = append(served, v.Name)
		}
	}
	// The order of discovery, so that a controller sees the version that kubectl shows.
	slices.SortFunc(served, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	i := slices.IndexFunc(served, func(v string) bool { return kind.Version == "" || kind.Version == v })
	if i < 0 {
		return resource{}, versionMissing(kind, served)
	}
	return resource{
		gvk:        kind.groupKind().WithVersion(served[i]),
		plural:     crd.Spec.Names.Plural,
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		definition: crd.UID,
	}, nil
}

func definedKind(obj any) schema.GroupKind {
	switch obj := obj.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		return schema.GroupKind{Group: obj.Spec.Group, Kind: obj.Spec.Names.Kind}
	case toolscache.DeletedFinalStateUnknown:
		return definedKind(obj.Obj)
	}
	return schema.GroupKind{}
}

// trimDefinition drops what can run to megabytes: the schemas, and their copy in kubectl's annotation.
func trimDefinition(obj any) (any, error) {
	if crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
		crd.Annotations, crd.ManagedFields = nil, nil
		for i := range crd.Spec.Versions {
			crd.Spec.Versions[i].Schema = nil
		}
	}
	return obj, nil
}
