package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/internal/doctor"
)

// shownFindings is how many of one check a person gets to see.
const shownFindings = 10

func (a *app) doctorCommand() *cobra.Command {
	var (
		patience time.Duration
		output   format
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to mend it",
		Long: `Check the operator, its rights, certificates and webhooks, the objects that are not Ready, and the runs and
holds that are stuck, and say how to mend each. It is for administrators, and stores nothing.

It exits 1 if it finds a Problem, and 4 if it may not make a check. Warnings exit 0.`,
		Example:           a.examples("doctor", "doctor --older-than 24h -o json"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return a.doctor(ctx, patience, output) }),
	}
	output.addFlag(cmd)
	cmd.Flags().DurationVar(&patience, "older-than", time.Hour, "Warn of runs, moves and the holds of pause that have lasted longer")
	return cmd
}

func (a *app) doctor(ctx context.Context, patience time.Duration, output format) error {
	if patience < 0 {
		return usagef("--older-than cannot be negative")
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	d := doctor.Doctor{Client: c, Patience: patience}
	if d.User, err = c.user(ctx); err != nil {
		return err
	}
	if d.Objects, err = c.objects(); err != nil {
		return err
	}
	findings, err := d.Examine(ctx)
	if apierrors.IsNotFound(err) {
		return errNotInstalled
	} else if err != nil {
		return err
	}
	if output != formatText {
		err = printItems(a.Out, output, findings)
	} else {
		a.printFindings(findings)
	}
	if err != nil {
		return err
	}
	var failed failures
	problems := 0
	for _, f := range findings {
		if f.State == doctor.Problem {
			problems++
		} else if f.Err != nil {
			failed = append(failed, exitError{classify(f.Err).code, fmt.Errorf("could not check the %s", f.Check)})
		}
	}
	if problems > 0 {
		failed = append(failed, fmt.Errorf("found %s", count(problems, "problem")))
	}
	return failed.orNil()
}

// printFindings draws no table, since messages and cures are long.
func (a *app) printFindings(findings []doctor.Finding) {
	seen, hidden := map[string]int{}, 0
	for _, f := range findings {
		if seen[f.Check+string(f.State)]++; seen[f.Check+string(f.State)] > shownFindings {
			hidden++
			continue
		}
		a.resultf("%-9s%-14s%s", f.State, f.Check, strings.TrimPrefix(f.Object+": "+f.Message, ": "))
		if f.Cure != "" {
			a.resultf("%23sCure: %s", "", f.Cure)
		}
	}
	if hidden > 0 {
		a.notef("For %d more like these, add -o json.", hidden)
	}
}
