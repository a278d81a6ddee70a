package proof

import (
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// Census counts, if anyone asks, the Nodes that should have a server here and
// those of them whose server is unaccounted for. Proven deletions are neither.
type Census struct {
	Resolver *resolve.Resolver
	Nodes    []*v1.Node

	once              sync.Once
	expected, missing int
}

// isLargeShareMissing allows a fifth of the cluster, or one Node of at least three.
func (c *Census) isLargeShareMissing(region string) bool {
	c.once.Do(func() { c.count(region) })
	return c.missing > max(1, c.expected/5) || 2*c.missing >= c.expected
}

func (c *Census) count(region string) {
	for _, node := range c.Nodes {
		id, err := resolve.ServerIDIn(region, node)
		if err != nil || c.Resolver.IsUnmanaged(node) {
			continue
		}
		switch c.Resolver.Inventory.LastSighting(id).Status {
		case openstack.Deleted:
		case "":
			c.expected, c.missing = c.expected+1, c.missing+1
		default:
			c.expected++
		}
	}
}
