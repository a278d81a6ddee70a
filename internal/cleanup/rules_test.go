package cleanup

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	webUID     = "11111111-1111-1111-1111-111111111111"
	webName    = "kube_service_prod_shop_web"
	ourID      = "openstack-ccm_cluster_ours"
	theirID    = "openstack-ccm_cluster_theirs"
	webTag     = "openstack-ccm_service_" + webUID
	webOwner   = "openstack-ccm_owner_" + webUID
	sharerTag  = "openstack-ccm_service_sharer"
	foreignTag = "openstack-ccm_service_foreign"
	mayRelease = "openstack-ccm_releasable"
)

func list[T any](items ...T) []T { return items }

// prod returns the details of a cluster whose Service web is proven by its floating IP.
// Pool "ours" leads to its server, "theirs" to another, and "elsewhere" to that one's address on another network.
func prod(found ...*listeners.Listener) *details {
	d := newDetails(&Survey{floatingIPs: list(model.FloatingIP{Tags: list(ourID, webTag)}, model.FloatingIP{Tags: list(theirID, foreignTag)})}, Cluster{Name: "prod", ID: "ours"})
	d.listeners["lb"] = found
	port := func(server, address string) *model.NeutronPort {
		return &model.NeutronPort{DeviceID: server, DeviceOwner: "compute:nova", FixedIPs: list(openstack.FixedIP{SubnetID: "subnet", Address: netip.MustParseAddr(address)})}
	}
	d.portsByAddress = openstack.PortsByAddress(list(port("our-server", "10.0.0.1"), port("their-server", "10.0.0.2")))
	d.memberSubnets = map[string]memberSubnet{
		"subnet": {cidr: netip.MustParsePrefix("10.0.0.0/24"), isPrivate: true},
		"twin":   {cidr: netip.MustParsePrefix("10.0.0.0/24"), isPrivate: true},
		"far":    {cidr: netip.MustParsePrefix("10.9.0.0/24"), isPrivate: true},
		"shared": {cidr: netip.MustParsePrefix("10.8.0.0/24")},
	}
	d.members = map[string][]pools.Member{
		"ours":      {{Address: "10.0.0.1", SubnetID: "subnet"}},
		"theirs":    {{Address: "10.0.0.2", SubnetID: "subnet"}},
		"routed":    {{Address: "10.0.0.2", SubnetID: "far"}},
		"unseen":    {{Address: "10.8.0.5", SubnetID: "shared"}},
		"remote":    {{Address: "172.16.0.5", SubnetID: "subnet"}},
		"elsewhere": {{Address: "10.0.0.2", SubnetID: "twin"}},
	}
	return d
}

func listener(pool string, tags ...string) *listeners.Listener {
	return &listeners.Listener{ID: pool, DefaultPoolID: pool, Tags: tags}
}

