package plan

import (
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func hasMembers(members ...string) func(*testing.T, *fixture) {
	return func(t *testing.T, f *fixture) { assert.ElementsMatch(t, members, membersOf(f.poolOn(tcp(80).Port))) }
}

func TestMembersFollowTheNodes(t *testing.T) {
	const removeOne = "! set the members of port 80/TCP (0 added, 1 removed)"
	testPlans(t, Use, []planCase{
		{
			name:  "a Node joins",
			given: func(f *fixture) { f.wantNodes(1, 2, 3) },
			want:  []string{"set the members of port 80/TCP (1 added, 0 removed)"},
			then:  hasMembers("10.0.0.1:30080", "10.0.0.2:30080", "10.0.0.3:30080"),
		},
		{name: "a Node leaves", given: func(f *fixture) { f.wantNodes(2) }, want: []string{removeOne}, then: hasMembers("10.0.0.2:30080")},
		{
			name:  "the node port changes",
			given: func(f *fixture) { f.wantedPool().MemberPort = 31000 },
			want:  []string{"! set the members of port 80/TCP (2 added, 2 removed)"},
			then:  hasMembers("10.0.0.1:31000", "10.0.0.2:31000"),
		},
		{name: "no node port", given: func(f *fixture) { f.wantedPool().MemberPort = 0 }, want: []string{"! set the members of port 80/TCP (0 added, 2 removed)"}, then: hasMembers()},
		{name: "order, names and subnets are not compared", given: func(f *fixture) {
			f.wantNodes(2, 1)
			f.pools[0].Members[0].Name = "adopted"
			f.pools[0].Members[0].SubnetID = ""
		}},
		{name: "no Nodes is doubt, so all stay", given: func(f *fixture) { f.wantNodes() }},
		{name: "a Node without an address stays", given: func(f *fixture) {
			f.wantNodes(1)
			f.wantedPool().Kept = unaddressed(2)
			f.pools[0].Members[1].Name = "member_0_node-2_" + ownName
		}},
		{name: "but not one with a longer name", want: []string{removeOne}, given: func(f *fixture) {
			f.wantNodes(1)
			f.wantedPool().Kept = unaddressed(2)
			f.pools[0].Members[1].Name = "node-22"
		}},
		{
			name: "members in doubt move to a new pool, and to a new node port",
			given: func(f *fixture) {
				f.wantNodes()
				f.wantedPool().Protocol = pools.ProtocolPROXY
				f.wantedPool().MemberPort = 31000
			},
			want: []string{
				"! set the members of port 80/TCP (2 added, 2 removed)",
				"create the PROXY pool of port 80/TCP", fillPool80, "! switch port 80/TCP to the PROXY pool", "delete pool pool-80",
			},
			then: hasMembers("10.0.0.1:31000", "10.0.0.2:31000"),
		},
		{name: "an address is a member once", given: func(f *fixture) { f.wantNodes(1, 2, 3, 3) }, want: []string{"set the members of port 80/TCP (1 added, 0 removed)"}},
	})
}

func TestAMemberThatStaysKeepsItsSubnet(t *testing.T) {
	f := served()
	f.pools[0].Members[1].SubnetID = ""
	f.wantNodes(1, 2, 3)
	f.wantedPool().SubnetID = "new-subnet"
	assert.Equal(t, []pools.BatchUpdateMemberOpts{
		{Name: new("node-1"), Address: "10.0.0.1", ProtocolPort: 30080, SubnetID: new("subnet")},
		{Name: new("node-2"), Address: "10.0.0.2", ProtocolPort: 30080},
		{Name: new("node-3"), Address: "10.0.0.3", ProtocolPort: 30080, SubnetID: new("new-subnet")},
	}, onlyAction[SetMembers](t, f.plan(t, Use)).Members)
}

func TestMembersOneByOne(t *testing.T) {
	testPlans(t, Use, []planCase{
		{
			name: "adding comes before removing",
			given: func(f *fixture) {
				f.request.SerialAPICalls = true
				f.wantNodes(2, 3)
			},
			want: []string{"add 10.0.0.3 to the members of port 80/TCP", "! remove 10.0.0.1 from the members of port 80/TCP"},
			then: func(t *testing.T, f *fixture) {
				assert.Equal(t, "member_node-3_10.0.0.3_30080", f.pools[0].Members[1].Name)
				assert.Equal(t, "subnet", f.pools[0].Members[1].SubnetID)
			},
		},
		{
			name: "unless the two would collide",
			given: func(f *fixture) {
				f.request.SerialAPICalls = true
				f.wantNodes()
				f.wantedPool().MonitorPort = 32000
				f.pools[0].Members[0].Name = "member_0_node-1"
			},
			want: []string{
				"! remove 10.0.0.1 from the members of port 80/TCP", "add 10.0.0.1 to the members of port 80/TCP",
				"! remove 10.0.0.2 from the members of port 80/TCP", "add 10.0.0.2 to the members of port 80/TCP",
			},
			then: func(t *testing.T, f *fixture) { assert.Equal(t, "member_0_node-1", f.pools[0].Members[0].Name) },
		},
	})
}

// wantRoles gives node-1 and those after it their roles in the pool.
func (f *fixture) wantRoles(roles ...model.Role) {
	f.wantedPool().Members = nil
	for i, role := range roles {
		m := node(i + 1)
		m.Role = role
		f.wantedPool().Members = append(f.wantedPool().Members, m)
	}
}

func (f *fixture) leaveUndecided() {
	for i := range f.wantedPool().Members {
		f.wantedPool().Members[i].KeepsRole = true
	}
}

// hasRoles takes the members' names, which say which are backups.
func hasRoles(names ...string) func(*testing.T, *fixture) {
	return func(t *testing.T, f *fixture) {
		var have []string
		for _, m := range f.pools[0].Members {
			have = append(have, m.Name)
			assert.Equal(t, strings.HasSuffix(m.Name, "_backup"), m.Backup, m.Name)
		}
		assert.Equal(t, names, have)
	}
}

func TestMembersGetTheirRoles(t *testing.T) {
	testPlans(t, Use, []planCase{
		{
			name:  "one becomes a backup",
			given: func(f *fixture) { f.wantRoles(model.Active, model.Backup) },
			want:  []string{"set the members of port 80/TCP (0 added, 0 removed, 1 made backup)"},
			then:  hasRoles("node-1", "node-2_backup"),
		},
		{
			name:  "to remove one that cannot serve disrupts nothing",
			given: func(f *fixture) { f.wantRoles(model.Absent, model.Active, model.Active) },
			want:  []string{"set the members of port 80/TCP (1 added, 1 removed)"},
			then:  hasRoles("node-2", "node-3"),
		},
		{
			name: "undecided members stay as they are, and a new one gets its role",
			given: func(f *fixture) {
				f.wantRoles(model.Absent, model.Backup, model.Backup)
				f.leaveUndecided()
			},
			want: []string{"set the members of port 80/TCP (1 added, 0 removed)"},
			then: hasRoles("node-1", "node-2", "node-3_backup"),
		},
		{
			name: "when the last active member leaves, the undecided ones take over",
			given: func(f *fixture) {
				f.pools[0].Members[1].Backup = true
				f.wantRoles(model.Absent, model.Backup, model.Absent)
				f.leaveUndecided()
				f.wantedPool().Members[0].KeepsRole = false
			},
			want: []string{"set the members of port 80/TCP (1 added, 1 removed, 1 made active)"},
			then: hasRoles("node-2", "node-3"),
		},
		{name: "a pool is never emptied", given: func(f *fixture) { f.wantRoles(model.Absent, model.Absent) }},
		{
			name: "a Node named backup keeps no other's member",
			given: func(f *fixture) {
				f.wantNodes(1)
				f.wantedPool().Kept = []model.Node{{Name: "backup"}}
				f.pools[0].Members[1].Name = "node-2_backup"
			},
			want: []string{"! set the members of port 80/TCP (0 added, 1 removed)"},
		},
		{
			name: "one by one, a member in ERROR is written again",
			given: func(f *fixture) {
				f.request.SerialAPICalls = true
				f.pools[0].Members[1].ProvisioningStatus = "ERROR"
			},
			want: []string{"make 10.0.0.2 an active member of port 80/TCP"},
		},
		{
			name: "one by one, traffic is given before it is taken",
			given: func(f *fixture) {
				f.request.SerialAPICalls = true
				f.pools[0].Members = append(f.pools[0].Members, member(3, 30080))
				f.pools[0].Members[2].Backup = true
				f.wantRoles(model.Absent, model.Backup, model.Active, model.Active)
			},
			want: []string{
				"make 10.0.0.3 an active member of port 80/TCP", "add 10.0.0.4 to the members of port 80/TCP",
				"make 10.0.0.2 a backup member of port 80/TCP", "remove 10.0.0.1 from the members of port 80/TCP",
			},
		},
	})
}

// OCCM compares names and monitor ports, and format version 1 compares monitor ports.
func TestABackupMemberLooksWrongToAControllerThatKnowsNone(t *testing.T) {
	f := served()
	f.wantRoles(model.Active, model.Backup)
	assert.Equal(t, []pools.BatchUpdateMemberOpts{
		{Name: new("node-1"), Address: "10.0.0.1", ProtocolPort: 30080, SubnetID: new("subnet")},
		{Name: new("node-2_backup"), Address: "10.0.0.2", ProtocolPort: 30080, SubnetID: new("subnet"), Backup: new(true), MonitorPort: new(30080)},
	}, onlyAction[SetMembers](t, f.plan(t, Use)).Members)
}
