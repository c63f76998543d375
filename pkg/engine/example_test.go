package engine_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

// A controller for a kind that is named by a string. It runs against the cluster in KUBECONFIG.
func Example() {
	ctx, quit := context.WithTimeout(context.Background(), time.Minute)
	defer quit()
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	runtime.Must(err)

	eng, err := engine.New(mgr, engine.Options{})
	runtime.Must(err)

	kind := engine.Kind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	err = eng.Run("priorities", engine.Spec{
		Kinds: []engine.Kind{kind},
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			report := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				obj := &unstructured.Unstructured{}
				obj.SetGroupVersionKind(env.GVK(kind))
				if err := env.Client.Get(ctx, req.NamespacedName, obj); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				if obj.GetName() == "system-node-critical" {
					fmt.Println(obj.GetAPIVersion(), obj.GetName(), obj.Object["value"])
					quit()
				}
				return reconcile.Result{}, nil
			}
			return reconcile.Func(report), env.Watch(kind, &handler.EnqueueRequestForObject{})
		},
	})
	runtime.Must(err)

	runtime.Must(mgr.Start(ctx))
	// Output: scheduling.k8s.io/v1 system-node-critical 2000001000
}

// An ordinary controller that runs one more for each ConfigMap in a namespace, and is told
// how each is doing. With a kind of its own, it would keep a Ready condition from that.
func ExampleEngine_Changes() {
	ctx, quit := context.WithTimeout(context.Background(), time.Minute)
	defer quit()
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{"default": {}}},
	})
	runtime.Must(err)
	eng, err := engine.New(mgr, engine.Options{})
	runtime.Must(err)

	configure := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		var config corev1.ConfigMap
		if err := mgr.GetClient().Get(ctx, req.NamespacedName, &config); apierrors.IsNotFound(err) {
			eng.Stop(req.Name)
			return reconcile.Result{}, nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
		kind := engine.Kind{Group: config.Data["group"], Kind: config.Data["kind"]}
		if err := eng.Run(req.Name, logNames(kind)); err != nil {
			return reconcile.Result{}, reconcile.TerminalError(err)
		}
		if status := eng.Status(req.Name); status.State == engine.KindMissing && ctx.Err() == nil {
			fmt.Printf("%s: %s\n", status.State, status.Message)
			quit()
		}
		return reconcile.Result{}, nil
	}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		WatchesRawSource(eng.Changes(func(name string) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: "default", Name: name}}}
		})).
		Complete(reconcile.Func(configure))
	runtime.Must(err)

	runtime.Must(mgr.GetClient().Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "widgets"},
		Data:       map[string]string{"group": "example.com", "kind": "Widget"},
	}))
	runtime.Must(mgr.Start(ctx))
	// Output: KindMissing: the cluster has no kind Widget.example.com: install its CustomResourceDefinition, or correct the group and kind
}

func logNames(kind engine.Kind) engine.Spec {
	return engine.Spec{
		Kinds: []engine.Kind{kind},
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			return reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				ctrl.LoggerFrom(ctx).Info("Saw an object")
				return reconcile.Result{}, nil
			}), env.Watch(kind, &handler.EnqueueRequestForObject{})
		},
	}
}
