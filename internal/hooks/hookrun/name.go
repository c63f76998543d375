package hookrun

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
)

// Key is the same for the runs that follow each other: those of one event on one object, held in one way.
func Key(spec *v1alpha1.HookRunSpec) string {
	object, change := spec.Object, ChangeOf(spec)
	key := string(spec.Event) + "/" + string(object.UID) + string(spec.Hold) + string(spec.Mode) + Purpose(spec)
	if object.UID != "" {
		return key
	}
	key += fmt.Sprintf("/%s/%s/%q/%t", schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), object.Namespace, object.Name, change.Generated)
	if change.Generated && change.Owner != nil {
		key += "/" + string(change.Owner.UID)
	}
	return key
}

// Purpose sets bypass records, the runs of releases and of LocalHooks, and each Hook's runs for a change of selection, apart from the event's own runs.
func Purpose(spec *v1alpha1.HookRunSpec) string {
	purpose := string(spec.Bypass)
	if ChangeOf(spec).Selection {
		purpose = "/selection/" + strings.Join(Names(spec.Hooks), ",")
	}
	if DeletedWith(spec) != "" && DeletedWith(spec) == spec.Object.UID { // as opposed to that of Hooks on the kind Namespace
		purpose += "/wildcard"
	}
	if spec.Release != nil {
		purpose += "/release"
	}
	if spec.Release != nil && spec.Release.Operation == v1alpha1.OperationUninstall { // whose deletes are held only while it is open
		purpose += "/" + spec.Requester
	}
	if spec.HookNamespace != "" {
		purpose += "/local"
	}
	return purpose
}

// NotInName matches what cannot be part of a generated name.
var NotInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameInterval is how long a run's name depends on the same time.
const nameInterval = time.Hour

// Name is the same on every replica, so the API server lets only one of them create a run. It takes in the hour
// and the change, because sequences restart once runs are collected, and subscribers tell runs apart by name.
func Name(spec *v1alpha1.HookRunSpec, now time.Time) string {
	change := ChangeOf(spec)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%s%s", Key(spec), spec.Sequence, now.Truncate(nameInterval).Unix(), change.Base, change.Digest))
	readable := NotInName.ReplaceAllString(strings.ToLower(spec.Object.Kind+"-"+spec.Object.Name), "-")
	return strings.Trim(fmt.Sprintf("%.52s", readable), "-") + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:10])
}
