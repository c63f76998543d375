package match

import (
	"cmp"
	"crypto/hmac"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

var (
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
	// jobControllers are the names under which Kubernetes makes a Job's Pods.
	jobControllers = []string{kubeSystemAccounts + "job-controller", controllerManager}
)

// JobNames is a keyed hash that signs the names of the Jobs which Hooks run. These Jobs, their Pods and their documents
// are never held, or a Hook could wait for itself. A tenant can put any label, annotation or owner on an object, but
// cannot rename it, so the name is what marks them.
type JobNames func(content []byte) []byte

// New gives a signed name that nobody can foresee. At 50 characters at most, it is whole in the names of a Job's Pods.
func (n JobNames) New(namespace, hook, purpose string) string {
	readable := strings.Trim(fmt.Sprintf("%.26s", hookrun.NotInName.ReplaceAllString(hook, "-")), "-")
	return n.signed(namespace, readable+"-"+n.digest("job/" + hook + "/" + purpose)[:10])
}

// Local signs the names of the Jobs that LocalHooks run, with another key.
func (n JobNames) Local() JobNames {
	return func(content []byte) []byte { return n(append([]byte("local/"), content...)) }
}

func (n JobNames) signed(namespace, stem string) string {
	return stem + "-" + n.digest("name/" + namespace + "/" + stem)[:12]
}

func (n JobNames) digest(content string) string {
	return strings.ToLower(base32.HexEncoding.EncodeToString(n([]byte(content))))
}

func (n JobNames) isSigned(namespace, name string) bool {
	i := strings.LastIndex(name, "-")
	return i > 0 && hmac.Equal([]byte(name), []byte(n.signed(namespace, name[:i])))
}

// Recognizes reports whether object is a Hook's Job, or its Pod or document. creator is the requester of a create, and else empty.
func (n JobNames) Recognizes(object *unstructured.Unstructured, creator, operator string) bool {
	switch object.GroupVersionKind().GroupKind() {
	case jobKind, kube.SecretKind:
		return (creator == "" || creator == operator) && n.isSigned(object.GetNamespace(), object.GetName())
	case kube.PodKind:
		job := metav1.GetControllerOf(object)
		return job != nil && (creator == "" || slices.Contains(jobControllers, creator)) &&
			strings.HasPrefix(cmp.Or(object.GetName(), object.GetGenerateName()), job.Name+"-") && n.isSigned(object.GetNamespace(), job.Name)
	}
	return false
}
