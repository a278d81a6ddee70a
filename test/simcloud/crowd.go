package simcloud

import (
	"fmt"
	"net/http"
	"path"
)

// PutOthersFloatingIPs fills the project with floating IPs that lead to servers of no cluster.
func (c *Cloud) PutOthersFloatingIPs(count int) {
	for i := range count {
		c.Put("floatingips", Object{
			"floating_ip_address": fmt.Sprintf("198.18.%d.%d", i/250, i%250+1), "fixed_ip_address": fmt.Sprintf("172.16.%d.%d", i/250, i%250+1),
			"floating_network_id": PublicNetworkID, "router_id": RouterID, "port_id": fmt.Sprintf("0ddba11f-0000-4000-8000-%012d", i),
			"status": "ACTIVE", "description": "The address of a server that is no Node", "tenant_id": ProjectID,
		})
	}
}

// PutOthersLoadBalancers fills the project with load balancers of no cluster, each with a listener, a pool and a monitor.
func (c *Cloud) PutOthersLoadBalancers(count int) {
	put := func(table string, fields Object) string {
		fields["provisioning_status"] = "ACTIVE"
		fields["admin_state_up"] = true
		return c.Put(table, fields)
	}
	for i := range count {
		lb := put("loadbalancers", Object{
			"name": fmt.Sprint("other-", i), "provider": "amphora", "vip_subnet_id": SubnetV4ID,
			"vip_address": fmt.Sprintf("172.17.%d.%d", i/250, i%250+1), "vip_port_id": fmt.Sprintf("0ddba11b-0000-4000-8000-%012d", i),
		})
		pool := put("pools", Object{"loadbalancer_id": lb, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"})
		put("listeners", Object{"loadbalancer_id": lb, "protocol": "TCP", "protocol_port": 443, "default_pool_id": pool})
		put("healthmonitors", Object{"pool_id": pool, "type": "TCP"})
	}
}

// ProjectLists counts the requests that list all that the project has in a collection, such as "loadbalancers".
func ProjectLists(requests []Request, collection string) (count int) {
	for _, r := range requests {
		if r.Method == http.MethodGet && path.Base(r.Path) == collection && len(r.Query) == 1 && r.Query.Has("project_id") {
			count++
		}
	}
	return count
}
