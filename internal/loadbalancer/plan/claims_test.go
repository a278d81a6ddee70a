package plan

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// otherService returns shop/api, with an address in its status and one in its spec. Either may be "".
func otherService(published, requested string) []model.OtherService {
	return []model.OtherService{{Namespace: "shop", Name: "api", UID: "api-uid", PublishedIP: model.ParseIP(published), LoadBalancerIP: model.ParseIP(requested)}}
}

func TestADetachedAddressStaysItsServices(t *testing.T) {
	asking := func(tags []string, others []model.OtherService) func(*fixture) {
		return func(f *fixture) {
			f.ips = []*model.FloatingIP{foreignIP("")}
			f.ips[0].Tags = append(f.ips[0].Tags, tags...)
			f.wantIP(otherAddress)
			f.others = others
		}
	}
	tagged := []string{otherTag}
	used := []string{ownership.User.Tag("api-uid")}
	attach := []string{attachOtherIP, useOtherIP}
	const held = model.ReasonIPNotApplied
	testPlans(t, Use, []planCase{
		{name: "it is tagged for a live Service", given: asking(tagged, otherService("", "")), failure: held},
		{name: "a live Service publishes it", given: asking(nil, otherService(otherAddress, otherAddress)), failure: held},
		{name: "that Service is on its way to another", given: asking(tagged, otherService(otherAddress, "203.0.113.9")), failure: held},
		{name: "that Service has moved on", given: asking(tagged, otherService("203.0.113.9", "203.0.113.9")), want: attach},
		{name: "that Service is gone", given: asking(tagged, nil), want: attach},
		{name: "its user publishes a host name", failure: held, given: func(f *fixture) {
			asking(used, otherService("", ""))(f)
			f.others[0].RecordedAddress = f.request.LoadBalancerIP
		}},
		{name: "its user has another address now", given: asking(used, otherService("203.0.113.9", "")), want: attach},
		{name: "its user comes before the Service that it was allocated for", failure: held, given: func(f *fixture) {
			asking(append(used, ownership.Service.Tag(f.request.Owner.UID)), otherService("", otherAddress))(f)
		}},
		{name: "an annotation alone is no claim", want: attach, given: func(f *fixture) {
			asking(nil, otherService("", otherAddress))(f)
			f.others[0].RecordedAddress = f.request.LoadBalancerIP
		}},
		{name: "a sharer publishes it too", want: attach, given: func(f *fixture) {
			asking(nil, otherService(otherAddress, ""))(f)
			f.request.PublishedIPs = []netip.Addr{f.request.LoadBalancerIP}
		}},
		{name: "a host name is no claim", failure: held, given: func(f *fixture) {
			asking(nil, otherService(otherAddress, ""))(f)
			f.request.PublishedIPs = []netip.Addr{f.request.LoadBalancerIP}
			f.request.PublishesHostname = true
		}},
	})
}

func TestAnAddressThatAnotherServicePublishesIsNotReleased(t *testing.T) {
	ip := ownIP()
	ip.PortID = ""
	assert.Equal(t, taggedForService, mayReleaseLeftover(newRequest(), otherService(otherAddress, ""), ip, false))
	assert.Equal(t, publishedByOther, mayReleaseLeftover(newRequest(), otherService(ownAddress, ""), ip, false))
}

