package machines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/providerid"
)

// stored has the fields that we read of any kind, in Cluster API's v1beta1 and v1beta2.
// Decoding no others is what keeps a large cluster quick.
type stored struct {
	Metadata struct {
		Namespace         string                  `json:"namespace"`
		Name              string                  `json:"name"`
		Labels            map[string]string       `json:"labels"`
		OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
		CreationTimestamp time.Time               `json:"creationTimestamp"`
		DeletionTimestamp time.Time               `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		ClusterName       string    `json:"clusterName"`
		ProviderID        string    `json:"providerID"`
		ProviderIDList    []string  `json:"providerIDList"`
		InfrastructureRef reference `json:"infrastructureRef"`
	} `json:"spec"`
	Status struct {
		NodeRef    reference `json:"nodeRef"`
		Conditions []struct {
			Type               string    `json:"type"`
			Status             string    `json:"status"`
			Reason             string    `json:"reason"`
			LastTransitionTime time.Time `json:"lastTransitionTime"`
		} `json:"conditions"`
	} `json:"status"`
}

type reference struct {
	APIGroup   string `json:"apiGroup"`
	APIVersion string `json:"apiVersion"` // in v1beta1
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (o *stored) sibling(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: o.Metadata.Namespace, Name: name}
}

// owner returns the name of the owner of one of Cluster API's kinds.
func (o *stored) owner(kind string) string {
	for _, owner := range o.Metadata.OwnerReferences {
		if owner.Kind == kind && groupOf(owner.APIVersion) == clusterAPI {
			return owner.Name
		}
	}
	return ""
}

func groupOf(apiVersion string) string {
	group, _, _ := strings.Cut(apiVersion, "/")
	return group
}

// booting are the reasons of an InterlockMachine whose instance, perhaps a replacement, has yet to join.
var booting = []string{condition.ReasonCreating, condition.ReasonPending, condition.ReasonNoNode}

func (o *stored) machine(kind string) *machine {
	meta := o.Metadata
	m := &machine{
		kind: kind, namespace: meta.Namespace, name: meta.Name, labels: meta.Labels,
		providerID: o.Spec.ProviderID, nodeRef: o.Status.NodeRef.Name, deleting: !meta.DeletionTimestamp.IsZero(),
	}
	if name := cmp.Or(o.Spec.ClusterName, meta.Labels[clusterNameKey]); name != "" {
		m.cluster = o.sibling(name)
	}
	// A Machine may wait long for its instance, and loses its Node some time before it goes.
	times := []time.Time{meta.CreationTimestamp, meta.DeletionTimestamp}
	for _, c := range o.Status.Conditions {
		own := kind == kindInterlock && c.Type == v1alpha1.ConditionReady
		if c.Type == "InfrastructureReady" && c.Status == "True" || own && slices.Contains(booting, c.Reason) {
			times = append(times, c.LastTransitionTime)
		}
		m.refused = m.refused || own && c.Reason == condition.ReasonMayNotAdopt
	}
	m.since = slices.MaxFunc(times, time.Time.Compare)
	return m
}

// group follows owners as the cluster autoscaler does. Labels come second, since a long name is hashed in them.
func (o *stored) group(deploymentOfSet map[types.NamespacedName]string) (kind, name string) {
	set, labels := o.owner(kindSet), o.Metadata.Labels
	if name := cmp.Or(deploymentOfSet[o.sibling(set)], labels[clusterAPI+"/deployment-name"]); name != "" {
		return kindDeployment, name
	}
	if name := cmp.Or(o.owner(kindPool), labels[clusterAPI+"/pool-name"]); name != "" {
		return kindPool, name
	}
	if set != "" {
		return kindSet, set
	}
	if owner := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: o.Metadata.OwnerReferences}); owner != nil {
		return owner.Kind, owner.Name
	}
	return "", ""
}

// machinesOf makes one machine of the objects that rightly have the same ID: a Machine, its InterlockMachine, and
// the entry in its MachinePool.
func machinesOf(byKind map[string][]stored) (all []*machine) {
	deploymentOfSet := map[types.NamespacedName]string{}
	for _, set := range byKind[kindSet] {
		deploymentOfSet[set.sibling(set.Metadata.Name)] = set.owner(kindDeployment)
	}
	byName, byInfrastructure := map[types.NamespacedName]*machine{}, map[types.NamespacedName]*machine{}
	for _, o := range byKind[kindMachine] {
		m := o.machine(kindMachine)
		m.groupKind, m.groupName = o.group(deploymentOfSet)
		all, byName[o.sibling(m.name)] = append(all, m), m
		if ref := o.Spec.InfrastructureRef; ref.Kind == kindInterlock && cmp.Or(ref.APIGroup, groupOf(ref.APIVersion)) == v1alpha1.GroupVersion.Group {
			byInfrastructure[o.sibling(ref.Name)] = m
		}
	}
	for _, o := range byKind[kindInterlock] {
		switch m := cmp.Or(byInfrastructure[o.sibling(o.Metadata.Name)], byName[o.sibling(o.owner(kindMachine))]); {
		case m == nil:
			m = o.machine(kindInterlock)
			m.groupKind, m.groupName = o.group(deploymentOfSet)
			all = append(all, m)
		case m.providerID == "":
			m.providerID, m.uncopied = o.Spec.ProviderID, true
		}
	}
	return append(all, poolMembers(byKind[kindPool], all)...)
}

// poolMembers are the pools' instances that have no Machine, as is usual with most providers.
func poolMembers(pools []stored, machines []*machine) (members []*machine) {
	type member struct {
		cluster cluster
		key     providerid.Key
	}
	hasMachine := map[member]bool{}
	for _, m := range machines {
		if m.groupKind != kindPool {
			continue
		}
		if key, ok := keyOf(m.providerID); ok {
			hasMachine[member{m.cluster, key}] = true
		}
	}
	for _, pool := range pools {
		for _, id := range pool.Spec.ProviderIDList {
			m := pool.machine(kindPool)
			m.providerID, m.groupKind, m.groupName = id, kindPool, m.name
			if key, _ := keyOf(id); !hasMachine[member{m.cluster, key}] {
				members = append(members, m)
			}
		}
	}
	return members
}
