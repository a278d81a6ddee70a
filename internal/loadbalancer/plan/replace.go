package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file has the rules for replacing a load balancer whose flavor, zone, provider or subnet is no longer the
// Service's. The new one is its successor. loadbalancer/replace.go puts the steps in order.

// UnappliedSettings describes each setting that only a new load balancer can have, and that the Service's lacks.
func UnappliedSettings(r model.Request, o model.Observed) (unapplied []string) {
	lb := o.LoadBalancer
	// It was built for these settings, so to replace it again would never end.
	if isSuccessorFor(r, lb) {
		return nil
	}
	add := func(setting, want, have string) {
		if want != "" && want != have {
			unapplied = append(unapplied, fmt.Sprintf("%s is %.64q, where it has %.64q", setting, want, have))
		}
	}
	site := model.Site{Version: o.Version, IsOVN: isOVN(o)}
	if !r.MayUseAnyProvider {
		add("lb-provider", providerOf(r.Provider), providerOf(lb.Provider))
		site.IsOVN = r.Provider == model.ProviderOVN
	}
	if site.Supports(model.SinceFlavors) {
		add("flavor-id", r.FlavorID, lb.FlavorID)
	}
	if site.Supports(model.SinceZones) {
		add("availability-zone", r.AvailabilityZone, lb.AvailabilityZone)
	}
	// With IPv6, subnet-id may only lead to the network.
	if r.VIP.PortID == "" && !slices.Contains(r.Families, model.IPv6) {
		add("subnet-id", r.VIP.SubnetID, lb.VipSubnetID)
	}
	return unapplied
}

// providerOf returns one name for the aliases of amphora.
func providerOf(name string) string {
	if slices.Contains([]string{"octavia", "amphorav1", "amphorav2"}, name) {
		return "amphora"
	}
	return name
}

// mayReplace says whether a load balancer can be replaced with no change of address. The reason completes "since".
func mayReplace(r model.Request, o model.Observed) (isAllowed bool, whyNot string) {
	switch {
	case !o.IsOwner:
		return false, "the Service only shares it"
	case len(o.OtherListeners) > 0:
		return false, "others have listeners on it, and would lose its address"
	case r.IsInternal:
		return false, "the Service is internal, and its address would change"
	case r.VIP.PortID != "":
		return false, "the port in port-id can hold only one load balancer"
	case slices.ContainsFunc(model.VIPsOf(o.LoadBalancer), model.IPv6.Has), slices.Contains(r.Families, model.IPv6):
		return false, "its IPv6 address would change"
	case o.AttachedIP() == nil:
		return false, "it has no floating IP, and its address would change"
	case !o.Version.HasTags():
		return false, "that takes Octavia 2.5"
	}
	return true, ""
}

// CheckReplaces returns why a load balancer that lacks some settings is not replaced, or nil if it is.
func CheckReplaces(r model.Request, o model.Observed, unapplied []string) *report.Problem {
	isAllowed, whyNot := mayReplace(r, o)
	lacks := fmt.Sprintf("Octavia cannot change load balancer %s to fit its settings: %s", o.LoadBalancer.ID, strings.Join(unapplied, "; "))
	switch {
	case !isAllowed:
		return report.Problemf(model.ReasonNotReplaced, "%s. It cannot be replaced, since %s", lacks, whyNot).
			WithRemedy("Annotate the Service with the values that the load balancer has, or make a second Service and move your clients to that")
	case !r.AllowsReplacement:
		return report.Problemf(model.ReasonNotReplaced, "%s", lacks).
			WithRemedy("Set the annotation " + model.ReplaceAnnotation + ` to "true" to have it replaced under the same floating IP, or annotate the Service with the values that it has`)
	}
	return nil
}

// settingsDigest covers all that UnappliedSettings compares.
func settingsDigest(r model.Request) string {
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Provider, r.FlavorID, r.AvailabilityZone, r.VIP.SubnetID})))
}

// successionOf reads the tag of a load balancer that was made to replace another. Both results are empty if it was not.
func successionOf(lb *model.LoadBalancer) (oldID, digest string) {
	oldID, digest, _ = strings.Cut(strings.Join(ownership.Replaces.In(lb.Tags), ""), ".")
	return oldID, digest
}

