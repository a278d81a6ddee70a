package routes

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// The steps that give node-5 everything.
var stepsForNode5 = list("add the route to "+route5+", for Node node-5", "allow "+cidr5+" on port port-5", "retag port port-5")

var planCases = map[string]struct {
	fixture
	// steps start with "!" if they are disruptive.
	steps   []string
	foreign []string
	// failures are "Node: reason".
	failures []string
}{
	"a new Node gets a route, a pair and tags": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5))},
		steps:   stepsForNode5,
	},
	"a Node that has them needs nothing": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(finishedPort5()), routes: list(route5)},
	},
	"a lost pair comes back": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5, tags(ourTag, tag5))), routes: list(route5)},
		steps:   list("allow " + cidr5 + " on port port-5"),
	},
	"another provider's route is only tagged": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5, pairs(cidr5))), routes: list(route5)},
		steps:   list("retag port port-5"),
	},
	"the next hop is the first address of the family that the router reaches": {
		fixture: fixture{
			nodes: list(newNode(5, internalIPs("2001:db8::5", "172.16.0.5", "10.0.0.5", "10.0.0.55"), podCIDRs(cidr5, "fd00:0:0:5::/64"))),
			ports: list(newPort(5, alsoAt("v6", "2001:db8::5"), alsoAt("v4", "10.0.0.55"))),
		},
		steps: list("add the route to "+route5+", for Node node-5", "add the route to fd00:0:0:5::/64 via 2001:db8::5, for Node node-5",
			"allow "+cidr5+" on port port-5", "allow fd00:0:0:5::/64 on port port-5", "retag port port-5"),
	},
	"a route to another address of the Node is not replaced": {
		fixture: fixture{nodes: list(newNode(5, internalIPs("10.0.0.6", "10.0.0.5"))), ports: list(finishedPort5(), newPort(6)), routes: list(route5)},
	},
	"of two routes to a Node, the one to the preferred address stays": {
		fixture: fixture{
			nodes:  list(newNode(5, internalIPs("10.0.0.5", "10.0.0.55"))),
			ports:  list(newPort(5, alsoAt("v4", "10.0.0.55"), pairs(cidr5), tags(ourTag, tag5))),
			routes: list(cidr5+" via 10.0.0.55", route5),
		},
		steps: list("! remove the route to " + cidr5 + " via 10.0.0.55"),
	},
	"an IPv6 route is recognized however it is spelt": {
		fixture: fixture{
			nodes:  list(newNode(5, internalIPs("2001:db8::5"), podCIDRs("fd00:0:0:5::/64"))),
			ports:  list(newPort(5, alsoAt("v6", "2001:db8::5"), pairs("FD00:0000:0:5::/64"))),
			routes: list("FD00:0000:0:5::/64 via 2001:DB8::5"),
		},
		steps: list("retag port port-5"),
	},
	"a deleted Node's route, pair and tags go": {
		fixture: fixture{ports: list(finishedPort5()), routes: list(route5)},
		steps:   list("! remove the route to "+route5, "! stop allowing "+cidr5+" on port port-5", "retag port port-5"),
	},
	"someone's own pairs stay when a deleted Node's goes": {
		fixture: fixture{ports: list(newPort(5, pairs("10.0.0.200", cidr6, cidr5), tags(ourTag, tag5))), routes: list(route5)},
		steps:   list("! remove the route to "+route5, "! stop allowing "+cidr5+" on port port-5", "retag port port-5"),
	},
	"another cluster's route, pair and tags stay": {
		fixture: fixture{ports: list(newPort(5, pairs(cidr5), tags(theirTag, tag5))), routes: list(route5)},
		foreign: list(route5),
	},
	"a reused pod CIDR moves to its new Node": {
		fixture: fixture{nodes: list(newNode(6, podCIDRs(cidr5))), ports: list(newPort(6), finishedPort5()), routes: list(route5)},
		steps: list("! remove the route to "+route5, "add the route to "+cidr5+" via 10.0.0.6, for Node node-6",
			"! stop allowing "+cidr5+" on port port-5", "retag port port-5", "allow "+cidr5+" on port port-6", "retag port port-6"),
	},
	"a foreign route blocks the Node that has its CIDR, and no other": {
		fixture:  fixture{nodes: list(newNode(5), newNode(6)), ports: list(newPort(5), newPort(6), newPort(7)), routes: list(cidr6 + " via 10.0.0.7")},
		steps:    stepsForNode5,
		foreign:  list(cidr6 + " via 10.0.0.7"),
		failures: list("node-6: RouteConflict"),
	},
	"a route outside the cluster's CIDR is not counted as foreign": {
		fixture: fixture{ports: list(newPort(7)), routes: list("0.0.0.0/0 via 10.0.0.7")},
	},
	"of two Nodes with one pod CIDR, the older keeps it": {
		fixture:  fixture{nodes: list(newNode(10, podCIDRs(cidr5)), newNode(5)), ports: list(newPort(5), newPort(10))},
		steps:    stepsForNode5,
		failures: list("node-10: RouteConflict"),
	},
	"a Node off the router gets no route": {
		fixture:  fixture{nodes: list(newNode(5, internalIPs("172.16.0.5")))},
		failures: list("node-5: RouteNextHopMissing"),
	},
	"a Node off the router loses a route that leads nowhere": {
		fixture:  fixture{nodes: list(newNode(5, internalIPs("172.16.0.5"))), routes: list(route5)},
		steps:    list("! remove the route to " + route5),
		failures: list("node-5: RouteNextHopMissing"),
	},
	"a Node that has lost its addresses keeps its route and pair": {
		fixture: fixture{nodes: list(newNode(5, internalIPs())), ports: list(finishedPort5()), routes: list(route5)},
	},
	"a Node with no address keeps even a route that leads nowhere": {
		fixture:  fixture{nodes: list(newNode(5, internalIPs())), routes: list(route5)},
		failures: list("node-5: RouteNextHopMissing"),
	},
	"a route to another server does not count for a Node with no address": {
		fixture:  fixture{nodes: list(newNode(5, internalIPs())), ports: list(newPort(6)), routes: list(cidr5 + " via 10.0.0.6")},
		failures: list("node-5: RouteNextHopMissing"),
	},
	"an uninitialized Node keeps a route, but is not routed by it": {
		fixture:  fixture{nodes: list(newNode(5, uninitialized, internalIPs())), ports: list(finishedPort5()), routes: list(route5)},
		failures: list("node-5: RouteNextHopMissing"),
	},
	"another server's port at the Node's address is not opened": {
		fixture:  fixture{nodes: list(newNode(5, internalIPs("10.0.0.6"))), ports: list(newPort(6))},
		failures: list("node-5: RouteNextHopMissing"),
	},
	"an unmanaged Node gets a route, and its port is left alone": {
		fixture: fixture{nodes: list(newNode(5)), unmanaged: list("node-5"), ports: list(newPort(5))},
		steps:   stepsForNode5[:1],
	},
	"a port without port security gets no pair": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5, func(p *openstack.PortSettings) { p.PortSecurity = new(false) })), routes: list(route5)},
		steps:   list("retag port port-5"),
	},
	"a cloud without pairs gets none": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5, func(p *openstack.PortSettings) { p.AddressPairs = nil })), routes: list(route5)},
		steps:   list("retag port port-5"),
	},
	"a cloud without tags gets none": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5, tags()))},
		steps:   stepsForNode5[:2],
	},
	"a port that was refused tags gets none": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5)), untaggable: list("port-5")},
		steps:   stepsForNode5[:2],
	},
	"a cluster with no ID writes no tags": {
		fixture: fixture{nodes: list(newNode(5)), ports: list(newPort(5)), lacksClusterID: true},
		steps:   stepsForNode5[:2],
	},
}

