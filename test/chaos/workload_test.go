package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	storyEvery    = 700 * time.Millisecond
	storiesAtOnce = 33 // more than there are plots, so that even a short run tells each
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
	{"approval", func(s *story) { s.delete(s.widget("sign-off", oneOf(s, "backup", "notify", "cleanup")), s.bob) }},
	{"own-approval", func(s *story) {
		uri := s.widget("sign-off")
		s.try(s.gitops, "DELETE", uri, "", http.StatusTooManyRequests) // which bob may approve, but not for himself
		s.delete(uri, s.bob)
	}},
	{"slow-approval", func(s *story) { s.delete(s.widget("backup", "slow-delete"), s.bob) }},
	{"late-repeat", func(s *story) {
		uri := s.widget("brief-sign-off")
		s.letApprovalLapse(uri)
		s.delete(uri, s.bob)
	}},
	{"denial", func(s *story) {
		uri := s.widgetInOwnNamespace("veto")
		s.repeatDenied(s.name)
		s.patch(uri, `{spec: {image: b}}`) // a later run, and a change to the object
		s.repeatDenied(s.name)
	}},
	{"unlabel", func(s *story) { s.leave(s.widget("sign-off"), `{metadata: {labels: {sign-off: null}}}`) }},
	{"falsify-when", func(s *story) { s.leave(s.widget("sign-off"), `{spec: {image: scratch}}`) }},
	{"relabel-namespace", func(s *story) {
		uri := s.widgetInOwnNamespace("sign-off")
		s.patch(namespaces+"/"+s.name, `{metadata: {labels: {scratch: "true"}}}`)
		s.delete(uri, s.bob)
	}},
	{"bypass", func(s *story) {
		uri, unlabel := s.widget("backup"), `{metadata: {labels: {backup: null}}}`
		s.try(s.bob, "PATCH", uri, unlabel, http.StatusForbidden)
		s.try(s.gitops, "PATCH", uri, unlabel, http.StatusForbidden)
		s.patchAs(s.admin, uri, unlabel)
		s.delete(uri, s.bob)
		for suffix, as := range map[string]rest.Interface{"-by-admin": s.admin, "-by-gitops": s.gitops} {
			s.create(widgets, manifest("Widget", s.name+suffix, labelsFor("backup")+`, annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}`, ""))
			s.delete(uri+suffix, as)
		}
	}},
	{"scale", func(s *story) { s.patch(s.widget("shrink")+"/scale", `{spec: {replicas: 1}}`) }},
	{"change", func(s *story) { s.patch(s.widget("vet"), `{spec: {image: b}}`) }},
	{"review", func(s *story) {
		uri := s.widget("review", "slow-update", oneOf(s, "vet", "cleanup"))
		s.await(uri, "let go", isFree)
		s.patch(uri, `{spec: {image: b}}`)
		s.await(uri, "let go", isFree)
	}},
	{"finalize", func(s *story) {
		uri := s.widget("cleanup", "slow-finalize")
		s.await(uri, "given its finalizer", func(o seen) bool { return len(o.Finalizers) == 2 })
		s.delete(uri, s.bob)
		s.awaitGone(uri)
	}},
	{"owner", func(s *story) {
		owner := s.widget()
		s.create(widgets, manifest("Widget", s.name+"-owned", labelsFor("backup", "sign-off")+", "+s.ownedBy(s.name), ""))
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
		s.widgetInOwnNamespace("backup", "notify")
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
	{"job", func(s *story) {
		s.delete(s.widget("export", oneOf(s, "notify", "sign-off")), oneOf(s, s.bob, s.gitops))
	}},
	{"window", func(s *story) { s.delete(s.widget("now-and-then"), oneOf(s, s.bob, s.gitops)) }},
	{"waiver", waiveFreeze},
	{"release", installUpgradeUninstall},
	{"point", func(s *story) {
		uri := s.widgetBeforePoint()
		s.patch(uri, `{spec: {image: stopping}}`)
		s.await(uri, "past its point", func(o seen) bool { return !waitsAtPoint(o) })
		s.patch(uri, `{spec: {size: 0}}`) // so that the audit log shows it, even if the operator's write timed out
	}},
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

func (s *story) widgetInOwnNamespace(hooks ...string) (uri string) {
	collection := custom + "/namespaces/" + s.name + "/widgets"
	s.create(namespaces, fmt.Sprintf(`{metadata: {name: %s}}`, s.name))
	s.create(collection, guarded("Widget", s.name, hooks...))
	return collection + "/" + s.name
}

func waitsAtPoint(o seen) bool {
	return metav1.HasAnnotation(o.ObjectMeta, "pre-shutdown.example.com/interlock")
}

// widgetBeforePoint returns one that the audit log shows with the annotation of its point.
func (s *story) widgetBeforePoint() (uri string) {
	uri = s.widget("flush")
	s.await(uri, "annotated", waitsAtPoint)
	s.patch(uri, `{spec: {size: 1}}`)
	return uri
}

// leave takes an object out of its Hook's selection, and deletes it. The service account's rights must not help it.
func (s *story) leave(uri, merge string) {
	as := oneOf(s, s.bob, s.gitops)
	s.patchAs(as, uri, merge)
	s.delete(uri, as)
}

// letApprovalLapse asks to delete the story's Widget, and waits until the approval of that is too old to use.
func (s *story) letApprovalLapse(uri string) {
	s.try(s.bob, "DELETE", uri, "", http.StatusTooManyRequests)
	s.until("waiting for the approval to lapse", func() error {
		passed, err := list[v1alpha1.HookRun](s.ctx, s.bob, runs+"?fieldSelector=status.phase=Passed,spec.object.name="+s.name)
		if err == nil && (len(passed) == 0 || time.Since(passed[0].Status.ValidUntil.Time) < 2*time.Second) {
			return errors.New("it has not")
		}
		return err
	})
}

// repeatDenied asks for all that Hook veto denies, of a Widget in a namespace of the same name.
func (s *story) repeatDenied(name string) {
	uri := custom + "/namespaces/" + name + "/widgets/" + name
	s.try(s.bob, "PATCH", uri, `{spec: {image: bad}}`, http.StatusForbidden)
	s.try(s.bob, "DELETE", uri, "", http.StatusForbidden)
	s.try(s.gitops, "DELETE", namespaces+"/"+name, "", http.StatusForbidden)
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
	// The denials must have outlasted every fault.
	tell(plot{"repeat-denied", func(s *story) {
		for _, o := range w.state().Objects {
			if o.Labels["veto"] != "" {
				s.repeatDenied(o.Name)
			}
		}
	}}, dealt+3)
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
