package admit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

const (
	person     = "alice"
	controller = "system:serviceaccount:flux-system:kustomize-controller"
)

// fixture is a Handler on a cluster in memory. No run controller runs: the tests write the runs' status.
type fixture struct {
	*WithT
	t       *testing.T
	handler *Handler
	clock   *clocktesting.FakePassiveClock
	dynamic *dynamicfake.FakeDynamicClient
	// createErr fails the creation of runs, and mayBypass has the users with that verb.
	createErr error
	mayBypass []string
}

func newFixture(t *testing.T, hooks ...string) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: clocktesting.NewFakePassiveClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))}
	scheme := runtime.NewScheme()
	f.Expect(errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme))).To(Succeed())
	builder := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1alpha1.HookRun{}).WithObjects(
		&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "hooks.interlock.dev"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"env": "prod"}}},
	).WithInterceptorFuncs(interceptor.Funcs{Create: f.create})
	for name, index := range store.Indexes {
		builder = builder.WithIndex(&v1alpha1.HookRun{}, name, index)
	}
	cluster := builder.Build()

	f.dynamic = dynamicfake.NewSimpleDynamicClient(scheme)
	discovery := &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "namespaces", Kind: "Namespace"}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true}, {Name: "services", Kind: "Service", Namespaced: true},
	}}}}}
	kinds, err := kube.NewClient(&rest.Config{}, restfake.CreateHTTPClient(f.list))
	f.Expect(err).NotTo(HaveOccurred())
	kinds.Kinds, kinds.Dynamic = kube.NewKinds(discovery), f.dynamic
	fingerprint := func(content []byte) []byte { sum := sha256.Sum256(content); return sum[:] }
	index := lookup.NewHooks(cluster)
	for _, spec := range hooks {
		hook := &v1alpha1.Hook{}
		f.Expect(yaml.UnmarshalStrict([]byte(spec), hook)).To(Succeed())
		hook.UID = types.UID(hook.Name)
		index.In(hook.Namespace != "").Index.Set(hook)
	}
	index.Cluster.Listed("1")
	index.Local.Listed("1")
	noneUnmet := func(context.Context, hookrun.Request, *v1alpha1.HookRun) []string { return nil }
	f.handler = &Handler{
		Client: cluster, Live: cluster, Objects: kinds, Hooks: index, Clock: f.clock,
		Kinds:   &lookup.Kinds{Objects: kinds, Profiles: &profile.Cached{Cache: cluster}, Fingerprint: fingerprint},
		Owners:  gitops.Owners{Objects: kinds, Profiles: &profile.Cached{Cache: cluster}, Fingerprint: fingerprint},
		Runs:    store.New(cluster, cluster, f.clock, match.Users{}, noneUnmet),
		Matcher: match.Matcher{ExemptNamespaces: []string{"kube-system"}, Jobs: fingerprint, WhenFailed: func(*match.Hook, string) {}},
	}
	return f
}

// list answers a request for /api/v1/namespaces/NAMESPACE/RESOURCE from the objects in f.dynamic.
func (f *fixture) list(request *http.Request) (*http.Response, error) {
	collection, resource := path.Split(request.URL.Path)
	list, err := f.dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(path.Base(collection)).
		List(request.Context(), metav1.ListOptions{LabelSelector: request.URL.Query().Get("labelSelector")})
	if err != nil {
		return nil, err
	}
	body, err := list.MarshalJSON()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (f *fixture) create(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
	if review, ok := object.(*authorizationv1.SubjectAccessReview); ok {
		review.Status.Allowed = slices.Contains(f.mayBypass, review.Spec.User)
		return nil
	} else if f.createErr != nil {
		return f.createErr
	}
	object.SetCreationTimestamp(metav1.NewTime(f.clock.Now()))
	return c.Create(ctx, object, options...)
}

// hook is the manifest of a Hook on ConfigMaps. target is added to its target.
func hook(name, target, spec string) string {
	return fmt.Sprintf("{metadata: {name: %s}, spec: {target: {kind: ConfigMap, %s}, %s}}", name, target, spec)
}

func configMap(name string, edits ...func(*corev1.ConfigMap)) *corev1.ConfigMap {
	object := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"tier": "db"}},
	}
	for _, edit := range edits {
		edit(object)
	}
	return object
}

// call is one request, which may go to several webhooks.
type call struct {
	route     routes.Route
	user      string
	old, next client.Object
	dryRun    bool
}

func (f *fixture) admit(policy v1alpha1.FailurePolicy, c call) admission.Response {
	f.t.Helper()
	subject := cmp.Or(c.next, c.old)
	kind := subject.GetObjectKind().GroupVersionKind()
	review := admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind(kind), Resource: metav1.GroupVersionResource{Version: "v1", Resource: strings.ToLower(kind.Kind) + "s"},
		Namespace: subject.GetNamespace(), Name: subject.GetName(), UserInfo: authenticationv1.UserInfo{Username: cmp.Or(c.user, controller)}, DryRun: &c.dryRun,
	}
	var errOld, errNext error
	switch review.Operation = admissionv1.Update; {
	case c.old == nil:
		review.Operation = admissionv1.Create
	case c.next == nil:
		review.Operation = admissionv1.Delete
	}
	if c.old != nil {
		review.OldObject.Raw, errOld = json.Marshal(c.old)
	}
	if c.next != nil {
		review.Object.Raw, errNext = json.Marshal(c.next)
	}
	f.Expect(errors.Join(errOld, errNext)).To(Succeed())
	return f.handler.Admit(f.t.Context(), routes.Address{Route: c.route, Policy: policy, Revision: 1}, admission.Request{AdmissionRequest: review})
}

func (f *fixture) runs() []v1alpha1.HookRun { return f.handler.Runs.All(f.t.Context()) }

// decide has bob decide on every Hook of the running runs, and writes the status as the run controller would.
func (f *fixture) decide(action v1alpha1.Action) {
	f.t.Helper()
	for _, run := range f.runs() {
		if !hookrun.Running(&run) {
			continue
		}
		for _, hook := range run.Spec.Hooks {
			run.Spec.Decisions = append(run.Spec.Decisions, v1alpha1.Decision{Hook: hook.Name, Action: action, User: "bob"})
		}
		f.Expect(f.handler.Client.Update(f.t.Context(), &run)).To(Succeed())
		hookrun.Advance(&run, nil, f.clock.Now())
		f.Expect(f.handler.Client.Status().Update(f.t.Context(), &run)).To(Succeed())
	}
}

func beAllowed() OmegaMatcher { return HaveField("Allowed", true) }

func beHeld(saying string) OmegaMatcher    { return beDenied(http.StatusTooManyRequests, saying) }
func beRefused(saying string) OmegaMatcher { return beDenied(http.StatusForbidden, saying) }

func beDenied(code int32, saying string) OmegaMatcher {
	return And(HaveField("Allowed", false), HaveField("Result.Code", code), HaveField("Result.Message", ContainSubstring(saying)))
}

func warning(saying string) OmegaMatcher {
	return HaveField("Warnings", ContainElement(ContainSubstring(saying)))
}
