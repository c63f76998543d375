// Package movecmd has the command move.
package movecmd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/move"
	"interlock.dev/interlock/internal/text"
)

type moveOptions struct {
	cmdutil.Selection
	toKubeconfig, toContext string
	allowUnpaused           []string
	allowUnlisted, rollback bool
	all                     bool
	timeout                 time.Duration
	rules                   cmdutil.RuleFiles
	dryRun                  cmdutil.DryRun
	yes                     cmdutil.Consent
	output                  cmdutil.Format
}

func Move(a *cmdutil.App) *cobra.Command {
	var o moveOptions
	cmd := &cobra.Command{
		Use:   "move (TYPE/NAME... | -f FILE | --all) (--to-kubeconfig FILE | --to-context NAME)",
		Short: "Take live objects to another cluster",
		Long: `Take live objects to another cluster, with all that hangs from them, their status and their owners.

Nothing need be installed. Everything is checked before the first write, and the source's teardown never runs.
If the move is interrupted, the same command finishes it, from any machine.`,
		Example: a.Examples("move cluster/prod --to-context home --dry-run", "move cluster/prod --to-kubeconfig home.yaml --yes",
			"move -n fleet --all --to-context home", "move cluster/prod --to-context home --rollback"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runMove(ctx, a, o, args) }),
	}
	o.AddFileFlags(cmd)
	o.rules.AddFlag(cmd)
	o.dryRun.AddFlag(cmd)
	o.yes.AddFlag(cmd)
	o.output.AddFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.all, "all", false, "Take the namespace's Cluster API Clusters, and all else that clusterctl move would")
	flags.StringVar(&o.toKubeconfig, "to-kubeconfig", "", "The target's kubeconfig, if it is not the source's")
	flags.StringVar(&o.toContext, "to-context", "", "The target's context, if it is not that kubeconfig's current one")
	flags.StringSliceVar(&o.allowUnpaused, "allow-unpaused", nil, "Kinds that cannot be frozen, and may run in both clusters")
	flags.BoolVar(&o.allowUnlisted, "allow-unlisted", false, "Go on although some kinds cannot be listed; dependants among them are deleted with their owners")
	flags.BoolVar(&o.rollback, "rollback", false, "Undo an unfinished move, unless objects may have left the source")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long each wait may last: for hooks, acknowledgements and block-move")
	cmdutil.CompleteFlag(cmd, "to-context", a.CompleteContexts)
	return cmd
}

func runMove(ctx context.Context, a *cmdutil.App, o moveOptions, args []string) error {
	ask := !bool(o.yes) && !bool(o.dryRun)
	switch err := o.Validate(args); {
	case err != nil:
		return err
	case o.all && !o.Empty(args):
		return cmdutil.Usagef("--all takes what clusterctl would take from the namespace; give it no TYPE, name or --filename")
	case !o.all && o.Empty(args):
		return cmdutil.Usagef("say which objects: TYPE/NAME, --filename, or --all")
	case o.toKubeconfig == "" && o.toContext == "":
		return cmdutil.Usagef("say where to: --to-kubeconfig, --to-context, or both")
	case o.timeout <= 0:
		return cmdutil.Usagef("--timeout must be positive")
	case ask && a.CanConfirm() != nil:
		return a.CanConfirm()
	}
	m, err := newMover(ctx, a, o, args)
	if err != nil {
		return err
	}
	if o.rollback {
		return rollBack(ctx, a, m, o, ask)
	}
	plan, err := m.Plan(ctx)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		a.Warnf("%s", warning)
	}
	refused := len(plan.Problems()) > 0
	if refused || bool(o.dryRun) {
		if err := printMove(a.Out, o.output, plan, nil); err != nil {
			return err
		}
	} else if ask && !plan.Finished {
		_ = printMove(a.ErrOut, cmdutil.FormatText, plan, nil) // standard output is for the result
	}
	switch {
	case refused:
		return moveFailed(a, move.Refusal(plan.Problems()), plan.Resumes)
	case plan.Finished && o.all:
		a.Notef("Namespace %s has no Cluster, and nothing else that the target lacks: there is nothing to move.", m.Roots[0].Namespace)
	case plan.Finished:
		a.Notef("The source has none of these, and the target has them all: there is nothing to move.")
	case plan.Resumes != "":
		a.Notef("An earlier try stopped in phase %s, and this one goes on from there%s.", plan.Resumes, o.dryRun.Suffix())
	}
	if o.dryRun {
		a.Notef("%s%s.", countActions(plan), o.dryRun.Suffix())
		return nil
	}
	if ask && !plan.Finished {
		if err := a.Confirm(ctx, fmt.Sprintf("%s, from %s to %s?", countActions(plan), m.Source.Host, m.Target.Host)); err != nil {
			return err
		}
	}
	if err := m.Run(ctx, plan); err != nil {
		return moveFailed(a, err, "")
	}
	verdicts, err := m.Verdicts(ctx, plan)
	if err != nil {
		return fmt.Errorf("the move is done, but its objects cannot be judged: %w", err)
	}
	a.Notef("Done. The target's controllers are taking over: `%s wait`, run there, says when they have.", a.Name)
	return printMove(a.Out, o.output, plan, verdicts)
}

