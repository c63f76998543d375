package hookcmd

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

// watchRuns prints changes until ctx ends. It follows a run that it has shown to its end, whatever the filter.
func watchRuns(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, source query.Source, filter query.Filter, printer *runPrinter, listed []v1alpha1.HookRun) error {
	shown := map[string]*v1alpha1.HookRun{}
	for _, run := range listed {
		shown[run.Name] = &run
	}
	// An informer lists again after an expired watch or an outage, and so misses no run's latest state.
	_, _, watcher, _ := watchtools.NewIndexerInformerWatcher(runSource(a, c, source), nil)
	defer watcher.Stop()
	for {
		var event watch.Event
		select {
		case <-ctx.Done():
			return nil
		case event = <-watcher.ResultChan():
		}
		run, now := query.AsHookRun(event.Object), time.Now()
		before := shown[run.Name]
		switch {
		case event.Type == watch.Deleted:
			if before != nil && hookrun.Holding(before, now) {
				a.Notef("Run %s was deleted.", run.Name)
			}
			delete(shown, run.Name)
		case before == nil && filter.Matches(run, now), before != nil && printer.differs(before, run, now):
			if err := printer.print([]v1alpha1.HookRun{*run}, now); err != nil {
				return err
			}
			fallthrough
		case before != nil:
			shown[run.Name] = run
		}
	}
}

// runSource tells the user of outages, which an informer would retry without a word.
// It retries even Forbidden, since an API server that is starting answers so before it has loaded RBAC.
func runSource(a *cmdutil.App, c *cmdutil.Cluster, source query.Source) *cache.ListWatch {
	var lost bool
	var namespace string
	if len(source.Namespaces) == 1 {
		namespace = source.Namespaces[0]
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := source.NewList()
			return list, c.List(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &options})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := c.Watch(ctx, source.NewList(), &client.ListOptions{Namespace: namespace, Raw: &options})
			switch {
			case err != nil && !lost && ctx.Err() == nil:
				a.Warnf("lost the watch, and trying again: %v", err)
			case err == nil && lost:
				a.Notef("Watching again.")
			}
			lost = err != nil
			return w, err
		},
	}
}
