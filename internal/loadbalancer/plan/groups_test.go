package plan

import (
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	pruneRules = "remove the other rules of the security group"
	groupOnto3 = "add the security group to Node node-3"
	groupOff1  = "take the security group off port port-1"
	groupOff2  = "take the security group off port port-2"
	addMember  = "set the members of port 80/TCP (1 added, 0 removed)"
)

// withGroup starts a case from a security group that is as it should be.
func withGroup(edit func(*fixture)) func(*fixture) {
	return func(f *fixture) {
		f.wantGroup()
		f.addGroup()
		edit(f)
	}
}

func TestSecurityGroups(t *testing.T) {
	create := []string{
		"create the security group", "tag the security group", "allow 30080/tcp from 10.0.0.0/24",
		"add the security group to Node node-1", "add the security group to Node node-2",
	}
	testPlans(t, Use, []planCase{
		{name: "a new group", given: (*fixture).wantGroup, want: append(slices.Clone(create), pruneRules)},
		{name: "as it should be", given: withGroup(func(*fixture) {})},
		{name: "OCCM's is tagged", given: withGroup(func(f *fixture) { f.groups[0].Tags = []string{} }), want: []string{"tag the security group"}},
		{name: "a Neutron without tags", given: withGroup(func(f *fixture) { f.groups[0].Tags = nil })},
		{
			name:  "the group comes before a member, and goes after one",
			given: withGroup(func(f *fixture) { f.wantNodes(2, 3) }),
			want:  []string{groupOnto3, "! set the members of port 80/TCP (1 added, 1 removed)", groupOff1},
		},
		{
			name: "an old rule stays until the members have moved",
			given: withGroup(func(f *fixture) {
				f.wantedPool().MemberPort = 31000
				f.spec.SecurityGroup.Rules[0].Port = 31000
			}),
			want: []string{"allow 31000/tcp from 10.0.0.0/24", "! set the members of port 80/TCP (2 added, 2 removed)", pruneRules},
		},
		{
			name: "unless it lets in clients that are to be shut out",
			given: withGroup(func(f *fixture) {
				f.wantNodes(1, 2, 3)
				f.spec.SecurityGroup.EnforcesSourceRanges = true
				f.spec.SecurityGroup.Rules[0] = allow(30080, "192.0.2.0/24")
			}),
			want: []string{"allow 30080/tcp from 192.0.2.0/24", groupOnto3, pruneRules, addMember},
		},
		{name: "a port without port security needs no group", want: []string{addMember}, given: withGroup(func(f *fixture) {
			f.wantNodes(1, 2, 3)
			f.ports[2].PortSecurity = new(false)
		})},
		{
			name: "a Node without a port gets none", given: withGroup(func(f *fixture) { f.wantNodes(1, 2, 4) }),
			want: []string{addMember}, notices: []report.Reason{model.ReasonNodeLeftOut},
		},
		{name: "no Nodes is doubt, so all keep it", given: withGroup(func(f *fixture) { f.wantNodes() })},
		{name: "a Node without an address keeps it", given: withGroup(func(f *fixture) {
			f.spec.SecurityGroup.Membership = model.Membership{Members: nodes(1).Members, Kept: unaddressed(2)}
		})},
		{name: "the VIP's port keeps it", given: withGroup(func(f *fixture) {
			f.ports = append(f.ports, &model.NeutronPort{ID: "vip-port", SecurityGroups: []string{"group"}})
		})},
		{
			name: "no longer managed, and with OCCM's tag on a port",
			given: func(f *fixture) {
				f.addGroup()
				f.ports[0].Tags = []string{"group"}
			},
			want: []string{"untag port port-1", groupOff1, groupOff2, "! delete security group group"},
			then: func(t *testing.T, f *fixture) {
				assert.Equal(t, []string{"default"}, f.ports[0].SecurityGroups)
				assert.Empty(t, f.ports[0].Tags)
			},
		},
		{
			name: "the former Service's group goes once the new one is on",
			given: withGroup(func(f *fixture) {
				f.request.Owner.FormerUID = "former-uid"
				f.groups[0].Name = "lb-sg-former-uid-shop-web"
			}),
			want: append(slices.Clone(create), pruneRules, groupOff1, groupOff2, "! delete security group group"),
		},
		{name: "rules that cannot be worked out", failure: model.ReasonInvalidSetting, given: func(f *fixture) {
			f.wantGroup()
			f.spec.SecurityGroup.Fault = model.InvalidSetting("no member-subnet-id")
		}},
	})
}

func TestANewGroupAndItsRuleHaveAllTheirSettings(t *testing.T) {
	f := served()
	f.wantGroup()
	f.spec.SecurityGroup.Rules[0] = allow(30080, "fd00::/64")
	p := f.plan(t, Use)
	group := onlyAction[CreateGroup](t, p)
	assert.Equal(t, groups.CreateOpts{Name: "lb-sg-web-uid-shop-web", Description: "Security Group for shop/web Service LoadBalancer in cluster prod"}, group.Opts)
	assert.Equal(t, rules.CreateOpts{
		SecGroupID: group.Placeholder, Direction: "ingress", EtherType: "IPv6",
		Protocol: "tcp", PortRangeMin: 30080, PortRangeMax: 30080, RemoteIPPrefix: "fd00::/64",
	}, onlyAction[CreateRule](t, p).Opts)
}

func TestSourceRangesThatAGroupCannotEnforceOpenNothing(t *testing.T) {
	// The Service asks for a new port and a floating IP, and Node 3 joins.
	growing := func(edit func(*fixture)) func(*fixture) {
		return withGroup(func(f *fixture) {
			f.spec.SecurityGroup.EnforcesSourceRanges = true
			f.ips = nil
			f.want(tcp(80), tcp(81))
			f.wantNodes(1, 2, 3)
			edit(f)
		})
	}
	const ignored = model.ReasonSourceRangesIgnored
	testPlans(t, Use, []planCase{
		{name: "no port security", given: growing(func(f *fixture) { f.ports[2].PortSecurity = new(false) }), failure: ignored},
		{name: "no port", given: growing(func(f *fixture) { f.ports = f.ports[:2] }), failure: ignored},
		{name: "a Neutron without security groups", failure: ignored, given: growing(func(f *fixture) {
			f.groups = nil
			f.ports[2].SecurityGroups = nil
		})},
		{
			name: "a protected Node joins, and an unprotected member is not removed",
			given: growing(func(f *fixture) {
				f.ports[0].PortSecurity = new(false)
			}),
			failure: ignored,
			want:    []string{groupOnto3, addMember},
			then:    hasMembers("10.0.0.1:30080", "10.0.0.2:30080", "10.0.0.3:30080"),
		},
		{name: "an unprotected Node does not join at another address", failure: ignored, given: growing(func(f *fixture) {
			f.ports[2].PortSecurity = new(false)
			f.wantedPool().Members[2].Address = model.ParseIP("10.1.0.3")
		})},
		{name: "no Node joins while there is no group", failure: ignored, given: growing(func(f *fixture) {
			f.groups = nil
			f.ports[0].PortSecurity = new(false)
		})},
	})
}
