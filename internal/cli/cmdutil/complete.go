package cmdutil

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// completionTimeout keeps a dead cluster from freezing the user's shell.
const completionTimeout = 3 * time.Second

func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, complete)) // fails only if there is no such flag
}

// FromCluster offers the words that list returns. A shell cannot show an error, so after one it offers nothing.
func (a *App) FromCluster(cmd *cobra.Command, prefix string, list func(context.Context, *Cluster) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := a.Connect(ctx)
	if err != nil {
		return offer(nil, prefix)
	}
	return offer(list(ctx, c), prefix)
}

func offer(words []string, prefix string) ([]string, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func (a *App) CompleteContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.Connection.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), prefix)
}

// CompleteTypes offers the cluster's types for the first argument.
func (a *App) CompleteTypes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.FromCluster(cmd, prefix, func(ctx context.Context, c *Cluster) (words []string) {
		if len(args) > 0 {
			return nil
		}
		resources, _, _ := c.Objects.All(ctx)
		for _, r := range resources {
			if slices.Contains(r.Verbs, "list") {
				words = append(words, r.GroupResource().String())
			}
		}
		return words
	})
}

// CompleteNames offers the names of the objects of a cluster-scoped kind.
func (a *App) CompleteNames(listKind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.FromCluster(cmd, prefix, func(ctx context.Context, c *Cluster) (names []string) {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(listKind)
			_ = c.List(ctx, &list) // after an error the list is empty
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
			return names
		})
	}
}