func stepsOf(p plan) []string {
	var steps []string
	for _, change := range p.changes() {
		if change.IsDisruptive {
			change.What = "! " + change.What
		}
		steps = append(steps, change.What)
	}
	return steps
}

func TestThePlan(t *testing.T) {
	for name, c := range planCases {
		t.Run(name, func(t *testing.T) {
			p := makePlan(c.observed())
			var foreign, failures []string
			for _, r := range p.foreign {
				foreign = append(foreign, parseRoute(r).String())
			}
			for _, pr := range p.podRoutes {
				if pr.err != nil {
					failures = append(failures, fmt.Sprintf("%s: %s", pr.node.Name, Explain(pr.err).Reason))
				}
			}
			assert.Equal(t, c.steps, stepsOf(p))
			assert.Equal(t, c.foreign, foreign)
			assert.Equal(t, c.failures, failures)
		})
	}
}

func TestThePlannerChangesNoInput(t *testing.T) {
	for name, c := range planCases {
		o := c.observed()
		makePlan(o)
		assert.Equal(t, c.observed(), o, name)
	}
}

func TestAnAppliedPlanLeavesNoSteps(t *testing.T) {
	for name, c := range planCases {
		o := c.observed()
		p := makePlan(o)
		o.routes = slices.DeleteFunc(o.routes, func(r routers.Route) bool { return slices.Contains(p.stale, r) })
		for _, pr := range p.podRoutes {
			if pr.needsAdding() {
				o.routes = append(o.routes, pr.route.toNeutron())
			}
		}
		for _, edit := range p.portEdits {
			port := o.ports[slices.IndexFunc(o.ports, func(port *openstack.PortSettings) bool { return port.ID == edit.portID })]
			if edit.changesPairs() {
				port.AddressPairs = editedPairs(port.AddressPairs, edit)
			}
			port.Tags = slices.DeleteFunc(append(port.Tags, edit.addTags...), func(tag string) bool { return slices.Contains(edit.removeTags, tag) })
		}
		assert.Empty(t, stepsOf(makePlan(o)), name)
	}
}

