package simcloud

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// octaviaKinds has, for each collection, the key of one object and its name in errors.
var octaviaKinds = map[string][2]string{
	"loadbalancers": {"loadbalancer", "Load Balancer"}, "listeners": {"listener", "Listener"}, "pools": {"pool", "Pool"},
	"members": {"member", "Member"}, "healthmonitors": {"healthmonitor", "Health Monitor"},
}

func isOctavias(table string) bool { return octaviaKinds[table][0] != "" }

// fieldsSince has the API version that some fields came with.
var fieldsSince = map[string]int{"timeout_client_data": 1, "tags": 5, "tags-any": 5, "flavor_id": 6, "allowed_cidrs": 12, "availability_zone": 14, "additional_vips": 26}

func octaviaError(status int, format string, args ...any) answer {
	return answer{status: status, body: object{"faultcode": "Client", "faultstring": fmt.Sprintf(format, args...), "debuginfo": nil}}
}

// pendingWork is what Octavia has accepted and not yet finished.
type pendingWork struct {
	due    time.Time
	finish func()
}

func (c *Cloud) finishDueWork() {
	c.pending = slices.DeleteFunc(c.pending, func(work pendingWork) bool {
		if time.Now().Before(work.due) {
			return false
		}
		work.finish()
		return true
	})
}

// lock makes a load balancer pending for a time.
func (c *Cloud) lock(lb object, status string, d time.Duration, finish func()) {
	lb["provisioning_status"] = status
	done := c.now().Add(d)
	c.pending = append(c.pending, pendingWork{time.Now().Add(d), func() {
		lb["provisioning_status"] = "ACTIVE"
		lb["updated_at"] = done.UTC().Format(octaviaTime)
		finish()
	}})
}

const octaviaTime = "2006-01-02T15:04:05"

// noteMemberEdit does to a load balancer what a write to one of its members would, which takes a second at least.
func (c *Cloud) noteMemberEdit(member object) {
	lb := c.find("loadbalancers", Text(c.find("pools", Text(member, "pool_id")), "loadbalancer_id"))
	if lb != nil {
		last, _ := time.Parse(octaviaTime, Text(lb, "updated_at"))
		lb["updated_at"] = max(c.now().UTC().Format(octaviaTime), last.Add(time.Second).Format(octaviaTime))
	}
}

// octaviaCall is a request to Octavia, taken apart.
type octaviaCall struct {
	*request

	table, id, poolID string
	fields            object
	// members is the body of a batch update.
	members []object
}

func (c *Cloud) octavia(r *request) answer {
	c.finishDueWork()
	path, isAPI := strings.CutPrefix(strings.Replace(r.path, "v2/", "v2.0/", 1), "v2.0/lbaas/")
	parts := strings.Split(path+"///", "/")
	call := &octaviaCall{request: r, table: parts[0], id: parts[1]}
	if parts[2] == "members" {
		call.poolID = call.id
		call.table = parts[2]
		call.id = parts[3]
	}
	kind := octaviaKinds[call.table]
	if !isAPI || kind[0] == "" {
		return octaviaError(http.StatusNotFound, "Not Found")
	}
	var body map[string]json.RawMessage
	_ = json.Unmarshal(r.body, &body)
	_ = json.Unmarshal(body[kind[0]], &call.fields)
	_ = json.Unmarshal(body["members"], &call.members)
	for field := range call.fields {
		if fieldsSince[field] > c.settings.OctaviaVersion {
			return octaviaError(http.StatusBadRequest, "Unknown attribute for argument %s: %s", kind[0], field)
		}
	}
	for _, named := range [][2]string{{"pools", call.poolID}, {call.table, call.id}} {
		o := c.find(named[0], named[1])
		switch {
		case named[1] == "":
		case o == nil || r.projectID == emptyRegionProject:
			return octaviaError(http.StatusNotFound, "%s %s not found.", octaviaKinds[named[0]][1], named[1])
		case o["project_id"] != r.projectID:
			return octaviaError(http.StatusForbidden, "Policy does not allow this request to be performed.")
		}
	}
	switch {
	case r.Method != http.MethodGet:
		return c.writeOctavia(call)
	case call.id == "":
		return c.listOctavia(call)
	}
	return c.showOctavia(http.StatusOK, call.table, c.find(call.table, call.id))
}

