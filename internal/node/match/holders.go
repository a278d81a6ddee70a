package match

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const serverIndex = "openstack-server"

// Holders knows which Nodes hold which servers, so that no two live ones are matched
// to one. A Node holds the server that it names, or that is reserved for it.
type Holders struct {
	nodes cache.Indexer

	mu sync.Mutex
	// These are the reservations, indexed both ways.
	nodeByServer map[string]reservation
	serverByNode map[types.UID]string
}

// reservation is the Node that a server is kept for.
type reservation struct {
	name string
	uid  types.UID
}

func newHolders(nodes cache.Indexer) (*Holders, error) {
	if err := nodes.AddIndexers(cache.Indexers{serverIndex: indexByServer}); err != nil {
		return nil, fmt.Errorf("indexing Nodes by server: %w", err)
	}
	return &Holders{nodes: nodes, nodeByServer: map[string]reservation{}, serverByNode: map[types.UID]string{}}, nil
}

// NamedServer returns the server in a Node's provider ID or, if it has none, its firmware UUID.
func NamedServer(node *v1.Node) string {
	if node.Spec.ProviderID != "" {
		return nodeinfo.ServerID(node)
	}
	return nodeinfo.SystemUUID(node)
}

func indexByServer(obj any) ([]string, error) {
	node, isNode := obj.(*v1.Node)
	if !isNode {
		return nil, nil
	}
	if id := NamedServer(node); id != "" {
		return []string{id}, nil
	}
	return nil, nil
}

// Of returns the names of the Nodes whose provider ID or firmware UUID names a server.
func (h *Holders) Of(serverID string) []string {
	names, _ := h.nodes.IndexKeys(serverIndex, serverID) // It fails only for an unknown index.
	return names
}

// otherHolder returns the name of another Node that holds the server, or "".
func (h *Holders) otherHolder(node *v1.Node, serverID string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.otherHolderLocked(node, serverID)
}

func (h *Holders) otherHolderLocked(node *v1.Node, serverID string) string {
	names := append(h.Of(serverID), h.nodeByServer[serverID].name)
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == node.Name })
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// Reserve keeps a server for the Node that was matched to it, and fails if it is another
// Node's. Release it once the Node's provider ID is in the cache.
func (h *Holders) Reserve(scope *cloud.Scope, node *v1.Node, found Result) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseLocked(node.UID)
	if found.IsByName {
		if holder := h.otherHolderLocked(node, found.Server.ID); holder != "" {
			return heldProblem(found.Server, holder)
		}
	}
	if holder := h.firstHolderLocked(scope, node, found.Server); holder != "" {
		return takenProblem(node, found.Server, holder)
	}
	h.nodeByServer[found.Server.ID] = reservation{name: node.Name, uid: node.UID}
	h.serverByNode[node.UID] = found.Server.ID
	return nil
}

// firstHolderLocked returns the name of a live Node that comes before this one for a server, or "".
// A dead one stands in nobody's way: its server may have registered again under a new name.
func (h *Holders) firstHolderLocked(scope *cloud.Scope, node *v1.Node, server openstack.Server) string {
	for _, other := range h.othersNaming(scope, node, server.ID) {
		if !nodeinfo.IsSilent(other) && comesBefore(other, node, server) {
			return other.Name
		}
	}
	reserved := h.nodeByServer[server.ID].name
	if reserved == node.Name {
		return ""
	}
	cached, _, _ := h.nodes.GetByKey(reserved) // A cache never fails.
	if other, isCached := cached.(*v1.Node); isCached && nodeinfo.IsSilent(other) {
		return ""
	}
	return reserved
}

// othersNaming returns the other Nodes of ours that name a server, sorted by name.
func (h *Holders) othersNaming(scope *cloud.Scope, node *v1.Node, serverID string) (others []*v1.Node) {
	cached, _ := h.nodes.ByIndex(serverIndex, serverID) // It fails only for an unknown index.
	for _, obj := range cached {
		other, isNode := obj.(*v1.Node)
		if isNode && other.Name != node.Name && !scope.IsUnmanaged(other) {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return others
}

// Release drops a Node's reservation.
func (h *Holders) Release(node types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseLocked(node)
}

func (h *Holders) releaseLocked(node types.UID) {
	serverID := h.serverByNode[node]
	if h.nodeByServer[serverID].uid == node {
		delete(h.nodeByServer, serverID)
	}
	delete(h.serverByNode, node)
}
