package cleanup

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// concurrency is how many requests are under way at a time.
const concurrency = 16

// details is a Survey with the parts of all that may be one cluster's. It is all that the rules are given.
type details struct {
	*Survey

	cluster Cluster
	// provenUIDs are those of the Services that a resource with the cluster's ID names as its one owner.
	provenUIDs sets.Set[string]
	// foreignUIDs are the same for the IDs of other clusters.
	foreignUIDs sets.Set[string]

	// listeners and pools are by the ID of their load balancer, and members by that of their pool.
	listeners map[string][]*listeners.Listener
	pools     map[string][]*pools.Pool
	members   map[string][]pools.Member
	// markedPorts have the cluster's ID, or one of its security groups.
	markedPorts []*model.NeutronPort
	// portsByAddress has those at the members' addresses, on any network.
	portsByAddress map[netip.Addr][]*model.NeutronPort
	// memberSubnets are by ID. One that has been deleted is missing.
	memberSubnets map[string]memberSubnet
}

type memberSubnet struct {
	cidr netip.Prefix
	// isPrivate is set if no other project can have a port on it, which we would not see.
	isPrivate bool
}

func newDetails(s *Survey, cluster Cluster) *details {
	d := &details{
		Survey: s, cluster: cluster, provenUIDs: sets.New[string](), foreignUIDs: sets.New[string](),
		listeners: map[string][]*listeners.Listener{}, pools: map[string][]*pools.Pool{}, members: map[string][]pools.Member{}, memberSubnets: map[string]memberSubnet{},
	}
	prove := func(kind ownership.Kind, tags []string) {
		switch {
		case d.hasClusterID(tags):
			d.provenUIDs.Insert(kind.In(tags)...)
		case hasAnyClusterID(tags):
			d.foreignUIDs.Insert(kind.In(tags)...)
		}
	}
	for _, lb := range s.loadBalancers {
		prove(ownership.Owner, lb.Tags)
	}
	for _, ip := range s.floatingIPs {
		prove(ownership.Service, ip.Tags)
	}
	for _, group := range s.groups {
		prove(ownership.Service, group.Tags)
	}
	d.provenUIDs.Delete("")
	return d
}

func (d *details) hasClusterID(tags []string) bool {
	return d.cluster.ID != "" && slices.Contains(tags, ownership.Cluster.Tag(d.cluster.ID))
}

func hasAnyClusterID(tags []string) bool { return len(ownership.Cluster.In(tags)) > 0 }

func readDetails(ctx context.Context, s *Survey, cluster Cluster) (*details, error) {
	d := newDetails(s, cluster)
	if cluster.ID == "" {
		return d, nil
	}
	for _, read := range []func(context.Context) error{d.readParts, d.readMembers, d.readMemberPorts, d.readMarkedPorts} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// readParts lists the whole project's listeners and pools, since the cluster can have a listener on any load balancer.
func (d *details) readParts(ctx context.Context) error {
	if len(d.loadBalancers) == 0 {
		return nil
	}
	allListeners, err := d.scope.Client.Listeners(ctx, "")
	if err != nil {
		return err
	}
	for _, l := range allListeners {
		for _, lb := range l.Loadbalancers {
			if l.ProvisioningStatus != model.StatusDeleted {
				d.listeners[lb.ID] = append(d.listeners[lb.ID], &l)
			}
		}
	}
	allPools, err := d.scope.Client.Pools(ctx, "")
	for _, pool := range allPools {
		for _, lb := range pool.Loadbalancers {
			if pool.ProvisioningStatus != model.StatusDeleted {
				d.pools[lb.ID] = append(d.pools[lb.ID], &pool)
			}
		}
	}
	return err
}

// readMembers reads those behind the cluster's listeners, and behind any listener on its load balancers.
func (d *details) readMembers(ctx context.Context) error {
	var (
		reads errgroup.Group
		mu    sync.Mutex
	)
	reads.SetLimit(concurrency)
	for _, lb := range d.loadBalancers {
		for _, l := range d.listeners[lb.ID] {
			if l.DefaultPoolID == "" || !d.ownsLoadBalancer(&lb) && !d.isProven(l) {
				continue
			}
			reads.Go(func() error {
				members, err := d.scope.Client.Members(ctx, l.DefaultPoolID)
				if openstack.Is(err, openstack.NotFound) {
					return nil // An earlier run is still having it deleted.
				}
				mu.Lock()
				defer mu.Unlock()
				d.members[l.DefaultPoolID] = members
				return err
			})
		}
	}
	return reads.Wait()
}

func (d *details) readMemberPorts(ctx context.Context) error {
	addresses, subnetIDs := sets.New[string](), sets.New[string]()
	for _, members := range d.members {
		for _, m := range members {
			addresses.Insert(m.Address)
			subnetIDs.Insert(m.SubnetID)
		}
	}
	for id := range subnetIDs.Delete("") {
		subnet, err := d.scope.Client.Subnet(ctx, id)
		if openstack.Is(err, openstack.NotFound) {
			continue
		}
		if err != nil {
			return err
		}
		isPrivate, err := d.scope.Client.IsPrivateNetwork(ctx, subnet.NetworkID)
		if err != nil && !openstack.Is(err, openstack.NotFound) {
			return err
		}
		d.memberSubnets[id] = memberSubnet{cidr: subnet.CIDR, isPrivate: isPrivate}
	}
	ports, err := d.scope.Client.FindPorts(ctx, openstack.ByAddress, sets.List(addresses)...)
	d.portsByAddress = openstack.PortsByAddress(distinctPorts(ports))
	return err
}

func (d *details) readMarkedPorts(ctx context.Context) error {
	var groupIDs []string
	for _, group := range d.groups {
		if d.judgeGroup(group).deletes {
			groupIDs = append(groupIDs, group.ID)
		}
	}
	inGroups, err := d.scope.Client.FindPorts(ctx, openstack.BySecurityGroup, groupIDs...)
	if err != nil {
		return err
	}
	var tagged []model.NeutronPort
	if d.hasTags {
		tagged, err = d.scope.Client.FindPorts(ctx, openstack.ByTag, ownership.Cluster.Tag(d.cluster.ID))
	}
	d.markedPorts = distinctPorts(slices.Concat(inGroups, tagged))
	return err
}

func distinctPorts(ports []model.NeutronPort) (distinct []*model.NeutronPort) {
	ids := sets.New[string]()
	for i, port := range ports {
		if !ids.Has(port.ID) {
			ids.Insert(port.ID)
			distinct = append(distinct, &ports[i])
		}
	}
	return distinct
}
