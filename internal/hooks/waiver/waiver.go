// Package waiver grants Waivers, finds the one that passes a Hook, and deletes those that have expired.
package waiver

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Waivers reads them from the cache, on every replica.
type Waivers struct {
	Client client.Client
	// Live confirms a Waiver before it passes a request.
	Live  client.Reader
	Clock clock.PassiveClock
	// Fingerprint is the operator's keyed hash.
	Fingerprint func([]byte) []byte
}

// sign is needed since nothing checks a Waiver while Interlock is disarmed. What it marshals is a stored format.
func (ws Waivers) sign(w *v1alpha1.Waiver) string {
	spec, status := w.Spec, w.Status
	content, _ := json.Marshal([]any{"waiver/1", w.Namespace, w.Name, spec.Hook, spec.Local, spec.To, spec.Reason, status.GrantedBy, status.ExpiresAt.Unix()}) // plain data
	return hex.EncodeToString(ws.Fingerprint(content))
}

func (ws Waivers) inForce(w *v1alpha1.Waiver) bool {
	return w.DeletionTimestamp == nil && ws.Clock.Now().Before(w.Status.ExpiresAt.Time) && hmac.Equal([]byte(w.Status.Signature), []byte(ws.sign(w)))
}

// in returns the Waivers of a namespace, or of all. They share memory with the cache.
func (ws Waivers) in(ctx context.Context, namespace string) []v1alpha1.Waiver {
	var list v1alpha1.WaiverList
	_ = ws.Client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) // without them, the Hook holds
	return list.Items
}

// HookID names the Hook or LocalHook that w is for.
func HookID(w *v1alpha1.Waiver) types.NamespacedName {
	if w.Spec.Local {
		return types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.Hook}
	}
	return types.NamespacedName{Name: w.Spec.Hook}
}

func recordOf(w *v1alpha1.Waiver) v1alpha1.RunWaiver {
	return v1alpha1.RunWaiver{Name: w.Name, GrantedBy: w.Status.GrantedBy, To: w.Spec.To, Reason: w.Spec.Reason, ExpiresAt: w.Status.ExpiresAt}
}

// For returns the Waiver that passes hook for the request of spec now, or nil. Of several, it takes the first by name.
func (ws Waivers) For(ctx context.Context, spec *v1alpha1.HookRunSpec, hook v1alpha1.RunHook) (found *v1alpha1.RunWaiver) {
	if !hookrun.Waivable(spec) {
		return nil
	}
	for _, w := range ws.in(ctx, spec.Object.Namespace) {
		if HookID(&w) == hookrun.HookID(spec, hook.Name) && ws.inForce(&w) && hookrun.Waives(recordOf(&w), hook, spec.Requester, ws.Clock.Now()) && (found == nil || w.Name < found.Name) &&
			ws.stillExists(ctx, &w) {
			found = new(recordOf(&w))
		}
	}
	return found
}

// stillExists asks the API server. After a lost connection, the cache can have a deleted Waiver for half a minute.
func (ws Waivers) stillExists(ctx context.Context, cached *v1alpha1.Waiver) bool {
	live := &v1alpha1.Waiver{}
	return ws.Live.Get(ctx, client.ObjectKeyFromObject(cached), live) == nil && live.UID == cached.UID && ws.inForce(live)
}

// Collect deletes the Waivers that pass nothing, until ctx ends. The runs keep the record of them.
func (ws Waivers) Collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, w := range ws.in(ctx, "") {
			if ws.inForce(&w) || w.DeletionTimestamp != nil {
				continue
			}
			if err := ws.Client.Delete(ctx, w.DeepCopy(), client.Preconditions{UID: &w.UID}); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot delete an expired Waiver", "namespace", w.Namespace, "waiver", w.Name)
			}
		}
	}, time.Minute)
	return nil
}
