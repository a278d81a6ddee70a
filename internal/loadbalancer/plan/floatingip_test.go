package plan

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	allocateIP    = "allocate a floating IP"
	tagIP         = "tag the floating IP"
	keepIP        = "tag the floating IP as kept"
	attachOwnIP   = "attach floating IP " + ownAddress
	detachOwnIP   = "! detach floating IP " + ownAddress
	attachOtherIP = "attach floating IP " + otherAddress
	useOtherIP    = "tag floating IP " + otherAddress + " as in use"
)

// withIP edits the fixture's floating IP.
func withIP(edits ...ipEdit) func(*fixture) {
	return func(f *fixture) {
		ip := f.ips[0]
		for _, edit := range edits {
			edit(f, ip)
		}
	}
}

func foreign(_ *fixture, ip *model.FloatingIP)  { *ip = *foreignIP(ip.PortID) }
func tagless(_ *fixture, ip *model.FloatingIP)  { ip.Tags = []string{} }
func internal(f *fixture, _ *model.FloatingIP)  { f.request.IsInternal = true }
func noNetwork(f *fixture, _ *model.FloatingIP) { f.source = model.FloatingIPSource{} }
func lost(f *fixture, _ *model.FloatingIP)      { f.ips = nil }

func failedSearch(f *fixture, _ *model.FloatingIP) {
	f.source = model.FloatingIPSource{Err: &report.Problem{Reason: model.ReasonNetworkSearchFailed}}
}

func askingForAnother(f *fixture, _ *model.FloatingIP) { f.wantIP(otherAddress) }

// anotherOn adds the floating IP that askingForAnother names.
func anotherOn(portID string) ipEdit {
	return func(f *fixture, _ *model.FloatingIP) { f.ips = append(f.ips, foreignIP(portID)) }
}

func TestAPublicServiceGetsAFloatingIP(t *testing.T) {
	testPlans(t, Use, []planCase{
		{name: "a new one", given: withIP(lost), want: []string{allocateIP, tagIP}, then: func(t *testing.T, f *fixture) {
			assert.ElementsMatch(t, []string{ownTag, clusterTag, "openstack-ccm_releasable"}, f.ipOn("vip-port").Tags)
		}},
		{name: "its own, detached", given: withIP(detached), want: []string{attachOwnIP}},
		{name: "the one that it publishes is used, and not made its own", given: withIP(foreign, detached, inStatus), want: []string{attachOtherIP, useOtherIP}},
		{name: "the published one comes before the tagged one", want: []string{attachOtherIP, useOtherIP}, given: func(f *fixture) {
			withIP(detached, anotherOn(""))(f)
			inStatus(f, f.ips[1])
		}},
		{name: "not another Service's", given: withIP(taggedForOther, detached, inStatus), want: []string{allocateIP, tagIP}},
		{name: "not one that is in use", given: withIP(onAServer, inStatus), want: []string{allocateIP, tagIP}},
		{name: "not one that merely lies around", given: withIP(foreign, detached), want: []string{allocateIP, tagIP}},
		{name: "one that was attached by hand is only marked as in use", given: withIP(foreign), want: []string{useOtherIP}},
		{name: "OCCM's is tagged", given: withIP(tagless), want: []string{tagIP}},
		{name: "a Neutron without tags", given: withIP(untagged)},
		{name: "no external network", given: withIP(lost, noNetwork), notices: []report.Reason{model.ReasonForcedInternal}},
		{name: "a failed search is not the lack of a network", given: withIP(lost, failedSearch), failure: model.ReasonNetworkSearchFailed},
		{name: "no IPv4", notices: []report.Reason{model.ReasonFloatingIPSkipped}, given: func(f *fixture) {
			f.ips = nil
			f.lb.VipAddress = "fd00::5"
		}},
	})
}

func TestLoadBalancerIPReplacesTheFloatingIP(t *testing.T) {
	const allocateOther = "allocate floating IP " + otherAddress + ", as spec.loadBalancerIP asks"
	refused := func(f *fixture, _ *model.FloatingIP) {
		f.refused = model.RefusedIP{Address: model.ParseIP(otherAddress), Problem: &report.Problem{Reason: model.ReasonRequestRefused}}
	}
	testPlans(t, Use, []planCase{
		{name: "the one that it has", given: withIP(askedFor)},
		{name: "the old one goes last", given: withIP(askingForAnother, anotherOn("")), want: []string{detachOwnIP, attachOtherIP, useOtherIP, releaseOwnIP}},
		{name: "keep-floatingip", given: withIP(askingForAnother, anotherOn(""), keep), want: []string{keepIP, detachOwnIP, attachOtherIP, useOtherIP}},
		{name: "a foreign floating IP is not released", given: withIP(askingForAnother, anotherOn(""), taggedForOther), want: []string{detachOwnIP, attachOtherIP, useOtherIP}},
		{name: "an earlier try stopped before the release", given: withIP(askingForAnother, anotherOn("vip-port"), detached), want: []string{useOtherIP, releaseOwnIP}},
		{name: "it is allocated before the old one is touched", given: withIP(askingForAnother), want: []string{allocateOther, detachOwnIP, attachOtherIP, tagIP, releaseOwnIP}},
		{name: "there is no old one", given: withIP(askingForAnother, lost), want: []string{allocateOther, tagIP}},
		{name: "it is in use", given: withIP(askingForAnother, anotherOn("port-1")), failure: model.ReasonIPNotApplied},
		{name: "it cannot be allocated", given: withIP(askingForAnother, lost, noNetwork), failure: model.ReasonIPNotApplied},
		{name: "a refused one is not tried again", given: withIP(askingForAnother, anotherOn(""), refused), failure: model.ReasonRequestRefused},
		{name: "unless no traffic is at stake", given: withIP(askingForAnother, lost, anotherOn(""), refused), want: []string{attachOtherIP, useOtherIP}},
	})
}

