package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

const (
	releaseOwnIP     = "! release floating IP " + ownAddress
	deleteLB         = "! delete load balancer lb"
	deletePool80     = "! delete pool pool-80"
	deleteListener80 = "! delete the TCP listener on port 80"
	leaveLB          = "leave load balancer lb"
)

func hasTags(tags ...string) func(*testing.T, *fixture) {
	return func(t *testing.T, f *fixture) {
		require.NotNil(t, f.lb, "the load balancer was deleted")
		assert.ElementsMatch(t, tags, f.lb.Tags)
	}
}

func TestReleaseByTheLastUser(t *testing.T) {
	testPlans(t, release, []planCase{
		{name: "cascade", given: func(*fixture) {}, want: []string{releaseOwnIP, deleteLB}},
		{name: "no floating IP", given: func(f *fixture) { f.ips = nil }, want: []string{deleteLB}},
		{name: "keep-floatingip", given: func(f *fixture) { f.request.FloatingIP.Keep = true }, want: []string{keepIP, deleteLB}},
		{name: "a foreign floating IP is not released", given: func(f *fixture) { f.ips[0] = foreignIP("vip-port") }, want: []string{deleteLB}},
		{
			name:  "part by part",
			given: func(f *fixture) { f.request.CascadeDelete = false },
			want:  []string{releaseOwnIP, "! remove the members of pool pool-80", deletePool80, deleteListener80, deleteLB},
			then:  func(t *testing.T, f *fixture) { assert.Nil(t, f.lb) },
		},
		{
			name: "a floating IP that is the only tie stays for the leftovers",
			given: func(f *fixture) {
				f.leftByOCCM(ownName)
				f.request.LoadBalancerID = ""
			},
			want: []string{deleteLB},
		},
		{
			name: "the last sharer releases what the owner left",
			given: func(f *fixture) {
				f.share()
				f.ownerLeaves()
				leftToRelease(f, f.ips[0])
			},
			want: []string{releaseOwnIP, deleteLB},
		},
	})
}

func TestReleaseCascadesWherePartsCannotBeDeleted(t *testing.T) {
	for name, given := range map[string]func(*fixture){
		"in ERROR": func(f *fixture) { f.lb.ProvisioningStatus = model.StatusError },
		"a handmade listener": func(f *fixture) {
			f.addHandmadeListener(22)
			f.pools = f.pools[:1]
		},
		"an unused pool": func(f *fixture) { f.addPool("spare", "TCP") },
	} {
		t.Run(name, func(t *testing.T) {
			f := served()
			f.request.CascadeDelete = false
			given(f)
			p := f.plan(t, release)
			assert.Equal(t, []string{releaseOwnIP, deleteLB}, describe(p.Steps()))
			assert.True(t, onlyAction[DeleteLoadBalancer](t, p).Cascade)
		})
	}
}

func TestReleaseLeavesASharedLoadBalancer(t *testing.T) {
	testPlans(t, release, []planCase{
		{
			name:  "a sharer takes only its own parts",
			given: (*fixture).share,
			want:  []string{deletePool80, deleteListener80, leaveLB},
			then:  hasTags(otherName, otherTag, otherOwnerTag),
		},
		{
			name: "and its unused pools",
			given: func(f *fixture) {
				f.share()
				f.addPool("own", "TCP", ownTag)
				f.addPool("foreign", "TCP", otherTag)
			},
			want: []string{deletePool80, deleteListener80, "delete pool own", leaveLB},
		},
		{
			name:  "the owner leaves its floating IP to the last sharer",
			given: (*fixture).addSharer,
			want:  []string{deletePool80, deleteListener80, leaveLB},
			then:  hasTags(otherName, otherTag, clusterTag, ownership.Created, "openstack-ccm_release_own-ip"),
		},
		{
			name: "but not with keep-floatingip",
			given: func(f *fixture) {
				f.addSharer()
				f.request.FloatingIP.Keep = true
			},
			want: []string{keepIP, deletePool80, deleteListener80, leaveLB},
			then: hasTags(otherName, otherTag, clusterTag, ownership.Created),
		},
		{
			name: "a sharer leaves the name of its namesake",
			given: func(f *fixture) {
				f.lb = loadBalancer(ownName, ownName, otherTag, otherOwnerTag, ownTag)
			},
			want: []string{deletePool80, deleteListener80, leaveLB},
			then: hasTags(ownName, otherTag, otherOwnerTag),
		},
		{
			name: "a Service that never joined writes nothing, even in ERROR",
			given: func(f *fixture) {
				f.pointAt(loadBalancer(otherName, stagingName))
				f.lb.ProvisioningStatus = model.StatusError
			},
		},
		{
			name: "a sharer cannot leave one in ERROR",
			given: func(f *fixture) {
				f.share()
				f.lb.ProvisioningStatus = model.StatusError
			},
			failure: model.ReasonInError,
		},
	})
}