func TestWhichFloatingIPMayBeDetached(t *testing.T) {
	foreign := func(f *fixture) { f.ips = []*model.FloatingIP{foreignIP("vip-port")} }
	onNamedPort := func(f *fixture) { f.request.VIP.PortID = "vip-port" }
	published := func(f *fixture) { f.request.PublishedIPs = []netip.Addr{netip.MustParseAddr(otherAddress)} }
	found := func(f *fixture) { f.lb.Tags = append(f.lb.Tags, ownership.FoundIP.Tag("foreign-ip")) }
	for name, c := range map[string]struct {
		edits []func(*fixture)
		want  verdict
	}{
		"the Service's own":                        {[]func(*fixture){onNamedPort}, taggedForService},
		"another's, on Octavia's port":             {[]func(*fixture){foreign}, leadsOnlyHere},
		"another's, on the port in port-id":        {[]func(*fixture){foreign, onNamedPort}, isOnANamedPort},
		"one that the Service brought to the port": {[]func(*fixture){foreign, onNamedPort, published}, leadsOnlyHere},
		"one that it found there, port-id or not":  {[]func(*fixture){foreign, published, found}, wasOnThePortBefore},
	} {
		t.Run(name, func(t *testing.T) {
			f := served()
			for _, edit := range c.edits {
				edit(f)
			}
			o := f.observe()
			assert.Equal(t, c.want, mayDetach(f.request, o, o.AttachedIP()))

			f.wantIP("203.0.113.9")
			assert.Equal(t, c.want.isYes, f.plan(t, Use).Failure == nil, "another loadBalancerIP")
			f.request.LoadBalancerIP = netip.Addr{}
			f.request.IsInternal = true
			assert.Equal(t, c.want.isYes, len(f.plan(t, Use).Steps()) > 0, "going internal")
		})
	}
}

func TestWhichPortIsFree(t *testing.T) {
	paired := func(address string) func(*model.Request, *PortUsers) {
		return func(_ *model.Request, u *PortUsers) {
			u.Neighbours = []model.NeutronPort{{ID: "keepalived", AddressPairs: []ports.AddressPair{{IPAddress: address}}}}
		}
	}
	for name, c := range map[string]struct {
		edit func(*model.Request, *PortUsers)
		why  string
	}{
		"an unused one":                {func(*model.Request, *PortUsers) {}, ""},
		"one that a tool has labelled": {func(_ *model.Request, u *PortUsers) { u.Port.DeviceOwner = "terraform" }, ""},
		"a server's":                   {func(_ *model.Request, u *PortUsers) { u.Port.DeviceID = "server-1" }, "in use by \"server-1\""},
		"a subport":                    {func(_ *model.Request, u *PortUsers) { u.Port.DeviceOwner = "trunk:subport" }, "in use by"},
		"another load balancer's":      {func(_ *model.Request, u *PortUsers) { u.LoadBalancerID = "other" }, "load balancer other"},
		"a virtual IP":                 {paired("10.0.0.1"), "port keepalived answers for"},
		"a virtual IP as a CIDR":       {paired("10.0.0.1/32"), "port keepalived answers for"},
		"beside a pair for a range":    {paired("10.0.0.0/8"), ""},
		"with a floating IP":           {func(_ *model.Request, u *PortUsers) { u.FloatingIP = foreignIP("port-1") }, ""},
		"with another Service's": {func(_ *model.Request, u *PortUsers) {
			u.FloatingIP = foreignIP("port-1")
			u.OtherServices = otherService(otherAddress, "")
		}, "Service shop/api"},
		"with one, for an internal Service": {func(r *model.Request, u *PortUsers) {
			u.FloatingIP = foreignIP("port-1")
			r.IsInternal = true
		}, "would have to detach"},
		"with its own, for an internal Service": {func(r *model.Request, u *PortUsers) {
			u.FloatingIP = ownIP()
			r.IsInternal = true
		}, ""},
		"with one, beside another loadBalancerIP": {func(r *model.Request, u *PortUsers) {
			u.FloatingIP = foreignIP("port-1")
			r.LoadBalancerIP = netip.MustParseAddr("203.0.113.9")
		}, "would replace"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRequest()
			users := PortUsers{Port: *nodePort(1)}
			users.Port.DeviceID = ""
			users.Port.FixedIPs[0].SubnetID = "subnet"
			c.edit(&r, &users)
			if err := CheckPort(r, users); c.why == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.why)
			}
		})
	}
}
