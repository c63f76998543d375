package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/move"
	"interlock.dev/interlock/internal/profile"
)

type moveOptions struct {
	selection
	toKubeconfig, toContext string
	allowUnpaused           []string
	allowUnlisted, rollback bool
	timeout                 time.Duration
	rules                   ruleFiles
	dryRun                  dryRun
	yes                     consent
	output                  format
}

func (a *app) moveCommand() *cobra.Command {
	var o moveOptions
	cmd := &cobra.Command{
		Use:   "move (TYPE/NAME... | -f FILE) (--to-kubeconfig FILE | --to-context NAME)",
		Short: "Take live objects to another cluster",
		Long: `Take live objects to another cluster, with all that hangs from them, their status and their owners.

Nothing need be installed. Everything is checked before the first write, and the source's teardown never runs.
If the move is interrupted, the same command finishes it, from any machine.`,
		Example: a.examples("move cluster/prod --to-context home --dry-run", "move cluster/prod --to-kubeconfig home.yaml --yes",
			"move cluster/prod --to-context home --rollback"),
		ValidArgsFunction: a.completeTypes,
		RunE:              action(func(ctx context.Context, args []string) error { return a.move(ctx, o, args) }),
	}
	o.addFileFlags(cmd)
	o.rules.addFlag(cmd)
	o.dryRun.addFlag(cmd)
	o.yes.addFlag(cmd)
	o.output.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.toKubeconfig, "to-kubeconfig", "", "The target's kubeconfig, if it is not the source's")
	flags.StringVar(&o.toContext, "to-context", "", "The target's context, if it is not that kubeconfig's current one")
	flags.StringSliceVar(&o.allowUnpaused, "allow-unpaused", nil, "Kinds that cannot be frozen, and may run in both clusters")
	flags.BoolVar(&o.allowUnlisted, "allow-unlisted", false, "Go on although some kinds cannot be listed; dependants among them are deleted with their owners")
	flags.BoolVar(&o.rollback, "rollback", false, "Undo an unfinished move, unless objects may have left the source")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long each wait may last: for hooks, acknowledgements and block-move")
	completeFlag(cmd, "to-context", a.completeContexts)
	return cmd
}

func (a *app) move(ctx context.Context, o moveOptions, args []string) error {
	ask := !bool(o.yes) && !bool(o.dryRun)
	switch err := o.validate(args); {
	case err != nil:
		return err
	case o.empty(args):
		return usagef("say which objects: TYPE/NAME, or --filename")
	case o.toKubeconfig == "" && o.toContext == "":
		return usagef("say where to: --to-kubeconfig, --to-context, or both")
	case o.timeout <= 0:
		return usagef("--timeout must be positive")
	case ask && a.canConfirm() != nil:
		return a.canConfirm()
	}
	m, err := a.newMover(ctx, o, args)
	if err != nil {
		return err
	}
	if o.rollback {
		return a.rollBack(ctx, m, o, ask)
	}
	plan, err := m.Plan(ctx)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		a.warnf("%s", warning)
	}
	refused := len(plan.Problems()) > 0
	if refused || bool(o.dryRun) {
		if err := printMove(a.Out, o.output, plan, nil); err != nil {
			return err
		}
	} else if ask && !plan.Finished {
		_ = printMove(a.ErrOut, formatText, plan, nil) // standard output is for the result
	}
	switch {
	case refused:
		return a.moveFailed(move.Refusal(plan.Problems()), plan.Resumes)
	case plan.Finished:
		a.notef("The source has none of these, and the target has them all: there is nothing to move.")
	case plan.Resumes != "":
		a.notef("An earlier try stopped in phase %s, and this one goes on from there%s.", plan.Resumes, o.dryRun.suffix())
	}
	if o.dryRun {
		a.notef("%s%s.", countActions(plan), o.dryRun.suffix())
		return nil
	}
	if ask && !plan.Finished {
		if err := a.confirm(ctx, fmt.Sprintf("%s, from %s to %s?", countActions(plan), m.Source.Host, m.Target.Host)); err != nil {
			return err
		}
	}
	if err := m.Run(ctx, plan); err != nil {
		return a.moveFailed(err, "")
	}
	verdicts, err := m.Verdicts(ctx, plan)
	if err != nil {
		return fmt.Errorf("the move is done, but its objects cannot be judged: %w", err)
	}
	a.notef("Done. The target's controllers are taking over: `%s wait`, run there, says when they have.", a.name)
	return printMove(a.Out, o.output, plan, verdicts)
}

