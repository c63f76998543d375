package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/verdict"
)

// ruleFiles is the value of --rules.
type ruleFiles []string

func (r *ruleFiles) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(r), "rules", nil, "Add the Profiles, kapp Configs or Flux health checks in a file or directory; can be repeated")
}

func (a *app) readRules(files ruleFiles, s selection) ([]*profile.Profile, error) {
	if slices.Contains(files, "-") && slices.Contains(s.files, "-") {
		return nil, usagef("--rules and --filename cannot both read standard input")
	}
	rules, err := verdict.ReadRules(files, a.In)
	if err != nil {
		return nil, usagef("--rules: %w", err)
	}
	return rules, nil
}

func newJudge(profiles *profile.Set, kinds verdict.Kinds) *verdict.Judge {
	return &verdict.Judge{Profiles: profiles, Kinds: kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
}
