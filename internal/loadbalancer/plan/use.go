package plan

import (
	"cmp"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Use returns the Plan that makes a load balancer serve a Service.
func Use(r model.Request, s model.Spec, o model.Observed) Plan {
	var p Plan
	if !isUser(r, o) {
		p.Failure = cmp.Or(checkNotTakenOver(r, o), model.JoinFaults(s.Faults), checkPortsAreFree(r, o), checkRoomToShare(r, o), checkInternalSharer(r, o), checkSharedAddress(o))
		if p.Failure != nil {
			return p
		}
	}
	p.addVital(tagLoadBalancer(r, o)...)
	// This comes before anything that can fail, so that a Service with a fault has its wish on record too.
	p.add(recordKeep(r, o.AttachedIP())...)

	p.Failure = cmp.Or(model.JoinFaults(s.Faults), checkPortsAreFree(r, o), checkNoNewPorts(r, o), checkInternalSharer(r, o), checkMayGoInternal(r, o), checkGroup(s.SecurityGroup, o))
	if p.Failure != nil {
		p.Chains = append(p.Chains, MembersOnly(r, s, o).Chains...)
		return p
	}

	p.Notices = toleratedRestrictions(r, o)

	// What closes comes before what opens.
	p.addVital(takeOffFloatingIP(r, o)...)
	groupBefore, groupAfter := planGroups(r, s.SecurityGroup, o)
	p.add(groupBefore...)
	p.notice(checkSomeMemberIsWell(o))
	p.notice(checkSecondIP(r, o))
	p.notice(checkMayTag(r, s, o))
	p.notice(checkOtherGroups(s, o))
	p.notice(checkMembersHaveGroup(s.SecurityGroup, o))
	addListenersForProvider(&p, r, s, o)
	addSwitchOn(&p, o)
	addFloatingIP(&p, r, o)
	p.addIfAllWorked(groupAfter...)
	p.addIfAllWorked(tidyLoadBalancer(r, o)...)
	return p
}

func addListenersForProvider(p *Plan, r model.Request, s model.Spec, o model.Observed) {
	if isOVN(o) {
		addOVNListeners(p, r, s, o)
	} else {
		addListeners(p, r, s, o)
	}
}

func checkMayGoInternal(r model.Request, o model.Observed) error {
	if !r.IsInternal {
		return nil
	}
	return checkMayDetach(r, o)
}

// addSwitchOn switches on a load balancer that is off. That opens its address, so all else must have worked.
func addSwitchOn(p *Plan, o model.Observed) {
	lb := o.LoadBalancer
	switch {
	case lb.AdminStateUp:
	case o.IsOwner:
		s := step(SwitchOnLoadBalancer{}, "set the admin state (up) of load balancer %s", lb.ID).sets(switchedOn).opensAccess()
		s.Notices = switchedOnAgain("load balancer " + lb.ID)
		p.addChain(Chain{Steps: []Step{s}, NeedsAll: true, OpensAddress: true})
	default:
		p.notice(report.Problemf(model.ReasonSwitchedOff, "load balancer %s is switched off, and the Service only shares it", lb.ID).
			WithRemedy("Have its owner switch it on: openstack loadbalancer set --enable " + lb.ID))
	}
}

// switchedOnAgain tells whoever switched something off, perhaps to stop an attack, that it is open again.
func switchedOnAgain(what string) []*report.Problem {
	return []*report.Problem{report.Problemf(model.ReasonSwitchedOff, "%s was switched off outside the cluster, and is switched on again", what).
		WithRemedy("To shut clients out, narrow spec.loadBalancerSourceRanges, or remove the port from the Service")}
}

// MembersOnly returns the Plan for a Service that cannot be served as it asks. Its
// pools still follow the Nodes, or it would go dark as they are replaced.
func MembersOnly(r model.Request, s model.Spec, o model.Observed) Plan {
	var p Plan
	group := ownGroup(r, o)
	if r.AreMembersInDoubt || s.SecurityGroup.EnforcesSourceRanges && group == nil {
		return p
	}
	if group != nil && s.SecurityGroup.IsManaged {
		p.add(addGroupToMembers(s.SecurityGroup, o, group.ID)...)
	}
	unprotected := unprotectedMembers(s.SecurityGroup, o)
	for _, want := range s.Listeners {
		want.Pool.Membership = withoutNewMembers(want.Pool.Membership, unprotected)
		p.add(updateCurrentPoolMembers(r, o, want)...)
	}
	return p
}

// withoutNewMembers keeps some Nodes from joining a pool, and leaves them there if they are in it.
func withoutNewMembers(m model.Membership, barred []model.Member) model.Membership {
	if len(barred) == 0 {
		return m
	}
	result := model.Membership{Kept: slices.Clone(m.Kept)}
	for _, member := range m.Members {
		isBarred := slices.ContainsFunc(barred, func(b model.Member) bool { return b.NodeName == member.NodeName })
		isLeaving := member.Role == model.Absent && !member.KeepsRole
		if isBarred && !isLeaving {
			result.Kept = append(result.Kept, model.Node{Name: member.NodeName, ServerID: member.ServerID})
		} else {
			result.Members = append(result.Members, member)
		}
	}
	return result
}
