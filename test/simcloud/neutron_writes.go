package simcloud

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
)

var noContent = answer{status: http.StatusNoContent}

func (c *Cloud) createResource(r *request, table string, fields object) answer {
	fields["project_id"] = r.projectID
	if c.exceedsQuota(table, r.projectID, 1) {
		return neutronOverQuota(neutronKinds[table][0])
	}
	switch table {
	case "floatingips":
		if refusal := c.prepareFloatingIP(fields); refusal.status != 0 {
			return refusal
		}
	case "security-group-rules":
		if refusal := c.checkRule(fields); refusal.status != 0 {
			return refusal
		}
	case "security-groups":
	default:
		return noSuchResource
	}
	o := c.insert(table, nil, fields)
	if table == "security-groups" {
		for _, family := range []string{"IPv4", "IPv6"} {
			c.insert("security-group-rules", nil, object{"project_id": r.projectID, "security_group_id": o["id"], "direction": "egress", "ethertype": family})
		}
	}
	return snapshot(http.StatusCreated, object{neutronKinds[table][0]: c.view(table, o)}, 1)
}

func (c *Cloud) checkRule(fields object) answer {
	if c.find("security-groups", Text(fields, "security_group_id")) == nil {
		return neutronError(http.StatusNotFound, "SecurityGroupNotFound", "Security group does not exist")
	}
	if prefix, err := netip.ParsePrefix(Text(fields, "remote_ip_prefix")); err == nil && prefix.Addr().Is6() != (fields["ethertype"] == "IPv6") {
		return neutronError(http.StatusBadRequest, "SecurityGroupRuleParameterConflict", "Conflicting value ethertype for CIDR")
	}
	for _, rule := range c.where("security-group-rules", "security_group_id", fields["security_group_id"]) {
		if !slices.ContainsFunc([]string{"direction", "ethertype", "protocol", "port_range_min", "remote_ip_prefix"}, func(f string) bool { return rule[f] != fields[f] }) {
			return neutronError(http.StatusConflict, "SecurityGroupRuleExists", "Security group rule already exists.")
		}
	}
	return answer{}
}

func (c *Cloud) prepareFloatingIP(fields object) answer {
	asked := Text(fields, "floating_ip_address")
	if asked != "" && !c.settings.AllowsChosenFloatingIP {
		return neutronError(http.StatusForbidden, "PolicyNotAuthorized", "(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy")
	}
	if c.find("networks", Text(fields, "floating_network_id")) == nil {
		return neutronError(http.StatusNotFound, "NetworkNotFound", fmt.Sprintf("Network %s could not be found.", fields["floating_network_id"]))
	}
	if refusal := c.checkAssociation(nil, fields); refusal.status != 0 {
		return refusal
	}
	for _, subnet := range c.where("subnets", "network_id", fields["floating_network_id"]) {
		if wanted := Text(fields, "subnet_id"); wanted == "" || wanted == subnet["id"] {
			fields["floating_ip_address"] = c.allocate(subnet, asked)
			if fields["floating_ip_address"] != "" {
				return answer{}
			}
		}
	}
	return neutronError(http.StatusConflict, "IpAddressGenerationFailure", "No more IP addresses available on network.")
}

func (c *Cloud) checkAssociation(ip, fields object) answer {
	portID := Text(fields, "port_id")
	if portID == "" {
		return answer{}
	}
	if c.port(portID) == nil {
		return neutronError(http.StatusNotFound, "PortNotFound", fmt.Sprintf("Port %s could not be found.", portID))
	}
	if slices.ContainsFunc(c.where("floatingips", "port_id", portID), func(other object) bool { return other["id"] != ip["id"] }) {
		return neutronError(http.StatusConflict, "FloatingIPPortAlreadyAssociated", "Cannot associate floating IP, as that fixed IP already has one.")
	}
	return checkForwardings(ip)
}