func TestWhenALoadBalancerIsDeleted(t *testing.T) {
	own := listener("ours", webTag, webName)
	const sharerName = "kube_service_prod_shop_sharer"
	for _, tc := range []struct {
		name      string
		lb        model.LoadBalancer
		listeners []*listeners.Listener
		want      verdict
	}{
		{"the cluster's", model.LoadBalancer{Tags: list(ourID, webName)}, list(own), taggedWithID},
		{"renamed by hand", model.LoadBalancer{Name: "mine", Tags: list(ourID)}, nil, taggedWithID},
		{"on an Octavia without tags", model.LoadBalancer{Description: "text " + webOwner}, nil, taggedWithUID},
		{"with a listener that was added by hand", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("theirs")), taggedWithID},
		{"shared within the cluster", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("ours", sharerTag, sharerName)), taggedWithID},
		{"a sharer's addresses recur on another network", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("elsewhere", sharerTag, sharerName)), taggedWithID},

		{"a Service has the cluster's former name", model.LoadBalancer{Tags: list(ourID, "kube_service_old_shop_web")}, list(listener("ours", webTag, "kube_service_old_shop_web")), taggedWithID},

		{"a likely name", model.LoadBalancer{Name: webName}, nil, nameOnly},
		{"a likely name in OCCM's tag", model.LoadBalancer{Tags: list(webName)}, nil, nameOnly},
		{"a cluster whose name starts alike", model.LoadBalancer{Name: "kube_service_prod_2_shop_web"}, nil, unrelated},
		{"a cluster of the same name", model.LoadBalancer{Name: webName, Tags: list(theirID)}, nil, ofNamesake},
		{"it is being taken over", model.LoadBalancer{Name: webName, Tags: list(theirID, webOwner)}, list(own), beingTakenOver},
		{"only our Service's tag is left on another's", model.LoadBalancer{Tags: list(theirID, webTag)}, nil, onlyShared},
		{"a namesake's Service is joining it", model.LoadBalancer{Tags: list(ourID, foreignTag)}, list(own), usedByOthers},
		{"a sharer that is shown to be another's", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("ours", foreignTag, sharerName)), usedByOthers},
		{"a sharer with no members", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("empty", sharerTag, sharerName)), usedByOthers},
		{"whose members an earlier run removed", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("empty", sharerTag, sharerName, ourID)), taggedWithID},
		{"a sharer's server could be another project's", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("unseen", sharerTag, sharerName)), usedByOthers},
		{"or in another cloud", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("remote", sharerTag, sharerName)), usedByOthers},
		{"unless the owner has that member too", model.LoadBalancer{Tags: list(ourID)}, list(listener("unseen", webTag), listener("unseen", sharerTag, sharerName)), taggedWithID},
		{"another's that the cluster shared", model.LoadBalancer{Tags: list(theirID)}, list(own), onlyShared},
		{"another cluster is joining it", model.LoadBalancer{Tags: list(ourID, "kube_service_test_shop_web")}, list(own), usedByOthers},
		{"a namesake shares it", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("theirs", sharerTag, sharerName)), usedByOthers},
		{"a namesake shares it through a router", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("routed", sharerName)), usedByOthers},
		{"another cluster's listener", model.LoadBalancer{Tags: list(ourID)}, list(own, listener("ours", "kube_service_test_shop_web")), usedByOthers},
		{"a listener is hidden", model.LoadBalancer{Tags: list(ourID), Listeners: list(listeners.Listener{ID: "hidden"})}, list(own), listenersUnseen},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := prod(tc.listeners...)
			tc.lb.ID = "lb"
			assert.Equal(t, tc.want, d.judgeLoadBalancer(&tc.lb, d.provenNodes()))
		})
	}
}

func TestASharersListenerOnAnothersLoadBalancerNeedsItsUID(t *testing.T) {
	d := prod()
	theirs := &model.LoadBalancer{Tags: list(theirID)}
	assert.Equal(t, taggedWithUID, d.judgeListener(theirs, listener("ours", webTag), nodes{}))
	assert.Equal(t, ofAnotherService, d.judgeListener(theirs, listener("elsewhere", sharerTag, webName), nodes{}))
}

func TestWhichTagsComeOffALoadBalancerThatStays(t *testing.T) {
	const sharerName = "kube_service_prod_shop_sharer"
	for _, tc := range []struct {
		name           string
		lb             model.LoadBalancer
		going, staying []*listeners.Listener
		want           []string
	}{
		{name: "the owner's", lb: model.LoadBalancer{Name: webName, Tags: list(ourID, webName, webTag, webOwner)}, want: list(webName, webTag, webOwner)},
		{name: "a sharer's", lb: model.LoadBalancer{Tags: list(sharerTag, sharerName)}, going: list(listener("ours", sharerTag, sharerName)), want: list(sharerTag, sharerName)},
		{name: "not another's, or the user's", lb: model.LoadBalancer{Tags: list(foreignTag, "kube_service_test_shop_web", "billing")}},
		{name: "not a name that a listener which stays has", lb: model.LoadBalancer{Tags: list(webName)}, staying: list(listener("theirs", foreignTag, webName))},
		{name: "not the name of a namesake's load balancer", lb: model.LoadBalancer{Name: webName, Tags: list(theirID, webName, webTag)}, want: list(webTag)},
	} {
		assert.ElementsMatch(t, tc.want, prod().ownTagsOn(&tc.lb, tc.going, tc.staying), tc.name)
	}
}