func (a *app) rollBack(ctx context.Context, m *move.Mover, o moveOptions, ask bool) error {
	plan, err := m.PlanRollback(ctx)
	if err != nil {
		return err
	}
	if plan.Finished {
		a.notef("No move of these objects is under way, so there is nothing to roll back.")
	} else if ask {
		err = a.confirm(ctx, fmt.Sprintf("Remove the copies of %s from %s, and let %s go on?", count(len(plan.Entries), "object"), m.Target.Host, m.Source.Host))
	}
	if err == nil && !o.dryRun {
		err = m.Rollback(ctx, plan)
	}
	if err != nil {
		return a.moveFailed(err, "")
	}
	if !plan.Finished {
		a.notef("Rolled back the move of %s%s.", count(len(plan.Entries), "object"), o.dryRun.suffix())
	}
	if o.output == formatText {
		return nil
	}
	return printMove(a.Out, o.output, plan, nil)
}

// moveFailed says where the move stands, which is in phase unless err knows better, and gives each problem a line.
func (a *app) moveFailed(err error, phase move.Phase) error {
	if unfinished, ok := errors.AsType[move.Unfinished](err); ok {
		phase = unfinished.Phase
	}
	switch phase {
	case move.Copying:
		a.notef("The move is unfinished: the source is whole, and may be held. Repeat the command to finish, or add --rollback to undo it.")
	case move.Removing, move.Releasing:
		a.notef("The move is unfinished, and can no longer be rolled back. Repeat the command to finish.")
	case move.RollingBack:
		a.notef("The rollback is unfinished. Repeat the command to finish.")
	}
	refusal, _ := errors.AsType[move.Refusal](err)
	var failed failures
	for _, problem := range refusal {
		failed = append(failed, errors.New(problem))
	}
	if len(failed) == 0 {
		return err
	}
	return failed
}

func (a *app) newMover(ctx context.Context, o moveOptions, args []string) (m *move.Mover, err error) {
	rules, err := a.readRules(ctx, o.rules, o.selection)
	if err != nil {
		return nil, err
	}
	var speaking sync.Mutex
	m = &move.Mover{AllowUnlisted: o.allowUnlisted, Timeout: o.timeout, Progress: func(line string) {
		speaking.Lock()
		defer speaking.Unlock()
		a.notef("%s", line)
	}}
	// Of the connection flags, only the kubeconfig and the request timeout are the target's too.
	there := &app{IOStreams: a.IOStreams, name: a.name, connection: genericclioptions.NewConfigFlags(true)}
	there.connection.Context, there.connection.KubeConfig, there.connection.Timeout = &o.toContext, a.connection.KubeConfig, a.connection.Timeout
	if o.toKubeconfig != "" {
		there.connection.KubeConfig = &o.toKubeconfig
	}
	target, err := there.connect(ctx)
	if err == nil {
		m.Target, err = target.side()
	}
	if err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	source, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if m.Roots, err = a.roots(source, o.selection, args); err != nil {
		return nil, err
	}
	if m.User, err = source.user(ctx); err != nil {
		return nil, err
	}
	if m.Source, err = source.side(); err != nil {
		return nil, err
	}
	if len(o.allowUnpaused) > 0 {
		resources, err := a.resourcesOf(ctx, m.Source.Objects, o.allowUnpaused)
		if err != nil {
			return nil, fmt.Errorf("--allow-unpaused: %w", err)
		}
		for _, r := range resources {
			m.AllowUnpaused = append(m.AllowUnpaused, r.GroupKind())
		}
	}
	inCluster, err := a.clusterProfiles(ctx, m.Source.Objects)
	m.Profiles = profile.NewSet(rules, inCluster)
	return m, err
}

// side shows no warnings: they are about objects that the user has not just written, and the plan tells of the hooks.
func (c *cluster) side() (s move.Side, err error) {
	config := rest.CopyConfig(c.config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if s.Client, err = client.New(config, client.Options{Scheme: c.Scheme(), FieldOwner: "interlock-cli"}); err != nil {
		return s, usagef("using the kubeconfig: %w", err)
	}
	s.Host = c.host
	s.Objects, err = c.objects()
	return s, err
}
