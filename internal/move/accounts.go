package move

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// This file takes ServiceAccounts' settings and tokens to the target.

// secretLists are the fields in which a ServiceAccount names Secrets.
var secretLists = []string{"imagePullSecrets", "secrets"}

var generatedSuffix = regexp.MustCompile(`^-(token|dockercfg)-[bcdfghj-np-tv-xz24-9]{5}$`)

// isGeneratedFor reports whether Kubernetes before 1.24, or OpenShift, has named the Secret for the account.
func isGeneratedFor(account, secret string) bool {
	suffix, found := strings.CutPrefix(secret, account)
	return found && generatedSuffix.MatchString(suffix)
}

func dropGeneratedSecrets(account *unstructured.Unstructured) {
	for _, field := range secretLists {
		refs, _ := account.Object[field].([]any)
		refs = slices.DeleteFunc(refs, func(ref any) bool { return isGeneratedFor(account.GetName(), nameIn(ref)) })
		account.Object[field] = refs
		if len(refs) == 0 {
			delete(account.Object, field)
		}
	}
}

func nameIn(ref any) string {
	fields, _ := ref.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// accountOf names the ServiceAccount that a Secret is for. The Secret is deleted along with it.
func accountOf(object *unstructured.Unstructured) kube.ID {
	if name := stringAt(object, "metadata", "annotations", corev1.ServiceAccountNameKey); name != "" && isOneOf(object, "Secret") {
		return kube.ID{Kind: accountKind.Kind, Namespace: object.GetNamespace(), Name: name}
	}
	return kube.ID{}
}

func isToken(object *unstructured.Unstructured) bool {
	return isOneOf(object, "Secret") && object.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
}

// dropToken empties a token Secret, so that the target's token controller fills it for the account there.
func dropToken(secret *unstructured.Unstructured) {
	unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.ServiceAccountUIDKey)
	for _, key := range []string{corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey} {
		unstructured.RemoveNestedField(secret.Object, "data", key)
	}
}

func isDefaultAccount(id kube.ID) bool { return id.GroupKind() == accountKind && id.Name == "default" }

// sharesSettings is true of a default ServiceAccount that has something to add to the target's.
func sharesSettings(e *Entry) bool { return e.travels() && isDefaultAccount(e.ID) }

func hasAccountSettings(account *unstructured.Unstructured) bool {
	blank := blankAccount(account.GetNamespace())
	return !reflect.DeepEqual(withSettings(blank, account), blank)
}

func blankAccount(namespace string) *unstructured.Unstructured {
	return kube.NewObject(accountKind.WithVersion("v1"), namespace, "default")
}

// accountAnnotations are those that may give Pods an identity, such as a cloud role. Tools' records are left out.
func accountAnnotations(account *unstructured.Unstructured) map[string]string {
	annotations := account.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return slices.Contains([]string{"kubectl.kubernetes.io", "openshift.io", "meta.helm.sh", "argocd.argoproj.io", "interlock.dev"}, domain)
	})
	return annotations
}

const automount = "automountServiceAccountToken"

// withSettings returns a copy of account that also has the settings of source.
func withSettings(account, source *unstructured.Unstructured) *unstructured.Unstructured {
	account, source = account.DeepCopy(), source.DeepCopy()
	dropGeneratedSecrets(source)
	for _, field := range secretLists {
		wanted, _ := source.Object[field].([]any)
		for _, ref := range wanted {
			if refs, _ := account.Object[field].([]any); !slices.ContainsFunc(refs, func(has any) bool { return nameIn(has) == nameIn(ref) }) {
				account.Object[field] = append(refs, map[string]any{"name": nameIn(ref)})
			}
		}
	}
	for key, value := range accountAnnotations(source) {
		_ = unstructured.SetNestedField(account.Object, value, "metadata", "annotations", key) // those are maps
	}
	if source.Object[automount] == false {
		account.Object[automount] = false
	}
	return account
}

// checkDefaultAccount allows more Secrets on the target's account. Its other settings would change what the Pods
// that are there already may do, so they are set only in a namespace that the move creates.
func (m *Mover) checkDefaultAccount(ctx context.Context, j *journal, e *Entry) error {
	e.note("its settings are added to the target's own")
	account, err := m.Target.get(ctx, e.ID, e.Version)
	if isDenial(err) {
		e.refuse("cannot be read at the target: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	if account != nil && reflect.DeepEqual(withSettings(account, e.source), account) {
		return nil
	}
	accounts := collection{atTarget: true, resource: corev1.Resource("serviceaccounts"), namespace: e.Namespace}
	if allowed, err := m.may(ctx, accounts, "update", e.Name); err != nil {
		return err
	} else if !allowed {
		e.refuse("has settings that the target's lacks, and you may not update %s; ask for that verb", accounts)
	}
	namespace, err := m.Target.get(ctx, kube.ID{Kind: kube.NamespaceKind.Kind, Name: e.Namespace}, "v1")
	if err != nil && !isDenial(err) {
		return err
	}
	if account == nil || moveOf(namespace) == j.ID {
		return nil
	}
	const cure = "set that there, or give the workload a ServiceAccount of its own"
	annotations := accountAnnotations(e.source)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if value, found := account.GetAnnotations()[key]; !found || value != annotations[key] {
			e.refuse("has annotation %s, which the target's lacks or has with another value; %s", key, cure)
		}
	}
	if e.source.Object[automount] == false && account.Object[automount] != false {
		e.refuse("has %s: false, and the target's has not; %s", automount, cure)
	}
	return nil
}

// shareSettings runs past the point of no return, so that a rollback has nothing to undo in an account that is not the move's.
func (c copier) shareSettings(ctx context.Context, e *Entry) error {
	err := retry.OnError(claim.Conflicts, isStale, func() error {
		return c.mover.throughHooks(ctx, func() error {
			account, err := c.mover.Target.get(ctx, e.ID, e.Version)
			switch {
			case err != nil:
				return err
			case account == nil: // its controller has not come to the new namespace yet
				return c.mover.Target.Client.Create(ctx, withSettings(blankAccount(e.Namespace), e.source), asMover)
			case reflect.DeepEqual(withSettings(account, e.source), account):
				return nil
			}
			return c.mover.Target.Client.Update(ctx, withSettings(account, e.source), asMover)
		})
	})
	if err != nil {
		return fmt.Errorf("adding the settings of %s to the target's: %w", e.ID, err)
	}
	return nil
}
