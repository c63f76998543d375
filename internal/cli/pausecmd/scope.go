package pausecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/text"
)

var scopes = []string{string(v1alpha1.ScopeTree), string(v1alpha1.ScopeSelf), string(v1alpha1.ScopeDescendants)}

// scopeFlag is --scope, which has the values of a Pause's spec.scope.
type scopeFlag struct{ v1alpha1.PauseScope }

func (s *scopeFlag) AddFlag(cmd *cobra.Command) {
	s.PauseScope = v1alpha1.ScopeTree
	cmd.Flags().Var(s, "scope", "Tree is the object and its descendants, Self the object alone, and Descendants all but the object")
	cmdutil.CompleteFlag(cmd, "scope", cobra.FixedCompletions(scopes, cobra.ShellCompDirectiveNoFileComp))
}

func (s *scopeFlag) Type() string   { return "scope" }
func (s *scopeFlag) String() string { return string(s.PauseScope) }

func (s *scopeFlag) Set(value string) error {
	i := slices.IndexFunc(scopes, func(scope string) bool { return strings.EqualFold(scope, value) })
	if i < 0 {
		return errors.New("must be Tree, Self or Descendants")
	}
	s.PauseScope = v1alpha1.PauseScope(scopes[i])
	return nil
}

// adviseOnHotfix names the descendants that are paused too. In an incident people pause a GitOps object so that it
// does not undo their fix, and do not expect that the Deployment under it will not roll the fix out.
func adviseOnHotfix(ctx context.Context, a *cmdutil.App, client pause.Client, o pauseOptions, roots []*unstructured.Unstructured, items []*pause.Item, advice string) {
	switch o.scope.PauseScope {
	case v1alpha1.ScopeTree:
		blocked := someOf(items, func(i *pause.Item) bool { return i.Depth > 0 && i.BlocksChanges() })
		if blocked == "" || !slices.ContainsFunc(items, func(i *pause.Item) bool { return i.Depth == 0 && i.Paused() }) {
			return
		}
		a.Warnf("a hotfix to %s will not roll out during this pause. --scope Self pauses only what you name.", blocked)
		if !o.dryRun {
			a.Notef("%s", advice)
		}
	case v1alpha1.ScopeSelf:
		// roots are as they were before this command. Searching all kinds is slow, so do it only if they were paused already.
		if !slices.ContainsFunc(roots, func(root *unstructured.Unstructured) bool {
			return pause.HasClaim(root, claim.Claim{Holder: o.holder, Root: kube.IDOf(root)}.Same)
		}) {
			return
		}
		below, err := client.PausedBelow(ctx, o.holder, roots)
		if err != nil {
			a.Warnf("an earlier pause may have paused descendants: %v", err)
		} else if len(below) > 0 {
			a.Warnf("an earlier pause keeps %s paused.", someOf(below, func(*pause.Item) bool { return true }))
			a.Notef("%s", advice)
		}
	case v1alpha1.ScopeDescendants: // they were asked for by name
	}
}

func resumeDescendantsAdvice(a *cmdutil.App, o pauseOptions, roots []kube.ID, hasRules bool) string {
	if len(roots) > 1 || hasRules {
		return fmt.Sprintf("To resume only the descendants, run `%s resume --scope Descendants` with the same objects, holder and rules.", a.Name)
	}
	root := roots[0]
	command := a.Name + " resume " + text.ShellWord(root.Ref())
	if root.Namespace != "" {
		command += " -n " + root.Namespace
	}
	if o.holder != claim.DefaultHolder {
		command += " --holder " + text.ShellWord(o.holder)
	}
	return fmt.Sprintf("To keep only %s paused, run: %s --scope Descendants", root, command)
}
