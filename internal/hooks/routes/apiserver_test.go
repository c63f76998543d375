package routes

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	apiadmission "k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/webhook"
)

var compiler = sync.OnceValue(func() admissioncel.ConditionCompiler {
	return admissioncel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
})

// apiServer decides which webhooks to call, with the API server's own matchers.
type apiServer struct {
	t          *testing.T
	webhooks   []apiwebhook.WebhookAccessor
	namespaces namespace.Matcher
}

func newAPIServer(t *testing.T, webhooks []webhook.Webhook, namespaces map[string]labels.Set) apiServer {
	indexer := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)
	for name, set := range namespaces {
		NewWithT(t).Expect(indexer.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}})).To(Succeed())
	}
	s := apiServer{t: t, namespaces: namespace.Matcher{NamespaceLister: corelisters.NewNamespaceLister(indexer)}}
	for i := range webhooks {
		s.webhooks = append(s.webhooks, apiwebhook.NewMutatingWebhookAccessor(webhooks[i].Name, "interlock", &webhooks[i]))
	}
	return s
}

// calls counts, by failure policy, the calls on route for a request. old is nil for a create, and next for a delete.
func (s apiServer) calls(route Route, username string, old, next *unstructured.Unstructured) map[caller]int {
	s.t.Helper()
	g, calls, subject := NewWithT(s.t), map[caller]int{}, cmp.Or(next, old)
	var object, oldObject runtime.Object
	operation := apiadmission.Update
	if old == nil {
		operation = apiadmission.Create
	} else {
		oldObject = old
	}
	if next == nil {
		operation = apiadmission.Delete
	} else {
		object = next
	}
	kind := subject.GroupVersionKind()
	resource := kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")
	request := apiadmission.NewAttributesRecord(object, oldObject, kind, subject.GetNamespace(), subject.GetName(), resource, "", operation, nil, false, &user.DefaultInfo{Name: username, Groups: groupsOf(username)})
	versioned, err := apiadmission.NewVersionedAttributes(request, kind, nil)
	g.Expect(err).NotTo(HaveOccurred())

	for _, w := range s.webhooks {
		local := strings.Contains(*w.GetClientConfig().URL, localPrefix)
		if !strings.Contains(*w.GetClientConfig().URL, "/hooks/"+(Address{Route: route, Local: local}).name()+"/") ||
			!slices.ContainsFunc(w.GetRules(), func(rule registrationv1.RuleWithOperations) bool {
				return (&rules.Matcher{Rule: rule, Attr: request}).Matches()
			}) {
			continue
		}
		inNamespace, failure := s.namespaces.MatchNamespaceSelector(w, request)
		g.Expect(failure).NotTo(HaveOccurred())
		if !inNamespace {
			continue
		}
		result := w.GetCompiledMatcher(compiler()).Match(s.t.Context(), versioned, nil, nil)
		// Under Ignore the matcher hides an error, and skips the webhook. The comparison with the Hooks then fails.
		g.Expect(result.Error).NotTo(HaveOccurred(), "%v", w.GetMatchConditions())
		if result.Matches {
			calls[caller{v1alpha1.FailurePolicy(*w.GetFailurePolicy()), local}]++
		}
	}
	return calls
}
