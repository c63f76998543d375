package hookcmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/lookup"
)

func Notify(a *cmdutil.App) *cobra.Command {
	var test bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "notify --test HOOK",
		Short: "Send a sample to each notification target of a hook",
		Long: `Have the operator send a sample to each target of a Hook or LocalHook, and say whether it arrived.

The sample takes the same way as a real notification. You need the verb patch on the Hook, and no right to its Secrets.`,
		Example:           a.Examples("notify --test prod-changes", "notify --test localhook/sign-off -n shop"),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.CompleteNames(v1alpha1.GroupVersion.WithKind("HookList")),
		RunE: cmdutil.Action(func(ctx context.Context, args []string) error {
			if !test {
				return cmdutil.Usagef("pass --test to send a sample")
			}
			return runNotifyTest(ctx, a, args[0], timeout)
		}),
	}
	cmd.Flags().BoolVar(&test, "test", false, "Send a sample (required)")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "How long to wait for the result")
	return cmd
}

func runNotifyTest(ctx context.Context, a *cmdutil.App, arg string, timeout time.Duration) error {
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	key, err := namedHook(ctx, c, arg)
	if err != nil {
		return err
	}
	hook, id := &v1alpha1.Hook{}, rand.String(16)
	if err := c.Get(ctx, key, lookup.Stored(key, hook)); err != nil {
		return err
	} else if len(hook.Spec.Notify) == 0 {
		return fmt.Errorf("hook %s has no targets; add some to its spec.notify", key.Name)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.NotifyTestAnnotation, id)
	if err := c.Patch(ctx, lookup.Stored(key, hook), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		hook = &v1alpha1.Hook{}
		err := c.Get(ctx, key, lookup.Stored(key, hook))
		return err == nil && hook.Status.NotifyTest != nil && hook.Status.NotifyTest.ID == id, err
	})
	if wait.Interrupted(err) {
		return cmdutil.WithCode(cmdutil.ExitTimeout, fmt.Errorf("the operator has not answered within %s; see `%s doctor`", timeout, a.Name))
	} else if err != nil {
		return err
	}
	var failed cmdutil.Failures
	for _, target := range v1alpha1.TargetNames(hook.Spec.Notify) {
		if why := hook.Status.NotifyTest.Failures[target]; why != "" {
			failed = append(failed, fmt.Errorf("target %s: %s", target, why))
		} else {
			a.Resultf("sent a sample to target %s", target)
		}
	}
	return failed.OrNil()
}
