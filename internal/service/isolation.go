package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says which of a Service's values the operator has allowed under isolate-namespaces.
// What its namespace made, and what is in effect already, is for loadbalancer/plan/isolation.go to see.

// allowance is what the Services of one namespace may name.
type allowance struct {
	config.Namespace

	name string
	// networks are those of [LoadBalancer] and of every class, which are open to all.
	networks []config.LoadBalancerNetworks
}

func allowanceOf(namespace string, cfg *config.Config) allowance {
	a := allowance{name: namespace, networks: []config.LoadBalancerNetworks{cfg.LoadBalancer.LoadBalancerNetworks}}
	for _, class := range cfg.LoadBalancerClasses {
		a.networks = append(a.networks, *class)
	}
	a.TLSRefs = []string{cfg.LoadBalancer.DefaultTLSContainerRef}
	for _, name := range []string{namespace, config.EveryNamespace} {
		if listed := cfg.LoadBalancerNamespaces[name]; listed != nil {
			a.IsTrusted = a.IsTrusted || listed.IsTrusted
			a.IDs = append(a.IDs, listed.IDs...)
			a.IPs = append(a.IPs, listed.IPs...)
			a.TLSRefs = append(a.TLSRefs, listed.TLSRefs...)
		}
	}
	return a
}

// restrictionsOf is a pure function of its arguments.
func restrictionsOf(r model.Request, set *settings, cfg *config.Config) model.Restrictions {
	if !cfg.LoadBalancer.IsolateNamespaces {
		return model.Restrictions{}
	}
	a := allowanceOf(r.Owner.Namespace, cfg)
	if a.IsTrusted {
		return model.Restrictions{}
	}
	isSubnetOpen := func(id string) bool {
		return a.isOpen(func(n config.LoadBalancerNetworks) bool { return id == n.SubnetID || id == n.MemberSubnetID })
	}
	isNetworkOpen := a.isOpen(func(n config.LoadBalancerNetworks) bool { return r.VIP.NetworkID == n.NetworkID })
	memberAnnotation := "member-subnet-id"
	if set.annotated.MemberSubnetID == "" {
		memberAnnotation = "subnet-id"
	}
	return model.Restrictions{
		IsIsolated:     true,
		LoadBalancerID: a.checkID("load-balancer-id", r.LoadBalancerID, false),
		TakeOverFrom:   a.checkID("take-over-from", r.TakeOverFrom, false),
		LoadBalancerIP: a.checkIP(r, r.LoadBalancerIP),
		VIP: cmp.Or(
			a.checkIP(r, r.SecondIP),
			a.checkID("port-id", r.VIP.PortID, false),
			a.checkID("subnet-id", r.VIP.SubnetID, isSubnetOpen(r.VIP.SubnetID)),
			a.checkID("network-id", r.VIP.NetworkID, isNetworkOpen),
		),
		MemberSubnet:     a.checkID(memberAnnotation, r.MemberSubnetID, isSubnetOpen(r.MemberSubnetID)),
		FloatingIPSource: a.checkFloatingIPSource(r.FloatingIP, cfg.LoadBalancer.FloatingNetworkID),
		TLSRef:           a.checkTLSRefs(set),
	}
}

func (a allowance) isOpen(has func(config.LoadBalancerNetworks) bool) bool {
	return slices.ContainsFunc(a.networks, has)
}

func (a allowance) checkID(annotation, id string, isOpen bool) *report.Problem {
	if id == "" || isOpen || slices.Contains(a.IDs, id) {
		return nil
	}
	return a.refusal("the annotation "+ownPrefix+annotation, id, "allow-id")
}

func (a allowance) checkIP(r model.Request, ip netip.Addr) *report.Problem {
	if !ip.IsValid() || slices.ContainsFunc(a.IPs, func(allowed netip.Prefix) bool { return allowed.Contains(ip) }) {
		return nil
	}
	return a.refusal(r.IPSetting(), ip.String(), "allow-ip")
}

func (a allowance) checkTLSRefs(set *settings) *report.Problem {
	for _, ofPort := range set.ofPorts {
		if ref := ofPort.DefaultTLSContainerRef; ref != "" && !slices.Contains(a.TLSRefs, ref) {
			return a.refusal("the annotation "+ofPort.keyOf(model.TLSAnnotation), ref, "allow-tls-ref")
		}
	}
	return nil
}

// checkFloatingIPSource is given the network of [LoadBalancer], which an empty annotation would swap for one that is detected.
func (a allowance) checkFloatingIPSource(asked model.FloatingIPRequest, configuredNetworkID string) *report.Problem {
	const useClass = "Remove it, or have the operator add a [LoadBalancerClass] with that choice to the cloud config, and name the class"
	if asked.NetworkID == "" && configuredNetworkID != "" {
		return a.notAllowed("the annotation "+ownPrefix+"floating-network-id", "").WithRemedy(useClass)
	}
	isNetworkOpen := a.isOpen(func(n config.LoadBalancerNetworks) bool { return asked.NetworkID == n.FloatingNetworkID })
	if problem := a.checkID("floating-network-id", asked.NetworkID, isNetworkOpen); problem != nil {
		return problem
	}
	if asked.SubnetID != "" {
		isSubnetOpen := a.isOpen(func(n config.LoadBalancerNetworks) bool { return asked.SubnetID == n.FloatingSubnetID })
		return a.checkID("floating-subnet-id", asked.SubnetID, isSubnetOpen)
	}
	isFilterOpen := a.isOpen(func(n config.LoadBalancerNetworks) bool {
		return asked.SubnetPattern == n.FloatingSubnet && asked.SubnetTags == n.FloatingSubnetTags
	})
	switch {
	case isFilterOpen:
		return nil
	case asked.SubnetPattern != "":
		return a.notAllowed("the annotation "+ownPrefix+"floating-subnet", asked.SubnetPattern).WithRemedy(useClass)
	}
	return a.notAllowed("the annotation "+ownPrefix+"floating-subnet-tags", asked.SubnetTags).WithRemedy(useClass)
}

func (a allowance) notAllowed(setting, value string) report.Problem {
	return report.Problemf(model.ReasonNotAllowed, "%s is %.200q, which isolate-namespaces does not allow in namespace %s", setting, value, a.name)
}

func (a allowance) refusal(setting, value, key string) *report.Problem {
	return a.notAllowed(setting, value).
		WithRemedy(fmt.Sprintf("Remove it, or have the operator add it to %s under [LoadBalancerNamespace %q] in the cloud config", key, a.name))
}
