package simcloud

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

func neutronError(status int, kind, message string) answer {
	return answer{status: status, body: object{"NeutronError": object{"type": kind, "message": message, "detail": ""}}}
}

func (c *Cloud) neutron(r *request) answer {
	switch {
	case r.Method == http.MethodGet && r.path == "v2.0/ports":
		return c.listResources(r, "ports", c.ports(r), "id", "device_id", "network_id", "status")
	case r.Method == http.MethodGet && r.path == "v2.0/networks":
		return c.listResources(r, "networks", c.networks(), "id", "name")
	}
	return neutronError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")
}

func networkID(name string) string { return "net-" + hex.EncodeToString([]byte(name)) }

// ports returns the project's ports, skipping early those of servers that the
// query rules out. Subports have no device.
func (c *Cloud) ports(r *request) []object {
	servers := c.servers
	if ids, isFiltered := r.URL.Query()["device_id"]; isFiltered {
		servers = nil
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if s := c.byID[id]; s != nil {
				servers = append(servers, s)
			}
		}
	}
	var ports []object
	for _, s := range servers {
		if s.ProjectID != r.projectID {
			continue
		}
		for _, port := range s.Ports {
			ports = append(ports, renderPort(port, s.ID))
			for _, subport := range port.Subports {
				ports = append(ports, renderPort(subport, ""))
			}
		}
	}
	return ports
}

func renderPort(port Port, deviceID string) object {
	fixed := []object{}
	for _, ip := range port.IPs {
		fixed = append(fixed, object{"ip_address": ip, "subnet_id": "sub" + networkID(port.Network)})
	}
	rendered := object{"id": port.ID, "device_id": deviceID, "network_id": networkID(port.Network), "status": "ACTIVE", "fixed_ips": fixed}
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

func (c *Cloud) networks() []object {
	byName := map[string]object{}
	for _, s := range c.servers {
		for _, parent := range s.Ports {
			for _, port := range append([]Port{parent}, parent.Subports...) {
				byName[port.Network] = object{"id": networkID(port.Network), "name": port.Network}
			}
		}
	}
	return slices.Collect(maps.Values(byName))
}

// listResources filters, pages and trims a list as Neutron does. Repeated values
// of one filter are alternatives.
func (c *Cloud) listResources(r *request, kind string, items []object, filters ...string) answer {
	text := func(item object, field string) string { value, _ := item[field].(string); return value }
	query := r.URL.Query()
	for name, values := range query {
		switch {
		case slices.Contains(filters, name):
			items = slices.DeleteFunc(items, func(item object) bool { return !slices.Contains(values, text(item, name)) })
		case name != "fields" && name != "limit" && name != "marker":
			return neutronError(http.StatusBadRequest, "HTTPBadRequest", fmt.Sprintf("['%s'] is invalid attribute for filtering", name))
		}
	}
	slices.SortFunc(items, func(a, b object) int { return cmp.Compare(text(a, "id"), text(b, "id")) })
	items = slices.DeleteFunc(items, func(item object) bool { return text(item, "id") <= query.Get("marker") })

	limit, _ := strconv.Atoi(query.Get("limit"))
	items, links := page(r, items, cmp.Or(limit, c.settings.NeutronPageSize), func(item object) string { return text(item, "id") })
	if fields := query["fields"]; len(fields) > 0 {
		for _, item := range items {
			maps.DeleteFunc(item, func(field string, _ any) bool { return !slices.Contains(fields, field) })
		}
	}
	body := object{kind: append([]object{}, items...)}
	if links != nil {
		body[kind+"_links"] = links
	}
	return ok(body, len(items))
}
