package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/install"
)

// subjects reads the arguments of a command about runs. It takes a bare word for a run's name, unless the first is a type.
func (a *app) subjects(ctx context.Context, c *cluster, s selection, args []string) ([]query.Subject, error) {
	if s.selector == "" && len(args) > 0 {
		switch typed := a.isType(args[0]); {
		case typed && len(args) == 1:
			return nil, usagef("%s is a type: name an object, as in %[1]s/NAME, or select some with -l", args[0])
		case !typed:
			args = slices.Clone(args)
			for i, arg := range args {
				if !strings.Contains(arg, "/") {
					args[i] = "hookruns." + v1alpha1.GroupVersion.Group + "/" + arg
				}
			}
		}
	}
	infos, err := a.resolve(c, s, args)
	if err != nil {
		// That Interlock is not installed, or that its runs may not be read, explains more.
		return nil, cmp.Or(explainListOfRuns(c.List(ctx, &v1alpha1.HookRunList{}, client.Limit(1))), err)
	}
	subjects := make([]query.Subject, len(infos))
	for i, info := range infos {
		subjects[i] = query.Subject{GroupKind: info.Mapping.GroupVersionKind.GroupKind(), Namespace: info.Namespace, Name: info.Name}
	}
	return subjects, nil
}

func (a *app) isType(word string) bool {
	mapper, err := a.connection.ToRESTMapper()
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

func (a *app) errNoSuchRun(name string) error {
	return fmt.Errorf("no run is named %q; see `%s runs -A --all`, or name the held object as TYPE/NAME", name, a.name)
}

// runs returns the runs of subjects, or all if there are none, oldest first. The operator caps their number.
func (c *cluster) runs(ctx context.Context, subjects ...query.Subject) ([]v1alpha1.HookRun, error) {
	runs, err := query.List(ctx, c, subjects...)
	return runs, explainListOfRuns(err)
}

func explainListOfRuns(err error) error {
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return errNotInstalled
	case apierrors.IsForbidden(err):
		return withUserRoleHint(err)
	case err != nil:
		return fmt.Errorf("listing runs: %w", err)
	}
	return nil
}

func withUserRoleHint(forbidden error) error {
	return fmt.Errorf("%w; ask for a ClusterRoleBinding to the ClusterRole interlock-user", forbidden)
}

// warnIfDisarmed is silent if it cannot tell: most users may not read CRDs.
func (a *app) warnIfDisarmed(ctx context.Context, c *cluster) {
	if installation, err := install.ReadInstallation(ctx, c); err == nil && installation.Disarmed != "" {
		a.warnf("Interlock was disarmed %s, and holds nothing until `%s rearm`.", installation.Disarmed, a.name)
	}
}
