package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/internal/kube/remote"
	"interlock.dev/interlock/internal/text"
)

// A tenant's kubeconfig can name any server, so reading one is limited in time and memory.
const (
	clustersAtOnce = 64
	requestTimeout = 10 * time.Second
	clusterTimeout = 2 * time.Minute
	maxNodes       = 100_000
	maxErrorBytes  = 512
)

// connection is equal for configs that give the same answer.
type connection struct {
	inline string
	// config stands for itself if it has more than inline text: a proxy, or the user's files and plugins.
	config *rest.Config
}

func (r Reader) connectionOf(c *rest.Config) connection {
	if c == r.Config || c == r.Nodes || c.Proxy != nil {
		return connection{config: c}
	}
	return connection{inline: fmt.Sprintf("%q %q %q %t",
		[]string{c.Host, c.ServerName, c.BearerToken, c.Username, c.Password}, [][]byte{c.CAData, c.CertData, c.KeyData}, c.Impersonate, c.Insecure)}
}

// readServers lists Nodes once for each distinct connection.
func (r Reader) readServers(ctx context.Context, clusters sets.Set[cluster]) map[cluster]*server {
	var (
		mu       sync.Mutex
		servers  = map[cluster]*server{}
		listings = map[connection]func() *server{}
		group    errgroup.Group
	)
	read := func(c cluster) *server {
		config, err := r.configOf(ctx, c)
		if err != nil {
			return &server{err: err}
		}
		conn := r.connectionOf(config)
		mu.Lock()
		if listings[conn] == nil {
			listings[conn] = sync.OnceValue(func() *server { return r.readServer(ctx, config) })
		}
		listing := listings[conn]
		mu.Unlock()
		return listing()
	}
	group.SetLimit(clustersAtOnce)
	for c := range clusters {
		group.Go(func() error {
			server := read(c)
			mu.Lock()
			defer mu.Unlock()
			servers[c] = server
			return nil
		})
	}
	_ = group.Wait() // each server has its own error
	joinServers(servers)
	return servers
}

func (r Reader) configOf(ctx context.Context, c cluster) (*rest.Config, error) {
	if r.Nodes != nil || c == (cluster{}) {
		return cmp.Or(r.Nodes, r.Config), nil
	}
	return remote.ClusterConfig(ctx, r.Secrets, c)
}

// joinServers merges the Clusters that share an API server, by their Nodes' UIDs. Addresses cannot show that: a server
// may have several, and servers behind proxies may share one.
func joinServers(servers map[cluster]*server) {
	byNode := map[types.UID]*server{}
	for _, c := range sortedClusters(servers) {
		own := servers[c]
		if i := slices.IndexFunc(own.nodes, func(n node) bool { return byNode[n.uid] != nil }); i >= 0 {
			servers[c] = byNode[own.nodes[i].uid]
			continue
		}
		for _, n := range own.nodes {
			byNode[n.uid] = own
		}
	}
}

func sortedClusters(servers map[cluster]*server) []cluster {
	return slices.SortedFunc(maps.Keys(servers), func(a, b cluster) int { return strings.Compare(a.String(), b.String()) })
}

func (r Reader) readServer(ctx context.Context, config *rest.Config) *server {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType, config.Timeout = -1, runtime.ContentTypeProtobuf, cmp.Or(r.Config.Timeout, requestTimeout)
	ctx, cancel := context.WithTimeout(ctx, max(clusterTimeout, config.Timeout))
	defer cancel()
	nodes, err := listNodes(ctx, config)
	if err != nil {
		return &server{err: errors.New(text.Clip("listing Nodes: "+err.Error(), maxErrorBytes))}
	}
	return &server{nodes: nodes}
}

func listNodes(ctx context.Context, config *rest.Config) (nodes []node, _ error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := core.Nodes().List(ctx, options)
		if err != nil {
			return nil, err
		}
		if len(nodes)+len(page.Items) > maxNodes {
			return nil, fmt.Errorf("there are more than %d", maxNodes)
		}
		for i := range page.Items {
			n := &page.Items[i]
			nodes = append(nodes, node{
				name: n.Name, uid: n.UID, providerID: n.Spec.ProviderID, machine: n.Annotations[clusterAPI+"/machine"],
				cluster: cluster{Namespace: n.Annotations[clusterAPI+"/cluster-namespace"], Name: n.Annotations[clusterNameKey]},
			})
		}
		options.Continue = page.Continue
		if options.Continue == "" {
			return nodes, nil
		}
	}
}

// warnOfUnread warns of each Cluster that could not be read, except one that is so new that it has neither machines nor a Secret.
func (s *Snapshot) warnOfUnread(withMachines sets.Set[cluster]) {
	for _, c := range sortedClusters(s.servers) {
		switch err := s.servers[c].err; {
		case err == nil, apierrors.IsNotFound(err) && !withMachines.Has(c):
			continue
		case c == cluster{}:
			s.Warnings = append(s.Warnings, err.Error())
		default:
			s.Warnings = append(s.Warnings, fmt.Sprintf("Cluster %s cannot be read: %v", c, err))
		}
		s.Unread = true
	}
}
