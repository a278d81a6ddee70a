package plan

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestWhichRulesOfOtherGroupsVoidTheSourceRanges(t *testing.T) {
	spec := model.Spec{
		Listeners: []model.Listener{tcp(80)},
		SecurityGroup: model.SecurityGroup{
			EnforcesSourceRanges: true, MemberSubnet: netip.MustParsePrefix("10.0.0.0/24"), Rules: []model.Rule{allow(30080, "192.0.2.0/24")},
		},
	}
	for name, c := range map[string]struct {
		rule  rules.SecGroupRule
		voids bool
	}{
		"everything":             {rules.SecGroupRule{}, true},
		"all node ports":         {rules.SecGroupRule{Protocol: "tcp", PortRangeMin: 30000, PortRangeMax: 32767}, true},
		"TCP by its number":      {rules.SecGroupRule{Protocol: "6"}, true},
		"a wider range":          {rules.SecGroupRule{RemoteIPPrefix: "192.0.0.0/16"}, true},
		"a narrower range":       {rules.SecGroupRule{RemoteIPPrefix: "192.0.2.128/25"}, false},
		"the Nodes' own subnet":  {rules.SecGroupRule{RemoteIPPrefix: "10.0.0.0/24"}, false},
		"the members of a group": {rules.SecGroupRule{RemoteGroupID: "default"}, false},
		"another port":           {rules.SecGroupRule{Protocol: "tcp", PortRangeMin: 22, PortRangeMax: 22}, false},
		"another protocol":       {rules.SecGroupRule{Protocol: "icmp"}, false},
		"the other family":       {rules.SecGroupRule{RemoteIPPrefix: "::/0"}, false},
	} {
		c.rule.Direction = "ingress"
		c.rule.EtherType = "IPv4"
		o := model.Observed{OtherGroups: []*groups.SecGroup{{Rules: []rules.SecGroupRule{{Direction: "egress", EtherType: "IPv4"}, c.rule}}}}
		assert.Equal(t, c.voids, checkOtherGroups(spec, o) != nil, name)
	}
}