func (c *Cloud) updateResource(table string, o object, action string, fields object) answer {
	switch table {
	case "floatingips":
		if refusal := c.checkAssociation(o, fields); refusal.status != 0 {
			return refusal
		}
	case "ports":
		if refusal := c.checkPairPolicy(o, fields); refusal.status != 0 {
			return refusal
		}
		pairs := Texts(fields, "allowed_address_pairs", "ip_address")
		if len(pairs) > c.settings.MaxPairs {
			return neutronError(http.StatusBadRequest, "AllowedAddressPairExhausted", fmt.Sprintf("The number of allowed address pair exceeds the maximum %d.", c.settings.MaxPairs))
		}
		if o["port_security_enabled"] == false && len(pairs)+len(Texts(fields, "security_groups")) > 0 {
			return neutronError(http.StatusConflict, "AddressPairAndPortSecurityRequired", "Port Security must be enabled in order to have allowed address pairs on a port.")
		}
		o = c.writablePort(Text(o, "id"))
	case "routers":
		return c.updateRoutes(o, action, fields)
	}
	maps.Copy(o, fields)
	revise(o)
	return answer{}
}

// updateRoutes compares routes as text, as Neutron does.
func (c *Cloud) updateRoutes(router object, action string, fields object) answer {
	have, _ := router["routes"].([]any)
	given, _ := fields["routes"].([]any)
	isIn := func(routes []any) func(any) bool {
		return func(route any) bool {
			return slices.ContainsFunc(routes, func(other any) bool { return maps.Equal(route.(object), other.(object)) })
		}
	}
	routes := given
	switch action {
	case "add_extraroutes":
		routes = append(slices.Clone(have), slices.DeleteFunc(given, isIn(have))...)
	case "remove_extraroutes":
		routes = slices.DeleteFunc(slices.Clone(have), isIn(given))
	}
	if len(routes) > c.settings.MaxRoutes && c.settings.HasRouteQuota {
		return neutronOverQuota("router_route")
	}
	if len(routes) > c.settings.MaxRoutes {
		return neutronError(http.StatusBadRequest, "RoutesExhausted",
			fmt.Sprintf("Unable to complete operation for %s. The number of routes exceeds the maximum %d.", router["id"], c.settings.MaxRoutes))
	}
	for _, route := range routes {
		if !slices.ContainsFunc(c.where("ports", "device_id", router["id"]), func(port object) bool {
			subnet := c.subnetHolding(Text(port, "network_id"), Text(route.(object), "nexthop"))
			return subnet != nil && slices.Contains(Texts(port, "fixed_ips", "subnet_id"), Text(subnet, "id"))
		}) {
			return neutronError(http.StatusBadRequest, "InvalidRoutes", fmt.Sprintf("Invalid format for routes: %v, the nexthop is not connected with router.", routes))
		}
	}
	if action == "" || len(routes) != len(have) {
		router["routes"] = append([]any{}, routes...)
		revise(router)
	}
	return answer{}
}

func (c *Cloud) tagResource(r *request, table string, o object, tag string) answer {
	tags, _ := o["tags"].([]any)
	hasTag := slices.Contains(tags, any(tag))
	result := noContent
	if r.Method == http.MethodDelete && !hasTag {
		return neutronError(http.StatusNotFound, "TagNotFound", fmt.Sprintf("Tag %s could not be found.", tag))
	}
	tags = slices.DeleteFunc(slices.Clone(tags), func(other any) bool { return other == tag })
	if r.Method == http.MethodPut {
		tags = append(tags, tag)
		result = answer{status: http.StatusCreated}
	}
	if table == "ports" {
		o = c.writablePort(Text(o, "id"))
	}
	o["tags"] = tags
	revise(o)
	return result
}

func (c *Cloud) deleteResource(table, id string) answer {
	if table == "security-groups" && slices.ContainsFunc(c.allPorts(c.servers), func(port object) bool { return matches(port, "security_groups", []string{id}) }) {
		return neutronError(http.StatusConflict, "SecurityGroupInUse", fmt.Sprintf("Security Group %s in use.", id))
	}
	if refusal := checkForwardings(c.find(table, id)); refusal.status != 0 {
		return refusal
	}
	c.remove(table, id)
	return noContent
}
