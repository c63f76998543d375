package bench

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// workers is as many as a Reconciler has.
const workers = 8

var noteVersion = schema.GroupVersion{Group: noteGroup(0), Version: "v1"}

type Note struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Text string `json:"text"`
	} `json:"spec"`
	Status struct {
		Seen               string             `json:"seen,omitempty"`
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

func (n *Note) DeepCopyObject() runtime.Object {
	c := *n
	c.ObjectMeta, c.Status.Conditions = *n.DeepCopy(), slices.Clone(n.Status.Conditions)
	return &c
}

type NoteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Note `json:"items"`
}

func (l *NoteList) DeepCopyObject() runtime.Object {
	c := &NoteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].DeepCopyObject().(*Note))
	}
	return c
}

// noteController is noteSync as one would write it in Go.
type noteController struct {
	client.Client
	children int
}

func (c noteController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	note := &Note{}
	if err := c.Get(ctx, request.NamespacedName, note); err != nil || note.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for i := range c.children {
		if err := c.applyChild(ctx, note, fmt.Sprint(note.Name, "-", i)); err != nil {
			return reconcile.Result{}, err
		}
	}
	before := note.DeepCopyObject().(*Note)
	note.Status.Seen, note.Status.ObservedGeneration = note.Spec.Text, note.Generation
	meta.SetStatusCondition(&note.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "ChildrenReady", Message: "all children are ready", ObservedGeneration: note.Generation,
	})
	if equality.Semantic.DeepEqual(before.Status, note.Status) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, c.Status().Patch(ctx, note, client.MergeFrom(before))
}

func (c noteController) applyChild(ctx context.Context, note *Note, name string) error {
	var stored corev1.ConfigMap
	err := c.Get(ctx, client.ObjectKey{Namespace: note.Namespace, Name: name}, &stored)
	if client.IgnoreNotFound(err) != nil || metav1.IsControlledBy(&stored, note) && stored.Data["text"] == note.Spec.Text {
		return err
	}
	owner := metav1apply.OwnerReference().WithAPIVersion(noteVersion.String()).WithKind("Note").WithName(note.Name).WithUID(note.UID).
		WithController(true).WithBlockOwnerDeletion(true)
	child := corev1apply.ConfigMap(name, note.Namespace).WithOwnerReferences(owner).WithData(map[string]string{"text": note.Spec.Text})
	return c.Apply(ctx, child, client.FieldOwner("notes"), client.ForceOwnership)
}

// startInGo runs a noteController in this process. It has the operator's account, so the API server treats both alike.
func (c *contest) startInGo(children int) (requests func() map[string]float64, stop func()) {
	scheme := runtime.NewScheme()
	c.must(corev1.AddToScheme(scheme))
	scheme.AddKnownTypes(noteVersion, &Note{}, &NoteList{})
	metav1.AddToGroupVersion(scheme, noteVersion)

	counted, config := &counter{made: map[string]float64{}}, rest.CopyConfig(c.operator.Identity.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { counted.next = next; return counted })
	mgr, err := manager.New(config, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	c.must(err)
	// Without the predicates, its own writes would bring it back before its cache has them, to write again.
	c.must(builder.ControllerManagedBy(mgr).
		For(&Note{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}, builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)}).
		Complete(noteController{mgr.GetClient(), children}))

	ctx, cancel := context.WithCancel(c.ctx)
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	return counted.requests, func() { cancel(); c.must(<-ended) }
}

type counter struct {
	next http.RoundTripper
	mu   sync.Mutex
	made map[string]float64
}

func (c *counter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.made[fmt.Sprint(request.Method, " ", response.StatusCode)]++
	}
	return response, err
}

func (c *counter) requests() map[string]float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.made)
}
