package move

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// This file gives ServiceAccounts the same rights at the target.

var (
	roleBindingKind        = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	clusterRoleBindingKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}
)

func isRoleBinding(object *unstructured.Unstructured) bool {
	return isOneOf(object, roleBindingKind.String(), clusterRoleBindingKind.String())
}

// subjectsOf gives users and groups as IDs too, with no namespace.
func subjectsOf(object *unstructured.Unstructured) (ids []kube.ID) {
	var binding rbacv1.RoleBinding
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &binding) // the API server has validated it
	for _, subject := range binding.Subjects {
		id := kube.ID{Kind: subject.Kind, Name: subject.Name}
		if subject.Kind == rbacv1.ServiceAccountKind {
			id.Namespace = cmp.Or(subject.Namespace, binding.Namespace)
		}
		ids = append(ids, id)
	}
	return ids
}

// addRoleBindings adds the bindings that name a ServiceAccount of the plan.
func (s *survey) addRoleBindings(ctx context.Context) (added []*Entry, err error) {
	accounts := where(slices.Collect(maps.Values(s.entries)), func(e *Entry) bool {
		return e.GroupKind() == accountKind && (e.travels() || isDefaultAccount(e.ID))
	})
	if len(accounts) == 0 {
		return nil, nil
	}
	bindings, err := s.roleBindings(ctx, accounts)
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		named := slices.DeleteFunc(subjectsOf(binding), func(id kube.ID) bool { return !slices.Contains(accounts, s.entries[id]) })
		if len(named) == 0 || s.entries[kube.IDOf(binding)] != nil {
			continue
		}
		e, err := s.reference(ctx, kube.IDOf(binding), s.entries[named[0]], "it gives rights to "+named[0].String())
		if err != nil {
			return nil, err
		}
		e.accounts, added = named, append(added, e)
	}
	return added, nil
}

// roleBindings returns all that the user may list. What a tenant may not see was granted by an administrator,
// who alone can grant it at the target.
func (s *survey) roleBindings(ctx context.Context, accounts []*Entry) ([]*unstructured.Unstructured, error) {
	var bindings []*unstructured.Unstructured
	complete := true
	list := func(kind schema.GroupKind, namespace string) error {
		found, err := s.list(ctx, kind, namespace, metav1.ListOptions{})
		bindings = append(bindings, found...)
		if apierrors.IsForbidden(err) {
			complete = false
			return nil
		}
		return err
	}
	err := list(roleBindingKind, "")
	if !complete {
		namespaces := sets.New[string]()
		for _, account := range accounts {
			namespaces.Insert(account.Namespace)
		}
		for namespace := range namespaces {
			err = cmp.Or(err, list(roleBindingKind, namespace))
		}
	}
	err = cmp.Or(err, list(clusterRoleBindingKind, ""))
	if !complete {
		sortEntries(accounts)
		s.plan.Warnings = append(s.plan.Warnings, fmt.Sprintf("you may not list all role bindings, so any rights that %s has beyond its namespace are not copied", some(accounts)))
	}
	return bindings, err
}

// checkSubjects keeps a move from giving rights at the target to anyone but the accounts of the namespaces that it concerns.
func checkSubjects(e *Entry) {
	for _, subject := range subjectsOf(e.source) {
		if !slices.ContainsFunc(e.accounts, func(account kube.ID) bool { return account.Namespace == subject.Namespace }) {
			e.refuse("gives rights to %s, but its copy would give them to %s too; create it at the target, with the subjects that you want there", e.accounts[0], subject)
			return
		}
	}
}

// checkExistingBinding accepts the target's binding if it gives the same role to the accounts, whoever else it names.
func checkExistingBinding(e *Entry) {
	subjects := subjectsOf(e.target)
	for _, account := range e.accounts {
		if role := createdAfter(e.source); role != createdAfter(e.target) || !slices.Contains(subjects, account) {
			e.refuse("exists at the target, but does not give %s to %s; change it there", role, account)
			return
		}
	}
	e.note("the target has one of its own, which is used as it is")
}
