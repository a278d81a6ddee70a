package simcloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

// parentOf returns the load balancer that a write would lock.
func (c *Cloud) parentOf(call *octaviaCall) object {
	o := call.fields
	if call.id != "" {
		o = c.find(call.table, call.id)
	}
	if call.table == "loadbalancers" {
		return o
	}
	for _, via := range []object{o, c.find("pools", cmp.Or(call.poolID, Text(o, "pool_id"))), c.find("listeners", Text(o, "listener_id"))} {
		if lb := c.find("loadbalancers", Text(via, "loadbalancer_id")); lb != nil {
			return lb
		}
	}
	return nil
}

func (c *Cloud) writeOctavia(call *octaviaCall) answer {
	if call.table == "loadbalancers" && call.Method == http.MethodPost {
		return c.createLoadBalancer(call)
	}
	lb := c.parentOf(call)
	isDelete := call.Method == http.MethodDelete
	if lb == nil {
		return octaviaError(http.StatusNotFound, "Load Balancer %s not found.", Text(call.fields, "loadbalancer_id"))
	}
	id := Text(lb, "id")
	status := lb["provisioning_status"]
	isWhole := call.table == "loadbalancers"
	switch {
	case isWhole && isDelete && call.URL.Query().Get("cascade") != "true" && len(c.where("listeners", "loadbalancer_id", id))+len(c.where("pools", "loadbalancer_id", id)) > 0:
		return octaviaError(http.StatusBadRequest, "Validation failure: Cannot delete Load Balancer %s - it has children", id)
	case isWhole && isDelete && (status == "ACTIVE" || status == "ERROR"):
		c.lock(lb, "PENDING_DELETE", c.settings.ChangeTime, func() { c.remove("loadbalancers", id) })
		return noContent
	case isWhole && status != "ACTIVE":
		return octaviaError(http.StatusConflict, "Invalid state %s of loadbalancer resource %s", status, id)
	case status != "ACTIVE":
		return octaviaError(http.StatusConflict, "Load Balancer %s is immutable and cannot be updated.", id)
	}
	isStuck := c.sticksOnOVN(call, lb)
	result := c.changeOctavia(call, lb)
	if result.status < http.StatusBadRequest && isStuck {
		lb["provisioning_status"] = "PENDING_UPDATE"
	} else if result.status < http.StatusBadRequest {
		c.lock(lb, "PENDING_UPDATE", c.settings.ChangeTime, func() {})
	}
	return result
}

func (c *Cloud) changeOctavia(call *octaviaCall, lb object) answer {
	o := c.find(call.table, call.id)
	switch {
	case call.Method == http.MethodDelete && call.table == "pools" && c.settings.DeletesOnlyEmptyPools && len(c.where("members", "pool_id", call.id)) > 0:
		return neutronError(http.StatusConflict, "EntityInUse", fmt.Sprintf("Pool %s is still in use by members.", call.id))
	case call.Method == http.MethodDelete:
		c.remove(call.table, call.id)
		return noContent
	case call.Method == http.MethodPut && o == nil:
		return c.replaceMembers(call, lb)
	case o == nil && c.exceedsQuota(call.table, call.projectID, 1):
		return octaviaQuotaMet(call.table)
	}
	after := object{"provisioning_status": "ACTIVE", "admin_state_up": true, "project_id": call.projectID}
	switch call.table {
	case "listeners":
		maps.Copy(after, object{"connection_limit": -1, "timeout_client_data": 50000, "timeout_member_connect": 5000, "timeout_member_data": 50000, "timeout_tcp_inspect": 0})
	case "pools":
		after["loadbalancer_id"] = lb["id"]
	case "members":
		after["pool_id"] = call.poolID
		after["backup"] = false
		after["weight"] = 1
	}
	maps.Copy(after, o)
	maps.Copy(after, call.fields)
	if refusal := c.validate(call.table, after, lb); refusal.status != 0 {
		return refusal
	}
	if o != nil {
		maps.Copy(o, call.fields)
		c.settle(call.table, o)
		if isOVN(lb) && call.table == "pools" && call.fields["admin_state_up"] == nil {
			o["provisioning_status"] = "ERROR" // As from 2023.2.
		}
		return c.showOctavia(http.StatusOK, call.table, o)
	}
	listener := c.find("listeners", Text(after, "listener_id"))
	delete(after, "listener_id")
	o = c.insert(call.table, nil, after)
	if listener != nil {
		listener["default_pool_id"] = o["id"]
	}
	c.settle(call.table, o)
	return c.showOctavia(http.StatusCreated, call.table, o)
}

