package hookcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/text"
)

type waiveOptions struct {
	spec   v1alpha1.WaiverSpec
	dryRun cmdutil.DryRun
	output cmdutil.Format
}

func Waive(a *cmdutil.App) *cobra.Command {
	var o waiveOptions
	cmd := &cobra.Command{
		Use:   "waive HOOK --for DURATION --reason TEXT",
		Short: "Let a namespace's requests pass one hook for a while",
		Long: `Make a Waiver, which passes one Hook or LocalHook in one namespace until it expires or is deleted.

It is announced to the Hook's targets, and it and each use are kept in the history.
On an approval it passes none of your own requests, unless the Hook sets approval.allowSelf.
On the Hook, in that namespace, you need the verb bypass.`,
		Example:           a.Examples(`waive freeze -n shop --for 1h --reason "incident 4711"`, `waive localhook/sign-off --for 30m --to bob --reason "on call alone"`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.CompleteNames(v1alpha1.GroupVersion.WithKind("HookList")),
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runWaive(ctx, a, o, args[0]) }),
	}
	cmd.Flags().DurationVar(&o.spec.Duration.Duration, "for", 0, "How long it lasts, at most 24h (required)")
	cmd.Flags().StringVar(&o.spec.Reason, "reason", "", "Why (required)")
	cmd.Flags().StringVar(&o.spec.To, "to", "", "The one user whose requests pass, if not everyone's")
	o.dryRun.AddFlag(cmd)
	o.output.AddFlag(cmd)
	return cmd
}

func runWaive(ctx context.Context, a *cmdutil.App, o waiveOptions, arg string) error {
	if d := o.spec.Duration.Duration; d < time.Second || d > v1alpha1.MaxWaiver {
		return cmdutil.Usagef("--for must say how long the Waiver lasts, from 1s to 24h")
	} else if strings.TrimSpace(o.spec.Reason) == "" {
		return cmdutil.Usagef("--reason must say why; it is announced and recorded")
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	hook, err := namedHook(ctx, c, arg)
	if err != nil {
		return err
	}
	w := &v1alpha1.Waiver{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: hook.Name + "-"}, Spec: o.spec}
	w.Spec.Hook, w.Spec.Local = hook.Name, hook.Namespace != ""
	if err := o.dryRun.Client(c).Create(ctx, w); apierrors.IsForbidden(err) {
		if _, why, byOperator := strings.Cut(err.Error(), " denied the request: "); byOperator && strings.Contains(why, " needs the verb ") {
			return cmdutil.WithCode(cmdutil.ExitCluster, errors.New(why))
		} else if byOperator {
			return errors.New(why)
		}
		return fmt.Errorf("%w; ask for the role interlock-waiver in namespace %s", err, c.Namespace)
	} else if err != nil {
		return err
	}
	if w.Status.Signature == "" {
		return fmt.Errorf("the operator has not signed Waiver %s, so it passes nothing; see `%s doctor`", w.Name, a.Name)
	}
	if o.output != cmdutil.FormatText {
		w.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Waiver"))
		w.ManagedFields = nil
		return cmdutil.PrintDocument(a.Out, o.output, w)
	}
	a.Resultf("waived hook %s in namespace %s for %s until %s%s", hook.Name, w.Namespace, cmp.Or(w.Spec.To, "everyone"), text.Timestamp(w.Status.ExpiresAt.Time), o.dryRun.Suffix())
	if !o.dryRun {
		a.Notef("To end it sooner: `kubectl delete waiver %s -n %s`.", w.Name, w.Namespace)
	}
	return nil
}
