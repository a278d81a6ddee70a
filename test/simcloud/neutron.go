package simcloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func neutronError(status int, kind, message string) answer {
	return answer{status: status, body: object{"NeutronError": object{"type": kind, "message": message, "detail": ""}}}
}

var noSuchResource = neutronError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")

// neutronKinds has, for each collection, the key of one object and its name in errors.
var neutronKinds = map[string][2]string{
	"networks": {"network", "Network"}, "subnets": {"subnet", "Subnet"}, "ports": {"port", "Port"}, "routers": {"router", "Router"}, "rbac-policies": {"rbac_policy", "RbacPolicy"},
	"floatingips": {"floatingip", "FloatingIP"}, "security-groups": {"security_group", "SecurityGroup"}, "security-group-rules": {"security_group_rule", "SecurityGroupRule"},
}

// extensions has the fields or collections that each one brings.
var extensions = map[string][]string{
	"router": {"routers", "floatingips"}, "security-group": {"security-groups", "security_groups"}, "extraroute": {"routes"},
	"extraroute-atomic": {"add_extraroutes", "remove_extraroutes"}, "allowed-address-pairs": {"allowed_address_pairs"},
	"port-security": {"port_security_enabled"}, "standard-attr-tag": {"tags", "tags-any"},
}

func (c *Cloud) lacks(name string) bool {
	return slices.ContainsFunc(c.settings.LacksExtensions, func(alias string) bool { return slices.Contains(extensions[alias], name) })
}

func (c *Cloud) neutron(r *request) answer {
	c.finishDueWork()
	parts := strings.SplitN(strings.TrimPrefix(r.path, "v2.0/")+"///", "/", 5)
	table := parts[0]
	id := parts[1]
	action := parts[2]
	tag := parts[3]
	kind, isKnown := neutronKinds[table]
	if table == "extensions" {
		var found []object
		for _, alias := range slices.Sorted(maps.Keys(extensions)) {
			if !slices.Contains(c.settings.LacksExtensions, alias) {
				found = append(found, object{"alias": alias})
			}
		}
		return ok(object{"extensions": found}, 0)
	}
	if !isKnown || !strings.HasPrefix(r.path, "v2.0/") || c.lacks(table) || c.lacks(action) {
		return noSuchResource
	}
	var body map[string]object
	if len(r.body) > 0 && json.Unmarshal(r.body, &body) != nil {
		return neutronError(http.StatusBadRequest, "MalformedRequestBody", "Malformed request body.")
	}
	switch {
	case id == "" && r.Method == http.MethodGet:
		return c.listResources(r, table)
	case id == "" && r.Method == http.MethodPost:
		return c.createResource(r, table, body[kind[0]])
	}

	visible := c.visible(r, table)
	i := slices.IndexFunc(visible, func(o object) bool { return o["id"] == id })
	if i < 0 {
		return neutronError(http.StatusNotFound, kind[1]+"NotFound", fmt.Sprintf("%s %s could not be found.", kind[1], id))
	}
	o := visible[i]
	if asked, ok := strings.CutPrefix(r.Header.Get("If-Match"), "revision_number="); ok && asked != fmt.Sprint(o["revision_number"]) {
		return neutronError(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed", fmt.Sprintf("Constrained to %s, but current revision is %v", asked, o["revision_number"]))
	}
	switch {
	case action == "tags":
		return c.tagResource(r, table, o, tag)
	case r.Method == http.MethodDelete:
		return c.deleteResource(table, id)
	case r.Method == http.MethodPut:
		if refusal := c.updateResource(table, o, action, body[kind[0]]); refusal.status != 0 {
			return refusal
		}
		if table == "ports" {
			o = c.port(id)
		}
	}
	return snapshot(http.StatusOK, object{kind[0]: c.view(table, o)}, 1)
}

// visible returns what a project can see: its own objects, the networks, and
// the ports on its own networks.
func (c *Cloud) visible(r *request, table string) []object {
	all := slices.Clone(c.tables[table])
	switch table {
	case "networks":
		return c.networks()
	case "ports":
		servers := c.servers
		// A benchmark has thousands that the query rules out.
		if ids, isFiltered := r.URL.Query()["device_id"]; isFiltered {
			servers = nil
			for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
				if s := c.byID[id]; s != nil {
					servers = append(servers, s)
				}
			}
		}
		all = c.allPorts(servers)
	}
	// Under its newer policies, Neutron hides others' ports from a network's owner.
	ownsPrivate := c.find("networks", PrivateNetworkID)["project_id"] == r.projectID && len(c.tables["rbac-policies"]) == 0
	return slices.DeleteFunc(all, func(o object) bool {
		return o["project_id"] != r.projectID && o["shared"] != true && (!ownsPrivate || o["network_id"] != PrivateNetworkID)
	})
}

func (c *Cloud) view(table string, o object) object {
	o = maps.Clone(o)
	if table == "security-groups" {
		o["security_group_rules"] = append([]object{}, c.where("security-group-rules", "security_group_id", o["id"])...)
	}
	if len(c.settings.LacksExtensions) > 0 {
		maps.DeleteFunc(o, func(field string, _ any) bool { return c.lacks(field) })
	}
	return o
}

// matches applies one filter. Repeated values are alternatives.
func matches(o object, filter string, values []string) bool {
	var have []string
	switch filter {
	case "tags-any":
		have = Texts(o, "tags")
		values = strings.Split(values[0], ",")
	case "security_groups":
		have = Texts(o, filter)
	case "fixed_ips":
		for _, ip := range Texts(o, filter, "ip_address") {
			have = append(have, "ip_address="+ip)
		}
	default:
		have = []string{fmt.Sprint(o[filter])}
	}
	return slices.ContainsFunc(have, func(value string) bool { return slices.Contains(values, value) })
}

// listResources filters, pages and trims a list as Neutron does.
func (c *Cloud) listResources(r *request, table string) answer {
	filters := []string{"id", "name", "project_id", "device_id", "device_owner", "network_id", "status", "fixed_ips", "security_groups", "tags-any", "router:external", "object_id",
		"port_id", "floating_ip_address"}
	items := c.visible(r, table)
	query := r.URL.Query()
	for name, values := range query {
		switch {
		case slices.Contains(filters, name) && !c.lacks(name):
			items = slices.DeleteFunc(items, func(item object) bool { return !matches(item, name, values) })
		case name != "fields" && name != "limit" && name != "marker":
			return neutronError(http.StatusBadRequest, "HTTPBadRequest", fmt.Sprintf("['%s'] is invalid attribute for filtering", name))
		}
	}
	slices.SortFunc(items, func(a, b object) int { return cmp.Compare(Text(a, "id"), Text(b, "id")) })
	items = slices.DeleteFunc(items, func(item object) bool { return Text(item, "id") <= query.Get("marker") })

	limit, _ := strconv.Atoi(query.Get("limit"))
	items, links := page(r, items, cmp.Or(limit, c.settings.NeutronPageSize), func(item object) string { return Text(item, "id") })
	views := make([]object, len(items))
	for i, item := range items {
		views[i] = c.view(table, item)
		if fields := query["fields"]; len(fields) > 0 {
			maps.DeleteFunc(views[i], func(field string, _ any) bool { return !slices.Contains(fields, field) })
		}
	}
	key := strings.ReplaceAll(table, "-", "_")
	body := object{key: views}
	if links != nil {
		body[key+"_links"] = links
	}
	return snapshot(http.StatusOK, body, len(items))
}
