package trace

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// names replaces IDs and allocated addresses, which depend on the order of
// concurrent requests, with what they stood for when they were first seen.
type names struct {
	cloud *simcloud.Cloud
	known map[string]string
}

var (
	id         = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|a[0-9a-f]{31}\b|a[0-9a-f]{31}_`)
	address    = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b|2001:db8:1::8[0-9a-f]{2}\b`)
	anyAddress = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+|\b2001:db8:[0-9a-f:]+`)
	timestamp  = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	hostID     = regexp.MustCompile(`\b([0-9a-f]{8})[0-9a-f]{48}\b`)
	startOfID  = regexp.MustCompile(`_pods_[0-9a-f]{8}_`)
	forService = regexp.MustCompile(`(?:_default_|default/|-default-|<(?:in-tree name of )?Service )([a-z0-9-]+)`)
)

// learnService notes the forms that a Service's UID takes in the cloud.
func (n *names) learnService(name, uid string) {
	n.known[uid] = "Service " + name
	if inTree := "a" + strings.ReplaceAll(uid, "-", ""); len(inTree) > 32 {
		n.known[inTree[:32]] = "in-tree name of Service " + name
	}
}

func (n *names) replace(text string) string {
	text = hostID.ReplaceAllString(timestamp.ReplaceAllString(text, "<time>"), "$1...")
	text = startOfID.ReplaceAllString(text, "_pods_<start of the ID>_")
	text = address.ReplaceAllStringFunc(text, n.ofAddress)
	return id.ReplaceAllStringFunc(text, func(match string) string {
		bare := strings.TrimSuffix(match, "_")
		return "<" + n.ofID(bare) + ">" + match[len(bare):]
	})
}

// render returns a value as JSON with no quotes.
func (n *names) render(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return n.replace(strings.ReplaceAll(string(encoded), `"`, ""))
}

func (n *names) ofAddress(ip string) string {
	if _, floatingIP := n.cloud.Find("floating_ip_address", ip); simcloud.Text(floatingIP, "description") != "" {
		return "<" + n.ofID(simcloud.Text(floatingIP, "id")) + ">"
	}
	if _, lb := n.cloud.Find("vip_address", ip); lb != nil {
		return "<VIP of " + n.ofID(simcloud.Text(lb, "id")) + ">"
	}
	return ip
}

func (n *names) ofID(id string) string {
	if n.known[id] == "" {
		table, o := n.cloud.Find("id", id)
		if o == nil {
			return "unknown"
		}
		n.known[id] = n.describe(table, o)
	}
	return n.known[id]
}

func (n *names) describe(table string, o simcloud.Object) string {
	name := n.replace(simcloud.Text(o, "name"))
	// A part that is not named after a Service is described by what holds it.
	in := func(parentField string) string {
		if forService.MatchString(name) {
			return name
		}
		return name + " in " + n.ofID(simcloud.Text(o, parentField))
	}
	switch table {
	case "listeners":
		return fmt.Sprint(o["protocol_port"], "/", o["protocol"], " ", in("loadbalancer_id"))
	case "pools":
		return fmt.Sprint(o["protocol"], " ", in("loadbalancer_id"))
	case "healthmonitors", "members":
		return in("pool_id")
	case "security-group-rules":
		return fmt.Sprint(o["direction"], " ", o["port_range_min"], " ", o["remote_ip_prefix"], in("security_group_id"))
	case "floatingips":
		if match := forService.FindStringSubmatch(simcloud.Text(o, "description")); match != nil {
			return "floating IP of default/" + match[1]
		}
		return "floating IP " + simcloud.Text(o, "floating_ip_address")
	case "ports":
		if _, lb := n.cloud.Find("vip_port_id", simcloud.Text(o, "id")); lb != nil {
			return "port of " + n.ofID(simcloud.Text(lb, "id"))
		}
		return "port of " + n.ofID(simcloud.Text(o, "device_id"))
	case "servers":
		return "server " + name
	}
	return name
}