// isSuccessorFor reports whether a load balancer was made, in place of another, for the settings that the Service has now.
func isSuccessorFor(r model.Request, lb *model.LoadBalancer) bool {
	_, digest := successionOf(lb)
	return digest == settingsDigest(r)
}

// FindReplacement returns the two load balancers of a replacement that is under way. One of them is the best of the ranked candidates.
func FindReplacement(ranked []model.Candidate) (old, successor model.Candidate, isUnderWay bool) {
	replaces := func(a, b model.Candidate) bool {
		oldID, _ := successionOf(a.LoadBalancer)
		return oldID == b.LoadBalancer.ID && a.IsOwner && a.IsTagged && b.IsTagged
	}
	for _, other := range ranked[1:] {
		if replaces(ranked[0], other) {
			return other, ranked[0], true
		}
		if replaces(other, ranked[0]) {
			return ranked[0], other, true
		}
	}
	return old, successor, false
}

// HasAddressMoved reports whether a replacement is past going back.
func HasAddressMoved(old, successor model.Candidate, ips []*model.FloatingIP) bool {
	hasIP := func(c model.Candidate) bool { return floatingIPOn(c.LoadBalancer, ips) != nil }
	return hasIP(successor) || successor.IsAnnotated && !hasIP(old)
}

func floatingIPOn(lb *model.LoadBalancer, ips []*model.FloatingIP) *model.FloatingIP {
	return model.Observed{Candidate: model.Candidate{LoadBalancer: lb}, FloatingIPs: ips}.AttachedIP()
}

// ForSuccessor returns the Request that a successor is made from. What the Service does not name stays as the old load balancer has it.
func ForSuccessor(r model.Request, old *model.LoadBalancer) model.Request {
	if r.MayUseAnyProvider {
		r.Provider = old.Provider
		r.MayUseAnyProvider = false
	}
	// A flavor is one provider's, and so is a zone.
	if providerOf(r.Provider) == providerOf(old.Provider) {
		r.FlavorID = cmp.Or(r.FlavorID, old.FlavorID)
		r.AvailabilityZone = cmp.Or(r.AvailabilityZone, old.AvailabilityZone)
	}
	if r.VIP.SubnetID == "" {
		r.VIP = model.VIPRequest{SubnetID: old.VipSubnetID}
	}
	return r
}

// CreateSuccessor is Create for a load balancer that is to replace another. It does not wait
// for Octavia to build it, since the old one has to follow the Nodes meanwhile.
func CreateSuccessor(r model.Request, site model.Site, placement model.Placement, old *model.LoadBalancer) Plan {
	opts := newLoadBalancer(ForSuccessor(r, old), site, placement)
	opts.Tags = ownership.Replaces.Set(opts.Tags, old.ID+"."+settingsDigest(r))
	// A loadBalancerIP that the old one ignores must not take the place of the address that moves.
	opts.Tags = ownership.IgnoredIP.Set(opts.Tags, strings.Join(ownership.IgnoredIP.In(old.Tags), ""))
	var p Plan
	p.addVital(step(CreateLoadBalancer{Opts: opts, IsNotAwaited: true}, "create a load balancer to replace %s", old.ID).adds("load balancer", opts.Name))
	return p
}

// KeepsMemberSubnet reports whether the members' subnet follows a subnet-id that is meant for a successor.
// The old load balancer goes on reaching the Nodes from where it is.
func KeepsMemberSubnet(r model.Request, o model.Observed) bool {
	isAllowed, _ := mayReplace(r, o)
	followsSubnetID := r.MemberSubnetID != "" && r.MemberSubnetID == r.VIP.SubnetID
	return r.AllowsReplacement && isAllowed && followsSubnetID && r.VIP.SubnetID != o.LoadBalancer.VipSubnetID
}

// The verdicts of mayDeleteSuccessor.
var (
	successorIsBusy    = no("Octavia is changing it")
	successorNotWanted = yes("the floating IP has not moved, and no replacement is wanted any more")
	successorOutdated  = yes("the floating IP has not moved, and it was made for other settings")
	successorIsBroken  = yes("the floating IP has not moved, and it is in ERROR")
	successorIsWanted  = no("it is to take the floating IP")
)

