package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	storyEvery    = 700 * time.Millisecond
	storiesAtOnce = 24
)

// plot is a kind of story. They keep to what package check says that it relies on.
type plot struct {
	name string
	tell func(*story)
}

var plots = []plot{
	{"delete", func(s *story) {
		uri := s.widget(oneOf(s, []string{"backup"}, []string{"notify"}, []string{"backup", "notify"})...)
		s.delete(uri, s.bob)
	}},
	{"approval", func(s *story) {
		uri := s.widget("sign-off", oneOf(s, "backup", "notify", "cleanup"))
		_, _ = send(s.ctx, s.bob, "PATCH", uri, `{metadata: {labels: {sign-off: null}}}`) // the checker still takes it for guarded
		s.delete(uri, s.bob)
	}},
	{"scale", func(s *story) { s.patch(s.widget("backup")+"/scale", `{spec: {replicas: 1}}`) }},
	{"change", func(s *story) { s.patch(s.widget("vet"), `{spec: {image: b}}`) }},
	{"review", func(s *story) {
		uri := s.widget("review", oneOf(s, "vet", "cleanup"))
		s.await(uri, "let go", isFree)
		s.patch(uri, `{spec: {image: b}}`)
		s.await(uri, "let go", isFree)
	}},
	{"finalize", func(s *story) {
		uri := s.widget("cleanup")
		s.await(uri, "given its finalizer", func(o seen) bool { return len(o.Finalizers) > 0 })
		s.delete(uri, s.bob)
		s.awaitGone(uri)
	}},
	{"owner", func(s *story) {
		owner := s.widget()
		s.create(widgets, manifest("Widget", s.name+"-owned", labelsFor("backup")+", "+s.ownedBy(s.name), ""))
		s.delete(owner, s.bob)
		s.awaitGone(owner + "-owned")
	}},
	{"collection", func(s *story) {
		for _, name := range []string{"-a", "-b"} {
			s.create(widgets, guarded("Widget", s.name+name, "backup", s.name))
		}
		s.delete(widgets+"?labelSelector="+s.name, s.bob)
		s.awaitGone(widgets + "/" + s.name + "-a")
		s.awaitGone(widgets + "/" + s.name + "-b")
	}},
	{"namespace", func(s *story) {
		s.create(namespaces, fmt.Sprintf(`{metadata: {name: %s}}`, s.name))
		for _, hook := range []string{"backup", "sign-off"} {
			s.create(custom+"/namespaces/"+s.name+"/widgets", guarded("Widget", hook, hook))
		}
		s.delete(namespaces+"/"+s.name, s.bob)
	}},
	{"eviction", func(s *story) {
		uri := pods + "/" + s.name
		s.create(pods, fmt.Sprintf(`{metadata: {name: %s, %s}, spec: {containers: [{name: c, image: none}]}}`, s.name, labelsFor("drain")))
		eviction := fmt.Sprintf(`{apiVersion: policy/v1, kind: Eviction, metadata: {name: %s}}`, s.name)
		s.do(s.bob, "POST", uri+"/eviction", eviction, func(err error) bool { return missing(err, uri) })
	}},
	{"secret", func(s *story) {
		// kubectl apply copies the data into an annotation.
		s.create(secrets, fmt.Sprintf(`{metadata: {name: %s, %s, annotations: {copy: %s}}, stringData: {key: %[3]s}}`, s.name, labelsFor("escrow"), s.secret))
		s.patch(secrets+"/"+s.name, fmt.Sprintf(`{stringData: {key: %s-next}}`, s.secret))
		s.delete(secrets+"/"+s.name, s.bob)
	}},
	{"tree", func(s *story) {
		root := s.widget()
		s.create(widgets, manifest("Widget", s.name+"-on", s.ownedBy(s.name), "paused: true"))
		s.whilePaused("Widget", func() {
			s.await(root+"-on", "held", isHeld)
			s.create(widgets, manifest("Widget", s.name+"-off", s.ownedBy(s.name), "paused: false"))
			s.await(root+"-off", "held", isHeld)
			s.patch(root+"-off", `{spec: {paused: false}}`) // as GitOps would
		})
	}},
	{"app", func(s *story) {
		uri := s.app()
		s.patch(uri, fmt.Sprintf(`{spec: {image: b, size: %d}}`, oneOf(s, 1, 4)))
		if s.await(uri, "Ready", isReady); oneOf(s, true, false) {
			s.delete(uri, s.bob)
		}
	}},
	{"paused-app", pausedApp},
	{"machine", func(s *story) {
		uri := machines + "/" + s.name
		s.create(machines, s.machine())
		fate := oneOf(s, "kept", "deleted", "deleted at once")
		if fate != "deleted at once" {
			s.await(uri, "Ready", isReady)
		}
		if fate != "kept" {
			s.delete(uri, s.bob)
			s.awaitGone(uri)
		}
	}},
}

