package service

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// access is how a Service's source ranges are enforced. At most one field is set, and none if everyone may connect.
type access struct {
	// allowedCIDRs go on the listeners.
	allowedCIDRs []string
	// groupSources go in the Nodes' security group.
	groupSources []netip.Prefix
	// fault says why neither can be done.
	fault *report.Problem
}

// access finds a way to enforce the source ranges, or else a fault: an empty list of CIDRs would let everyone in.
func (b specBuilder) access() access {
	var ranges []netip.Prefix
	isOpen := true
	for _, family := range b.site.Families {
		for _, prefix := range b.set.sourceRanges {
			if family.Has(prefix.Addr()) {
				ranges = append(ranges, prefix)
			}
		}
		if !slices.Contains(b.set.sourceRanges, family.Everyone()) {
			isOpen = false
		}
	}

	switch {
	case len(b.set.sourceRanges) == 0 || isOpen:
		return access{}
	case len(ranges) == 0:
		return unenforceable("none is "+string(b.site.Families[0])+", as the load balancer's address is", "Add one that is")
	case b.site.IsOVN && b.set.ManageSecurityGroups:
		return access{groupSources: ranges}
	case b.site.IsOVN:
		return unenforceable("ovn has no allowed CIDRs", "Set manage-security-groups = true under [LoadBalancer] in the cloud config")
	case b.site.Version < model.SinceSourceRanges:
		return unenforceable("they take Octavia 2.12", "Have Octavia upgraded")
	case len(b.site.Families) > 1 && b.site.Version < model.SinceDualStackSourceRanges:
		return unenforceable("on a load balancer with two addresses they take Octavia 2.28", "Create the Service anew, which gives it one address")
	}
	var cidrs []string
	for _, prefix := range ranges {
		cidrs = append(cidrs, prefix.String())
	}
	return access{allowedCIDRs: cidrs}
}

func unenforceable(why, remedy string) access {
	fault := report.Problemf(model.ReasonSourceRangesIgnored, "the source ranges cannot be enforced: %s", why).
		WithRemedy(remedy + ", or remove them; until then nothing more is opened")
	return access{fault: fault}
}

func (b specBuilder) securityGroup(membership model.Membership, access access) model.SecurityGroup {
	if !b.set.ManageSecurityGroups {
		return model.SecurityGroup{}
	}
	group := model.SecurityGroup{
		IsManaged:            true,
		Rules:                b.rules(access),
		Membership:           membership,
		MemberSubnet:         b.site.MemberSubnet.CIDR,
		EnforcesSourceRanges: len(access.groupSources) > 0,
	}
	// To take the group off a Node would cut the connections that it still serves.
	group.Kept = slices.Concat(group.Kept, b.traffic.draining)
	if !b.site.MemberSubnet.CIDR.IsValid() {
		group.Fault = model.InvalidSetting("manage-security-groups takes an %s member-subnet-id, and none is set", b.memberFamily())
	}
	return group
}

// rules open each node port to where the Nodes see its traffic come from, and the health port to the load balancer.
func (b specBuilder) rules(access access) []model.Rule {
	subnet := b.site.MemberSubnet.CIDR
	sources := []netip.Prefix{subnet}
	switch {
	case len(access.groupSources) > 0:
		sources = access.groupSources
	case b.site.IsOVN:
		// ovn keeps the client's address.
		sources = []netip.Prefix{b.memberFamily().Everyone()}
	}

	var rules []model.Rule
	added := sets.New[model.Rule]()
	add := func(transport model.Transport, port int, source netip.Prefix) {
		rule := model.Rule{Protocol: strings.ToLower(string(transport)), Port: port, Source: source}
		if port != 0 && !added.Has(rule) {
			added.Insert(rule)
			rules = append(rules, rule)
		}
	}
	for _, port := range b.request.Ports {
		for _, source := range sources {
			add(port.Transport, port.NodePort, source)
		}
	}
	add(model.TCP, int(b.service.Spec.HealthCheckNodePort), subnet)
	return rules
}