func TestTheClustersTagIsAddedFirstAndRemovedLast(t *testing.T) {
	for name, c := range map[string]struct {
		nodes       []*v1.Node
		tags        []string
		add, remove []string
	}{
		"a new Node":         {nodes: list(newNode(5)), tags: list("mine"), add: list(ourTag, tag5)},
		"a deleted Node":     {tags: list(ourTag, "mine", tag5), remove: list(tag5, ourTag)},
		"a new cluster ID":   {nodes: list(newNode(5)), tags: list(theirTag, tag5), add: list(ourTag), remove: list(theirTag)},
		"a changed pod CIDR": {nodes: list(newNode(5)), tags: list(ourTag, tag6), add: list(tag5), remove: list(tag6)},
		"a route tag stays":  {nodes: list(newNode(6, internalIPs())), tags: list(ourTag, tag5, tag6), remove: list(tag5)},
	} {
		t.Run(name, func(t *testing.T) {
			p := makePlan(fixture{nodes: c.nodes, ports: list(newPort(5, tags(c.tags...)))}.observed())
			require.Len(t, p.portEdits, 1)
			assert.Equal(t, c.add, p.portEdits[0].addTags)
			assert.Equal(t, c.remove, p.portEdits[0].removeTags)
		})
	}
}

func TestTheFrameworkIsShownNoRouteOfOthers(t *testing.T) {
	p := makePlan(fixture{
		nodes:  list(newNode(5), newNode(8)),
		ports:  list(newPort(5), newPort(7), newPort(8)),
		routes: list(route5, cidr6+" via 10.0.0.99", "10.244.7.0/24 via 10.0.0.7", "0.0.0.0/0 via 10.0.0.99"),
	}.observed())
	var listed []string
	for _, r := range frameworkRoutes(p) {
		listed = append(listed, fmt.Sprintf("%s node=%s blackhole=%t", r.DestinationCIDR, r.TargetNode, r.Blackhole))
	}
	assert.Equal(t, list(cidr5+" node=node-5 blackhole=false", cidr6+" node= blackhole=true"), listed)
}

func TestParseCIDRs(t *testing.T) {
	cidrs, err := ParseCIDRs("10.244.1.1/16, fd00::/48")
	require.NoError(t, err)
	assert.Equal(t, list(netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00::/48")), cidrs)
	for _, bad := range []string{"", "10.244.0.0", "10.244.0.0/16,", "10.244.0.0/33"} {
		_, err := ParseCIDRs(bad)
		assert.ErrorContains(t, err, "--cluster-cidr", bad)
	}
}
