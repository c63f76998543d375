package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

const (
	// announcedPrefix, followed by the kind, is an annotation that says by Hook for which content AfterReady has run.
	// Runs are collected, so they cannot. It goes by content, since our own claims and annotations raise the
	// generation, and names the kind, since controllers copy annotations to children.
	announcedPrefix = "interlock.dev/after-ready-"

	evaluateWithin = 15 * time.Second
	// reevaluateAfter is for readiness that depends on what we do not watch.
	reevaluateAfter = 10 * time.Second
)

// announceReady runs the AfterReady Hooks that have not yet run for the object's present content.
func (e *edit) announceReady(ctx context.Context) error {
	if e.reconciler.disarmed || e.object.GetDeletionTimestamp() != nil {
		return nil
	}
	key := announcedPrefix + fmt.Sprintf("%.48s", strings.ToLower(e.object.GetKind()))
	var before map[string]string
	_ = json.Unmarshal([]byte(e.object.GetAnnotations()[key]), &before) // what is damaged has not run
	announced := map[string]string{}
	for _, hook := range e.hooks {
		if name := hook.NameOnObjects(); hook.On(v1alpha1.AfterReady) && before[name] != "" {
			announced[name] = before[name]
		}
	}
	for _, mode := range []v1alpha1.Mode{"", v1alpha1.ModeAudit} {
		if err := errors.Join(e.announceTo(ctx, mode, false, announced), e.announceTo(ctx, mode, true, announced)); err != nil {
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
	kube.Annotate(e.object, key, string(content))
	return nil
}

func (e *edit) announceTo(ctx context.Context, mode v1alpha1.Mode, local bool, announced map[string]string) error {
	inMode := match.Filter(e.hooks, func(hook *match.Hook) bool {
		return hook.Audit == (mode == v1alpha1.ModeAudit) && hook.IsLocal() == local
	})
	s, err := e.matcher().Select(ctx, inMode, change.Event{Type: v1alpha1.AfterReady, Object: e.object})
	if len(s.Selecting) == 0 || err != nil {
		return err
	}
	shape, err := e.reconciler.config.Kinds.Shape(ctx, e.object)
	if err != nil {
		return err
	}
	digest := shape.Digest([]any{e.object.GetUID(), shape.Content(e.object, shape.Switches()), shape.Replicas(e.object)})
	digestFor := func(hook v1alpha1.RunHook) string { return shape.Digest([]any{digest, hook.UID, mode})[:12] }
	wanted := hookrun.Request{HookRunSpec: v1alpha1.HookRunSpec{Event: v1alpha1.AfterReady, Mode: mode, Object: e.reference, HookNamespace: e.hookNamespace(local), Change: &v1alpha1.RunChange{Digest: digest}}}
	runs := e.runsLike(ctx, wanted.HookRunSpec)
	wanted.Hooks = slices.DeleteFunc(s.Selecting, func(hook v1alpha1.RunHook) bool {
		at, hasRun := strings.CutPrefix(announced[match.NameOnObjects(hook.Name, local)], digestFor(hook))
		// `kubectl rollout undo` brings back the annotation with the content, so a later run has the last word.
		return hasRun && (len(runs) == 0 || hookrun.ChangeOf(&runs[len(runs)-1].Spec).Digest == digest || stamp(&runs[len(runs)-1]) < at)
	})
	if len(wanted.Hooks) == 0 {
		return nil
	}
	// A run that has begun is seen to its end, also if the object is no longer Ready.
	if run, _ := hookrun.Choose(runs, wanted, e.now); run == nil && !e.isReady(ctx) {
		return nil
	}
	run, err := e.join(ctx, wanted)
	if run != nil && !hookrun.Running(run) {
		for _, hook := range run.Spec.Hooks {
			announced[match.NameOnObjects(hook.Name, local)] = digestFor(hook) + stamp(run)
		}
	}
	return err
}

// stamp sorts as runs were made. Sequences alone do not, since they restart once runs are collected.
func stamp(run *v1alpha1.HookRun) string {
	return fmt.Sprintf("-%d-%06d", run.CreationTimestamp.Unix(), run.Spec.Sequence)
}

func (e *edit) isReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, evaluateWithin)
	defer cancel()
	unwatched := false
	state := e.reconciler.judge.Verdict(ctx, e.object, func(ctx context.Context, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
		unwatched = true
		return e.reconciler.below.Of(e.object)(ctx, scope)
	}).State
	if state != readiness.Ready && (unwatched || state == readiness.Unknown || e.now.Sub(e.object.GetCreationTimestamp().Time) < time.Minute) {
		e.requeue(reevaluateAfter)
	}
	return state == readiness.Ready
}
