package simcloud

import (
	"fmt"
	"net/http"
	"slices"
)

// exceedsQuota reports whether a project may not add so many objects to a table.
func (c *Cloud) exceedsQuota(table, projectID string, added int) bool {
	quota, isLimited := c.settings.Quotas[table]
	if !isLimited || added <= 0 {
		return false
	}
	objects := c.where(table, "project_id", projectID)
	if table == "ports" {
		objects = slices.DeleteFunc(c.allPorts(c.servers), func(port object) bool { return port["project_id"] != projectID })
	}
	return len(objects)+added > quota
}

func octaviaQuotaMet(table string) answer {
	return octaviaError(http.StatusForbidden, "Quota has been met for resources: %s", octaviaKinds[table][1])
}

func quotaExceeded(resource string) string {
	return fmt.Sprintf("Quota exceeded for resources: ['%s'].", resource)
}

func neutronOverQuota(resource string) answer {
	return neutronError(http.StatusConflict, "OverQuota", quotaExceeded(resource))
}

// relayedByAmphora is how Octavia passes on Neutron's refusal of a VIP's port.
func (c *Cloud) relayedByAmphora(refusal string) answer {
	message := fmt.Sprintf("Provider 'amphora' reports error: %s\nNeutron server returns request_ids: ['req-%d']", refusal, len(c.requests))
	return answer{status: http.StatusInternalServerError, body: object{"faultcode": "Server", "faultstring": message, "debuginfo": nil}}
}

// checkForwardings refuses to attach or to delete a floating IP that has port_forwardings.
func checkForwardings(ip object) answer {
	if forwardings, _ := ip["port_forwardings"].([]any); len(forwardings) == 0 {
		return answer{}
	}
	return neutronError(http.StatusConflict, "FipInUseByPortForwarding", fmt.Sprintf("Floating IP %s in use by Port Forwarding resources.", ip["id"]))
}

// checkPairPolicy lets only a network's owner write the address pairs of its ports.
func (c *Cloud) checkPairPolicy(port, fields object) answer {
	network := c.find("networks", Text(port, "network_id"))
	isOthers := network != nil && network["project_id"] != port["project_id"]
	if !isOthers || len(Texts(fields, "allowed_address_pairs", "ip_address")) == 0 || c.settings.AllowsPairsOnOthersNetworks {
		return answer{}
	}
	return neutronError(http.StatusForbidden, "PolicyNotAuthorized",
		"(rule:update_port and (rule:update_port:allowed_address_pairs and (rule:update_port:allowed_address_pairs:ip_address))) is disallowed by policy")
}
