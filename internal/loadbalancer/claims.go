package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// claim is a Service's tie to a load balancer. A name alone is never one.
type claim struct {
	lb *loadbalancers.LoadBalancer
	// isMarked: it has the Service's UID. isAnnotated: the Service has its ID.
	// isPublished: the Service's status has its address.
	isMarked, isAnnotated, isPublished bool
	// isOwner allows renaming and deleting. Any other user owns only its listeners.
	isOwner bool
}

// claimOn returns the Service's tie to a load balancer, if it has one.
func (j *job) claimOn(lb *loadbalancers.LoadBalancer, isPublished bool) (claim, bool) {
	tags := tagsOf(lb)
	c := claim{lb: lb, isMarked: j.id.isIn(ownership.Service, tags) || j.id.isIn(ownership.Owner, tags), isAnnotated: lb.ID == j.set.loadBalancerID, isPublished: isPublished}
	isInTree := lb.Name == j.id.inTreeName()
	switch {
	case len(ownership.Owner.In(tags)) > 0:
		c.isOwner = j.id.isIn(ownership.Owner, tags)
	case lb.Name == j.id.name(), isInTree:
		c.isOwner = true
	default:
		// Under another cluster's name, it is either ours from before --cluster-name
		// changed, or that cluster's, which we share or are about to.
		c.isOwner = j.id.isName(lb.Name) && isPublished && !c.isMarked && !slices.Contains(tags, j.id.name())
	}
	return c, c.isMarked || c.isAnnotated || isPublished || isInTree
}

// findClaims returns the Service's claims, the one that it should use first.
// If an annotation cannot be followed, it returns the others with the error.
func (j *job) findClaims(ctx context.Context) ([]claim, error) {
	candidates, fault := j.findCandidates(ctx)
	var claims []claim
	for _, lb := range candidates {
		if lb.ID == j.set.loadBalancerID {
			fault = cmp.Or(fault, j.acceptTakeOver(ctx, lb))
		}
		isPublished, err := j.isPublished(ctx, lb)
		if err != nil {
			return nil, err
		}
		if c, ok := j.claimOn(lb, isPublished); ok {
			claims = append(claims, c)
		} else if lb.Name == j.id.name() {
			j.namesake = lb.ID
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(j.rank(a), j.rank(b)), a.lb.CreatedAt.Compare(b.lb.CreatedAt), cmp.Compare(a.lb.ID, b.lb.ID))
	})
	if len(claims) > 1 && claims[1].isByAddressAlone() && claims[0].isByAddressAlone() {
		return nil, problem(reasonNotOurs, "Set the annotation "+idAnnotation+" to the right one",
			"load balancers %s and %s both have the Service's name and address", claims[0].lb.ID, claims[1].lb.ID)
	}
	// An address can recur on another network, so it counts only when nothing better does.
	if len(claims) > 1 {
		claims = append(claims[:1], slices.DeleteFunc(claims[1:], claim.isByAddressAlone)...)
	}
	return claims, fault
}

func (c claim) isByAddressAlone() bool {
	return c.isPublished && !c.isMarked && !c.isAnnotated && strings.HasPrefix(c.lb.Name, namePrefix)
}

func (j *job) rank(c claim) int {
	isReplacement := c.isOwner && c.isMarked && j.wantsOwnAddress() && slices.Contains(addressesOf(c.lb), j.set.ip)
	return slices.Index([]bool{c.isAnnotated && !c.isOwner, isReplacement, c.isAnnotated, c.isMarked && c.isOwner, c.isMarked, c.isPublished, true}, true)
}

// findCandidates asks for the Service's marks, and lists the whole project only
// if that does not settle it.
func (j *job) findCandidates(ctx context.Context) ([]*loadbalancers.LoadBalancer, error) {
	wantedID := j.set.loadBalancerID
	isAnnotated := func(lb *loadbalancers.LoadBalancer) bool { return lb.ID == wantedID }
	isCandidate := func(lb *loadbalancers.LoadBalancer) bool {
		tags := tagsOf(lb)
		isNamed := j.id.isName(lb.Name) || lb.Name == j.id.inTreeName() || slices.Contains(tags, j.id.name())
		return lb.ProvisioningStatus != statusDeleted && (isAnnotated(lb) || isNamed || j.id.isIn(ownership.Service, tags) || j.id.isIn(ownership.Owner, tags))
	}
	if j.hasTags() && wantedID != "" && !j.isDeleting {
		found, err := j.cloud.tagged.find(ctx, func(lb *loadbalancers.LoadBalancer) bool {
			return isCandidate(lb) && j.id.isIn(ownership.Service, lb.Tags)
		}, ownership.Service.Tag(j.id.uid))
		if err != nil || slices.ContainsFunc(found, isAnnotated) {
			return found, err
		}
	}
	found, err := j.cloud.inProject.find(ctx, isCandidate)
	if err != nil || wantedID == "" || slices.ContainsFunc(found, isAnnotated) {
		return found, err
	}
	lb, err := j.showUnlisted(ctx, wantedID)
	if lb != nil {
		found = append(found, lb)
	}
	return found, err
}

