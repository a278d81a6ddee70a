package simcloud

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Object is a resource of Neutron, Octavia or Barbican, as JSON decodes it.
type Object = object

// Text returns a field that is a string, or "".
func Text(o Object, field string) string { text, _ := o[field].(string); return text }

// Texts returns a field that is a list of strings, or of objects that have a key.
func Texts(o Object, field string, key ...string) (texts []string) {
	items, _ := o[field].([]any)
	for _, item := range items {
		if nested, isObject := item.(object); isObject {
			item = nested[key[0]]
		}
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

// plain returns a deep copy, in the types that JSON decodes to.
func plain[T any](value T) (copied T) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}

func (c *Cloud) find(table, id string) object {
	if i := slices.IndexFunc(c.tables[table], func(o object) bool { return o["id"] == id }); i >= 0 {
		return c.tables[table][i]
	}
	return nil
}

func (c *Cloud) where(table, field string, value any) (found []object) {
	for _, o := range c.tables[table] {
		if o[field] == value {
			found = append(found, o)
		}
	}
	return found
}

// insert stores an object, whose fields override the defaults.
func (c *Cloud) insert(table string, defaults, fields object) object {
	o := object{"project_id": ProjectID, "name": "", "description": "", "tags": []any{}, "created_at": c.now().UTC().Format("2006-01-02T15:04:05Z")}
	if isOctavias(table) {
		o["created_at"] = strings.TrimSuffix(Text(o, "created_at"), "Z")
	} else {
		o["updated_at"] = o["created_at"]
		o["revision_number"] = 1
	}
	maps.Copy(o, defaults)
	maps.Copy(o, fields)
	if o["id"] == nil {
		o["id"] = c.newID()
	}
	o = plain(o)
	c.tables[table] = append(c.tables[table], o)
	return o
}

func (c *Cloud) drop(table, field string, value any) {
	c.tables[table] = slices.DeleteFunc(c.tables[table], func(o object) bool { return o[field] == value })
}

// Put stores an object as someone else might have made it, and returns its ID.
// A table is named as its collection is in the API. A listener or pool names its
// loadbalancer_id, and a member or monitor its pool_id.
func (c *Cloud) Put(table string, fields Object) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Text(c.insert(table, nil, fields), "id")
}

// List returns copies of a table's objects.
func (c *Cloud) List(table string) []Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishDueWork()
	if table == "ports" {
		return plain(c.allPorts(c.servers))
	}
	return plain(c.tables[table])
}

// Set changes fields of an object behind the controller's back.
func (c *Cloud) Set(table, id string, fields Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.find(table, id)
	if table == "ports" {
		o = c.writablePort(id)
	}
	maps.Copy(o, plain(fields))
	revise(o)
	if table == "members" {
		c.noteMemberEdit(o)
	}
}

// Remove deletes an object, and what cannot exist without it, behind the controller's back.
func (c *Cloud) Remove(table, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(table, id)
}

func (c *Cloud) remove(table, id string) {
	o := c.find(table, id)
	c.drop(table, "id", id)
	switch table {
	case "loadbalancers":
		c.drop("listeners", "loadbalancer_id", id)
		for _, pool := range c.where("pools", "loadbalancer_id", id) {
			c.remove("pools", Text(pool, "id"))
		}
		if port := c.find("ports", Text(o, "vip_port_id")); port["device_owner"] == "Octavia" {
			c.remove("ports", Text(port, "id"))
		}
	case "pools":
		c.drop("members", "pool_id", id)
		c.drop("healthmonitors", "pool_id", id)
		for _, listener := range c.where("listeners", "default_pool_id", id) {
			listener["default_pool_id"] = nil
		}
	case "ports":
		for _, ip := range c.where("floatingips", "port_id", id) {
			ip["port_id"] = nil
			ip["fixed_ip_address"] = nil
		}
	case "security-groups":
		c.drop("security-group-rules", "security_group_id", id)
	}
}

func revise(o object) {
	if revision, ok := o["revision_number"].(float64); ok {
		o["revision_number"] = revision + 1
	}
}

func cidrOf(subnet object) netip.Prefix { return netip.MustParsePrefix(Text(subnet, "cidr")) }
