package loadbalancer

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func readerOf(t *testing.T, cloud *simcloud.Cloud) *reader {
	t.Helper()
	cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
	return newReaders(t.Context(), openstack.NewClient(cfg.Cloud, openstack.Options{Transport: cloud})).prompt
}

func floatingIPIDs(t *testing.T, r *reader, request model.Request) (ids []string) {
	t.Helper()
	found, err := r.floatingIPsOf(t.Context(), request, "vip-port")
	require.NoError(t, err)
	for _, ip := range found {
		ids = append(ids, ip.ID)
	}
	return ids
}

func TestAServiceIsShownItsOwnFloatingIPsInAProjectOfAnySize(t *testing.T) {
	request := model.Request{
		Owner:           model.Owner{Namespace: "shop", Name: "web", UID: "uid", FormerUID: "former", ClusterName: "prod"},
		LoadBalancerIP:  netip.MustParseAddr("203.0.113.3"),
		RecordedAddress: netip.MustParseAddr("203.0.113.4"),
		PublishedIPs:    []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("203.0.113.5")},
	}
	request.VIP.PortID = "named-port"
	const described = model.FloatingIPDescriptionPrefix + "shop/web"
	own := []simcloud.Object{
		{"id": "on the VIP, and tagged", "floating_ip_address": "203.0.113.1", "port_id": "vip-port", "tags": []string{ownership.Service.Tag("uid")}},
		{"id": "on the VIP", "floating_ip_address": "203.0.113.9", "port_id": "vip-port"},
		{"id": "on port-id", "floating_ip_address": "203.0.113.2", "port_id": "named-port"},
		{"id": "asked for", "floating_ip_address": "203.0.113.3"},
		{"id": "recorded", "floating_ip_address": "203.0.113.4"},
		{"id": "published", "floating_ip_address": "203.0.113.5"},
		{"id": "tagged", "floating_ip_address": "203.0.113.6", "tags": []string{ownership.Service.Tag("uid")}},
		{"id": "tagged before", "floating_ip_address": "203.0.113.7", "tags": []string{ownership.Service.Tag("former")}},
		{"id": "described", "floating_ip_address": "203.0.113.8", "description": described + " from cluster old"},
	}
	for name, c := range map[string]struct{ others, lists int }{"small": {0, 2}, "large": {300, 1}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := simcloud.New()
				cloud.PutOthersFloatingIPs(c.others)
				cloud.Put("floatingips", simcloud.Object{"floating_ip_address": "203.0.113.20", "description": described + "2 from cluster prod"})
				cloud.Put("floatingips", simcloud.Object{"floating_ip_address": "203.0.113.21", "tags": []string{"203.0.113.3", "vip-port"}})
				var want []string
				for _, ip := range own {
					want = append(want, cloud.Put("floatingips", ip))
				}
				r := readerOf(t, cloud)
				assert.ElementsMatch(t, want, floatingIPIDs(t, r, request))
				assert.ElementsMatch(t, want, floatingIPIDs(t, r, request))
				assert.Equal(t, c.lists, simcloud.ProjectLists(cloud.Requests(), "floatingips"))

				want = append(want, cloud.Put("floatingips", simcloud.Object{"floating_ip_address": "203.0.113.30", "description": described + " from cluster prod"}))
				time.Sleep(maxDescriptionsAge)
				assert.ElementsMatch(t, want, floatingIPIDs(t, r, request))
			})
		})
	}
}

func TestFloatingIPsAreFoundWhereAFilterWouldBeRefused(t *testing.T) {
	for name, c := range map[string]struct {
		lacks  []string
		portID string
		lists  int
	}{
		"Neutron has no tags": {lacks: []string{"standard-attr-tag"}, lists: 2},
		"port-id is no ID":    {portID: strings.Repeat("x", 10_000), lists: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := simcloud.New()
				cloud.Configure(func(s *simcloud.Settings) { s.LacksExtensions = c.lacks })
				cloud.PutOthersFloatingIPs(300)
				id := cloud.Put("floatingips", simcloud.Object{"floating_ip_address": "203.0.113.1", "port_id": "vip-port"})
				request := model.Request{Owner: model.Owner{Namespace: "shop", Name: "web", UID: "uid"}}
				request.VIP.PortID = c.portID
				r := readerOf(t, cloud)
				for range 2 {
					assert.Equal(t, []string{id}, floatingIPIDs(t, r, request))
				}
				assert.Equal(t, c.lists, simcloud.ProjectLists(cloud.Requests(), "floatingips"))
			})
		})
	}
}
