package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/browser"
)

func (r *rig) console() (url string, tab *browser.Tab) {
	chromium, err := browser.Start()
	r.must(err)
	r.b.Cleanup(chromium.Stop)
	console, err := r.StartUI(r.ctx)
	r.must(err)
	return console.URL, chromium.Open(r.b, console.URL)
}

// BenchmarkConsoleWaiting has 5,000 runs that wait for an approval.
func BenchmarkConsoleWaiting(b *testing.B) {
	const teams, each, samplesOfNew = 5, 1000, 20
	r := start(b, sandbox.Options{})
	r.awaitHook(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: v1alpha1.HookSpec{
		Target: v1alpha1.Target{Kind: "ConfigMap", Selector: &metav1.LabelSelector{MatchLabels: guarded}},
		Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, Approval: &v1alpha1.ApprovalSubscriber{},
	}})
	controller := r.crowd().controller
	hold := func(namespace, name string) error {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: guarded}}
		if err := r.client.Create(r.ctx, object); err != nil {
			return err
		}
		if err := controller.Delete(r.ctx, object); !apierrors.IsTooManyRequests(err) {
			return fmt.Errorf("the delete was not held: %w", err)
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(8)
	for team := range teams {
		name := fmt.Sprint("team-", team)
		r.must(r.client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		for i := range each {
			group.Go(func() error { return hold(name, fmt.Sprint("data-", i)) })
		}
	}
	r.must(group.Wait())
	r.await("the operator to catch up", func() bool {
		time.Sleep(5 * time.Second) // each look is a list of all
		var local v1alpha1.LocalRunList
		r.must(r.client.List(r.ctx, &local))
		return len(local.Items) == teams*each && !slices.ContainsFunc(local.Items, func(l v1alpha1.LocalRun) bool { return l.Status.Phase == "" })
	})

	url, tab := r.console()
	awaitLive := func() { r.await("the stream", func() bool { return tab.Text("#connection") == "Live" }) }
	awaitLive()
	command, page := interleave(7, func() time.Duration {
		began := time.Now()
		out, err := r.Interlock(r.ctx, "runs", "-A").Output()
		if err != nil || strings.Count(string(out), "\n") != teams*each+1 {
			b.Fatalf("interlock runs: %v\n%.1000s", err, out)
		}
		return time.Since(began)
	}, func() time.Duration {
		defer awaitLive()
		began := time.Now()
		if tab.Go(url); !strings.Contains(tab.Text("#needs-me h2"), strconv.Itoa(teams*each)) {
			b.Fatalf("the page says: %.1000s", tab.Text("main"))
		}
		return time.Since(began)
	})
	b.Logf("interlock runs: %.0f ms; the first page: %.0f ms", command.ms(0.5), page.ms(0.5))
	atMost(b, 2, page.ms(0.5)/command.ms(0.5), "x-runs", "the first page against interlock runs, with 5,000 runs")

	var delays samples
	for i := range samplesOfNew {
		name, began := fmt.Sprint("new-", i), time.Now()
		r.must(hold(namespace, name))
		for !strings.Contains(tab.Text("#needs-me strong")+" ", "/"+name+" ") && time.Since(began) < patience {
			time.Sleep(10 * time.Millisecond)
		}
		delays = append(delays, time.Since(began))
	}
	atMost(b, 1000, delays.ms(1), "ms-new-run", "from a held delete until the page shows it, at the slowest")
}

// BenchmarkConsoleRelease opens a Helm install of 500 objects, each with 20 keys.
func BenchmarkConsoleRelease(b *testing.B) {
	r, chart := start(b, sandbox.Options{}), b.TempDir()
	r.must(os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	r.must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: large, version: 1.0.0}"), 0o600))
	r.must(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(`{{ range until 500 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: part-{{ . }}}, data: { {{ range until 20 }}key-{{ . }}: https://example.com/{{ . }}, {{ end }} }}
{{ end }}`), 0o600))
	r.must(r.client.Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "operator"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "interlock-system", Name: "interlock"}},
	}))
	r.awaitHook(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: v1alpha1.HookSpec{
		Target: v1alpha1.Target{Kinds: []v1alpha1.KindPattern{{Group: "*", Kind: "*"}}, Namespace: namespace}, Per: v1alpha1.PerRelease,
		Events: []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeDelete}, Approval: &v1alpha1.ApprovalSubscriber{},
	}})
	if out, _ := r.Helm(r.ctx, "install", "large", chart).CombinedOutput(); !strings.Contains(string(out), "is held") {
		b.Fatalf("the install was not held: %s", out)
	}
	var runs v1alpha1.HookRunList
	r.must(r.client.List(r.ctx, &runs, client.Limit(1)))

	url, tab := r.console()
	var opening, frames samples
	for range 5 {
		began := time.Now()
		tab.Go(url + "runs/" + runs.Items[0].Name)
		opening = append(opening, time.Since(began))
		// The browser reports each frame that took over 50 ms, since the page began to load.
		longest := tab.Eval(`async () => {
			let longest = 0;
			new PerformanceObserver(list => list.getEntries().forEach(e => longest = Math.max(longest, e.duration))).observe({type: "long-animation-frame", buffered: true});
			if (document.querySelectorAll(".diff").length != 500) return "objects are missing";
			await new Promise(done => setTimeout(done, 500));
			document.querySelector("[data-open=true]").click();
			await new Promise(done => setTimeout(done, 2000));
			return longest + "ms";
		}`)
		frame, err := time.ParseDuration(longest)
		r.must(err)
		frames = append(frames, frame)
	}
	b.Logf("the page loads in %.0f ms", opening.ms(0.5))
	atMost(b, 200, frames.ms(0.5), "ms-frame", "the longest frame, while a release of 500 objects loads and is expanded")
}
