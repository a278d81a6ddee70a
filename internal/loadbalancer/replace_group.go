package loadbalancer

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// groupNeeds is what one load balancer of a replacement needs of the security group, and the version of the Service that it was worked out from.
type groupNeeds struct {
	model.SecurityGroup

	source Source
}

// withNeedsOfOther notes what one of the two load balancers needs of the security group, and adds what the other does.
func (p *pass) withNeedsOfOther(lb *model.LoadBalancer, group model.SecurityGroup) model.SecurityGroup {
	if p.replacement == nil || p.replacement.isDrained || !group.IsManaged {
		return group
	}
	memory := &p.history.replacement
	memory.groups[lb.ID] = groupNeeds{SecurityGroup: group, source: p.source}
	for id, other := range memory.groups {
		// Rules from an earlier version of the Service must not keep open what its source ranges now close.
		if id == lb.ID || !other.source.IsCurrent() && group.EnforcesSourceRanges {
			continue
		}
		present := sets.New(group.Rules...)
		group.Rules = slices.Concat(group.Rules, slices.DeleteFunc(slices.Clone(other.Rules), present.Has))
		group.Kept = slices.Clone(group.Kept)
		for _, m := range other.Members {
			group.Kept = append(group.Kept, model.Node{Name: m.NodeName, ServerID: m.ServerID})
		}
	}
	return group
}
