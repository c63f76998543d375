package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/text"
)

// completionTimeout keeps a dead cluster from freezing the user's shell.
const completionTimeout = 3 * time.Second

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, complete)) // fails only if there is no such flag
}

// fromCluster offers what list finds. Completion has no way to show an error, so then it offers nothing.
func (a *app) fromCluster(cmd *cobra.Command, prefix string, list func(context.Context, *cluster) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := a.connect(ctx)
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

// completeRuns offers the wanted runs of the namespace by name, and once a slash is typed, their objects' names.
func (a *app) completeRuns(wanted func(*v1alpha1.HookRun) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.fromCluster(cmd, prefix, func(ctx context.Context, c *cluster) (words []string) {
			runs, _ := c.runs(ctx)
			typ, _, typed := strings.Cut(prefix, "/")
			var kind query.Subject
			if typed {
				subjects, err := a.subjects(ctx, c, selection{}, []string{typ + "/name"})
				if err != nil {
					return nil
				}
				kind = subjects[0]
			}
			for _, run := range (runFilter{namespace: c.namespace, finished: true}).apply(runs, time.Now()) {
				switch object := query.SubjectOf(&run); {
				case !wanted(&run) || slices.Contains(args, run.Name):
				case !typed:
					words = append(words, cobra.CompletionWithDesc(run.Name, text.Line(object.String())))
				case kind.IsRun():
					words = append(words, typ+"/"+run.Name)
				case kind.GroupKind == object.GroupKind:
					words = append(words, typ+"/"+text.Line(object.Name))
				}
			}
			return words
		})
	}
}

func (a *app) completeHooks(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.fromCluster(cmd, prefix, func(ctx context.Context, c *cluster) []string {
		return c.names(ctx, metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "HookList"})
	})
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.fromCluster(cmd, prefix, func(ctx context.Context, c *cluster) []string {
		return c.names(ctx, metav1.TypeMeta{APIVersion: corev1.SchemeGroupVersion.String(), Kind: "NamespaceList"})
	})
}

func (a *app) completeContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.connection.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), prefix)
}

func (c *cluster) names(ctx context.Context, listType metav1.TypeMeta) (names []string) {
	list := metav1.PartialObjectMetadataList{TypeMeta: listType}
	if err := c.List(ctx, &list); err != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
