package routes

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

func TestARouteIsRemovedOnlyIfItIsOursOrLeadsNowhere(t *testing.T) {
	const outside = "192.168.0.0/24"
	for name, c := range map[string]struct {
		// The first route is the one that is judged.
		fixture
		mayRemove bool
		why       routeReason
	}{
		"a Node's route stays, though it is known and tagged": {
			fixture{routes: list(route5), known: list(route5), nodes: list(newNode(5)), ports: list(finishedPort5())}, false, routeInUse},
		"a known route goes with its Node": {
			fixture{routes: list(route5), known: list(route5), ports: list(newPort(5))}, true, routeKnownAsOurs},
		"knowing another next hop proves nothing": {
			fixture{routes: list(route5), known: list(cidr5 + " via 10.0.0.6"), ports: list(newPort(5))}, false, routeNotShownOurs},
		"both our tags prove it": {
			fixture{routes: list(route5), ports: list(finishedPort5())}, true, routeTaggedAsOurs},
		"our tags prove it outside the cluster's CIDR too": {
			fixture{routes: list(outside + " via 10.0.0.5"), ports: list(newPort(5, tags(ourTag, "openstack-ccm_route_192.168.0.0_24")))}, true, routeTaggedAsOurs},
		"another cluster's tags prove nothing": {
			fixture{routes: list(route5), ports: list(newPort(5, tags(theirTag, tag5)))}, false, routeNotShownOurs},
		"our tag for another CIDR proves nothing": {
			fixture{routes: list(route5), ports: list(newPort(5, tags(ourTag, tag6)))}, false, routeNotShownOurs},
		"an untagged server that is no Node's is someone else's": {
			fixture{routes: list(route5), ports: list(newPort(5))}, false, routeNotShownOurs},
		"an unused route to a Node's server goes": {
			fixture{routes: list(cidr6 + " via 10.0.0.5"), nodes: list(newNode(5)), ports: list(newPort(5))}, true, routeToOurServer},
		"an unmanaged Node's server proves nothing": {
			fixture{routes: list(cidr6 + " via 10.0.0.5"), nodes: list(newNode(5)), unmanaged: list("node-5"), ports: list(newPort(5))}, false, routeNotShownOurs},
		"a default route through a Node stays": {
			fixture{routes: list("0.0.0.0/0 via 10.0.0.5"), nodes: list(newNode(5)), ports: list(finishedPort5())}, false, routeOutsideClusterCIDR},
		"a route that is wider than the cluster's CIDR stays": {
			fixture{routes: list("10.244.0.0/15 via 10.0.0.99")}, false, routeOutsideClusterCIDR},
		"a route that cannot be parsed stays": {
			fixture{routes: list("nonsense via 10.0.0.99")}, false, routeOutsideClusterCIDR},
		"a route to a next hop that is gone goes": {
			fixture{routes: list(route5)}, true, routeToGoneHop},
		"a pod CIDR outside the cluster's counts as inside": {
			fixture{routes: list(outside + " via 10.0.0.99"), nodes: list(newNode(5, podCIDRs(outside))), ports: list(newPort(5))}, true, routeToGoneHop},
		"a tagged route stays while the cloud of its CIDR's Node is unknown": {
			fixture{routes: list(route5), ports: list(finishedPort5()), ofUnknownCloud: list(cidr5)}, false, routeMayBeInUse},
		"the way to another cloud's Node stays, though it leads through one of ours": {
			fixture{routes: list(cidr6 + " via 10.0.0.5"), nodes: list(newNode(5)), ports: list(newPort(5)), ofOtherClouds: list(cidr6)}, false, routeToOtherCloud},
		"another cloud's route on a shared router stays, though it has our tags": {
			fixture{routes: list(route5), ports: list(finishedPort5()), ofOtherClouds: list(cidr5), serversOfOtherClouds: list("server-5")}, false, routeOfOtherCloud},
		"it goes once its next hop is gone": {
			fixture{routes: list(route5), ofOtherClouds: list(cidr5)}, true, routeToGoneHop},
		"our own route goes when its CIDR passes to another cloud's Node": {
			fixture{routes: list(route5), ports: list(finishedPort5()), ofOtherClouds: list(cidr5)}, true, routeTaggedAsOurs},
		"a next hop that we might not see stays": {
			fixture{routes: list(cidr5 + " via 10.9.0.5")}, false, routeNotShownOurs},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.observed()
			_, usage := planPodRoutes(o)
			mayRemove, why := mayRemoveRoute(o, usage, o.routes[0])
			assert.Equal(t, c.mayRemove, mayRemove)
			assert.Equal(t, c.why, why)
		})
	}
}

