package author

import (
	"crypto/sha256"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

func TestOnlyARecordOfThisVeryLocalHookNamesItsAuthor(t *testing.T) {
	authors := Authors{Fingerprint: func(content []byte) []byte { sum := sha256.Sum256(content); return sum[:] }}
	signed := func() *v1alpha1.LocalHook {
		hook := &v1alpha1.LocalHook{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "backup"}, Spec: v1alpha1.HookSpec{
			Target: v1alpha1.Target{Kind: "ConfigMap"}, Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, HTTP: &v1alpha1.HTTPSubscriber{URL: "https://backup.example"},
		}}
		hook.Annotations = map[string]string{match.AuthorAnnotation: authors.annotation(hook, authenticationv1.UserInfo{Username: "alice", Groups: []string{"shop"}})}
		return hook
	}
	g := NewWithT(t)
	g.Expect(authors.of(match.Compile((*v1alpha1.Hook)(signed())))).To(HaveField("Username", "alice"))
	// Stored LocalHooks lose their author if this changes.
	g.Expect(signed().Annotations[match.AuthorAnnotation]).To(Equal(`{"username":"alice","groups":["shop"],"signature":"1aa8d17a3ae96c00de6b0a372983a80ad81ca1429b2cdbdd53d390cbb48a1863"}`))

	for name, edit := range map[string]func(*v1alpha1.LocalHook){
		"no record":         func(h *v1alpha1.LocalHook) { h.Annotations = nil },
		"another namespace": func(h *v1alpha1.LocalHook) { h.Namespace = "lab" },
		"another name":      func(h *v1alpha1.LocalHook) { h.Name = "other" },
		"another kind":      func(h *v1alpha1.LocalHook) { h.Spec.Target.Kind = "Secret" },
		"another server":    func(h *v1alpha1.LocalHook) { h.Spec.HTTP.URL = "https://other.example" },
		"another group": func(h *v1alpha1.LocalHook) {
			h.Annotations[match.AuthorAnnotation] = strings.Replace(h.Annotations[match.AuthorAnnotation], "shop", "system:masters", 1)
		},
	} {
		hook := signed()
		edit(hook)
		g.Expect(authors.Check(t.Context(), match.Compile((*v1alpha1.Hook)(hook)), "")).To(MatchError(ErrNotAllowed), name)
	}
}
