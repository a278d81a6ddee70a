package loadbalancer

import (
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestAddressesToPublish(t *testing.T) {
	lb := &model.LoadBalancer{VipAddress: "10.0.0.5", AdditionalVips: []loadbalancers.AdditionalVip{{IPAddress: "fd00::5"}}}
	v4 := []model.Family{model.IPv4}
	v6 := []model.Family{model.IPv6}
	both := []model.Family{model.IPv6, model.IPv4}
	for name, c := range map[string]struct {
		asked, served    []model.Family
		floatingIP, want string
	}{
		"the VIP":                            {v4, both, "", "[10.0.0.5]"},
		"the floating IP in its place":       {v4, both, "192.0.2.1", "[192.0.2.1]"},
		"in the order of the families":       {both, both, "192.0.2.1", "[fd00::5 192.0.2.1]"},
		"not a VIP that leads to no member":  {both, v4, "", "[10.0.0.5]"},
		"no floating IP for IPv6":            {v6, both, "192.0.2.1", "[fd00::5]"},
		"the first VIP if none is asked for": {v6, v4, "", "[10.0.0.5]"},
	} {
		t.Run(name, func(t *testing.T) {
			addresses := addressesToPublish(model.Request{Families: c.asked}, model.Spec{ServedFamilies: c.served}, lb, model.ParseIP(c.floatingIP))
			assert.Equal(t, c.want, fmt.Sprint(addresses))
		})
	}
}