// showUnlisted returns nil for an ID that Octavia says it does not have.
func (j *job) showUnlisted(ctx context.Context, id string) (*loadbalancers.LoadBalancer, error) {
	lb, err := j.cloud.loadBalancer(ctx, id)
	if openstack.Is(err, openstack.NotFound) {
		return nil, nil
	}
	cause, _ := errors.AsType[*openstack.Error](err)
	if err != nil && (cause == nil || cause.Status != http.StatusForbidden) {
		return nil, err
	}
	location, err := j.cloud.Location(ctx)
	if err != nil || lb != nil && lb.ProjectID == location.ProjectID {
		return lb, err
	}
	// A Service that never had an address has nothing there to leave behind.
	if j.isDeleting && j.service.Annotations[addressAnnotation] == "" && len(j.service.Status.LoadBalancer.Ingress) == 0 {
		return nil, nil
	}
	return nil, problem(reasonNotOurs, "Check the project of the credentials, or remove the annotation",
		"load balancer %s, in the annotation %s, is not in project %s", id, idAnnotation, location.ProjectID)
}

// acceptTakeOver lets a restored Service stand in for its former self. The
// namespace and name must be the same, so that a UID is no key to others' traffic.
func (j *job) acceptTakeOver(ctx context.Context, lb *loadbalancers.LoadBalancer) error {
	former, tags := j.set.formerUID, tagsOf(lb)
	if former == "" || former == j.id.uid {
		return nil
	}
	// Any sharer can put its name in the load balancer's tags, so those say nothing.
	isSameName := j.id.isName(lb.Name)
	if !slices.Contains(ownership.Owner.In(tags), former) {
		if !slices.Contains(ownership.Service.In(tags), former) {
			return nil
		}
		theirs, err := j.cloud.listeners.find(ctx, func(l *listeners.Listener) bool { return slices.Contains(ownership.Service.In(l.Tags), former) }, lb.ID)
		if err != nil || len(theirs) == 0 {
			return err
		}
		isSameName = slices.ContainsFunc(theirs[0].Tags, j.id.isName)
	}
	switch {
	case isSameName && !j.isLive(former):
		j.id.formerUID = former
	case !j.isDeleting:
		return problem(reasonNotOurs, "Remove the annotation "+takeOverAnnotation,
			"Service %s still exists, or had another namespace or name, so load balancer %s is not taken over from it", former, lb.ID)
	}
	return nil
}

// isPublished is asked only where it matters: no mark settles whose the load
// balancer is, or the Service shared it under OCCM.
func (j *job) isPublished(ctx context.Context, lb *loadbalancers.LoadBalancer) (bool, error) {
	published, tags := publishedIPs(j.service), tagsOf(lb)
	isSettled := j.id.isIn(ownership.Service, tags) || len(ownership.Owner.In(tags)) > 0 && !j.isTaggedAsSharer(lb)
	if len(published) == 0 || isSettled || cmp.Or(j.set.loadBalancerID, lb.ID) != lb.ID {
		return false, nil
	}
	if !slices.Contains(published, parseIP(lb.VipAddress)) {
		found, err := j.cloud.floatingIPs.find(ctx, func(ip *floatingips.FloatingIP) bool {
			return ip.PortID != "" && ip.PortID == lb.VipPortID && slices.Contains(published, parseIP(ip.FloatingIP))
		})
		if len(found) == 0 {
			return false, err
		}
	}
	// An annotation and the present name are evidence enough.
	if lb.ID == j.set.loadBalancerID && lb.Name == j.id.name() {
		return true, nil
	}
	return j.forwardsToService(ctx, lb)
}

// forwardsToService backs up an address, which can recur on another network, be
// left from sharing, or be spelt into a hostname by the Service's author.
func (j *job) forwardsToService(ctx context.Context, lb *loadbalancers.LoadBalancer) (bool, error) {
	ofNodes := map[string]bool{}
	for _, node := range j.nodes() {
		ofNodes[node.Name] = true
		for _, address := range node.Status.Addresses {
			ofNodes[address.Address] = true
		}
	}
	isEmpty := true
	for _, pool := range lb.Pools {
		members, err := j.cloud.Members(ctx, pool.ID)
		if err != nil {
			return false, err
		}
		for _, m := range members {
			isNode := slices.ContainsFunc(append(strings.Split(m.Name, "_"), m.Address), func(word string) bool { return ofNodes[word] })
			if isNode && slices.ContainsFunc(j.service.Spec.Ports, func(p v1.ServicePort) bool { return int(p.NodePort) == m.ProtocolPort }) {
				return true, nil
			}
			isEmpty = false
		}
	}
	return isEmpty && lb.Name == j.id.name(), nil
}

// isTaggedAsSharer is false if the tag could be that of an owner with the same name.
func (j *job) isTaggedAsSharer(lb *loadbalancers.LoadBalancer) bool {
	return slices.Contains(lb.Tags, j.id.name()) && lb.Name != j.id.name()
}

// publishedIPs returns the addresses in a Service's status, also from <address>.nip.io.
func publishedIPs(service *v1.Service) (ips []netip.Addr) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if parts := strings.Split(ingress.Hostname, "."); ingress.IP == "" && len(parts) > 4 {
			ingress.IP = strings.Join(parts[:4], ".")
		}
		if ip := parseIP(ingress.IP); ip.IsValid() {
			ips = append(ips, ip)
		}
	}
	return ips
}

// parseIP returns the zero address for anything that is none.
func parseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip
}

func addressesOf(lb *loadbalancers.LoadBalancer) []netip.Addr {
	addresses := []netip.Addr{parseIP(lb.VipAddress)}
	for _, vip := range lb.AdditionalVips {
		addresses = append(addresses, parseIP(vip.IPAddress))
	}
	return slices.DeleteFunc(addresses, func(ip netip.Addr) bool { return !ip.IsValid() })
}
