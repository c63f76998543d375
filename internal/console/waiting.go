package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	"golang.org/x/sync/errgroup"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// maxChips is how many namespaces are offered as filters. The others can be typed.
const maxChips = 12

// waiting is the runs that hold something.
type waiting struct {
	// mine and others are those of one page.
	mine, others []*v1alpha1.HookRun
	needMe       int
	pager        pager
	// namespaces are those with the most runs.
	namespaces []string
	counts     map[string]int
	disarmed   string
}

func showWaiting(w http.ResponseWriter, r *http.Request, u *user) error {
	list, err := runsInNamespaces(r, u)
	if err != nil {
		return err
	}
	disarmed := u.disarmed(r.Context())
	parts := func() (templ.Component, error) {
		v, err := waitingOf(r, u, list)
		v.disarmed = disarmed
		return waitingList(v), err
	}
	if wantsEvents(r) {
		return follow(w, r, u, list, parts)
	}
	content, err := parts()
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, waitingPage(content))
}

// waitingOf drops from list the runs that hold nothing. One that is reopened comes back by its watch.
func waitingOf(r *http.Request, u *user, list runList) (waiting, error) {
	now := time.Now()
	maps.DeleteFunc(list.runs, func(_ string, run *v1alpha1.HookRun) bool { return !hookrun.Holding(run, now) })
	runs := slices.SortedFunc(maps.Values(list.runs), func(a, b *v1alpha1.HookRun) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	needed := make([]bool, len(runs))
	group, ctx := errgroup.WithContext(r.Context())
	group.SetLimit(16)
	for i := range runs {
		runs[i] = describe.WithStatus(runs[i], now)
		group.Go(func() (err error) {
			needed[i], err = needs(ctx, runs[i], u)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return waiting{}, err
	}

	v := waiting{counts: map[string]int{}}
	var mine, others []*v1alpha1.HookRun
	for i, run := range runs {
		if needed[i] {
			mine = append(mine, run)
		} else {
			others = append(others, run)
		}
		if namespace := run.Spec.Object.Namespace; namespace != "" {
			v.counts[namespace]++
		}
	}
	runs, v.pager = paginate(r, append(mine, others...))
	v.needMe = len(mine)
	split := min(max(v.needMe-(v.pager.number-1)*pageSize, 0), len(runs))
	v.mine, v.others = runs[:split], runs[split:]
	v.namespaces = slices.SortedFunc(maps.Keys(v.counts), func(a, b string) int { return cmp.Or(v.counts[b]-v.counts[a], strings.Compare(a, b)) })
	v.namespaces = v.namespaces[:min(len(v.namespaces), maxChips)]
	return v, nil
}

// needs reports whether run waits for an approval that u could give, or is stuck on a refusal that u could lift.
func needs(ctx context.Context, run *v1alpha1.HookRun, u *user) (bool, error) {
	for _, hook := range run.Spec.Hooks {
		state := hookrun.StateOf(run, hook.Name)
		stuck := state.Refuses() && hookrun.Lasting(run)
		if !stuck && (state != hookrun.Waiting || !hookrun.IsApproval(hook)) {
			continue
		}
		c, err := choiceOf(ctx, run, hook, u.name, u.mayLately)
		if err != nil || slices.Contains(c.actions, v1alpha1.ActionApprove) || stuck && len(c.actions) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
