package loadbalancer

import (
	"context"
	"hash/crc32"
	"slices"
	"time"
	"unique"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// Octavia lists members one pool at a time, which would be nearly all that drift checks cost. But each write
// to a member takes its load balancer through PENDING_UPDATE, and so changes the load balancer's updated_at.

// maxMembersAge bounds how long a change of a member can go unseen that changed neither its pool nor its load balancer.
const maxMembersAge = 6 * time.Hour

// knownMembers is the last list of a pool's members.
type knownMembers struct {
	// seen was read before the members were.
	seen    poolState
	expires time.Time
	members []knownMember
}

// poolState is what changes when a member does, and can be read for all pools at once.
type poolState struct {
	// loadBalancerUpdatedAt is in nanoseconds, by Octavia's clock.
	loadBalancerUpdatedAt               int64
	provisioningStatus, operatingStatus string
}

func poolStateOf(lb *model.LoadBalancer, pool *pools.Pool) poolState {
	return poolState{lb.UpdatedAt.UnixNano(), pool.ProvisioningStatus, pool.OperatingStatus}
}

// knownMember is a member without its times. There is one for each Node in each pool, so it shares what it can.
type knownMember struct {
	id                        string
	protocolPort, monitorPort int
	tags                      []string
	common                    unique.Handle[commonMemberFields]
}

// commonMemberFields are mostly the same for one Node in all pools.
type commonMemberFields struct {
	name, address, monitorAddress, subnetID, projectID string
	provisioningStatus, operatingStatus                string
	weight                                             int
	isUp, isBackup                                     bool
}

func knownMemberOf(m pools.Member) knownMember {
	return knownMember{id: m.ID, protocolPort: m.ProtocolPort, monitorPort: m.MonitorPort, tags: m.Tags, common: unique.Make(commonMemberFields{
		name: m.Name, address: m.Address, monitorAddress: m.MonitorAddress, subnetID: m.SubnetID, projectID: m.ProjectID,
		provisioningStatus: m.ProvisioningStatus, operatingStatus: m.OperatingStatus,
		weight: m.Weight, isUp: m.AdminStateUp, isBackup: m.Backup,
	})}
}

func (k knownMember) member(poolID string) pools.Member {
	c := k.common.Value()
	return pools.Member{
		ID: k.id, PoolID: poolID, ProtocolPort: k.protocolPort, MonitorPort: k.monitorPort, Tags: k.tags,
		Name: c.name, Address: c.address, MonitorAddress: c.monitorAddress, SubnetID: c.subnetID, ProjectID: c.projectID,
		ProvisioningStatus: c.provisioningStatus, OperatingStatus: c.operatingStatus,
		Weight: c.weight, AdminStateUp: c.isUp, Backup: c.isBackup,
	}
}

// memberMemory is by pool ID. The nil one knows nothing.
type memberMemory map[string]knownMembers

// unchanged returns a pool's members, if nothing shows that they have changed since they were read.
func (m memberMemory) unchanged(lb *model.LoadBalancer, pool *pools.Pool) (members []pools.Member, areKnown bool) {
	known, areKnown := m[pool.ID]
	if !areKnown || known.seen != poolStateOf(lb, pool) || !time.Now().Before(known.expires) {
		return nil, false
	}
	for _, member := range known.members {
		members = append(members, member.member(pool.ID))
	}
	// A pool shows the IDs of its members.
	if !slices.Equal(sortedIDs(members), sortedIDs(pool.Members)) {
		return nil, false
	}
	return members, true
}

func sortedIDs(members []pools.Member) []string {
	ids := make([]string, len(members))
	for i := range members {
		ids[i] = members[i].ID
	}
	slices.Sort(ids)
	return ids
}

// rememberMembers returns what can be remembered of some members. One that is not ACTIVE may yet change by itself.
func rememberMembers(o model.Observed) memberMemory {
	if o.LoadBalancer.UpdatedAt.IsZero() {
		return nil
	}
	memory := memberMemory{}
	for _, pool := range o.Pools {
		members, areObserved := o.Members[pool.ID]
		if !areObserved || slices.ContainsFunc(members, func(m pools.Member) bool { return m.ProvisioningStatus != model.StatusActive }) {
			continue
		}
		known := knownMembers{seen: poolStateOf(o.LoadBalancer, pool), expires: nextReadOf(pool.ID), members: make([]knownMember, len(members))}
		for i, member := range members {
			known.members[i] = knownMemberOf(member)
		}
		memory[pool.ID] = known
	}
	return memory
}

// nextReadOf gives each pool its own moment in every maxMembersAge, so that no one check reads them all.
func nextReadOf(poolID string) time.Time {
	offset := time.Duration(crc32.ChecksumIEEE([]byte(poolID))) * time.Second % maxMembersAge
	return time.Now().Add(-offset).Truncate(maxMembersAge).Add(maxMembersAge + offset)
}

// observePools adds the members and monitors of the Service's pools. Only a drift check
// goes by remembered members, and they are forgotten before any write.
func (p *pass) observePools(ctx context.Context, o *model.Observed) error {
	var usable memberMemory
	if p.isCheck && !p.hasWritten {
		usable = p.history.members
	}
	if err := p.cloud.observePools(ctx, p.request, o, usable); err != nil {
		return err
	}
	p.history.members = rememberMembers(*o)
	return nil
}
