package cmdutil

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// RuleFiles is the value of --rules.
type RuleFiles []string

func (r *RuleFiles) AddFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(r), "rules", nil, "Add the Profiles, kapp Configs, or Flux or Argo CD health checks in a file or directory; can be repeated")
}

func (a *App) ReadRules(ctx context.Context, files RuleFiles, s Selection) ([]*profile.Profile, error) {
	if slices.Contains(files, "-") && slices.Contains(s.Files, "-") {
		return nil, Usagef("--rules and --filename cannot both read standard input")
	}
	return readInput(ctx, func() ([]*profile.Profile, error) { return readiness.ReadRules(files, a.In) })
}

// Profiles returns rules, the cluster's Profiles and the catalogue. It only warns if the user may not list Profiles.
func (a *App) Profiles(ctx context.Context, c *Cluster, rules []*profile.Profile) (*profile.Set, error) {
	return profile.Load(ctx, c.Objects, rules, func(warning string) { a.Warnf("%s", warning) })
}