func TestANextHopIsGoneOnlyWhereWeSeeEveryPort(t *testing.T) {
	o := fixture{ports: list(newPort(5, alsoAt("of-another-network", "10.0.0.7")))}.observed()
	for name, c := range map[string]struct {
		hop    string
		isGone bool
		why    hopReason
	}{
		"no port, on a private network":       {"10.0.0.6", true, hopHasNoPort},
		"the same address on another network": {"10.0.0.7", true, hopHasNoPort},
		"a port has it":                       {"10.0.0.5", false, hopHasPort},
		"no port, on a shared network":        {"10.9.0.6", false, hopOnSharedNetwork},
		"on no subnet of the router":          {"172.16.0.6", false, hopOffRouter},
	} {
		t.Run(name, func(t *testing.T) {
			isGone, why := isHopGone(o, netip.MustParseAddr(c.hop))
			assert.Equal(t, c.isGone, isGone)
			assert.Equal(t, c.why, why)
		})
	}
}

func TestAPairIsRemovedOnlyIfItIsOursAndUnused(t *testing.T) {
	destination := parsePrefix(cidr5)
	onPort := func(cidr string) map[string][]netip.Prefix {
		return map[string][]netip.Prefix{"port-5": {parsePrefix(cidr)}}
	}
	for name, c := range map[string]struct {
		port      openstack.PortSettings
		usage     pairUsage
		mayRemove bool
		why       pairReason
	}{
		"a Node's pair stays, though another route to it is stale": {
			finishedPort5(), pairUsage{wanted: onPort(cidr5), stale: onPort(cidr5)}, false, pairInUse},
		"it stays while its Node's port is unknown": {
			finishedPort5(), pairUsage{portless: sets.New(destination)}, false, pairMayBeInUse},
		"it goes with a stale route to a Node's server": {
			newPort(5, tags(theirTag)), pairUsage{stale: onPort(cidr5), servers: sets.New("server-5")}, true, pairStaleOnOurServer},
		"it goes with a stale route to an untagged port": {
			newPort(5), pairUsage{stale: onPort(cidr5)}, true, pairStaleOnUntaggedPort},
		"a stale route does not touch another cluster's port": {
			newPort(5, tags(theirTag, tag5)), pairUsage{stale: onPort(cidr5)}, false, pairOfAnotherCluster},
		"someone's own pair on a Node's port stays": {
			newPort(5, tags(ourTag, tag6)), pairUsage{wanted: onPort(cidr6), servers: sets.New("server-5")}, false, pairNotTagged},
		"someone's own pair on an untagged port stays": {
			newPort(5), pairUsage{stale: onPort(cidr6)}, false, pairNotTagged},
		"our tags prove it once the route is gone": {
			finishedPort5(), pairUsage{}, true, pairTaggedAsOurs},
		"a former cluster ID is ours on a port that a Node uses": {
			newPort(5, tags(theirTag, tag5)), pairUsage{wanted: onPort(cidr6)}, true, pairTaggedOnPortInUse},
		"another cluster's pair stays": {
			newPort(5, tags(theirTag, tag5)), pairUsage{}, false, pairOfAnotherCluster},
	} {
		t.Run(name, func(t *testing.T) {
			mayRemove, why := mayRemovePair(fixture{}.observed(), c.usage, &c.port, destination)
			assert.Equal(t, c.mayRemove, mayRemove)
			assert.Equal(t, c.why, why)
		})
	}
}

func TestThePairOfANodeOutsideThisCloudStays(t *testing.T) {
	for want, f := range map[pairReason]fixture{
		pairMayBeInUse:   {ofUnknownCloud: list(cidr5)},
		pairOfOtherCloud: {ofOtherClouds: list(cidr5), serversOfOtherClouds: list("server-5")},
	} {
		port := finishedPort5()
		mayRemove, why := mayRemovePair(f.observed(), pairUsage{}, &port, parsePrefix(cidr5))
		assert.False(t, mayRemove)
		assert.Equal(t, want, why)
	}
}
