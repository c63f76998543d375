package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
)

const (
	// announcedPrefix, followed by the kind, is an annotation that says by Hook for which content AfterReady has run.
	// Runs are collected, so they cannot. It goes by content, since our own holds and annotations raise the
	// generation, and names the kind, since controllers copy annotations to children.
	announcedPrefix = "interlock.dev/after-ready-"

	judgeWithin = 15 * time.Second
	// rejudgeAfter is for a verdict that depends on what we do not watch.
	rejudgeAfter = 10 * time.Second
)

// announceReady runs the AfterReady Hooks that have not yet run for the object's present content.
func (v *visit) announceReady(ctx context.Context) error {
	if v.disarmed || v.object.GetDeletionTimestamp() != nil {
		return nil
	}
	key := announcedPrefix + fmt.Sprintf("%.48s", strings.ToLower(v.object.GetKind()))
	var before map[string]string
	_ = json.Unmarshal([]byte(v.object.GetAnnotations()[key]), &before) // what is damaged has not run
	announced := map[string]string{}
	for _, g := range v.guards {
		if g.on(v1alpha1.AfterReady) && before[g.Name] != "" {
			announced[g.Name] = before[g.Name]
		}
	}
	for _, mode := range []v1alpha1.Mode{"", v1alpha1.ModeAudit} {
		if err := v.announceTo(ctx, mode, announced); err != nil {
			return err
		}
	}
	if maps.Equal(before, announced) {
		return nil
	}
	var content []byte
	if len(announced) > 0 {
		content, _ = json.Marshal(announced) // a map of strings
	}
	objects.Annotate(v.object, key, string(content))
	return nil
}

func (v *visit) announceTo(ctx context.Context, mode v1alpha1.Mode, announced map[string]string) error {
	hooks, _, err := v.match(ctx, occurrence{event: v1alpha1.AfterReady, object: v.object}, func(g *guard) bool { return g.audit == (mode == v1alpha1.ModeAudit) })
	if len(hooks) == 0 || err != nil {
		return err
	}
	shape, err := v.shapeOf(ctx, v.object)
	if err != nil {
		return err
	}
	digest := shape.digest([]any{v.object.GetUID(), shape.content(v.object, shape.switches()), shape.replicas(v.object)})
	mark := func(hook v1alpha1.RunHook) string { return shape.digest([]any{digest, hook.UID, mode})[:12] }
	s := subject{HookRunSpec: v1alpha1.HookRunSpec{
		Event: v1alpha1.AfterReady, Mode: mode, Object: objects.Reference(v.object, v.resource.Resource), Change: &v1alpha1.RunChange{Digest: digest}, Hooks: hooks,
	}}
	runs := v.runs.of(ctx, &s.HookRunSpec)
	s.Hooks = slices.DeleteFunc(s.Hooks, func(hook v1alpha1.RunHook) bool {
		at, marked := strings.CutPrefix(announced[hook.Name], mark(hook))
		// `kubectl rollout undo` brings back the annotation with the content, so a later run has the last word.
		return marked && (len(runs) == 0 || changeIn(&runs[len(runs)-1].Spec).Digest == digest || stamp(&runs[len(runs)-1]) < at)
	})
	if len(s.Hooks) == 0 {
		return nil
	}
	// A run that has begun is seen to its end, also if the object is no longer Ready.
	if run, _ := choose(runs, s, v.now); run == nil && !v.ready(ctx) {
		return nil
	}
	run, err := v.run(ctx, s)
	if run != nil && !Running(run) {
		for _, hook := range run.Spec.Hooks {
			announced[hook.Name] = mark(hook) + stamp(run)
		}
	}
	return err
}

// stamp sorts as runs were made. Sequences alone do not, since they restart once runs are collected.
func stamp(run *v1alpha1.HookRun) string {
	return fmt.Sprintf("-%d-%06d", run.CreationTimestamp.Unix(), run.Spec.Sequence)
}

func (v *visit) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, judgeWithin)
	defer cancel()
	unwatched := false
	state := v.judge.Verdict(ctx, v.object, func(ctx context.Context, scope verdict.Scope) ([]*unstructured.Unstructured, error) {
		unwatched = true
		return v.below.Of(v.object)(ctx, scope)
	}).State
	if state != verdict.Ready && (unwatched || state == verdict.Unknown || v.now.Sub(v.object.GetCreationTimestamp().Time) < time.Minute) {
		v.revisit(rejudgeAfter)
	}
	return state == verdict.Ready
}
