package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Risk is a changed setting that can delete or open something.
type Risk struct {
	Setting string
	Effect  string
}

// RisksAfter returns what it can delete or open to replace an earlier configuration with this one.
func (c *Config) RisksAfter(earlier *Config) []Risk {
	was, is := earlier.LoadBalancer, c.LoadBalancer
	var risks []Risk
	for _, change := range []struct {
		isMade          bool
		setting, effect string
	}{
		{c.Cloud.AuthURL != earlier.Cloud.AuthURL || c.Cloud.Region != earlier.Cloud.Region || c.Cloud.Credentials.Scope != earlier.Cloud.Credentials.Scope,
			"[Global] auth-url, region or the project has changed", "if it leads elsewhere, what was made before is out of reach and stays behind"},
		{c.Cloud.TLS.InsecureSkipVerify && !earlier.Cloud.TLS.InsecureSkipVerify,
			"[Global] tls-insecure is now on", "the credentials go to a server that is not verified"},
		{!c.Networking.givesSameAddresses(earlier.Networking),
			"[Networking] has changed", "Nodes can lose addresses, and the members that have those are replaced"},
		{earlier.Nodes.Unmanaged != nil && fmt.Sprint(c.Nodes.Unmanaged) != fmt.Sprint(earlier.Nodes.Unmanaged),
			"[Nodes] unmanaged-selector has changed", "a Node that it no longer selects is deleted once its server is"},
		{c.Nodes.OutOfService && !earlier.Nodes.OutOfService,
			"[Nodes] out-of-service is now on", "the pods of Nodes whose servers are off are deleted, and their volumes detached"},
		{was.ManageSecurityGroups && !is.ManageSecurityGroups,
			"[LoadBalancer] manage-security-groups is now off", "the security group of every Service is deleted"},
		{!was.ManageSecurityGroups && is.ManageSecurityGroups,
			"[LoadBalancer] manage-security-groups is now on", "the node ports of every Service are opened"},
		{was.Internal && !is.Internal,
			"[LoadBalancer] internal-lb is now off", "every Service that is not annotated as internal gets a floating IP"},
		{!was.Internal && is.Internal,
			"[LoadBalancer] internal-lb is now on", "every Service loses its floating IP"},
		{is.monitorReach() < was.monitorReach(),
			"[LoadBalancer] create-monitor is now off or unset", "the health monitors that no annotation asks for can be deleted"},
		{was.DefaultTLSContainerRef != "" && is.DefaultTLSContainerRef == "",
			"[LoadBalancer] default-tls-container-ref is now empty", "the listeners that used it are replaced by ones without TLS"},
		{was.DefaultTLSContainerRef == "" && is.DefaultTLSContainerRef != "",
			"[LoadBalancer] default-tls-container-ref is now set", "listeners are replaced by ones that terminate TLS"},
		{was.NodeSelector != is.NodeSelector,
			"[LoadBalancer] node-selector has changed", "the members that it no longer selects are deleted"},
		{is.MaxMembers != 0 && (was.MaxMembers == 0 || is.MaxMembers < was.MaxMembers),
			"[LoadBalancer] max-members is now set or lower", "the members past it are deleted"},
		{was.Provider != is.Provider || was.FlavorID != is.FlavorID || was.AvailabilityZone != is.AvailabilityZone,
			"[LoadBalancer] lb-provider, flavor-id or availability-zone has changed", "the load balancers of Services with allow-replace are replaced"},
		{was.memberSubnets() != is.memberSubnets() || changesAClass(earlier.LoadBalancerClasses, c.LoadBalancerClasses),
			"subnet-id or member-subnet-id has changed, or a [LoadBalancerClass] is gone", "members can be replaced"},
		{is.MaxShared > was.MaxShared,
			"[LoadBalancer] max-shared-lb is higher", "more Services can open ports on each load balancer"},
		{was.IsolateNamespaces && !is.IsolateNamespaces,
			"[LoadBalancer] isolate-namespaces is now off", "any Service can name any load balancer, port, address, network or certificate"},
		{earlier.Route.RouterID != "" && c.Route.RouterID != earlier.Route.RouterID,
			"[Route] router-id has changed", "after a restart, the routes on the old router are no longer kept true or deleted"},
	} {
		if change.isMade {
			risks = append(risks, Risk{Setting: change.setting, Effect: change.effect})
		}
	}
	if !was.IsolateNamespaces || !is.IsolateNamespaces {
		return risks
	}
	if addsTo(earlier.openNetworks(), c.openNetworks()) {
		risks = append(risks, Risk{Setting: "[LoadBalancer] or a [LoadBalancerClass] names other networks", Effect: "the Services of every namespace can use them"})
	}
	for _, name := range slices.Sorted(maps.Keys(c.LoadBalancerNamespaces)) {
		if c.LoadBalancerNamespaces[name].allowsMoreThan(earlier.LoadBalancerNamespaces[name]) {
			risks = append(risks, Risk{Setting: fmt.Sprintf("[%s %q] allows more", namespaceSection, name), Effect: "its Services can name what was refused to them"})
		}
	}
	return risks
}