// mayDeleteSuccessor is for one that the floating IP has not moved to.
func mayDeleteSuccessor(r model.Request, successor *model.LoadBalancer, isWanted bool) verdict {
	isBroken := successor.ProvisioningStatus == model.StatusError
	if !isBroken && successor.ProvisioningStatus != model.StatusActive {
		return successorIsBusy
	}
	if !isWanted {
		return successorNotWanted
	}
	if !isSuccessorFor(r, successor) {
		return successorOutdated
	}
	if isBroken {
		return successorIsBroken
	}
	return successorIsWanted
}

// GivesUpSuccessor reports whether a successor is to be deleted, and why.
func GivesUpSuccessor(r model.Request, successor *model.LoadBalancer, isWanted bool) (_ bool, because string) {
	permit := mayDeleteSuccessor(r, successor, isWanted)
	return permit.isYes, permit.reason
}

// ProbeTime returns how long new monitors need to find that a member is down. Until then, it counts as well.
func ProbeTime(s model.Spec) (longest time.Duration) {
	for _, l := range s.Listeners {
		if m := l.Pool.Monitor; m != nil {
			longest = max(longest, time.Duration((m.Delay+m.Timeout)*(m.MaxRetriesDown+1))*time.Second)
		}
	}
	return longest
}

// FillSuccessor is Use, but for the floating IP, and for whatever would take something from the old load balancer.
func FillSuccessor(r model.Request, s model.Spec, o model.Observed) Plan {
	var p Plan
	if p.Failure = model.JoinFaults(s.Faults); p.Failure != nil {
		return p
	}
	if p.Failure = checkGroup(s.SecurityGroup, o); p.Failure != nil {
		return p
	}
	groupBefore, _ := planGroups(r, s.SecurityGroup, o)
	p.add(groupBefore...)
	addListenersForProvider(&p, r, s, o)
	return p
}

// WhyNotWell says what a successor that has been filled lacks to take the traffic, or returns "".
func WhyNotWell(r model.Request, s model.Spec, old, successor model.Observed) string {
	if len(FailedMonitors(successor).Chains) > 0 {
		return "a health monitor is in ERROR"
	}
	for _, problem := range []*report.Problem{CheckParts(successor), CheckNothingIsLeft(r, s, successor)} {
		if problem != nil {
			return problem.Cause
		}
	}
	for _, want := range s.Listeners {
		before := poolStateOf(old, old.ListenerOn(want.Port))
		after := poolStateOf(successor, successor.ListenerOn(want.Port))
		// Where the old monitor finds no member well either, the new one shows nothing by failing to.
		wasAlreadyDown := before.isMonitored && !before.hasMemberOnline
		switch {
		case before.hasMembers && !after.hasMembers:
			return fmt.Sprintf("port %s has no members", want.Port)
		case after.isMonitored && after.hasMembers && !after.hasMemberOnline && !wasAlreadyDown:
			return fmt.Sprintf("its health monitor has found no member of port %s well", want.Port)
		}
	}
	return ""
}

type poolState struct{ isMonitored, hasMembers, hasMemberOnline bool }

// poolStateOf takes a listener that may be nil.
func poolStateOf(o model.Observed, l *listeners.Listener) poolState {
	if l == nil {
		return poolState{}
	}
	members := o.Members[l.DefaultPoolID]
	return poolState{
		isMonitored:     o.Monitors[l.DefaultPoolID] != nil,
		hasMembers:      len(members) > 0,
		hasMemberOnline: slices.ContainsFunc(members, func(m pools.Member) bool { return m.OperatingStatus == model.StatusOnline }),
	}
}

// MoveAddress returns the Plan that moves the floating IP to a successor. That is one request, so the address is never on neither.
func MoveAddress(old, successor model.Observed) Plan {
	ip := floatingIPOn(old.LoadBalancer, successor.FloatingIPs)
	if ip == nil {
		return Plan{Failure: report.Problemf(model.ReasonPending, "the floating IP has left load balancer %s", old.LoadBalancer.ID).WithRemedy("The controller looks again shortly")}
	}
	action := AttachFloatingIP{ID: ip.ID, PortID: successor.LoadBalancer.VipPortID, VIP: successor.VIPv4()}
	var p Plan
	p.addVital(disruptiveStep(action, "move floating IP %s to load balancer %s", ip.FloatingIP, successor.LoadBalancer.ID).
		sets(ifChanged("port_id", ip.PortID, action.PortID)...))
	return p
}
