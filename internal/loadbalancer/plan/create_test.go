package plan

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

var (
	subnet4 = model.Subnet{ID: "v4", CIDR: netip.MustParsePrefix("10.0.0.0/24")}
	subnet6 = model.Subnet{ID: "v6", CIDR: netip.MustParsePrefix("fd00::/64")}
)

func on(subnets ...model.Subnet) model.Placement { return model.Placement{Subnets: subnets} }

func TestCreateUsesWhatTheSiteSupports(t *testing.T) {
	const description = "Kubernetes external service shop/web from cluster prod"
	tags := []string{ownerTag, ownership.Created, ownName, ownTag, clusterTag}
	zoneIgnored := []report.Reason{model.ReasonZoneIgnored}
	type opts = loadbalancers.CreateOpts
	for _, tc := range []struct {
		name    string
		site    model.Site
		want    opts
		notices []report.Reason
	}{
		{"everything", model.Site{Version: 14}, opts{Description: description, Tags: tags, FlavorID: "small", AvailabilityZone: "az1"}, nil},
		{"no zones", model.Site{Version: 13}, opts{Description: description, Tags: tags, FlavorID: "small"}, zoneIgnored},
		{"no flavors", model.Site{Version: 5}, opts{Description: description, Tags: tags}, zoneIgnored},
		{"no tags", model.Site{Version: 4}, opts{Description: description + " " + ownerTag + " " + ownership.Created}, zoneIgnored},
		{"ovn", model.Site{Version: 28, IsOVN: true}, opts{Description: description, Tags: tags}, zoneIgnored},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest()
			r.Provider = "provider"
			r.FlavorID = "small"
			r.AvailabilityZone = "az1"
			tc.want.Name = ownName
			tc.want.Provider = "provider"
			tc.want.VipNetworkID = "network"

			p := Create(r, tc.site, model.Placement{NetworkID: "network"}, false)
			assert.Equal(t, tc.want, onlyAction[CreateLoadBalancer](t, p).Opts)
			assert.True(t, p.Chains[0].IsVital)
			assert.Equal(t, tc.notices, reasonsOf(p.Steps()[0].Notices))
		})
	}
}

func TestCreateSaysThatAMissingLoadBalancerIsReplaced(t *testing.T) {
	p := Create(newRequest(), model.Site{Version: 4}, on(subnet4), true)
	assert.Equal(t, []report.Reason{model.ReasonRecreated}, reasonsOf(p.Steps()[0].Notices))
	assert.Empty(t, p.Notices, "it is true only once the step has been taken")
}

func TestCreatePlacesTheVIPs(t *testing.T) {
	type (
		opts = loadbalancers.CreateOpts
		more = []loadbalancers.AdditionalVip
	)
	for _, tc := range []struct {
		name, ip   string
		isInternal bool
		placement  model.Placement
		want       opts
	}{
		{"any address", "", true, on(subnet4), opts{VipSubnetID: "v4"}},
		{"a floating IP is not the VIP", ownAddress, false, on(subnet4), opts{VipSubnetID: "v4"}},
		{"an internal address", vip, true, on(subnet4), opts{VipSubnetID: "v4", VipAddress: vip}},
		{"a port has its address", vip, true, model.Placement{PortID: "port"}, opts{VipPortID: "port"}},
		{"dual-stack, the first", vip, true, on(subnet4, subnet6), opts{VipSubnetID: "v4", VipAddress: vip, AdditionalVips: more{{SubnetID: "v6"}}}},
		{"dual-stack, the second", "fd00::5", false, on(subnet4, subnet6), opts{VipSubnetID: "v4", AdditionalVips: more{{SubnetID: "v6", IPAddress: "fd00::5"}}}},
		{"dual-stack and a floating IP", ownAddress, false, on(subnet6, subnet4), opts{VipSubnetID: "v6", AdditionalVips: more{{SubnetID: "v4"}}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest()
			r.IsInternal = tc.isInternal
			r.LoadBalancerIP = model.ParseIP(tc.ip)
			got := onlyAction[CreateLoadBalancer](t, Create(r, model.Site{Version: 28}, tc.placement, false)).Opts
			assert.Equal(t, tc.want, opts{VipPortID: got.VipPortID, VipSubnetID: got.VipSubnetID, VipAddress: got.VipAddress, AdditionalVips: got.AdditionalVips})
		})
	}
}

func TestAPredictedLoadBalancerOnlyNeedsFilling(t *testing.T) {
	for _, version := range []model.APIVersion{4, 28} {
		f := bare()
		f.version = version
		placement := on(subnet6, subnet4)
		f.lb = Predict(f.request, model.Site{Version: version, Families: placement.Families()}, placement)
		assert.Equal(t, []netip.Addr{netip.IPv6Unspecified(), netip.IPv4Unspecified()}, model.VIPsOf(f.lb))
		assert.Equal(t, []string{
			"create the TCP listener on port 80",
			"create the TCP pool of port 80/TCP",
			"set the members of port 80/TCP (2 added, 0 removed)",
			"allocate a floating IP",
			"tag the floating IP",
		}, describe(f.plan(t, Use).Steps()), "at 2.%d", version)
	}
}

func TestBroken(t *testing.T) {
	broken := func(_ model.Request, _ model.Spec, o model.Observed) Plan { return Broken(o) }

	p := bare().plan(t, broken)
	assert.True(t, onlyAction[DeleteLoadBalancer](t, p).Cascade)
	assert.ErrorContains(t, p.Failure, "deleted and made anew")

	p = served().plan(t, broken)
	assert.Empty(t, p.Steps())
	assert.ErrorContains(t, p.Failure, "failover")
}

func TestWantsAnotherVIP(t *testing.T) {
	for _, tc := range []struct {
		name  string
		given func(*fixture)
		want  bool
	}{
		{"a new address", func(*fixture) {}, true},
		{"the same address", func(f *fixture) { f.wantIP(vip) }, false},
		{"a floating IP", func(f *fixture) { f.request.IsInternal = false }, false},
		{"a sharer", (*fixture).share, false},
		{"an address that OCCM never applied", func(f *fixture) { f.leftByOCCM(ownName) }, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			f.request.IsInternal = true
			f.wantIP("10.0.0.99")
			tc.given(f)
			assert.Equal(t, tc.want, WantsAnotherVIP(f.request, f.observe()))
		})
	}
}

func TestCheckReplacement(t *testing.T) {
	for _, tc := range []struct {
		name  string
		given func(*fixture)
		want  string
	}{
		{"possible", func(*fixture) {}, ""},
		{"not the Service's family", func(f *fixture) { f.request.Families = []model.Family{model.IPv6} }, "another family"},
		{"not the load balancer's family", func(f *fixture) { f.lb.VipAddress = "fd00::5" }, "another family"},
		{"port-id", func(f *fixture) { f.request.VIP.PortID = "port" }, "port-id"},
		{"shared", (*fixture).addSharer, "others use this one"},
		{"off the network", func(f *fixture) { f.wantIP("10.9.0.1") }, "on no subnet"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			f.wantIP("10.0.0.99")
			tc.given(f)
			problem := CheckVIPChange(f.request, f.observe(), []*model.Subnet{&subnet6, &subnet4})
			if tc.want == "" {
				assert.Nil(t, problem)
				return
			}
			require.NotNil(t, problem)
			assert.Equal(t, model.ReasonIPNotApplied, problem.Reason)
			assert.Contains(t, problem.Cause, tc.want)
		})
	}
}
