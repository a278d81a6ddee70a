package simcloud

import (
	"maps"
	"slices"
)

// Snapshot is everything that a cloud stores, in a form that JSON can hold.
type Snapshot struct {
	OctaviaVersion int
	Servers        []Server
	// Tables hold the objects of Neutron, Octavia and Barbican.
	Tables map[string][]Object
	// ServerPorts hold what has been written to the servers' ports, by port ID.
	ServerPorts map[string]Object
	// IssuedIDs is how many IDs the cloud has given out.
	IssuedIDs uint32
}

// Snapshot returns a copy of what the cloud stores.
func (c *Cloud) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishDueWork()
	s := Snapshot{OctaviaVersion: c.settings.OctaviaVersion, Tables: c.tables, ServerPorts: c.portSettings, IssuedIDs: c.serial}
	for _, server := range c.servers {
		s.Servers = append(s.Servers, *server)
	}
	return plain(s)
}

// Restore puts a snapshot in a new cloud.
func (c *Cloud) Restore(s Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s = plain(s)
	c.settings.OctaviaVersion = s.OctaviaVersion
	c.tables = s.Tables
	c.portSettings = s.ServerPorts
	c.serial = s.IssuedIDs
	for _, server := range s.Servers {
		c.servers = append(c.servers, &server)
		c.byID[server.ID] = &server
	}
}

// Find returns a copy of an object that has a value in a field, and the name of
// its table. A server is in the table "servers", and has only its ID and name.
func (c *Cloud) Find(field, value string) (table string, found Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range slices.Sorted(maps.Keys(c.tables)) {
		if objects := c.where(table, field, value); len(objects) > 0 {
			return table, plain(objects[0])
		}
	}
	if field != "id" {
		return "", nil
	}
	if server := c.byID[value]; server != nil {
		return "servers", Object{"id": server.ID, "name": server.Name}
	}
	for _, server := range c.servers {
		for _, port := range server.Ports {
			if port.ID == value {
				return "ports", plain(c.renderPort(port, server.ProjectID, server.ID, "compute:"+server.Zone))
			}
		}
	}
	return "", nil
}