func (c *Cloud) showOctavia(status int, table string, o object) answer {
	return snapshot(status, object{octaviaKinds[table][0]: c.octaviaView(table, o, c.childrenOf(table, []object{o}))}, 1)
}

func (c *Cloud) listOctavia(call *octaviaCall) answer {
	items := c.where(call.table, "project_id", call.projectID)
	if call.poolID != "" {
		items = c.where(call.table, "pool_id", call.poolID)
	}
	for name, values := range call.URL.Query() {
		if !slices.Contains([]string{"project_id", "loadbalancer_id", "tags-any", "name"}, name) || fieldsSince[name] > c.settings.OctaviaVersion {
			return octaviaError(http.StatusBadRequest, "One or more of the supplied filter arguments are invalid")
		}
		items = slices.DeleteFunc(items, func(o object) bool { return !matches(o, name, values) })
	}
	views := make([]object, len(items))
	children := c.childrenOf(call.table, items)
	for i, o := range items {
		views[i] = c.octaviaView(call.table, o, children)
	}
	return snapshot(http.StatusOK, object{call.table: views, call.table + "_links": []any{}}, len(items))
}

// childFields has, for the objects of a table, the field by which those of other tables name them.
var childFields = map[string]map[string]string{
	"loadbalancers": {"listeners": "loadbalancer_id", "pools": "loadbalancer_id"},
	"pools":         {"listeners": "default_pool_id", "members": "pool_id", "healthmonitors": "pool_id"},
}

// children has references to objects, by their table and then by their parent's ID.
type children map[string]map[string][]object

// childrenOf goes through each table once, since a benchmark lists a thousand pools at a time.
func (c *Cloud) childrenOf(table string, parents []object) children {
	found := children{}
	for childTable, field := range childFields[table] {
		byParent := map[string][]object{}
		for _, parent := range parents {
			byParent[Text(parent, "id")] = []object{}
		}
		for _, child := range c.tables[childTable] {
			if refs, isWanted := byParent[Text(child, field)]; isWanted {
				byParent[Text(child, field)] = append(refs, object{"id": child["id"]})
			}
		}
		found[childTable] = byParent
	}
	return found
}

// octaviaView spells out the ties that the tables hold on one side only.
func (c *Cloud) octaviaView(table string, o object, known children) object {
	o = maps.Clone(o)
	if o["admin_state_up"] == nil {
		o["admin_state_up"] = true
	}
	ids := func(table string) []object { return known[table][Text(o, "id")] }
	switch table {
	case "loadbalancers":
		o["listeners"] = ids("listeners")
		o["pools"] = ids("pools")
	case "pools":
		o["listeners"] = ids("listeners")
		o["members"] = ids("members")
		o["healthmonitor_id"] = nil
		if monitors := ids("healthmonitors"); len(monitors) > 0 {
			o["healthmonitor_id"] = monitors[0]["id"]
		}
	}
	if id := o["loadbalancer_id"]; id != nil {
		o["loadbalancers"] = []object{{"id": id}}
	}
	maps.DeleteFunc(o, func(field string, _ any) bool {
		return fieldsSince[field] > c.settings.OctaviaVersion || field == "loadbalancer_id"
	})
	return o
}

func (c *Cloud) barbican(r *request) answer {
	table, id, _ := strings.Cut(strings.TrimPrefix(r.path, "v1/"), "/")
	if o := c.find(table, id); o != nil && (table == "secrets" || table == "containers") {
		return ok(object{"status": "ACTIVE"}, 1)
	}
	return answer{status: http.StatusNotFound, body: object{"code": 404, "title": "Not Found", "description": "Secret not found."}}
}
