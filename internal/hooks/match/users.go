package match

import (
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// TopologyController is the requester of the runs of Cluster API's lifecycle hooks. Cluster API does not say who caused them.
const TopologyController = "system:cluster-api:topology-controller"

const (
	controllerManager  = "system:kube-controller-manager"
	kubeSystemAccounts = "system:serviceaccount:kube-system:"
	// clusterAdministrator is the one person with a reserved name, in k3s and OpenShift.
	clusterAdministrator = "system:admin"
)

// Users tells people from controllers.
type Users struct {
	// Operator is the operator's own user name.
	Operator string
	// Pipelines are service accounts and system users that count as people.
	Pipelines []string
}

// UserSet is a set of user names. The API server must be able to evaluate it too, in a match condition.
type UserSet struct{ names, prefixes, except []string }

// Has reports whether user is in the set.
func (u UserSet) Has(user string) bool {
	return !slices.Contains(u.except, user) &&
		(slices.Contains(u.names, user) || slices.ContainsFunc(u.prefixes, func(prefix string) bool { return strings.HasPrefix(user, prefix) }))
}

// CEL is true for a request by one of u.
func (u UserSet) CEL() string {
	const user = "request.userInfo.username"
	return fmt.Sprintf("(!(%s in %s) && (%[1]s in %[3]s || %s.exists(p, %[1]s.startsWith(p))))",
		user, expr.QuoteList(u.except), expr.QuoteList(u.names), expr.QuoteList(u.prefixes))
}

// Controllers are the users that are neither people nor pipelines. Kubernetes and EKS reserve these prefixes.
func (u Users) Controllers() UserSet {
	return UserSet{prefixes: []string{"system:", "eks:"}, except: append([]string{clusterAdministrator}, u.Pipelines...)}
}

// Components are Kubernetes' own controllers, which carry out what the cluster has accepted.
func (u Users) Components() UserSet {
	return UserSet{
		names:    []string{"system:apiserver", "system:kube-scheduler", "system:cloud-controller-manager", controllerManager},
		prefixes: []string{"system:node:", kubeSystemAccounts},
		except:   u.Pipelines,
	}
}

// NotHeldByWildcards are the Components. For deletes the operator is among them, since it finishes theirs.
func (u Users) NotHeldByWildcards(deletes bool) UserSet {
	set := u.Components()
	if deletes && !u.IsPerson(u.Operator) {
		set.names = append(set.names, u.Operator)
	}
	return set
}

// IsPerson reports whether user is a person or a pipeline. A controller cannot be kept waiting, since its few workers
// serve the whole cluster.
func (u Users) IsPerson(user string) bool { return !u.Controllers().Has(user) }

// hidesRequester reports whether a run's requester only passes on what an unknown user asked for.
func (u Users) hidesRequester(spec *v1alpha1.HookRunSpec) bool {
	switch user := spec.Requester; {
	case spec.Event == v1alpha1.AfterReady: // nobody asks for it
		return false
	case user == u.Operator: // it finishes the garbage collector's deletes, unless a person runs it in their own name
		return !u.IsPerson(user)
	default:
		return user == "" || user == TopologyController || u.Components().Has(user)
	}
}

// WithApprovers returns the Hooks of spec. Where the requester is hidden, an approval takes one person more, since one of
// them could be the requester.
func (u Users) WithApprovers(spec *v1alpha1.HookRunSpec) []v1alpha1.RunHook {
	hooks := slices.Clone(spec.Hooks)
	for i, hook := range hooks {
		if hookrun.IsApproval(hook) && !hook.AllowSelfApprove && !hook.HiddenRequester && u.hidesRequester(spec) {
			hooks[i].Approvers, hooks[i].HiddenRequester = max(hook.Approvers, 1)+1, true
		}
	}
	return hooks
}

// IsCollector knows the garbage collector by either name that the controller manager gives it.
func IsCollector(user string) bool {
	return user == kubeSystemAccounts+"generic-garbage-collector" || user == controllerManager
}

// IsTaintController knows the controller that evicts Pods for a Node's taints. It uses the node controller's account.
func IsTaintController(user string) bool {
	return user == kubeSystemAccounts+"node-controller" || user == controllerManager
}
