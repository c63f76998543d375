package hookcmd

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/query"
)

// namedHook returns the namespace and name of what NAME, hook/NAME or localhook/NAME stands for. A plain name is a
// Hook's, unless the user can see only a LocalHook of that name.
func namedHook(ctx context.Context, c *cmdutil.Cluster, arg string) (client.ObjectKey, error) {
	kind, name, typed := strings.Cut(arg, "/")
	if !typed {
		kind, name = "", arg
	}
	hook, local := client.ObjectKey{Name: name}, client.ObjectKey{Namespace: c.Namespace, Name: name}
	switch kind = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupVersion.Group), "s"); {
	case name == "", typed && kind != "hook" && kind != "localhook":
		return hook, cmdutil.Usagef("%q must be NAME, hook/NAME or localhook/NAME", arg)
	case kind == "localhook":
		return local, nil
	case kind == "hook":
		return hook, nil
	}
	errHook, errLocal := c.Get(ctx, hook, &v1alpha1.Hook{}), c.Get(ctx, local, lookup.Stored(local, &v1alpha1.Hook{}))
	switch {
	case errHook == nil && errLocal == nil:
		return hook, cmdutil.Usagef("%s is both a Hook and a LocalHook; write hook/%[1]s or localhook/%[1]s", name)
	case errLocal == nil:
		return local, nil
	case errHook == nil, apierrors.IsForbidden(errHook):
		return hook, nil
	}
	if err := query.CheckInstalled(ctx, c); err != nil {
		return hook, err
	} else if !apierrors.IsNotFound(errHook) {
		return hook, errHook
	}
	return hook, fmt.Errorf("there is no Hook %s, and no LocalHook of that name that you can see in namespace %s", name, c.Namespace)
}
