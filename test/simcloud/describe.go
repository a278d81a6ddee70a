package simcloud

import (
	"fmt"
	"slices"
	"strings"
)

// Lister is a Cloud, or a real one whose objects are put in the same form.
type Lister interface {
	List(table string) []Object
}

// Where returns the objects of a table that have a value in a field.
func Where(cloud Lister, table, field string, value any) []Object {
	return slices.DeleteFunc(cloud.List(table), func(o Object) bool { return o[field] != value })
}

// Describe returns a sorted line for each listener of a load balancer, such as
// "80 TCP>PROXY [10.0.0.10:30080] HTTP". What is at its default is left out.
func Describe(cloud Lister, loadBalancerID string) (lines []string) {
	pools := cloud.List("pools")
	members := cloud.List("members")
	monitors := cloud.List("healthmonitors")
	for _, l := range Where(cloud, "listeners", "loadbalancer_id", loadBalancerID) {
		words := []string{fmt.Sprint(l["protocol_port"], " ", l["protocol"])}
		if i := slices.IndexFunc(pools, func(p Object) bool { return p["id"] == l["default_pool_id"] }); i >= 0 {
			words = append([]string{words[0] + ">" + Text(pools[i], "protocol")}, describePool(pools[i], members, monitors)...)
		}
		if cidrs := Texts(l, "allowed_cidrs"); len(cidrs) > 0 && cidrs[0] != "0.0.0.0/0" {
			words = append(words, "from", strings.Join(slices.Sorted(slices.Values(cidrs)), ","))
		}
		if headers, _ := l["insert_headers"].(Object); headers["X-Forwarded-For"] == "true" {
			words = append(words, "xff")
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return lines
}

func describePool(pool Object, members, monitors []Object) []string {
	var endpoints []string
	for _, m := range members {
		if m["pool_id"] != pool["id"] {
			continue
		}
		endpoint := fmt.Sprint(m["address"], ":", m["protocol_port"])
		if m["monitor_port"] != nil {
			endpoint += fmt.Sprint("/", m["monitor_port"])
		}
		if m["backup"] == true {
			endpoint += "(backup)"
		}
		endpoints = append(endpoints, endpoint)
	}
	slices.Sort(endpoints)
	words := []string{fmt.Sprint(endpoints)}
	for _, m := range monitors {
		if m["pool_id"] == pool["id"] {
			words = append(words, Text(m, "type"))
		}
	}
	if pool["lb_algorithm"] != "ROUND_ROBIN" {
		words = append(words, Text(pool, "lb_algorithm"))
	}
	if pool["session_persistence"] != nil {
		words = append(words, "sticky")
	}
	return words
}

// Leftovers counts, by table, the objects that load balancers bring.
func Leftovers(cloud Lister) map[string]int {
	counts := map[string]int{}
	for _, table := range []string{"loadbalancers", "listeners", "pools", "members", "healthmonitors", "floatingips", "security-groups", "ports"} {
		for _, o := range cloud.List(table) {
			isDefault := table == "security-groups" && o["name"] == "default" || table == "ports" && o["device_owner"] != "Octavia"
			if !isDefault {
				counts[table]++
			}
		}
	}
	return counts
}

// Routes returns a router's routes, sorted, as "10.244.1.0/24 via 10.0.0.5".
func Routes(router Object) []string {
	routes := Texts(router, "routes", "destination")
	for i, hop := range Texts(router, "routes", "nexthop") {
		routes[i] += " via " + hop
	}
	slices.Sort(routes)
	return routes
}
