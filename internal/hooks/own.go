package hooks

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

	"interlock.dev/interlock/internal/objects"
)

var (
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
	// jobControllers are the names under which Kubernetes makes a Job's Pods.
	jobControllers = []string{kubeSystemAccounts + "job-controller", controllerManager}
)

// ownWork reports whether object is a hook's Job, or its Pod or document. These are never held, or a Hook could
// wait for itself. creator is the requesting user on a CREATE, and else empty.
func (c *cluster) ownWork(object *unstructured.Unstructured, creator string) bool {
	return c.seal().marks(object, creator, c.Username)
}

// seal is a keyed hash. It marks our work in its name, since a tenant can put any label, annotation or
// owner on an object that is guarded, but cannot rename it.
type seal func(content []byte) []byte

func (c *cluster) seal() seal { return c.Certificates.Fingerprint }

// name gives a sealed name that nobody can foresee. At 50 characters at most, it is whole in the names of a Job's Pods.
func (s seal) name(namespace, hook, purpose string) string {
	readable := strings.Trim(fmt.Sprintf("%.26s", notInName.ReplaceAllString(hook, "-")), "-")
	return s.sealed(namespace, readable+"-"+s.digest("job/" + hook + "/" + purpose)[:10])
}

func (s seal) sealed(namespace, stem string) string {
	return stem + "-" + s.digest("name/" + namespace + "/" + stem)[:12]
}

func (s seal) digest(content string) string {
	return strings.ToLower(base32.HexEncoding.EncodeToString(s([]byte(content))))
}

func (s seal) isOn(namespace, name string) bool {
	i := strings.LastIndex(name, "-")
	return i > 0 && hmac.Equal([]byte(name), []byte(s.sealed(namespace, name[:i])))
}

func (s seal) marks(object *unstructured.Unstructured, creator, operator string) bool {
	switch object.GroupVersionKind().GroupKind() {
	case jobKind, objects.SecretKind:
		return (creator == "" || creator == operator) && s.isOn(object.GetNamespace(), object.GetName())
	case podKind:
		job := metav1.GetControllerOf(object)
		return job != nil && (creator == "" || slices.Contains(jobControllers, creator)) &&
			strings.HasPrefix(cmp.Or(object.GetName(), object.GetGenerateName()), job.Name+"-") && s.isOn(object.GetNamespace(), job.Name)
	}
	return false
}
