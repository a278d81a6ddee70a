package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	// maxSingleReads is the most objects that are read one by one. More share a list of the project's.
	maxSingleReads = 3
	// batchInterval is the least time between two reads of one kind.
	batchInterval = 250 * time.Millisecond
)

// shared is a read that concurrent Services make once. Its answer holds what they
// all asked for, must not be changed, and was read after each of them asked.
type shared[T any] struct {
	batcher *coalesce.Batcher[[]string, []T]
}

func share[T any](read func(keys []string) ([]T, error)) shared[T] {
	return shared[T]{coalesce.Shared(batchInterval, func(keys [][]string) ([]T, error) {
		return read(slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys...)))))
	})}
}

// find returns a copy of the objects that the caller wants.
func (s shared[T]) find(ctx context.Context, isWanted func(*T) bool, keys ...string) (found []*T, err error) {
	all, err := s.batcher.Ask(ctx, keys)
	for _, object := range all {
		if isWanted(&object) {
			found = append(found, &object)
		}
	}
	return found, err
}

func anything[T any](*T) bool { return true }

// reader is the cloud, with reads that Services share.
type reader struct {
	*openstack.Client

	// ctx outlasts any one Service's work.
	ctx context.Context //nolint:containedctx // See above.

	tagged, byID, inProject shared[loadbalancers.LoadBalancer]
	listeners               shared[listeners.Listener]
	pools                   shared[pools.Pool]
	monitors                shared[monitors.Monitor]
	floatingIPs             shared[floatingips.FloatingIP]
	externalNetworks        shared[networks.Network]
	subnetsOf               shared[openstack.Subnet]
	groups, groupsByID      shared[groups.SecGroup]
	portsAt, portsInGroup   shared[openstack.PortSettings]

	versions coalesce.Cache[model.APIVersion]
	subnets  coalesce.Cache[openstack.Subnet]
}

func newReader(ctx context.Context, c *openstack.Client) *reader {
	return &reader{
		Client:   c,
		ctx:      ctx,
		versions: coalesce.Cache[model.APIVersion]{MaxAge: time.Hour},

		tagged:    share(func(tags []string) ([]loadbalancers.LoadBalancer, error) { return c.LoadBalancers(ctx, tags...) }),
		inProject: share(func([]string) ([]loadbalancers.LoadBalancer, error) { return c.LoadBalancers(ctx) }),
		byID: share(func(ids []string) ([]loadbalancers.LoadBalancer, error) {
			if len(ids) > maxSingleReads {
				return c.LoadBalancers(ctx)
			}
			return showEach(ctx, ids, c.LoadBalancer)
		}),
		listeners: share(func(ids []string) ([]listeners.Listener, error) { return listEach(ctx, ids, c.Listeners) }),
		pools:     share(func(ids []string) ([]pools.Pool, error) { return listEach(ctx, ids, c.Pools) }),
		monitors: share(func(ids []string) ([]monitors.Monitor, error) {
			if len(ids) > maxSingleReads {
				return c.Monitors(ctx)
			}
			return showEach(ctx, ids, c.Monitor)
		}),
		floatingIPs:      share(func([]string) ([]floatingips.FloatingIP, error) { return c.FloatingIPs(ctx) }),
		externalNetworks: share(func([]string) ([]networks.Network, error) { return c.ExternalNetworks(ctx) }),
		subnetsOf:        share(func(ids []string) ([]openstack.Subnet, error) { return c.SubnetsOf(ctx, ids...) }),
		groups:           share(func(names []string) ([]groups.SecGroup, error) { return c.SecurityGroups(ctx, names...) }),
		groupsByID:       share(func(ids []string) ([]groups.SecGroup, error) { return c.SecurityGroupsByID(ctx, ids) }),
		portsAt: share(func(ips []string) ([]openstack.PortSettings, error) {
			return c.FindPorts(ctx, openstack.ByAddress, ips...)
		}),
		portsInGroup: share(func(ids []string) ([]openstack.PortSettings, error) {
			return c.FindPorts(ctx, openstack.BySecurityGroup, ids...)
		}),
	}
}

// showEach leaves out what it cannot read, so that one Service's bad ID fails no
// other. Whoever misses an object asks for it alone.
func showEach[T any](ctx context.Context, ids []string, show func(context.Context, string) (T, error)) (found []T, _ error) {
	for _, id := range ids {
		object, err := show(ctx, id)
		switch {
		case err == nil:
			found = append(found, object)
		case !wasNotCarriedOut(err):
			return nil, err
		}
	}
	return found, nil
}

// listEach lists the parts of some load balancers. The empty ID stands for the whole project.
func listEach[T any](ctx context.Context, ids []string, list func(context.Context, string) ([]T, error)) (all []T, _ error) {
	if len(ids) > maxSingleReads {
		ids = []string{""}
	}
	for _, id := range ids {
		found, err := list(ctx, id)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// loadBalancer reads one. It fails with NotFound only if Octavia says so of that ID, not if a list lacks it.
func (r *reader) loadBalancer(ctx context.Context, id string) (*loadbalancers.LoadBalancer, error) {
	found, err := r.byID.find(ctx, func(lb *loadbalancers.LoadBalancer) bool { return lb.ID == id }, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		lb, err := r.LoadBalancer(ctx, id)
		if err != nil {
			return nil, err
		}
		found = append(found, &lb)
	}
	if found[0].ProvisioningStatus == model.StatusDeleted {
		return nil, &openstack.Error{Kind: openstack.NotFound, Message: "load balancer " + id + " has been deleted"}
	}
	return found[0], nil
}

func (r *reader) version(ctx context.Context) (model.APIVersion, error) {
	return r.versions.Get(ctx, "", func() (model.APIVersion, error) {
		newest, err := r.OctaviaVersion(r.ctx)
		return model.APIVersion(newest), err
	})
}

// subnet is read once, since its network and its CIDR never change.
func (r *reader) subnet(ctx context.Context, id string) (openstack.Subnet, error) {
	return r.subnets.Get(ctx, id, func() (openstack.Subnet, error) { return r.Subnet(r.ctx, id) })
}

func (r *reader) subnetsOfNetwork(ctx context.Context, id string) ([]*openstack.Subnet, error) {
	return r.subnetsOf.find(ctx, func(s *openstack.Subnet) bool { return s.NetworkID == id }, id)
}
