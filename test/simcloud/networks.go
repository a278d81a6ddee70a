package simcloud

import (
	"encoding/hex"
	"maps"
	"net/netip"
	"slices"
)

// The networks that every cloud starts with.
const (
	PrivateNetworkID = "net-70726976617465"
	SubnetV4ID       = "subnet-private-v4"
	SubnetV6ID       = "subnet-private-v6"
	PublicNetworkID  = "net-7075626c6963"
	PublicSubnetID   = "subnet-public"
	RouterID         = "router"
)

// NetworkID returns the ID of the network that a Port names.
func NetworkID(name string) string { return "net-" + hex.EncodeToString([]byte(name)) }

func (c *Cloud) addNetworks() {
	const operator = "the operator's project"
	c.insert("networks", nil, object{"id": PublicNetworkID, "name": "public", "router:external": true, "project_id": operator})
	c.insert("subnets", nil, object{"id": PublicSubnetID, "name": "public", "network_id": PublicNetworkID, "cidr": "203.0.113.0/24", "project_id": operator})
	c.insert("networks", nil, object{"id": PrivateNetworkID, "name": "private", "router:external": false})
	c.insert("routers", nil, object{"id": RouterID, "routes": []any{}})
	for _, subnet := range [][2]string{{SubnetV4ID, "10.0.0.0/20"}, {SubnetV6ID, "2001:db8:1::/64"}} {
		c.insert("subnets", nil, object{"id": subnet[0], "network_id": PrivateNetworkID, "cidr": subnet[1]})
		gateway := object{"subnet_id": subnet[0], "ip_address": netip.MustParsePrefix(subnet[1]).Addr().Next()}
		c.insert("ports", portDefaults, object{
			"id": "gateway-" + subnet[0], "network_id": PrivateNetworkID, "device_id": RouterID, "device_owner": "network:router_interface", "fixed_ips": []any{gateway},
		})
	}
}

var portDefaults = object{
	"device_id": "", "device_owner": "", "status": "DOWN", "port_security_enabled": true, "security_groups": []any{}, "allowed_address_pairs": []any{},
}

// networks are those that were added, and those that servers' ports name.
func (c *Cloud) networks() []object {
	byID := map[any]object{}
	for _, s := range c.servers {
		for _, parent := range s.Ports {
			for _, port := range append([]Port{parent}, parent.Subports...) {
				byID[NetworkID(port.Network)] = object{"id": NetworkID(port.Network), "name": port.Network, "router:external": false}
			}
		}
	}
	for _, network := range c.tables["networks"] {
		byID[network["id"]] = maps.Clone(network)
	}
	for id, network := range byID {
		var subnets []any
		for _, subnet := range c.where("subnets", "network_id", id) {
			subnets = append(subnets, subnet["id"])
		}
		network["subnets"] = subnets
	}
	return slices.Collect(maps.Values(byID))
}

// allPorts returns those of some servers, and those of none. Subports have no device.
func (c *Cloud) allPorts(servers []*Server) []object {
	ports := slices.Clone(c.tables["ports"])
	for _, s := range servers {
		for _, port := range s.Ports {
			ports = append(ports, c.renderPort(port, s.ProjectID, s.ID, "compute:"+s.Zone))
			for _, subport := range port.Subports {
				ports = append(ports, c.renderPort(subport, s.ProjectID, "", "trunk:subport"))
			}
		}
	}
	return ports
}

func (c *Cloud) port(id string) object {
	ports := c.allPorts(c.servers)
	if i := slices.IndexFunc(ports, func(port object) bool { return port["id"] == id }); i >= 0 {
		return ports[i]
	}
	return nil
}

// writablePort returns the object that holds a port's settings.
func (c *Cloud) writablePort(id string) object {
	if port := c.find("ports", id); port != nil {
		return port
	}
	if c.portSettings[id] == nil {
		c.portSettings[id] = object{"revision_number": 1.0, "tags": []any{}}
	}
	return c.portSettings[id]
}

func (c *Cloud) renderPort(port Port, projectID, deviceID, owner string) object {
	network := NetworkID(port.Network)
	fixed := []any{}
	for _, ip := range port.IPs {
		subnetID := "sub" + network
		if subnet := c.subnetHolding(network, ip); subnet != nil {
			subnetID = Text(subnet, "id")
		}
		fixed = append(fixed, object{"ip_address": ip, "subnet_id": subnetID})
	}
	rendered := object{
		"id": port.ID, "project_id": projectID, "device_id": deviceID, "device_owner": owner, "network_id": network, "status": "ACTIVE", "fixed_ips": fixed,
		"port_security_enabled": !port.IsUnfiltered, "security_groups": []any{}, "allowed_address_pairs": []any{}, "tags": []any{}, "revision_number": 1.0,
	}
	maps.Copy(rendered, c.portSettings[port.ID])
	if port.IsDown {
		rendered["status"] = "DOWN"
	}
	var subports []object
	for i, subport := range port.Subports {
		subports = append(subports, object{"port_id": subport.ID, "segmentation_type": "vlan", "segmentation_id": i + 1})
	}
	if subports != nil {
		rendered["trunk_details"] = object{"trunk_id": "trunk-" + port.ID, "sub_ports": subports}
	}
	return rendered
}

func (c *Cloud) subnetHolding(networkID, ip string) object {
	address, _ := netip.ParseAddr(ip)
	for _, subnet := range c.tables["subnets"] {
		if subnet["network_id"] == networkID && cidrOf(subnet).Contains(address) {
			return subnet
		}
	}
	return nil
}

// allocate returns the address that is asked for, or one that has never been
// used, or "" if there is none. They start clear of the servers' addresses.
func (c *Cloud) allocate(subnet object, asked string) string {
	cidr := cidrOf(subnet)
	if asked != "" {
		isTaken := len(c.where("floatingips", "floating_ip_address", asked)) > 0 || slices.ContainsFunc(c.allPorts(c.servers), func(port object) bool {
			return port["network_id"] == subnet["network_id"] && slices.Contains(Texts(port, "fixed_ips", "ip_address"), asked)
		})
		if address, _ := netip.ParseAddr(asked); isTaken || !cidr.Contains(address) {
			return ""
		}
		return asked
	}
	used, _ := subnet["allocated"].(float64)
	subnet["allocated"] = used + 1
	bytes := cidr.Addr().AsSlice()
	if cidr.Addr().BitLen()-cidr.Bits() >= 12 {
		bytes[len(bytes)-2] |= 8
	}
	address, _ := netip.AddrFromSlice(bytes)
	for range int(used) + 10 {
		address = address.Next()
	}
	if !cidr.Contains(address) {
		return ""
	}
	return address.String()
}
