package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
)

// A build that has no VCS stamp can set these: -ldflags "-X interlock.dev/interlock/internal/cli.version=v1.2.3".
var version, commit string

type build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	GoVersion string `json:"goVersion"`
}

func versionCommand(a *cmdutil.App) *cobra.Command {
	var output cmdutil.Format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this program",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cmdutil.Action(func(context.Context, []string) error {
			b := thisBuild()
			if output != cmdutil.FormatText {
				return cmdutil.PrintDocument(a.Out, output, b)
			}
			a.Resultf("interlock %s, commit %s, %s", b.Version, b.Commit, b.GoVersion)
			return nil
		}),
	}
	output.AddFlag(cmd)
	return cmd
}

func thisBuild() build {
	var stamped build
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				stamped.Commit = setting.Value
			}
		}
	}
	return build{cmp.Or(version, stamped.Version, "(devel)"), cmp.Or(commit, stamped.Commit, "unknown"), runtime.Version()}
}
