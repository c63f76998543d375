package hookcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/install"
)

// parseSubjects reads the arguments of a command about runs. A word without a slash is a run's name, unless the first argument is a type.
func parseSubjects(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, s cmdutil.Selection, args []string) ([]query.Subject, error) {
	if releases := helmReleases(a, c, args); releases != nil && s.Selector == "" && len(s.Files) == 0 {
		return releases, nil
	}
	if s.Selector == "" && len(args) > 0 {
		switch typed := isType(a, args[0]); {
		case typed && len(args) == 1:
			return nil, cmdutil.Usagef("%s is a type: name an object, as in %[1]s/NAME, or select some with -l", args[0])
		case !typed:
			args = slices.Clone(args)
			for i, arg := range args {
				if !strings.Contains(arg, "/") {
					args[i] = "hookruns." + v1alpha1.GroupVersion.Group + "/" + arg
				}
			}
		}
	}
	infos, err := a.Resolve(c, s, args)
	if err != nil {
		// If Interlock is not installed, that is the more useful error.
		return nil, cmp.Or(query.CheckInstalled(ctx, c), err)
	}
	subjects := make([]query.Subject, len(infos))
	for i, info := range infos {
		subjects[i] = query.Subject{ID: cmdutil.IDOf(info)}
	}
	return subjects, nil
}

// helmReleases reads arguments that are all release/NAME, unless the cluster has a type of that name.
func helmReleases(a *cmdutil.App, c *cmdutil.Cluster, args []string) (subjects []query.Subject) {
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, "/")
		if name == "" || !strings.EqualFold(kind, "release.helm.sh") && (!strings.EqualFold(kind, "release") || isType(a, kind)) {
			return nil
		}
		subjects = append(subjects, query.SubjectOf(&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Object: hookrun.HelmRelease(c.Namespace, name)}}))
	}
	return subjects
}

func isType(a *cmdutil.App, word string) bool {
	mapper, err := a.Connection.ToRESTMapper()
	if err != nil || strings.Contains(word, "/") {
		return false
	}
	known := func(resource schema.GroupVersionResource) bool {
		kinds, _ := mapper.KindsFor(resource)
		return len(kinds) > 0
	}
	versioned, plain := schema.ParseResourceArg(strings.ToLower(word))
	return known(plain.WithVersion("")) || versioned != nil && known(*versioned)
}

// warnIfDisarmed is silent if it cannot tell: most users may not read CRDs.
func warnIfDisarmed(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster) {
	if installation, err := install.ReadInstallation(ctx, c); err == nil && installation.Disarmed != "" {
		a.Warnf("Interlock was disarmed %s, and holds nothing until `%s rearm`.", installation.Disarmed, a.Name)
	}
}

// withHint adds to an error of package query the command or flag that helps.
func withHint(a *cmdutil.App, err error) error {
	switch {
	case errors.Is(err, query.ErrAmbiguous):
		return cmdutil.Usagef("%w; name one with --hook", err)
	case errors.As(err, &query.NoSuchRunError{}):
		return fmt.Errorf("%w; see `%s runs -A --all`, or name the held object as TYPE/NAME", err, a.Name)
	case errors.As(err, &query.NotHeldError{}):
		return fmt.Errorf("%w; see `%s runs -A`", err, a.Name)
	}
	return err
}
