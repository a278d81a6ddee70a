package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// Fact is one thing that doctor tells of a single Node.
type Fact struct {
	// Topic is what it is about, such as "label", and Object is which of those.
	Topic, Object string
	Text          string
	// IsAmiss is set if the Node is not as it should be. Its Findings say how bad that is.
	IsAmiss bool
}

// Facts says how the Node is matched, and sets its labels and addresses beside Nova's.
func (n *Node) Facts(ctx context.Context) []Fact {
	p := n.planner
	if p.clouds.Default().IsUnmanaged(n.Before) {
		return []Fact{{Topic: "match", Text: "it is not matched, since it fits unmanaged-selector in the cloud config"}}
	}
	found, err := p.matcher.Find(ctx, p.clouds.ForNode(n.Before), n.Before, p.freshness)
	if match.IsForeign(err) {
		return []Fact{{Topic: "match", Text: fmt.Sprintf("it is not matched, since its provider ID %s is not of this cloud", n.Before.Spec.ProviderID)}}
	}
	if err != nil {
		return []Fact{{Topic: "match", Text: fmt.Sprintf("no server is found by %s: %s", n.clues(), match.Explain(err).Cause), IsAmiss: true}}
	}

	server := found.Server
	isDeleted := server.Status == openstack.Deleted || server.Status == openstack.SoftDeleted
	facts := []Fact{
		{Topic: "match", Text: n.describeMatch(found)},
		{Topic: "server", Object: server.ID, Text: fmt.Sprintf("%q is %s, in the cloud %q", server.Name, server.Status, found.Scope.Name), IsAmiss: server.Status != openstack.Active},
	}
	if isDeleted {
		return facts
	}
	return slices.Concat(facts, n.labelFacts(ctx, found), n.addressFacts(server))
}

// clues names what a match goes by.
func (n *Node) clues() string {
	switch node := n.Before; {
	case node.Spec.ProviderID != "":
		return "its provider ID " + node.Spec.ProviderID
	case nodeinfo.SystemUUID(node) != "":
		return "its firmware UUID " + nodeinfo.SystemUUID(node) + " or its name"
	}
	return "its name"
}

func (n *Node) describeMatch(found match.Result) string {
	node := n.Before
	uuid := nodeinfo.SystemUUID(node)
	switch {
	case found.IsByName:
		return "by its name, since it has no provider ID and no server has its firmware UUID"
	case node.Spec.ProviderID == "":
		return "by its firmware UUID " + uuid + ", since it has no provider ID"
	case uuid == found.Server.ID:
		return "by its provider ID " + node.Spec.ProviderID + ", which its firmware UUID bears out"
	}
	return "by its provider ID " + node.Spec.ProviderID + "; its firmware UUID is not that server's ID, as on bare metal"
}

func (n *Node) labelFacts(ctx context.Context, found match.Result) (facts []Fact) {
	topology, err := match.TopologyOf(ctx, found.Scope, n.Before, found.Server)
	if err != nil {
		facts = append(facts, Fact{Topic: "label", Text: "not all that they follow can be read: " + match.Explain(err).Cause, IsAmiss: true})
	}
	novas := topology.OwnLabels(found.Scope.Config.Labels)
	novas[v1.LabelTopologyRegion] = topology.Region
	novas[v1.LabelTopologyZone] = topology.Zone
	novas[v1.LabelInstanceTypeStable] = topology.InstanceType
	for _, key := range slices.Sorted(maps.Keys(novas)) {
		fact := Fact{Topic: "label", Object: key, IsAmiss: true}
		switch has, nova := n.Before.Labels[key], novas[key]; {
		case nova == "":
			continue
		case has == nova:
			fact.Text = has + ", as Nova has it"
			fact.IsAmiss = false
		case has == "":
			fact.Text = "the Node lacks it, and Nova has " + nova
		case n.After.Labels[key] == has:
			fact.Text = fmt.Sprintf("the Node has %s, which it keeps, and Nova has %s", has, nova)
		default:
			fact.Text = fmt.Sprintf("the Node has %s, and Nova has %s", has, nova)
		}
		facts = append(facts, fact)
	}
	return facts
}

