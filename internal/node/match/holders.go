package match

import (
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

const serverIndex = "openstack-server"

// Holders knows which Nodes hold which servers, so that no two are matched to one
// by name. A Node holds the server that it names, or that is reserved for it.
type Holders struct {
	nodes cache.Indexer

	mu sync.Mutex
	// These are the reservations, indexed both ways.
	nodeNameByServer map[string]string
	serverByNode     map[types.UID]string
}

func newHolders(nodes cache.Indexer) (*Holders, error) {
	if err := nodes.AddIndexers(cache.Indexers{serverIndex: namedServer}); err != nil {
		return nil, fmt.Errorf("indexing Nodes by server: %w", err)
	}
	return &Holders{nodes: nodes, nodeNameByServer: map[string]string{}, serverByNode: map[types.UID]string{}}, nil
}

// namedServer indexes a Node by the server in its provider ID, or else by its firmware UUID.
func namedServer(obj any) ([]string, error) {
	node, ok := obj.(*v1.Node)
	if !ok {
		return nil, nil
	}
	id := nodeinfo.SystemUUID(node)
	if node.Spec.ProviderID != "" {
		id = nodeinfo.ServerID(node)
	}
	if id == "" {
		return nil, nil
	}
	return []string{id}, nil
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
	names := append(h.Of(serverID), h.nodeNameByServer[serverID])
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == node.Name })
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// Reserve keeps a server that was matched by name for a Node, and fails if another Node
// got there first. Release it once the Node's provider ID is in the cache.
func (h *Holders) Reserve(node *v1.Node, found Result) error {
	if !found.IsByName {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if holder := h.otherHolderLocked(node, found.Server.ID); holder != "" {
		return heldProblem(found.Server, holder)
	}
	h.releaseLocked(node.UID)
	h.nodeNameByServer[found.Server.ID] = node.Name
	h.serverByNode[node.UID] = found.Server.ID
	return nil
}

// Release drops a Node's reservation.
func (h *Holders) Release(node types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseLocked(node)
}

func (h *Holders) releaseLocked(node types.UID) {
	delete(h.nodeNameByServer, h.serverByNode[node])
	delete(h.serverByNode, node)
}
