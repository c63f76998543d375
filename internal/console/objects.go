package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/wait"
)

// workloads are listed if the user names no object.
const workloads = "deployments,statefulsets,daemonsets"

// objectsView is one object with its tree, or a list of objects.
type objectsView struct {
	namespace string
	items     []wait.Item
	// isTree is set if one object was named.
	isTree bool
	pager  pager
	// pauses has the claims on each object, and roots are what those were taken for.
	pauses map[kube.ID][]pauseClaim
	roots  []claim.Claim
	// events has the latest warning about each object that is not ready.
	events   map[kube.ID]string
	mayPause bool
	notes    []string

	profiles *profile.Set
}

type pauseClaim struct {
	claim.Claim
	// undone says who has turned the switch off again, if anyone has.
	undone string
}

func showObjects(w http.ResponseWriter, r *http.Request, u *user) error {
	v, err := readObjects(r, u)
	if err == nil {
		err = v.addPauses(r.Context(), u)
	}
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, objectsPage(v, nil))
}

func readObjects(r *http.Request, u *user) (*objectsView, error) {
	ctx := r.Context()
	namespaces, err := namespacesOf(r)
	if err != nil {
		return nil, err
	}
	v := &objectsView{namespace: cmp.Or(namespaces[0], u.namespace, metav1.NamespaceDefault), events: map[kube.ID]string{}}
	targets, err := wait.ParseTargets(strings.Fields(cmp.Or(strings.TrimSpace(r.URL.Query().Get("object")), workloads)), v.namespace)
	if err != nil {
		return nil, badInput(err)
	}
	v.profiles, err = profile.Load(ctx, u.Objects, nil, func(warning string) { v.notes = append(v.notes, warning) })
	if err != nil {
		return nil, err
	}
	waiter := wait.Waiter{
		Client: u.Objects, Profiles: v.profiles, Selection: wait.Selection{Targets: targets},
		Notify: func(line string) { v.notes = append(v.notes, strings.TrimPrefix(line, "Warning: ")) },
	}
	named := len(targets) == 1 && waiter.Selection.Named()
	report, err := waiter.Status(ctx, wait.Detail{Children: named})
	if apierrors.IsForbidden(err) {
		p := problemOf(err)
		p.cure = "Name a namespace in which you have the role `view` or `edit`, or ask an administrator for one."
		return nil, p
	} else if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	v.items, v.pager = paginate(r, report.Items)
	v.isTree = named && len(v.items) == 1

	unready := slices.DeleteFunc(flatten(v.items), func(item wait.Item) bool { return item.State == readiness.Ready })
	waiter.AddEvents(ctx, unready)
	for _, item := range unready {
		v.events[item.ID()] = item.Event
	}
	return v, nil
}

func flatten(items []wait.Item) (all []wait.Item) {
	for _, item := range items {
		all = append(append(all, item), flatten(item.Children)...)
	}
	return all
}

// addPauses finds who has paused what.
func (v *objectsView) addPauses(ctx context.Context, u *user) error {
	search := pause.Search{Namespace: v.namespace}
	if v.isTree { // which may reach into other namespaces
		namespaces := []string{v.namespace}
		for _, item := range flatten(v.items) {
			if item.Namespace != "" && !slices.Contains(namespaces, item.Namespace) {
				namespaces = append(namespaces, item.Namespace)
			}
		}
		search = pause.Search{Fallback: func() []string { return namespaces }}
	}
	claimed, gaps, err := pause.Client{Objects: u.Objects}.FindClaimed(ctx, search)
	if err != nil {
		return err
	}
	// A tree says itself which kinds are forbidden.
	if gaps = slices.DeleteFunc(gaps, func(gap graph.Gap) bool { return apierrors.IsForbidden(gap.Cause) }); len(gaps) > 0 {
		v.notes = append(v.notes, "pauses may be missing: "+graph.Summarize(gaps))
	}
	v.pauses = map[kube.ID][]pauseClaim{}
	for _, object := range claimed {
		id := kube.IDOf(object)
		record, err := claim.Read(object)
		if err != nil {
			v.notes = append(v.notes, id.String()+": "+err.Error())
		}
		for sw, c := range record.Claims(claim.Any) {
			shown := pauseClaim{Claim: c}
			if override := sw.Override(object); override != nil && !sw.On(object.Object) {
				shown.undone = override.String()
			}
			v.pauses[id] = append(v.pauses[id], shown)
			concerns := !v.isTree || c.Root == v.items[0].ID() || id == v.items[0].ID()
			if concerns && !slices.ContainsFunc(v.roots, c.Same) {
				v.roots = append(v.roots, c)
			}
		}
	}
	if !v.isTree {
		return nil
	}
	root := v.items[0].ID()
	resource, err := u.Objects.Resolve(ctx, root.GroupKind())
	if err == nil {
		v.mayPause, err = u.may(ctx, authorizationv1.ResourceAttributes{
			Verb: "patch", Group: root.Group, Resource: resource.Resource, Namespace: root.Namespace, Name: root.Name,
		})
	}
	return err
}