func TestReleaseSaysWhyAndStopsAtAFailure(t *testing.T) {
	p := served().plan(t, release)
	assert.Empty(t, p.Kept)
	assert.Equal(t, []Chain{
		{IsVital: true, Steps: []Step{{Change: p.Steps()[0].Change, Action: ReleaseFloatingIP{ID: "own-ip"}, Because: taggedForService.reason}}},
		{IsVital: true, Steps: []Step{{Change: p.Steps()[1].Change, Action: DeleteLoadBalancer{Cascade: true}, Because: ownerIsLastUser.reason}}},
	}, p.Chains)

	assert.Equal(t, []string{
		"floating IP 203.0.113.1: it is tagged with another Service's UID",
		"load balancer lb: it is tagged for another Service",
	}, sharing().plan(t, release).Kept)
}

func TestLeftoversSayWhyTheServicesFloatingIPStays(t *testing.T) {
	f := served()
	f.request.FloatingIP.Keep = true
	f.ips[0].PortID = ""
	p := Leftovers(f.request, model.Observed{FloatingIPs: []*model.FloatingIP{f.ips[0], {ID: "unrelated"}}}, false)
	assert.Equal(t, []string{"floating IP " + f.ips[0].FloatingIP + ": " + keptByAnnotation.reason}, p.Kept)
}

func TestLeftovers(t *testing.T) {
	leftovers := func(r model.Request, _ model.Spec, o model.Observed) Plan {
		o.Candidate = model.Candidate{}
		return Leftovers(r, o, len(o.OtherListeners) > 0)
	}
	deleteOwnGroup := []string{"take the security group off port port-1", "take the security group off port port-2", "! delete security group group"}
	testPlans(t, leftovers, []planCase{
		{name: "a detached floating IP", given: func(f *fixture) { f.ips[0].PortID = "" }, want: []string{releaseOwnIP}},
		{name: "one that is in use", given: func(*fixture) {}},
		{name: "one on the port in port-id", given: func(f *fixture) { f.request.VIP.PortID = "vip-port" }, want: []string{releaseOwnIP}},
		{name: "one on that port, which others use", given: func(f *fixture) {
			f.request.VIP.PortID = "vip-port"
			f.addSharer()
		}},
		{name: "keep-floatingip", given: func(f *fixture) {
			f.ips[0].PortID = ""
			f.request.FloatingIP.Keep = true
		}, want: []string{keepIP}},
		{name: "a foreign floating IP is not released", given: func(f *fixture) {
			f.ips[0] = foreignIP("")
			f.wantIP(otherAddress)
			inStatus(f, f.ips[0])
		}},
		{name: "a security group", given: func(f *fixture) { f.addGroup().Tags = nil }, want: deleteOwnGroup},
		{name: "under another controller, a tagged group", want: deleteOwnGroup, given: func(f *fixture) {
			f.request.OnlyTagsAreProof = true
			f.addGroup()
		}},
		{name: "under another controller, a group without tags", given: func(f *fixture) {
			f.request.OnlyTagsAreProof = true
			f.addGroup().Tags = []string{}
		}},
	})
}
