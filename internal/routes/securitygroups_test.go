package routes

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

func TestOnlyGroupsThatPlainlyBlockPodsAreReported(t *testing.T) {
	type rule = rules.SecGroupRule
	ssh := rule{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", PortRangeMin: 22, PortRangeMax: 22}
	for name, c := range map[string]struct {
		rule      rule
		editPort  func(*openstack.PortSettings)
		isBlocked bool
	}{
		"anything from anywhere":   {rule: rule{Direction: "ingress", EtherType: "IPv4"}},
		"all TCP from other Nodes": {rule: rule{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", PortRangeMin: 1, PortRangeMax: 65535, RemoteIPPrefix: cidr6}},
		"one port":                 {rule: ssh, isBlocked: true},
		"egress":                   {rule: rule{Direction: "egress", EtherType: "IPv4"}, isBlocked: true},
		"the other family":         {rule: rule{Direction: "ingress", EtherType: "IPv6"}, isBlocked: true},
		"UDP":                      {rule: rule{Direction: "ingress", EtherType: "IPv4", Protocol: "udp"}, isBlocked: true},
		"another range":            {rule: rule{Direction: "ingress", EtherType: "IPv4", RemoteIPPrefix: "10.0.0.0/24"}, isBlocked: true},
		"a group that is unread":   {rule: ssh, editPort: func(p *openstack.PortSettings) { p.SecurityGroups = list("read", "unread") }},
		"no port security":         {rule: ssh, editPort: func(p *openstack.PortSettings) { p.PortSecurity = new(false) }},
	} {
		t.Run(name, func(t *testing.T) {
			port := finishedPort5()
			port.SecurityGroups = list("read")
			if c.editPort != nil {
				c.editPort(&port)
			}
			o := fixture{nodes: list(newNode(5)), ports: list(port), routes: list(route5)}.observed()
			err := checkSecurityGroups(makePlan(o).podRoutes[0], list(groups.SecGroup{ID: "read", Rules: list(c.rule)}), o.clusterCIDRs)
			if c.isBlocked {
				assert.ErrorContains(t, err, "--remote-ip 10.244.0.0/16")
			} else {
				assert.NoError(t, err)
			}
		})
	}
}
