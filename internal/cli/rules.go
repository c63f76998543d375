package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// ruleFiles is the value of --rules.
type ruleFiles []string

func (r *ruleFiles) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(r), "rules", nil, "Add the Profiles, kapp Configs or Flux health checks in a file or directory; can be repeated")
}

func (a *app) readRules(ctx context.Context, files ruleFiles, s selection) ([]*profile.Profile, error) {
	if slices.Contains(files, "-") && slices.Contains(s.files, "-") {
		return nil, usagef("--rules and --filename cannot both read standard input")
	}
	return readInput(ctx, func() ([]*profile.Profile, error) { return readiness.ReadRules(files, a.In) })
}

// clusterProfiles returns none if Interlock is not installed.
func (a *app) clusterProfiles(ctx context.Context, client *kube.Client) ([]*profile.Profile, error) {
	resource, err := client.Resolve(ctx, v1alpha1.GroupVersion.WithKind("Profile").GroupKind())
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var profiles []*profile.Profile
	for object, err := range client.List(ctx, resource.In(v1alpha1.GroupVersion.Version), "", metav1.ListOptions{}) {
		var p v1alpha1.Profile
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p)
		}
		switch {
		case apierrors.IsForbidden(err):
			a.warnf("you may not list the cluster's Profiles, so their rules are not used; ask for the verb list on profiles.interlock.dev, or pass them with --rules")
			return nil, nil
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("listing Profiles: %w", err)
		}
		profiles = append(profiles, profile.FromCluster(&p))
	}
	return profiles, nil
}
