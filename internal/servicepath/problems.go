package servicepath

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// A Problem has a reason only if the controller has an Event for the same thing.
// A command is in backquotes, so that the full stop after a remedy is not pasted with it.

const (
	controllerRepairs = "A running controller repairs it within 5 minutes, unless the Service is paused; if not, read the Service's Events"
	checkProbedPorts  = "Check that kube-proxy runs there, and that no firewall on the Node drops the probes"
)

func loadBalancerMissing() *report.Problem {
	return report.Problemf(model.ReasonRecreated, "the Service has an address, and the cloud has no load balancer for it").WithRemedy(controllerRepairs)
}

// addressLeadsElsewhere is given the floating IP with that address, or nil.
func addressLeadsElsewhere(address netip.Addr, ip *model.FloatingIP, lb *model.LoadBalancer) *report.Problem {
	what := "is no floating IP of this project"
	switch {
	case ip != nil && ip.PortID == "":
		what = fmt.Sprintf("is floating IP %s, which is attached to nothing", ip.ID)
	case ip != nil:
		what = fmt.Sprintf("is floating IP %s, which is attached to port %s", ip.ID, ip.PortID)
	}
	return report.Problemf("", "the address %s does not lead to load balancer %s: it %s", address, lb.ID, what).WithRemedy(controllerRepairs)
}

func switchedOff(kind, id, command string) *report.Problem {
	return report.Problemf(model.ReasonSwitchedOff, "%s %s is switched off", kind, id).
		WithRemedy("A running controller switches it on within 5 minutes, unless the Service is paused. By hand: `" + command + "`")
}

func inError(kind, id string) *report.Problem {
	return report.Problemf(model.ReasonInError, "%s %s is in ERROR", kind, id).WithRemedy("If that lasts for over 5 minutes, ask the cloud's operator")
}

func partMissing(kind string, port model.Port) *report.Problem {
	return report.Problemf("", "port %s has no %s", port, kind).WithRemedy(controllerRepairs)
}

func noMembers(pool *pools.Pool, port model.Port) *report.Problem {
	return report.Problemf(model.ReasonNoMembers, "pool %s of port %s has no members", pool.ID, port).
		WithRemedy("Check that the Service has node ports, that its node-selector fits a Node, and that the controller is running")
}

func noMemberIsWell(pool *pools.Pool, port model.Port) *report.Problem {
	return report.Problemf(model.ReasonNoHealthyMembers, "Octavia finds all the members of pool %s, of port %s, down", pool.ID, port).WithRemedy(checkProbedPorts)
}

func noPodBehind(pool *pools.Pool, port model.Port) *report.Problem {
	return report.Problemf(model.ReasonNoHealthyMembers, "no member of pool %s, of port %s, is a Node with a ready pod, as externalTrafficPolicy: Local needs", pool.ID, port).
		WithRemedy("Check that the pods' Nodes fit the node-selector and lack the label " + v1.LabelNodeExcludeBalancers + ", and that the controller is running")
}

func memberIsDown(m pools.Member) *report.Problem {
	return report.Problemf(model.ReasonNoHealthyMembers, "the health monitor finds member %s down", model.DescribeMember(m)).WithRemedy(checkProbedPorts)
}

func noWeight(m pools.Member, pool *pools.Pool) *report.Problem {
	return report.Problemf("", "member %s has the weight 0, so it gets no new connections", model.DescribeMember(m)).
		WithRemedy("If that is not meant, run `openstack loadbalancer member set --weight 1 " + pool.ID + " " + m.ID + "`")
}

func wrongNodePort(m pools.Member, port model.Port) *report.Problem {
	return report.Problemf("", "member %s is not on the node port of %s, which is %d", model.DescribeMember(m), port, port.NodePort).WithRemedy(controllerRepairs)
}

func noNodeAt(m pools.Member) *report.Problem {
	return report.Problemf("", "no Node has the address of member %s", model.DescribeMember(m)).WithRemedy(controllerRepairs)
}

func nodeIsDown(node *v1.Node) *report.Problem {
	return report.Problemf("", "Node %s is a member, and is silent or shut down", node.Name).WithRemedy("See why with `doctor node " + node.Name + "`")
}

func noPodOn(node *v1.Node) *report.Problem {
	return report.Problemf(model.ReasonMonitorMissing, "Node %s gets requests and has no ready pod, so under externalTrafficPolicy: Local it drops them", node.Name).
		WithRemedy("Check that the controller is running and may list EndpointSlices, or set the annotation " + model.MonitorAnnotation + " to true")
}

func (t tracer) shutOut(node *v1.Node, port *model.NeutronPort, what string, transport model.Transport, number int, source netip.Prefix) *report.Problem {
	problem := report.Problemf("", "no security group on port %s of Node %s lets %s reach the %s %d/%s", port.ID, node.Name, source, what, number, transport)
	if t.Spec.SecurityGroup.IsManaged {
		return problem.WithRemedy(controllerRepairs)
	}
	return problem.WithRemedy(fmt.Sprintf("Set manage-security-groups = true under [LoadBalancer], or run `openstack security group rule create --ethertype %s --protocol %s --dst-port %d --remote-ip %s %s`",
		model.FamilyOf(source.Addr()), strings.ToLower(string(transport)), number, source, port.SecurityGroups[0]))
}

func noEndpoints(service *v1.Service, port v1.ServicePort, total int) *report.Problem {
	problem := report.Problemf("", "port %d/%s has no ready endpoint", port.Port, port.Protocol)
	switch {
	case len(service.Spec.Selector) == 0:
		return problem.WithRemedy("The Service has no selector, so check the EndpointSlices that are made for it")
	case total == 0:
		return problem.WithRemedy(fmt.Sprintf("Check that the selector fits some pods, and that they have the targetPort: `kubectl get pods -n %s -l %s`", service.Namespace, labels.Set(service.Spec.Selector)))
	}
	return problem.WithRemedy(fmt.Sprintf("See why its pods are not ready: `kubectl describe pods -n %s -l %s`", service.Namespace, labels.Set(service.Spec.Selector)))
}

func noSelector() *report.Problem {
	return report.Problemf("", "the Service has neither a selector nor an EndpointSlice").WithRemedy("Give it a selector that fits its pods")
}
