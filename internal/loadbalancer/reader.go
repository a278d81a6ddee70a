package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// reader is the cloud, with reads that Services share.
type reader struct {
	*openstack.Client

	// ctx outlasts any one Service's work.
	ctx     context.Context //nolint:containedctx // See above.
	project *project

	byID          *coalesce.Batcher[loadBalancerQuery, index[model.LoadBalancer]]
	floatingIPsBy *coalesce.Batcher[floatingIPQuery, index[model.FloatingIP]]

	tagged, inProject     shared[model.LoadBalancer]
	listeners             shared[listeners.Listener]
	pools                 shared[pools.Pool]
	monitors              shared[monitors.Monitor]
	externalNetworks      shared[networks.Network]
	subnetsOf             shared[openstack.Subnet]
	groups, groupsByID    shared[groups.SecGroup]
	portsAt, portsInGroup shared[openstack.PortSettings]
}

// project is what the readers of one Scope remember between reads.
type project struct {
	loadBalancers projectList[model.LoadBalancer]
	listeners     projectList[listeners.Listener]
	pools         projectList[pools.Pool]
	monitors      projectList[monitors.Monitor]
	groups        projectList[groups.SecGroup]
	floatingIPs   projectFloatingIPs

	versions coalesce.Cache[model.APIVersion]
	subnets  coalesce.Cache[openstack.Subnet]
	surveys  coalesce.Cache[survey]
}

// readers are those of one Scope.
type readers struct {
	prompt *reader
	// patient is for drift checks. Nothing waits for them, so each of their reads waits until all have asked.
	patient *reader
}

func newReaders(ctx context.Context, c *openstack.Client) readers {
	p := &project{}
	p.loadBalancers.list = func(ctx context.Context) ([]model.LoadBalancer, error) { return c.LoadBalancers(ctx) }
	p.listeners.list = func(ctx context.Context) ([]listeners.Listener, error) { return c.Listeners(ctx, "") }
	p.pools.list = func(ctx context.Context) ([]pools.Pool, error) { return c.Pools(ctx, "") }
	p.monitors.list = c.Monitors
	p.groups.list = func(ctx context.Context) ([]groups.SecGroup, error) { return c.SecurityGroups(ctx) }
	p.floatingIPs.all.list = c.FloatingIPs
	p.versions.MaxAge = time.Hour
	p.surveys.MaxAge = maxSurveyAge
	return readers{prompt: newReader(ctx, c, p, 0), patient: newReader(ctx, c, p, batchInterval)}
}

func newReader(ctx context.Context, c *openstack.Client, p *project, linger time.Duration) *reader {
	r := &reader{
		Client:  c,
		ctx:     ctx,
		project: p,

		tagged: share(linger, loadBalancerByTag, func(tags []string) ([]model.LoadBalancer, error) {
			return p.loadBalancers.readAny(ctx, tags, c.LoadBalancers)
		}),
		inProject: share(linger, loadBalancerByID, func([]string) ([]model.LoadBalancer, error) {
			return p.loadBalancers.read(ctx)
		}),
		listeners: share(linger, listenerByLoadBalancer, func(ids []string) ([]listeners.Listener, error) {
			return p.listeners.readEach(ctx, ids, c.Listeners)
		}),
		pools: share(linger, poolByLoadBalancer, func(ids []string) ([]pools.Pool, error) {
			return p.pools.readEach(ctx, ids, c.Pools)
		}),
		monitors: share(linger, monitorByID, func(ids []string) ([]monitors.Monitor, error) {
			return p.monitors.readEach(ctx, ids, showOrSkip(c.Monitor))
		}),
		externalNetworks: share(linger, networkByID, func([]string) ([]networks.Network, error) {
			return c.ExternalNetworks(ctx)
		}),
		subnetsOf: share(linger, subnetByNetwork, func(ids []string) ([]openstack.Subnet, error) {
			return c.SubnetsOf(ctx, ids...)
		}),
		groups: share(linger, groupByName, func(names []string) ([]groups.SecGroup, error) {
			return p.groups.readAny(ctx, names, c.SecurityGroups)
		}),
		groupsByID: share(linger, groupByID, func(ids []string) ([]groups.SecGroup, error) {
			return c.SecurityGroupsByID(ctx, ids)
		}),
		portsAt: share(linger, portByAddress, func(ips []string) ([]openstack.PortSettings, error) {
			return c.FindPorts(ctx, openstack.ByAddress, ips...)
		}),
		portsInGroup: share(linger, portByGroup, func(ids []string) ([]openstack.PortSettings, error) {
			return c.FindPorts(ctx, openstack.BySecurityGroup, ids...)
		}),
	}
	r.byID = newBatcher(linger, r.readLoadBalancers)
	r.floatingIPsBy = newBatcher(linger, r.readFloatingIPs)
	return r
}