func TestWhenAFloatingIPIsReleased(t *testing.T) {
	const described = "Floating IP for Kubernetes external service shop/web from cluster prod"
	leaving := map[string]*model.LoadBalancer{"vip": {Tags: list("openstack-ccm_release_left")}}
	for _, tc := range []struct {
		name string
		ip   model.FloatingIP
		want verdict
	}{
		{"on a load balancer that goes", model.FloatingIP{PortID: "vip", Tags: list(ourID, mayRelease)}, releasable},
		{"detached", model.FloatingIP{Tags: list(ourID, mayRelease)}, releasable},

		{"kept", model.FloatingIP{PortID: "vip", Tags: list(ourID, mayRelease, "openstack-ccm_keep_any")}, keptOnPurpose},
		{"format version 1", model.FloatingIP{PortID: "vip", Tags: list(ourID, webTag)}, keepUnknown},
		{"its owner left it to be released, but a sharer may keep it", model.FloatingIP{ID: "left", PortID: "vip", Tags: list(ourID)}, keepUnknown},
		{"another Service uses it", model.FloatingIP{Tags: list(ourID, mayRelease, "openstack-ccm_user_any")}, claimedByAnother},
		{"moved to a server", model.FloatingIP{PortID: "server", Tags: list(ourID, mayRelease)}, attachedToOther},
		{"the user's own", model.FloatingIP{PortID: "vip", Tags: list(mayRelease)}, notAllocated},
		{"a likely description", model.FloatingIP{Description: described}, nameOnly},
		{"a namesake's", model.FloatingIP{Description: described, Tags: list(theirID, mayRelease)}, ofNamesake},
		{"anyone's", model.FloatingIP{}, unrelated},
	} {
		t.Run(tc.name, func(t *testing.T) { assert.Equal(t, tc.want, prod().judgeFloatingIP(&tc.ip, leaving[tc.ip.PortID])) })
	}
}

func TestWhenASecurityGroupIsDeleted(t *testing.T) {
	const described = "Security Group for shop/web Service LoadBalancer in cluster prod"
	for name, tc := range map[string]struct {
		group groups.SecGroup
		want  verdict
	}{
		"tagged":                       {groups.SecGroup{Tags: list(ourID)}, taggedWithID},
		"named after a proven Service": {groups.SecGroup{Name: "lb-sg-" + webUID + "-shop-web"}, taggedWithUID},
		"but tagged for another":       {groups.SecGroup{Name: "lb-sg-" + webUID + "-shop-web", Description: described, Tags: list(theirID)}, ofNamesake},
		"a likely description":         {groups.SecGroup{Name: "lb-sg-22222222-2222-2222-2222-222222222222-shop-web", Description: described}, nameOnly},
		"anyone's":                     {groups.SecGroup{Name: "default"}, unrelated},
	} {
		assert.Equal(t, tc.want, prod().judgeGroup(tc.group), name)
	}
}

func TestAnEmptyValueInATagProvesNothing(t *testing.T) {
	const emptyID = "openstack-ccm_cluster_"
	unknown := newDetails(&Survey{}, Cluster{Name: "prod"})
	assert.Equal(t, unrelated, unknown.judgeGroup(groups.SecGroup{Tags: list(emptyID)}))

	d := newDetails(&Survey{floatingIPs: list(model.FloatingIP{Tags: list(ourID, "openstack-ccm_service_")})}, Cluster{Name: "prod", ID: "ours"})
	assert.Equal(t, unrelated, d.judgeGroup(groups.SecGroup{Name: "default"}))
}