func (n *Node) addressFacts(server openstack.Server) (facts []Fact) {
	has, wanted := n.Before.Status.Addresses, n.After.Status.Addresses
	add := func(address v1.NodeAddress, isAmiss bool, text string) {
		facts = append(facts, Fact{Topic: "address", Object: address.Address, Text: fmt.Sprintf(text, address.Type), IsAmiss: isAmiss})
	}
	for _, address := range wanted {
		if slices.Contains(has, address) {
			add(address, false, "%s, as it should be")
		} else {
			add(address, true, "the Node lacks this %s")
		}
	}
	for _, address := range has {
		if !slices.Contains(wanted, address) {
			add(address, true, "the Node has this %s, and should not")
		}
	}

	var novas []string
	for _, address := range server.Addresses {
		novas = append(novas, fmt.Sprintf("%s on %q", address.IP, address.Network))
	}
	return append(facts, Fact{Topic: "address", Text: "Nova has " + report.JoinAtMost(novas, 20)})
}

// RouteFacts tells of the route of each of the Node's pod CIDRs.
func (n *Node) RouteFacts(ctx context.Context, cluster routes.Cluster) (facts []Fact) {
	clouds := n.planner.clouds
	own := clouds.OfNode(n.After)
	routers := slices.DeleteFunc(routes.RoutersIn(clouds.Default().Config), func(r routes.Router) bool { return !clouds.Named(r.CloudName).IsSameCloud(own) })
	switch {
	case len(routers) == 0:
		return []Fact{{Topic: "route", Text: "it gets none, since the cloud config has no router-id for its cloud"}}
	case len(n.Before.Spec.PodCIDRs) == 0:
		return []Fact{{Topic: "route", Text: "it gets none, since it has no pod CIDR; kube-controller-manager gives one under --allocate-node-cidrs", IsAmiss: true}}
	}
	router := routers[0]
	planned, err := routes.New(ctx, clouds, router, cluster).Preview(ctx)
	if err != nil {
		return []Fact{{Topic: "route", Text: err.Error(), IsAmiss: true}}
	}
	for _, r := range planned.Routes[n.Before.Name] {
		fact := Fact{Topic: "route", Object: r.CIDR, IsAmiss: !r.IsPresent || r.LacksPair}
		switch {
		case !r.IsPresent:
			fact.Text = "router " + router.ID + " has no route to it"
		case r.LacksPair:
			fact.Text = fmt.Sprintf("via %s on router %s, but port %s lacks the allowed address pair", r.Hop, router.ID, r.PortID)
		default:
			fact.Text = strings.TrimSuffix(fmt.Sprintf("via %s on router %s, to port %s", r.Hop, router.ID, r.PortID), ", to port ")
		}
		if problem := planned.Failures[n.Before.Name]; problem != nil && fact.IsAmiss {
			fact.Text += ": " + strings.TrimSuffix(problem.Error(), ".")
		}
		facts = append(facts, fact)
	}
	return facts
}

// DeletionFact says why the Node is deleted, or is not.
func (n *Node) DeletionFact() Fact {
	fact := Fact{Topic: "deletion"}
	switch {
	case nodeinfo.IsReady(n.Before):
		fact.Text = "it is kept, since it is Ready; only a Node that is not ready, and whose server is proven deleted, is deleted"
	case n.planner.clouds.Default().IsUnmanaged(n.Before):
		fact.Text = "it is kept, since it is unmanaged"
	case len(lifecycle.CloudsToAsk(n.planner.clouds, n.After)) == 0:
		fact.Text = "it is kept, since it has not been matched to a server in any of the clouds"
	default:
		fact.Text = n.decision.Explain()
		fact.IsAmiss = n.decision.Action != lifecycle.Keep
	}
	return fact
}