func rollBack(ctx context.Context, a *cmdutil.App, m *move.Mover, o moveOptions, ask bool) error {
	plan, err := m.PlanRollback(ctx)
	if err != nil {
		return err
	}
	if plan.Finished {
		a.Notef("No move of these objects is under way, so there is nothing to roll back.")
	} else if ask {
		err = a.Confirm(ctx, fmt.Sprintf("Remove the copies of %s from %s, and let %s go on?", text.Count(len(plan.Entries), "object"), m.Target.Host, m.Source.Host))
	}
	if err == nil && !o.dryRun {
		err = m.Rollback(ctx, plan)
	}
	if err != nil {
		return moveFailed(a, err, "")
	}
	if !plan.Finished {
		a.Notef("Rolled back the move of %s%s.", text.Count(len(plan.Entries), "object"), o.dryRun.Suffix())
	}
	if o.output == cmdutil.FormatText {
		return nil
	}
	return printMove(a.Out, o.output, plan, nil)
}

// moveFailed says how to go on, and gives each problem a line. A phase in err overrides the argument.
func moveFailed(a *cmdutil.App, err error, phase move.Phase) error {
	if unfinished, ok := errors.AsType[move.Unfinished](err); ok {
		phase = unfinished.Phase
	}
	switch phase {
	case move.Copying:
		a.Notef("The move is unfinished: the source is whole, and may be held. Repeat the command to finish, or add --rollback to undo it.")
	case move.Removing, move.Releasing:
		a.Notef("The move is unfinished, and can no longer be rolled back. Repeat the command to finish.")
	case move.RollingBack:
		a.Notef("The rollback is unfinished. Repeat the command to finish.")
	}
	refusal, _ := errors.AsType[move.Refusal](err)
	var failed cmdutil.Failures
	for _, problem := range refusal {
		failed = append(failed, errors.New(problem))
	}
	if len(failed) == 0 {
		return err
	}
	return failed
}

func newMover(ctx context.Context, a *cmdutil.App, o moveOptions, args []string) (*move.Mover, error) {
	rules, err := a.ReadRules(ctx, o.rules, o.Selection)
	if err != nil {
		return nil, err
	}
	_, target, err := connect(ctx, a.ForOtherCluster(o.toKubeconfig, o.toContext))
	if err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	c, source, err := connect(ctx, a)
	if err != nil {
		return nil, err
	}
	// The clusters may be far away, so their kinds are discovered meanwhile. A failure comes up again where a kind is needed.
	for _, side := range []move.Side{source, target} {
		go func() { _, _, _ = side.Objects.All(ctx) }()
	}
	roots := []kube.ID{move.AllOf(c.Namespace)}
	if !o.all {
		if roots, err = a.Roots(c, o.Selection, args); err != nil {
			return nil, err
		}
	}
	user, err := c.User(ctx)
	if err != nil {
		return nil, err
	}
	var printing sync.Mutex
	m := &move.Mover{Source: source, Target: target, Roots: roots, User: user, AllowUnlisted: o.allowUnlisted, Timeout: o.timeout, Progress: func(line string) {
		printing.Lock()
		defer printing.Unlock()
		a.Notef("%s", line)
	}}
	if len(o.allowUnpaused) > 0 {
		resources, err := a.ResourcesOf(ctx, c, o.allowUnpaused)
		if err != nil {
			return nil, fmt.Errorf("--allow-unpaused: %w", err)
		}
		for _, r := range resources {
			m.AllowUnpaused = append(m.AllowUnpaused, r.GroupKind())
		}
	}
	m.Profiles, err = a.Profiles(ctx, c, rules)
	return m, err
}

// connect returns a Side that hides the API server's warnings. The user did not write these objects, and the plan already names the Hooks.
func connect(ctx context.Context, a *cmdutil.App) (*cmdutil.Cluster, move.Side, error) {
	c, err := a.Connect(ctx)
	if err != nil {
		return nil, move.Side{}, err
	}
	config := rest.CopyConfig(c.Config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	quiet, err := client.New(config, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper(), FieldOwner: cmdutil.FieldOwner})
	return c, move.Side{Client: quiet, Objects: c.Objects, Host: config.Host}, err
}
