package admincmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/doctor"
	"interlock.dev/interlock/internal/text"
)

// shownFindings limits the lines of text for each check and state. -o json has all.
const shownFindings = 10

func Doctor(a *cmdutil.App) *cobra.Command {
	var (
		olderThan time.Duration
		output    cmdutil.Format
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to mend it",
		Long: `Check the operator, its rights, certificates and webhooks, the objects that are not Ready, and the runs and
holds that are stuck, and say how to mend each. It is for administrators, and stores nothing.

It exits 1 if it finds a Problem, and 4 if it may not make a check. Warnings exit 0.`,
		Example:           a.Examples("doctor", "doctor --older-than 24h -o json"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              cmdutil.Action(func(ctx context.Context, _ []string) error { return runDoctor(ctx, a, olderThan, output) }),
	}
	output.AddFlag(cmd)
	cmd.Flags().DurationVar(&olderThan, "older-than", time.Hour, "Warn of runs, moves and the holds of pause that have lasted longer")
	return cmd
}

func runDoctor(ctx context.Context, a *cmdutil.App, olderThan time.Duration, output cmdutil.Format) error {
	if olderThan < 0 {
		return cmdutil.Usagef("--older-than cannot be negative")
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	user, err := c.User(ctx)
	if err != nil {
		return err
	}
	findings, err := doctor.Doctor{Client: c, Objects: c.Objects, User: user, OlderThan: olderThan}.Check(ctx)
	if err != nil {
		return err
	}
	if output != cmdutil.FormatText {
		err = cmdutil.PrintItems(a.Out, output, findings)
	} else {
		printFindings(a, findings)
	}
	if err != nil {
		return err
	}
	var failed cmdutil.Failures
	problems := 0
	for _, f := range findings {
		if f.State == doctor.Problem {
			problems++
		} else if f.Err != nil {
			failed = append(failed, cmdutil.WithCode(cmdutil.Classify(f.Err).Code, fmt.Errorf("could not check the %s", f.Check)))
		}
	}
	if problems > 0 {
		failed = append(failed, fmt.Errorf("found %s", text.Count(problems, "problem")))
	}
	return failed.OrNil()
}

// printFindings draws no table, since messages and cures are long.
func printFindings(a *cmdutil.App, findings []doctor.Finding) {
	seen, hidden := map[string]int{}, 0
	for _, f := range findings {
		seen[f.Check+string(f.State)]++
		if seen[f.Check+string(f.State)] > shownFindings {
			hidden++
			continue
		}
		a.Resultf("%-9s%-14s%s", f.State, f.Check, strings.TrimPrefix(f.Object+": "+f.Message, ": "))
		if f.Cure != "" {
			a.Resultf("%23sCure: %s", "", f.Cure)
		}
	}
	if hidden > 0 {
		a.Notef("For %d more like these, add -o json.", hidden)
	}
}