func TestAdoptionKeepsTheAddress(t *testing.T) {
	f := served()
	f.leftByOCCM(ownName)
	withIP(askingForAnother, anotherOn(""))(f)
	for range 2 {
		p := f.plan(t, Use)
		assert.Equal(t, "own-ip", p.FloatingIPID)
		assert.Equal(t, []report.Reason{model.ReasonIPNotApplied}, reasonsOf(p.Notices))
		f.apply(t, p.Steps())
		assert.Contains(t, f.lb.Tags, "openstack-ccm_ignored-ip_"+otherAddress)
	}

	// The remedy is to remove the field, and set it again.
	f.request.LoadBalancerIP = newRequest().LoadBalancerIP
	f.apply(t, f.plan(t, Use).Steps())
	f.wantIP(otherAddress)
	assert.Equal(t, "foreign-ip", f.plan(t, Use).FloatingIPID)
}

func TestAnInternalServiceLosesItsFloatingIP(t *testing.T) {
	testPlans(t, Use, []planCase{
		{name: "own", given: withIP(internal), want: []string{releaseOwnIP}},
		{name: "none", given: withIP(internal, lost)},
		{name: "keep-floatingip", given: withIP(internal, keep), want: []string{keepIP, detachOwnIP, "tag floating IP " + ownAddress}},
		{name: "a kept one is tagged, to be found again", given: withIP(internal, keep, tagless), want: []string{detachOwnIP, "tag floating IP " + ownAddress}},
		{name: "sharers may want it back", given: withIP(internal, withSharer), want: []string{detachOwnIP}},
		{name: "a foreign floating IP is not released", given: withIP(internal, foreign), want: []string{"! detach floating IP " + otherAddress}},
	})
}

func TestANewFloatingIPIsAttachedAsItIsAllocated(t *testing.T) {
	f := bare()
	f.source.SubnetIDs = []string{"first", "second"}
	p := f.plan(t, Use)
	require.NotEmpty(t, p.FloatingIPID)
	assert.Equal(t, AllocateFloatingIP{
		Placeholder: p.FloatingIPID,
		Opts:        floatingips.CreateOpts{FloatingNetworkID: "external", Description: ownIPDescription, PortID: "vip-port", FixedIP: vip},
		SubnetIDs:   []string{"first", "second"},
	}, onlyAction[AllocateFloatingIP](t, p))
}

func TestTheOldFloatingIPIsTheFallback(t *testing.T) {
	for _, tc := range []struct {
		name           string
		given          func(*fixture)
		id, fallbackID string
	}{
		{"attached", withIP(askingForAnother, anotherOn("")), "foreign-ip", "own-ip"},
		{"detached by an earlier try", withIP(askingForAnother, anotherOn(""), detached), "foreign-ip", "own-ip"},
		{"not for itself", withIP(detached), "own-ip", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f)
			want := AttachFloatingIP{ID: tc.id, PortID: "vip-port", VIP: model.ParseIP(vip), FallbackID: tc.fallbackID}
			assert.Equal(t, want, onlyAction[AttachFloatingIP](t, f.plan(t, Use)))
		})
	}
}

func TestNeedsNewFloatingIP(t *testing.T) {
	for _, tc := range []struct {
		name  string
		given func(*fixture)
		want  bool
	}{
		{"it has none", withIP(lost), true},
		{"it asks for one that the project lacks", withIP(askingForAnother), true},
		{"it has one", withIP(), false},
		{"it has a detached one", withIP(detached), false},
		{"internal", withIP(lost, internal), false},
		{"a sharer", withIP(lost, asSharer), false},
		{"no IPv4", withIP(lost, func(f *fixture, _ *model.FloatingIP) { f.lb.VipAddress = "fd00::5" }), false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f)
			assert.Equal(t, tc.want, NeedsNewFloatingIP(f.request, f.observe()))
		})
	}
}
