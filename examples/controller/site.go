package main

import (
	"context"
	_ "embed"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/lifecycle"
)

func setUpSites(mgr ctrl.Manager) error {
	owned, err := lifecycle.Owned[*Site](mgr, lifecycle.OwnedOptions{
		Name:     "site",
		Kinds:    []schema.GroupKind{{Group: "example.com", Kind: "Page"}, {Kind: "ConfigMap"}},
		Profiles: profiles,
	})
	if err != nil {
		return err
	}
	r, err := lifecycle.New(mgr.GetClient(), &Site{}, lifecycle.Options[*Site]{
		Finalizer: "example.com/site",
		Services:  []lifecycle.Service[*Site]{pages{mgr.GetClient()}, owned},
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&Site{}).
		Owns(&Page{}).
		WatchesRawSource(r.ClusterSource(mgr.GetCache())).
		Complete(r)
}

//go:embed profile.yaml
var profileYAML []byte

func profiles(context.Context) ([]v1alpha1.Profile, error) {
	var profile v1alpha1.Profile
	err := yaml.UnmarshalStrict(profileYAML, &profile)
	return []v1alpha1.Profile{profile}, err
}

// pages keeps a Site's Pages.
type pages struct{ client client.Client }

func (pages) Name() string { return "pages" }

func (p pages) Reconcile(ctx context.Context, site *Site) (lifecycle.Progress, error) {
	wanted := map[string]bool{}
	for name, text := range site.Spec.Pages {
		page := &Page{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name + "-" + name}}
		wanted[page.Name] = true
		_, err := ctrl.CreateOrUpdate(ctx, p.client, page, func() error {
			page.Spec.Text = text
			return ctrl.SetControllerReference(site, page, p.client.Scheme())
		})
		if err != nil {
			return lifecycle.Progress{}, fmt.Errorf("writing Page %s: %w", page.Name, err)
		}
	}
	_, err := p.prune(ctx, site, wanted)
	return lifecycle.Progress{}, err
}

// Delete keeps the Site until its Pages are gone.
func (p pages) Delete(ctx context.Context, site *Site) (lifecycle.Progress, error) {
	lingering, err := p.prune(ctx, site, nil)
	return lifecycle.Progress{Pending: lingering}, err
}

func (p pages) prune(ctx context.Context, site *Site, wanted map[string]bool) (lingering bool, err error) {
	var all PageList
	if err := p.client.List(ctx, &all, client.InNamespace(site.Namespace)); err != nil {
		return false, fmt.Errorf("listing Pages: %w", err)
	}
	for _, page := range all.Items {
		if wanted[page.Name] || !metav1.IsControlledBy(&page, site) {
			continue
		}
		if lingering = true; page.DeletionTimestamp != nil {
			continue
		}
		if err := p.client.Delete(ctx, &page); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("deleting Page %s: %w", page.Name, err)
		}
	}
	return lingering, nil
}
