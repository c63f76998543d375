// Package lifecycle handles pausing, deletion and moves for a controller.
//
// You write [Service]s. A [Reconciler] takes each object down one of three paths over them: normal, delete or pause.
// It keeps the finalizer, the Paused condition and Cluster API's block-move annotation. [Owned] passes a pause on to
// the object's descendants. Objects may be typed or unstructured, and neither Cluster API nor Interlock's operator
// need be installed.
package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const defaultPoll = 2 * time.Second

// Service is one part of a controller's work. Its methods must be safe to repeat.
//
// They may change the object that they are given, status included, and should not write it: the Reconciler does,
// also after an error. The changes are lost if someone else wrote first, and the pass is then repeated.
type Service[T client.Object] interface {
	// Name is for messages.
	Name() string
	// Reconcile makes the world match the object. Services are called in order.
	Reconcile(ctx context.Context, object T) (Progress, error)
	// Delete removes what Reconcile made, if anything. Services are called in reverse.
	Delete(ctx context.Context, object T) (Progress, error)
}

// Pauser is a Service whose work would go on by itself if it were merely no longer called.
type Pauser[T client.Object] interface {
	Service[T]
	// Pause stops that work. Pausers are called in order, in every pass while the object is paused.
	Pause(ctx context.Context, object T) (Progress, error)
	// Resume undoes Pause. Pausers are called in reverse until all are done, before any Reconcile or Delete.
	// It may be called in another process than Pause was, or where Pause never was.
	Resume(ctx context.Context, object T) (Progress, error)
}

// Progress is how far a call got. The zero value means done.
type Progress struct {
	// Pending ends the pass, as an error does: the services that come next are not called.
	Pending bool
	// Message, from Pause or Resume, is shown in the Paused condition. Each change to it costs a write.
	Message string
	// RequeueAfter asks for another pass within this time. If Pending, it defaults to two seconds.
	RequeueAfter time.Duration
}

// outcome is the result of calling a list of services.
type outcome struct {
	done         bool
	notes        []string
	requeueAfter time.Duration
	err          error
}

// each calls method on services until one fails or is pending.
func each[T client.Object, S Service[T]](ctx context.Context, object T, services []S, method func(S, context.Context, T) (Progress, error)) (o outcome) {
	for _, service := range services {
		progress, err := method(service, ctx, object)
		if err != nil {
			o.err = fmt.Errorf("%s: %w", service.Name(), err)
			o.notes = append(o.notes, o.err.Error())
			return o
		}
		if progress.Pending {
			progress.Message, progress.RequeueAfter = cmp.Or(progress.Message, "not done yet"), cmp.Or(progress.RequeueAfter, defaultPoll)
		}
		if progress.Message != "" {
			o.notes = append(o.notes, service.Name()+": "+progress.Message)
		}
		o.requeueAfter = sooner(o.requeueAfter, progress.RequeueAfter)
		if progress.Pending {
			return o
		}
	}
	o.done = true
	return o
}

// sooner returns the shorter delay. Zero means never.
func sooner(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// some joins the first few names, so that a message stays readable.
func some(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

func clip(s string, bytes int) string { return strings.ToValidUTF8(s[:min(len(s), bytes)], "") }