// loadBalancerQuery asks for one load balancer. Octavia takes no set of IDs, but it does take one of tags.
type loadBalancerQuery struct {
	id string
	// tag is one that the load balancer had when it was last seen, or empty.
	tag string
}

// loadBalancer reads one. It fails with NotFound only if Octavia says so of that ID, not if a list lacks it.
func (r *reader) loadBalancer(ctx context.Context, id string) (*model.LoadBalancer, error) {
	return r.reread(ctx, &model.LoadBalancer{ID: id})
}

// reread is loadBalancer for one that has been seen, which costs less.
func (r *reader) reread(ctx context.Context, seen *model.LoadBalancer) (*model.LoadBalancer, error) {
	query := loadBalancerQuery{id: seen.ID}
	if uids := ownership.Service.In(seen.Tags); len(uids) > 0 {
		query.tag = ownership.Service.Tag(uids[0])
	}
	answer, err := r.byID.Ask(ctx, query)
	if err != nil {
		return nil, err
	}
	found := answer.under(seen.ID)
	if len(found) == 0 {
		lb, err := r.LoadBalancer(ctx, seen.ID)
		if err != nil {
			return nil, err
		}
		found = append(found, &lb)
	}
	if found[0].ProvisioningStatus == model.StatusDeleted {
		return nil, &openstack.Error{Kind: openstack.NotFound, Message: "load balancer " + seen.ID + " has been deleted"}
	}
	return found[0], nil
}

// readLoadBalancers serves a batch. It reads those with a tag in one list, if they are more than a few.
func (r *reader) readLoadBalancers(queries []loadBalancerQuery) (index[model.LoadBalancer], error) {
	var ids, tags, untaggedIDs []string
	for _, query := range queries {
		ids = append(ids, query.id)
		if query.tag == "" {
			untaggedIDs = append(untaggedIDs, query.id)
		} else {
			tags = append(tags, query.tag)
		}
	}
	tags = distinct(tags)
	if len(tags) > maxSingleReads {
		ids = untaggedIDs
	} else {
		tags = nil
	}
	ids = distinct(ids)

	list := &r.project.loadBalancers
	if list.isCheaperThanSingleReads(len(ids)) {
		tags = nil // The project's list has those too.
	}
	byTag, err := list.readAny(r.ctx, tags, r.LoadBalancers)
	if err != nil {
		return index[model.LoadBalancer]{}, err
	}
	byID, err := list.readEach(r.ctx, ids, showOrSkip(r.LoadBalancer))
	return newIndex(slices.Concat(byTag, byID), loadBalancerByID), err
}

func (r *reader) version(ctx context.Context) (model.APIVersion, error) {
	return r.project.versions.Get(ctx, "", func() (model.APIVersion, error) {
		newest, err := r.OctaviaVersion(r.ctx)
		return model.APIVersion(newest), err
	})
}

// subnet is read once, since its network and its CIDR never change.
func (r *reader) subnet(ctx context.Context, id string) (openstack.Subnet, error) {
	return r.project.subnets.Get(ctx, id, func() (openstack.Subnet, error) { return r.Subnet(r.ctx, id) })
}

func (r *reader) subnetsOfNetwork(ctx context.Context, id string) ([]*openstack.Subnet, error) {
	return r.subnetsOf.find(ctx, anything, id)
}
