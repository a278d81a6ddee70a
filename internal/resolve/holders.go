package resolve

import (
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

const byServer = "openstack-server"

// Holders knows which Nodes hold which servers: those that name one, and those
// that have been matched to one and are about to.
type Holders struct {
	nodes cache.Indexer

	mu sync.Mutex
	// Claims are indexed both ways: Node names by server ID, and server IDs by Node.
	claimants map[string]string
	claims    map[types.UID]string
}

// NewHolders adds its index to a cache of Nodes.
func NewHolders(nodes cache.Indexer) (*Holders, error) {
	err := nodes.AddIndexers(cache.Indexers{byServer: func(obj any) ([]string, error) {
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
	}})
	if err != nil {
		return nil, fmt.Errorf("indexing Nodes by server: %w", err)
	}
	return &Holders{nodes: nodes, claimants: map[string]string{}, claims: map[types.UID]string{}}, nil
}

// Of returns the names of the Nodes whose provider ID or firmware names a server.
func (h *Holders) Of(serverID string) []string {
	names, _ := h.nodes.IndexKeys(byServer, serverID) // It fails only for an unknown index.
	return names
}

// rival returns another Node that holds the server, or "".
func (h *Holders) rival(node *v1.Node, serverID string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.rivalLocked(node, serverID)
}

func (h *Holders) rivalLocked(node *v1.Node, serverID string) string {
	names := slices.DeleteFunc(append(h.Of(serverID), h.claimants[serverID]), func(name string) bool {
		return name == "" || name == node.Name
	})
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// Claim reserves a server that was matched by name until the Node's provider ID
// is in the cache. It fails if another Node got there first.
func (h *Holders) Claim(node *v1.Node, match Match) error {
	if !match.IsByName {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if rival := h.rivalLocked(node, match.Server.ID); rival != "" {
		return heldProblem(match.Server, rival)
	}
	h.releaseLocked(node.UID)
	h.claimants[match.Server.ID], h.claims[node.UID] = node.Name, match.Server.ID
	return nil
}

// Release drops a Node's claim.
func (h *Holders) Release(node types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseLocked(node)
}

func (h *Holders) releaseLocked(node types.UID) {
	delete(h.claimants, h.claims[node])
	delete(h.claims, node)
}
