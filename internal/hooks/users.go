package hooks

import (
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
)

const (
	controllerManager  = "system:kube-controller-manager"
	kubeSystemAccounts = "system:serviceaccount:kube-system:"
	// clusterAdministrator is the one person with a reserved name, in k3s and OpenShift.
	clusterAdministrator = "system:admin"
)

// users is a set of user names. The API server must be able to evaluate it too, in a match condition.
type users struct{ names, prefixes, except []string }

func (u users) has(user string) bool {
	return !slices.Contains(u.except, user) &&
		(slices.Contains(u.names, user) || slices.ContainsFunc(u.prefixes, func(prefix string) bool { return strings.HasPrefix(user, prefix) }))
}

// cel is true for a request by one of u.
func (u users) cel() string {
	const user = "request.userInfo.username"
	return fmt.Sprintf("(!(%s in %s) && (%[1]s in %[3]s || %s.exists(p, %[1]s.startsWith(p))))",
		user, admission.QuoteList(u.except), admission.QuoteList(u.names), admission.QuoteList(u.prefixes))
}

// controllers are the users that are neither people nor pipelines. Kubernetes and EKS reserve these prefixes.
func (c Config) controllers() users {
	return users{prefixes: []string{"system:", "eks:"}, except: append([]string{clusterAdministrator}, c.PipelineUsers...)}
}

// components are Kubernetes' own controllers, which carry out what the cluster has accepted.
func (c Config) components() users {
	return users{
		names:    []string{"system:apiserver", "system:kube-scheduler", "system:cloud-controller-manager", controllerManager},
		prefixes: []string{"system:node:", kubeSystemAccounts},
		except:   c.PipelineUsers,
	}
}

// patient reports whether user is a person or a pipeline. A controller cannot be kept waiting, since its few workers
// serve the whole cluster.
func (c Config) patient(user string) bool { return !c.controllers().has(user) }

// IsController is for those who do not know the operator's pipeline users.
func IsController(user string) bool { return Config{}.controllers().has(user) }

// hidesRequester reports whether a run's requester only passes on what an unknown user asked for.
func (c Config) hidesRequester(spec *v1alpha1.HookRunSpec) bool {
	switch user := spec.Requester; {
	case spec.Event == v1alpha1.AfterReady: // nobody asks for it
		return false
	case user == c.Username: // it finishes the garbage collector's deletes, unless a person runs it in their own name
		return !c.patient(user)
	default:
		return user == "" || user == topologyController || c.components().has(user)
	}
}

// withApprovers returns the Hooks of spec. Where the requester is hidden, an approval takes two people, since one of
// them could be the requester.
func (c Config) withApprovers(spec *v1alpha1.HookRunSpec) []v1alpha1.RunHook {
	hooks := slices.Clone(spec.Hooks)
	for i, hook := range hooks {
		if isApproval(hook) && !hook.AllowSelfApprove && c.hidesRequester(spec) {
			hooks[i].Approvers = 2
		}
	}
	return hooks
}

// isCollector knows the garbage collector by either name that the controller manager gives it.
func isCollector(user string) bool {
	return user == kubeSystemAccounts+"generic-garbage-collector" || user == controllerManager
}

// isTaintController knows the controller that evicts Pods for a Node's taints. It uses the node controller's account.
func isTaintController(user string) bool {
	return user == kubeSystemAccounts+"node-controller" || user == controllerManager
}