// settle gives a part of a load balancer the outcome of the write that it has just had.
func (c *Cloud) settle(table string, o object) {
	if table == "loadbalancers" {
		return
	}
	o["provisioning_status"] = "ACTIVE"
	breaks := map[string]bool{"listeners": c.settings.BreaksListeners, "pools": c.settings.BreaksPools, "healthmonitors": c.settings.BreaksMonitors}
	if breaks[table] {
		o["provisioning_status"] = "ERROR"
	}
}

// replaceMembers keeps the ID of a member whose address and port stay.
// Any other field that the batch leaves out goes back to its default.
func (c *Cloud) replaceMembers(call *octaviaCall, lb object) answer {
	if isOVN(lb) && slices.ContainsFunc(call.members, func(m object) bool { return !fitsOVN("members", m) }) {
		return unsupportedByOVN
	}
	status := "ACTIVE"
	if c.settings.BreaksMembers {
		status = "ERROR"
	}
	old := c.where("members", "pool_id", call.poolID)
	if c.exceedsQuota("members", call.projectID, len(call.members)-len(old)) {
		return octaviaQuotaMet("members")
	}
	c.drop("members", "pool_id", call.poolID)
	for _, m := range call.members {
		if i := slices.IndexFunc(old, func(o object) bool { return isSameMember(o, m) }); i >= 0 {
			m["id"] = old[i]["id"]
		}
		c.insert("members", object{"pool_id": call.poolID, "provisioning_status": status, "project_id": call.projectID, "backup": false, "weight": 1}, m)
	}
	return answer{status: http.StatusAccepted}
}

func isSameMember(a, b object) bool {
	return a["address"] == b["address"] && a["protocol_port"] == b["protocol_port"]
}

