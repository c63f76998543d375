package waiver

import (
	"context"
	"crypto/sha256"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// oneWaiver stands for a cache or an API server that has a Waiver, or fails to get it.
type oneWaiver struct {
	client.Client
	waiver v1alpha1.Waiver
	err    error
}

func (o oneWaiver) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	into.(*v1alpha1.WaiverList).Items = []v1alpha1.Waiver{o.waiver}
	return nil
}

func (o oneWaiver) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	*into.(*v1alpha1.Waiver) = o.waiver
	return o.err
}

func TestAWaiverThatOnlyTheCacheHasPassesNothing(t *testing.T) {
	waivers := Waivers{Clock: clock.RealClock{}, Fingerprint: func(content []byte) []byte { sum := sha256.Sum256(content); return sum[:] }}
	cached := v1alpha1.Waiver{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "incident", UID: "first"},
		Spec:       v1alpha1.WaiverSpec{Hook: "freeze"},
		Status:     v1alpha1.WaiverStatus{GrantedBy: "alice", ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour))},
	}
	cached.Status.Signature = waivers.sign(&cached)
	replaced, deleting := cached, cached
	replaced.UID, deleting.DeletionTimestamp = "second", new(metav1.Now())
	request := &v1alpha1.HookRunSpec{Event: v1alpha1.BeforeDelete, Requester: "bob", Object: v1alpha1.ObjectReference{Namespace: "shop", Name: "prices"}}

	for name, tc := range map[string]struct {
		live   oneWaiver
		passes bool
	}{
		"it exists":                    {oneWaiver{waiver: cached}, true},
		"it is gone, or cannot be got": {oneWaiver{waiver: cached, err: errors.New("not found")}, false},
		"another has its name":         {oneWaiver{waiver: replaced}, false},
		"a finalizer keeps it":         {oneWaiver{waiver: deleting}, false},
	} {
		waivers.Client, waivers.Live = oneWaiver{waiver: cached}, tc.live
		NewWithT(t).Expect(waivers.For(t.Context(), request, v1alpha1.RunHook{Name: "freeze"}) != nil).To(Equal(tc.passes), name)
	}
}
