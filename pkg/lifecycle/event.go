package lifecycle

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/kube"
)

const maxNote = 1024

// warn tells why object's deletion waits. It uses no recorder, which would hide that a namespace that is being deleted
// takes no Events. The Event is then about that namespace, and so goes where those of cluster-scoped objects do.
func (r *Reconciler[T]) warn(ctx context.Context, object *unstructured.Unstructured, why string) {
	subject := corev1.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
	err := r.createEvent(ctx, subject, nil, why)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		namespace := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: subject.Namespace}
		err = r.createEvent(ctx, namespace, &subject, kube.IDOf(object).String()+": "+why)
	}
	if err != nil { // the condition says the same
		log.FromContext(ctx).Error(err, "Cannot record that deletion waits for a pause")
	}
}

func (r *Reconciler[T]) createEvent(ctx context.Context, regarding corev1.ObjectReference, related *corev1.ObjectReference, note string) error {
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(regarding.Namespace, metav1.NamespaceDefault), GenerateName: "deletion-waits-"},
		Regarding:  regarding, Related: related, EventTime: metav1.NowMicro(),
		Type: corev1.EventTypeWarning, Action: "Delete", Reason: reasonDeletionWaits, Note: clip(note, maxNote),
		ReportingController: r.opts.Finalizer, ReportingInstance: clip(r.opts.Finalizer, 128),
	}
	// Unstructured, as the client's scheme need not know Events.
	content, err := snapshot(event, eventsv1.SchemeGroupVersion.WithKind("Event"))
	if err != nil {
		return err
	}
	return r.client.Create(ctx, content)
}
