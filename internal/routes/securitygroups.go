package routes

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const securityGroupMaxAge = 5 * time.Minute

// securityGroupCache holds the security groups of the routed Nodes' ports.
type securityGroupCache struct {
	groups []groups.SecGroup
	readAt time.Time
}

// get returns the groups, and reads them again if they are old. They serve only
// for advice, so a failed read is not repeated early, and leaves the last answer.
func (c *securityGroupCache) get(ctx context.Context, client *openstack.Client, podRoutes []podRoute) []groups.SecGroup {
	var ids []string
	for _, pr := range podRoutes {
		if pr.port != nil && pr.isPresent {
			ids = append(ids, pr.port.SecurityGroups...)
		}
	}
	if len(ids) == 0 || time.Since(c.readAt) < securityGroupMaxAge {
		return c.groups
	}
	c.readAt = time.Now()
	found, err := client.SecurityGroupsByID(ctx, ids)
	if err == nil {
		c.groups = found
	}
	return c.groups
}

// checkSecurityGroups returns a Problem if the security groups of a route's port let
// in nothing from other pods. A rule that might, or a group that was not read, gets
// the benefit of the doubt.
func checkSecurityGroups(pr podRoute, known []groups.SecGroup, clusterCIDRs []netip.Prefix) error {
	if pr.port == nil || !pr.isPresent || !pr.port.IsFiltered() || len(pr.port.SecurityGroups) == 0 {
		return nil
	}
	pods, isInCluster := enclosingCIDR(clusterCIDRs, pr.route.destination)
	if !isInCluster {
		pods = pr.route.destination
	}
	for _, id := range pr.port.SecurityGroups {
		i := slices.IndexFunc(known, func(g groups.SecGroup) bool { return g.ID == id })
		if i < 0 {
			return nil
		}
		if slices.ContainsFunc(known[i].Rules, func(r rules.SecGroupRule) bool { return mightAdmit(r, pods) }) {
			return nil
		}
	}
	return podTrafficBlocked(pr.port.ID, pods)
}

// mightAdmit reports whether a rule could let in TCP from some of the pods on all ports.
func mightAdmit(r rules.SecGroupRule, pods netip.Prefix) bool {
	isIngress := r.Direction == string(rules.DirIngress)
	isOfFamily := (r.EtherType == string(rules.EtherType6)) == pods.Addr().Is6()
	isTCP := slices.Contains([]string{"", "any", "tcp", "6"}, r.Protocol)
	isAllPorts := r.PortRangeMin <= 1 && (r.PortRangeMax == 0 || r.PortRangeMax == 65535)
	isFromPods := r.RemoteIPPrefix == "" || parsePrefix(r.RemoteIPPrefix).Overlaps(pods)
	return isIngress && isOfFamily && isTCP && isAllPorts && isFromPods
}
