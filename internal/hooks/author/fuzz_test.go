package author

import (
	"crypto/sha256"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

func FuzzAnAnnotationNamesOnlyTheUserWhoWasSigned(f *testing.F) {
	authors := Authors{Fingerprint: func(content []byte) []byte { sum := sha256.Sum256(content); return sum[:] }}
	hook := &v1alpha1.LocalHook{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "backup"}}
	authorBy := func(annotation string) (authenticationv1.UserInfo, error) {
		annotated := hook.DeepCopy()
		annotated.Annotations = map[string]string{match.AuthorAnnotation: annotation}
		return authors.of(match.Compile((*v1alpha1.Hook)(annotated)))
	}
	alice := authenticationv1.UserInfo{Username: "alice", Groups: []string{"shop"}}
	signed := authors.annotation(hook, alice)
	f.Add(signed)
	f.Add(signed[:len(signed)-1] + `,"Groups":["system:masters"]}`)
	f.Add("me")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		if user, err := authorBy(text); err == nil {
			g.Expect(user.String()).To(Equal(alice.String()))
		}
		if utf8.ValidString(text) { // as all is that comes from the API server
			user := authenticationv1.UserInfo{Username: text, Groups: []string{text}, Extra: map[string]authenticationv1.ExtraValue{text: {text}}}
			g.Expect(authorBy(authors.annotation(hook, user))).To(Equal(user))
		}
	})
}