// Equal reports whether two configurations of a cloud mean the same, wherever in the file they stand.
func (c *Config) Equal(other *Config) bool {
	meaning := func(cfg Config) Config {
		cfg.Others = nil
		cfg.Warnings = nil
		cfg.UnknownKeys = nil
		cfg.Cloud.Credentials.Hints = nil
		cfg.Cloud.TLS.Hints = nil
		cfg.Cloud.TLS.RootCAs = nil // It holds functions, which are never deeply equal.
		return cfg
	}
	return c.Cloud.TLS.RootCAs.Equal(other.Cloud.TLS.RootCAs) && reflect.DeepEqual(meaning(*c), meaning(*other))
}

// openNetworks returns the choices of networks that isolate-namespaces leaves to every namespace.
func (c *Config) openNetworks() []LoadBalancerNetworks {
	networks := []LoadBalancerNetworks{c.LoadBalancer.LoadBalancerNetworks}
	for _, class := range c.LoadBalancerClasses {
		networks = append(networks, *class)
	}
	return networks
}

// givesSameAddresses compares all but the order of the addresses.
func (n Networking) givesSameAddresses(other Networking) bool {
	n.SortOrder = other.SortOrder
	return reflect.DeepEqual(n, other)
}

// monitorReach ranks create-monitor by how many Services it gives monitors.
func (lb *LoadBalancer) monitorReach() int {
	const none, onlyLocal, all = 0, 1, 2
	switch {
	case lb.CreateMonitor == nil:
		return onlyLocal
	case *lb.CreateMonitor:
		return all
	default:
		return none
	}
}

// memberSubnets returns the settings that can decide the members' subnet.
func (n *LoadBalancerNetworks) memberSubnets() [2]string {
	return [2]string{n.MemberSubnetID, n.SubnetID}
}

func changesAClass(before, after map[string]*LoadBalancerNetworks) bool {
	for name, class := range before {
		if after[name] == nil || after[name].memberSubnets() != class.memberSubnets() {
			return true
		}
	}
	return false
}

// allowsMoreThan reports whether n lists anything that other, which may be nil, does not.
func (n *Namespace) allowsMoreThan(other *Namespace) bool {
	if other == nil {
		other = &Namespace{}
	}
	if other.IsTrusted {
		return false
	}
	return n.IsTrusted || addsTo(other.IDs, n.IDs) || addsTo(other.IPs, n.IPs) || addsTo(other.TLSRefs, n.TLSRefs)
}

func addsTo[T comparable](before, after []T) bool { return !sets.New(before...).HasAll(after...) }

// NeedsRestartAfter names the settings of a cloud that differ from those in the
// file that the process started with, and that the framework asks about only at start.
func (c *Config) NeedsRestartAfter(initial *Config) []string {
	var keys []string
	// While the Service controller runs, each of several clouds can be turned on and off.
	canSwitch := c.Cloud.IsOneOfSeveral && initial.HasLoadBalancers()
	if c.LoadBalancer.Enabled != initial.HasLoadBalancers() && !canSwitch {
		keys = append(keys, "[LoadBalancer] enabled")
	}
	if !c.LoadBalancer.servesSameClasses(&initial.LoadBalancer) {
		keys = append(keys, "[LoadBalancer] service-class or serve-unclassed")
	}
	var initialRoute Route
	if before := initial.Named(c.Cloud.Name); before != nil {
		initialRoute = before.Route
	}
	switch {
	case c.Route == initialRoute:
	case c.Cloud.Name == initial.Cloud.Name:
		keys = append(keys, "[Route] router-id")
	default:
		keys = append(keys, fmt.Sprintf("[Route %q] router-id", c.Cloud.Name))
	}
	return keys
}
