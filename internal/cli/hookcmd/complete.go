package hookcmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/text"
)

// completeRuns offers the wanted runs of the namespace by name, and once a slash is typed, their objects' names.
func completeRuns(a *cmdutil.App, wanted func(*v1alpha1.HookRun) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.FromCluster(cmd, prefix, func(ctx context.Context, c *cmdutil.Cluster) (words []string) {
			runs, _, _ := query.List(ctx, c, c.Namespace)
			typ, _, typed := strings.Cut(prefix, "/")
			var kind query.Subject
			if typed {
				subjects, err := parseSubjects(ctx, a, c, cmdutil.Selection{}, []string{typ + "/name"})
				if err != nil {
					return nil
				}
				kind = subjects[0]
			}
			for _, run := range (query.Filter{Namespace: c.Namespace, Finished: true}).Apply(runs, time.Now()) {
				switch object := query.SubjectOf(&run); {
				case !wanted(&run) || slices.Contains(args, run.Name):
				case !typed:
					words = append(words, cobra.CompletionWithDesc(run.Name, text.Line(object.String())))
				case kind.IsRun():
					words = append(words, typ+"/"+run.Name)
				case kind.GroupKind() == object.GroupKind():
					words = append(words, typ+"/"+text.Line(object.Name))
				}
			}
			return words
		})
	}
}