func transportOf(o object) string {
	if protocol := Text(o, "protocol"); protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

func invalid(format string, args ...any) answer {
	return octaviaError(http.StatusBadRequest, "Validation failure: "+format, args...)
}

// validate checks an object as it would be after a write.
func (c *Cloud) validate(table string, o, lb object) answer {
	isOther := func(isSame func(object) bool) func(object) bool {
		return func(other object) bool { return other["id"] != o["id"] && isSame(other) }
	}
	if isOVN(lb) && !fitsOVN(table, o) {
		return unsupportedByOVN
	}
	switch table {
	case "listeners":
		if slices.ContainsFunc(c.where(table, "loadbalancer_id", lb["id"]), isOther(func(l object) bool {
			return l["protocol_port"] == o["protocol_port"] && transportOf(l) == transportOf(o)
		})) {
			return octaviaError(http.StatusConflict, "Another Listener on this Load Balancer is already using protocol %s and protocol_port %v", o["protocol"], o["protocol_port"])
		}
		return c.validateListener(o, lb)
	case "pools":
		listener := c.find("listeners", Text(o, "listener_id"))
		if listener["default_pool_id"] != nil {
			return octaviaError(http.StatusConflict, "This listener already has a default pool")
		}
		if listener != nil && (transportOf(listener) != transportOf(o) || listener["protocol"] != "TCP" && o["protocol"] == "TCP") {
			return invalid("The pool protocol '%s' is invalid while the listener protocol is '%s'.", o["protocol"], listener["protocol"])
		}
		if o["protocol"] == "PROXYV2" && c.settings.OctaviaVersion < 22 {
			return octaviaError(http.StatusBadRequest, "Invalid input for field/attribute protocol. Value: 'PROXYV2'.")
		}
	case "members":
		if slices.ContainsFunc(c.where(table, "pool_id", o["pool_id"]), isOther(func(m object) bool { return isSameMember(m, o) })) {
			return octaviaError(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %v", o["address"], o["protocol_port"])
		}
	case "healthmonitors":
		if slices.ContainsFunc(c.where(table, "pool_id", o["pool_id"]), isOther(func(object) bool { return true })) {
			return octaviaError(http.StatusConflict, "This pool already has a health monitor")
		}
		if delay, _ := o["delay"].(float64); o["type"] == "UDP-CONNECT" && delay < 3 {
			return invalid("The request delay value %v should be larger than 3 for UDP-CONNECT health monitor type.", delay)
		}
	}
	return answer{}
}

func (c *Cloud) validateListener(o, lb object) answer {
	for _, cidr := range Texts(o, "allowed_cidrs") {
		isAdditional := c.settings.OctaviaVersion >= 28 && len(Texts(lb, "additional_vips", "ip_address")) > 0
		if strings.Contains(cidr, ":") != strings.Contains(Text(lb, "vip_address"), ":") && !isAdditional {
			return invalid("CIDR %s IP version incompatible with VIP %s IP version.", cidr, lb["vip_address"])
		}
	}
	ref := Text(o, "default_tls_container_ref")
	if (ref != "") != (o["protocol"] == "TERMINATED_HTTPS") {
		return invalid("Certificate container references are for TERMINATED_HTTPS listeners, which need one.")
	}
	if certificate := c.find(path.Base(path.Dir(ref)), path.Base(ref)); ref != "" && (certificate == nil || certificate["is_garbage"] == true) {
		return octaviaError(http.StatusBadRequest, "Could not retrieve certificate: ['%s']", ref)
	}
	if headers, _ := o["insert_headers"].(object); len(headers) > 0 && o["protocol"] != "HTTP" && ref == "" {
		return octaviaError(http.StatusBadRequest, "insert-headers is not a valid option for a %s protocol listener.", o["protocol"])
	}
	return answer{}
}

func (c *Cloud) createLoadBalancer(call *octaviaCall) answer {
	lb := call.fields
	if providers := c.settings.Providers; len(providers) > 0 {
		lb["provider"] = cmp.Or(Text(lb, "provider"), providers[0])
		if !slices.Contains(providers, Text(lb, "provider")) {
			return octaviaError(http.StatusBadRequest, "Provider '%s' is not enabled.", lb["provider"])
		}
	}
	port := c.find("ports", Text(lb, "vip_port_id"))
	subnet := c.find("subnets", Text(lb, "vip_subnet_id"))
	if subnets := c.where("subnets", "network_id", lb["vip_network_id"]); lb["vip_subnet_id"] == nil && len(subnets) > 0 {
		subnet = subnets[0]
	}
	if subnet == nil || lb["vip_port_id"] != nil && port == nil {
		return octaviaError(http.StatusBadRequest, "Subnet %s not found.", Text(lb, "vip_subnet_id"))
	}
	if c.exceedsQuota("loadbalancers", call.projectID, 1) {
		return octaviaQuotaMet("loadbalancers")
	}
	if port == nil && c.exceedsQuota("ports", call.projectID, 1) {
		return c.relayedByAmphora(quotaExceeded("port"))
	}
	if port == nil {
		fixed := []object{{"subnet_id": subnet["id"], "ip_address": c.allocate(subnet, Text(lb, "vip_address"))}}
		additional, _ := lb["additional_vips"].([]any)
		for _, item := range additional {
			vip := item.(object)
			vip["ip_address"] = c.allocate(c.find("subnets", Text(vip, "subnet_id")), Text(vip, "ip_address"))
			fixed = append(fixed, vip)
		}
		if slices.ContainsFunc(fixed, func(ip object) bool { return ip["ip_address"] == "" }) {
			return c.relayedByAmphora(fmt.Sprintf("IP address %s already allocated in subnet %s", Text(lb, "vip_address"), subnet["id"]))
		}
		port = c.insert("ports", portDefaults, object{"project_id": call.projectID, "network_id": subnet["network_id"], "device_owner": "Octavia", "fixed_ips": fixed})
	}
	maps.Copy(lb, object{
		"vip_port_id": port["id"], "vip_address": Texts(port, "fixed_ips", "ip_address")[0], "vip_subnet_id": subnet["id"], "vip_network_id": subnet["network_id"],
	})
	lb = c.insert("loadbalancers", object{"project_id": call.projectID, "provider": "amphora", "additional_vips": []any{}}, lb)
	isBroken := c.settings.BreaksNewLoadBalancers
	c.lock(lb, "PENDING_CREATE", c.settings.CreateTime, func() {
		if isBroken {
			lb["provisioning_status"] = "ERROR"
		}
	})
	return c.showOctavia(http.StatusCreated, "loadbalancers", lb)
}
