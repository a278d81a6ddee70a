package loadbalancer

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// maxDescriptionsAge is how long the descriptions in the project's last list are gone by.
const maxDescriptionsAge = time.Hour

// floatingIPQuery asks for the floating IPs that can matter to one Service: those that match any of its fields.
type floatingIPQuery struct {
	portIDs, addresses, tags []string
	// service is the namespace/name in a description.
	service string
}

// floatingIPsOf returns the floating IPs that are on a port, that a Service names or has
// published, or that are tagged or described for it. vipPortID may be empty. A Neutron without routers has none.
func (r *reader) floatingIPsOf(ctx context.Context, request model.Request, vipPortID string) ([]*model.FloatingIP, error) {
	owner := request.Owner
	query := floatingIPQuery{service: owner.Namespace + "/" + owner.Name, tags: []string{ownership.Service.Tag(owner.UID)}}
	if owner.FormerUID != "" {
		query.tags = append(query.tags, ownership.Service.Tag(owner.FormerUID))
	}
	if vipPortID != "" {
		query.portIDs = append(query.portIDs, vipPortID)
	}
	// A user's text must not spoil a request that is made for others too.
	if model.IsID(request.VIP.PortID) {
		query.portIDs = append(query.portIDs, request.VIP.PortID)
	}
	for _, address := range append([]netip.Addr{request.LoadBalancerIP, request.RecordedAddress}, request.PublishedIPs...) {
		if address.Is4() {
			query.addresses = append(query.addresses, address.String())
		}
	}
	answer, err := r.floatingIPsBy.Ask(ctx, query)
	return answer.under(query.keys()...), r.ignoreMissingExtension(ctx, "router", err)
}

// keys returns the query's values, each with its kind, since anyone can tag a floating IP with an address.
func (q floatingIPQuery) keys() []string {
	keys := []string{"service " + q.service}
	for _, id := range q.portIDs {
		keys = append(keys, "port "+id)
	}
	for _, address := range q.addresses {
		keys = append(keys, "address "+address)
	}
	for _, tag := range q.tags {
		keys = append(keys, "tag "+tag)
	}
	return keys
}

func floatingIPByQuery(ip *model.FloatingIP) (string, []string) {
	matching := floatingIPQuery{portIDs: []string{ip.PortID}, addresses: []string{ip.FloatingIP}, tags: ip.Tags, service: describedService(ip)}
	return ip.ID, matching.keys()
}

// describedService returns the namespace/name of the Service that a floating IP was allocated for, in any cluster, or "".
func describedService(ip *model.FloatingIP) string {
	rest, hasPrefix := strings.CutPrefix(ip.Description, model.FloatingIPDescriptionPrefix)
	service, _, hasCluster := strings.Cut(rest, " from cluster ")
	if !hasPrefix || !hasCluster {
		return ""
	}
	return service
}

// readFloatingIPs serves a batch.
func (r *reader) readFloatingIPs(queries []floatingIPQuery) (index[model.FloatingIP], error) {
	project := &r.project.floatingIPs
	described, areDescriptionsKnown := project.describedAddresses()
	var portIDs, addresses, tags []string
	for _, query := range queries {
		portIDs = append(portIDs, query.portIDs...)
		addresses = append(addresses, query.addresses...)
		addresses = append(addresses, described[query.service]...)
		tags = append(tags, query.tags...)
	}
	filters := openstack.FloatingIPFilters{PortIDs: distinct(portIDs), Addresses: distinct(addresses), Tags: distinct(tags)}

	requests := requestsFor(filters.PortIDs) + requestsFor(filters.Addresses) + requestsFor(filters.Tags)
	if areDescriptionsKnown && !project.all.isCheaperThan(requests, len(queries)) {
		found, err := r.FindFloatingIPs(r.ctx, filters)
		// A Neutron without tags refuses that filter.
		if !openstack.Is(err, openstack.Rejected) {
			return newIndex(found, floatingIPByQuery), err
		}
	}
	all, err := project.read(r.ctx)
	return newIndex(all, floatingIPByQuery), err
}

// projectFloatingIPs is the project's list. Neutron cannot filter by the start of a description,
// so the last list says which addresses to ask for. No release rests on a description alone.
type projectFloatingIPs struct {
	all projectList[model.FloatingIP]

	mu sync.Mutex
	// described has addresses by describedService. It is replaced, and never changed.
	described map[string][]string
	readAt    time.Time
}

func (p *projectFloatingIPs) read(ctx context.Context) ([]model.FloatingIP, error) {
	all, err := p.all.read(ctx)
	if err != nil {
		return nil, err
	}
	described := map[string][]string{}
	for i := range all {
		if service := describedService(&all[i]); service != "" {
			described[service] = append(described[service], all[i].FloatingIP)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.described = described
	p.readAt = time.Now()
	return all, nil
}

func (p *projectFloatingIPs) describedAddresses() (_ map[string][]string, areKnown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.described, p.described != nil && time.Since(p.readAt) < maxDescriptionsAge
}