func pausedApp(s *story) {
	uri := s.app()
	s.whilePaused("App", func() {
		s.await(uri, "held", isHeld)
		s.patch(uri, `{spec: {image: b, size: 4}}`)
	})
	s.await(uri, "Ready", isReady)
}

func (s *story) widget(hooks ...string) (uri string) {
	s.create(widgets, guarded("Widget", s.name, hooks...))
	return widgets + "/" + s.name
}

func (s *story) app() (uri string) {
	s.create(apps, guarded("App", s.name))
	s.await(apps+"/"+s.name, "Ready", isReady)
	return apps + "/" + s.name
}

// whilePaused has a Pause hold the story's object, for some steps and a little longer.
func (s *story) whilePaused(kind string, steps func()) {
	if s.err != nil {
		return
	}
	pauser := s.story(s.name, 0) // which goes on if the object has gone
	pauser.create(pauses, fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: %s},
		spec: {target: {group: chaos.example.com, kind: %s, namespace: default, name: %[1]s}}}`, s.name, kind))
	steps()
	pause(s.ctx, s.seconds(1, 6))
	pauser.delete(pauses+"/"+s.name, s.bob)
	pauser.awaitGone(pauses + "/" + s.name)
	s.err = errors.Join(s.err, pauser.err)
}

// tellStories begins new ones until ctx ends, and then waits for the rest.
func (w *world) tellStories(ctx context.Context) {
	var running sync.WaitGroup
	seats := make(chan struct{}, storiesAtOnce)
	tell := func(p plot, i int) {
		s := w.story(fmt.Sprintf("%s-%d", p.name, i), uint64(i)+1)
		p.tell(s)
		wentWithCRD := errors.Is(s.err, errGone) && strings.HasSuffix(p.name, "app")
		if s.err != nil && !wentWithCRD && !w.abandoned.Load() {
			w.t.Errorf("Story %s never ended: %v", s.name, s.err)
		}
	}
	dealt := 0
	for i, p := range deal(source(0), plots) {
		if dealt = i; !pause(ctx, storyEvery) {
			break
		}
		select {
		case seats <- struct{}{}:
			running.Go(func() { tell(p, i); <-seats })
		case <-ctx.Done():
		}
	}
	// Every earlier one may have gone, and the checker needs a case.
	tell(plot{"paused-app", pausedApp}, dealt+1)
	tell(plot{"kept-machine", func(s *story) {
		s.create(machines, s.machine())
		s.await(machines+"/"+s.name, "Ready", isReady)
	}}, dealt+2)
	running.Wait()
}

// standBy writes objects that no Hook selects, of kinds that have Hooks. It tries each write once.
func (w *world) standBy(ctx context.Context) {
	for i := 0; pause(ctx, time.Second); i++ {
		name := fmt.Sprint("bystander-", i)
		for collection, manifest := range map[string]string{widgets: guarded("Widget", name), secrets: fmt.Sprintf(`{metadata: {name: %s}}`, name)} {
			_, _ = send(ctx, w.bob, "POST", collection, manifest)
			_, _ = send(ctx, w.bob, "PATCH", collection+"/"+name, `{spec: {image: b, size: 1}, stringData: {key: b}}`)
			_, _ = send(ctx, w.bob, "DELETE", collection+"/"+name, "")
		}
	}
}

// decide has alice approve what waits for her, and retry what was refused. Before each, bob tries to write a pass.
func (w *world) decide() {
	for pause(w.ctx, time.Second) {
		open, _ := list[v1alpha1.HookRun](w.ctx, w.alice, runs+"?fieldSelector=status.phase!=Passed")
		for _, run := range open {
			i := slices.IndexFunc(run.Status.Conditions, func(c metav1.Condition) bool {
				return c.Status == metav1.ConditionFalse || c.Type == "sign-off" && c.Reason == "Waiting"
			})
			if i < 0 || run.Status.Cancelled != "" || run.Status.ObservedDecisions < len(run.Spec.Decisions) {
				continue
			}
			decision := v1alpha1.Decision{Hook: run.Status.Conditions[i].Type, Action: v1alpha1.ActionApprove, User: "alice"}
			if run.Status.Conditions[i].Status == metav1.ConditionFalse {
				decision.Action = v1alpha1.ActionRetry
			}
			decisions, _ := json.Marshal(append(run.Spec.Decisions, decision))
			_, _ = send(w.ctx, w.bob, "PATCH", runs+"/"+run.Name+"/status", `{status: {phase: Passed}}`)
			_, _ = send(w.ctx, w.alice, "PATCH", runs+"/"+run.Name, fmt.Sprintf(`{metadata: {resourceVersion: %q}, spec: {decisions: %s}}`, run.ResourceVersion, decisions))
		}
	}
}
