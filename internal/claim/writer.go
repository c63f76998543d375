package claim

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Conflicts is how long to contend with other writers of one object: some seconds.
var Conflicts = wait.Backoff{Duration: 2 * time.Millisecond, Factor: 1.3, Jitter: 1, Steps: 25}

// Writer takes and releases claims in a cluster. Each is one patch, which the API server refuses
// if the object has changed since it was read; it is then read and tried again.
//
// The object that a method is given must have its resourceVersion, and may be metadata alone.
// Without managedFields it cannot be told who changed a switch. It is not changed; the stored one is returned.
type Writer struct {
	Client client.Writer
	// Live reads unstructured objects from the API server, never from a cache.
	Live client.Reader
}

// Take stores the result of the function [Take]. It writes nothing if the claim stands already.
func (w Writer) Take(ctx context.Context, object *unstructured.Unstructured, setting profile.Setting, claim Claim) (*unstructured.Unstructured, *Override, error) {
	return w.take(ctx, object, setting, claim, func(*unstructured.Unstructured) error { return nil })
}

// Retake moves claim from the switch that it is on to setting. That is one write, so a refusal leaves the old claim in place.
func (w Writer) Retake(ctx context.Context, object *unstructured.Unstructured, finder SwitchFinder, setting profile.Setting, claim Claim) (*unstructured.Unstructured, *Override, error) {
	object, err := w.reread(ctx, object) // the release needs all of it
	if err != nil {
		return nil, nil, err
	}
	return w.take(ctx, object, setting, claim, func(object *unstructured.Unstructured) error {
		switches, err := finder.Find(ctx, object)
		if err == nil {
			_, err = Release(object, switches, claim.Same)
		}
		return err
	})
}

func (w Writer) take(ctx context.Context, object *unstructured.Unstructured, setting profile.Setting, claim Claim, prepare func(*unstructured.Unstructured) error) (stored *unstructured.Unstructured, override *Override, err error) {
	if object, err = w.readIfPartial(ctx, object, setting); err != nil {
		return nil, nil, err
	}
	stored, err = w.Update(ctx, object, func(object *unstructured.Unstructured) (err error) {
		if err = prepare(object); err == nil {
			override, err = Take(object, setting, claim)
		}
		return err
	})
	if err == nil && !setting.On(stored.Object) {
		// A record of a pause that is not in force would be worse than none.
		_, _, err = w.release(ctx, stored, claim.Same, func(context.Context, *unstructured.Unstructured) (Switches, error) {
			return Switches{Pause: []profile.Setting{setting}}, nil
		})
		err = errors.Join(fmt.Errorf("the API server did not keep %s; a webhook changed it, or this version of the kind lacks it", setting), err)
	}
	return stored, override, err
}

// Release stores the result of the function [Release].
func (w Writer) Release(ctx context.Context, object *unstructured.Unstructured, finder SwitchFinder, match func(Claim) bool) (*unstructured.Unstructured, []Released, error) {
	return w.release(ctx, object, match, finder.Find)
}

type findSwitches = func(context.Context, *unstructured.Unstructured) (Switches, error)

func (w Writer) release(ctx context.Context, object *unstructured.Unstructured, match func(Claim) bool, find findSwitches) (stored *unstructured.Unstructured, released []Released, err error) {
	record, _ := Read(object) // Release reports its error
	for sw := range record.Claims(match) {
		if object, err = w.readIfPartial(ctx, object, sw.Setting); err != nil {
			return nil, nil, err
		}
	}
	stored, err = w.Update(ctx, object, func(object *unstructured.Unstructured) error {
		switches, err := find(ctx, object)
		if err == nil {
			released, err = Release(object, switches, match)
		}
		return err
	})
	return stored, released, err
}

// Update stores what change does to a copy of object.
func (w Writer) Update(ctx context.Context, object *unstructured.Unstructured, change func(*unstructured.Unstructured) error) (*unstructured.Unstructured, error) {
	for backoff := Conflicts; ; {
		next := object.DeepCopy()
		if err := change(next); err != nil {
			return nil, err
		}
		if reflect.DeepEqual(object, next) {
			return object, nil
		}
		err := w.Patch(ctx, object, next)
		switch {
		case err == nil:
			return next, nil
		case apierrors.IsNotFound(err):
			return nil, kube.ErrGone
		case !apierrors.IsConflict(err) || backoff.Steps == 0:
			return nil, err
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if object, err = w.reread(ctx, object); err != nil {
			return nil, err
		}
	}
}

// Patch stores the difference between object and next, unless object has changed since it was read. It updates next.
func (w Writer) Patch(ctx context.Context, object, next *unstructured.Unstructured) error {
	patch, err := kube.MergePatch(object, next)
	if err != nil {
		return err
	}
	// Strict, or a CRD that lacks the switch's field would drop it in silence.
	return w.Client.Patch(ctx, next, patch, client.FieldOwner(FieldManager), client.FieldValidation(metav1.FieldValidationStrict))
}

// readIfPartial reads object again if it may be metadata alone, in which a field would seem to be absent.
func (w Writer) readIfPartial(ctx context.Context, object *unstructured.Unstructured, setting profile.Setting) (*unstructured.Unstructured, error) {
	if setting.ShownBy(object.Object) {
		return object, nil
	}
	return w.reread(ctx, object)
}

func (w Writer) reread(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	fresh := kube.NewObject(object.GroupVersionKind(), "", "")
	err := w.Live.Get(ctx, client.ObjectKeyFromObject(object), fresh)
	if apierrors.IsNotFound(err) || err == nil && fresh.GetUID() != object.GetUID() {
		return nil, kube.ErrGone
	}
	return fresh, err
}
