package simcloud

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const regionsPrefix = "/regions/"

// AddRegion returns a further cloud with the same settings, which is served below this one's URL. It has
// servers, faults and a log of its own, and the same networks and addresses. A login to this cloud
// opens it as a region of the catalog, and NamedConf opens it through a Keystone of its own.
func (c *Cloud) AddRegion(name string) *Cloud {
	region := New()
	c.mu.Lock()
	defer c.mu.Unlock()
	region.parent = c
	region.prefix = regionsPrefix + name
	region.settings = c.settings
	region.settings.Region = name
	c.regions[name] = region
	return region
}

// NamedConf returns the section [Global "name"] for the cloud that AddRegion has given that name.
func NamedConf(base, name string) string {
	return strings.Replace(CloudConf(base+regionsPrefix+name), "[Global]", fmt.Sprintf("[Global %q]", name), 1) + "region=" + name + "\n"
}

// regionAt returns the further cloud that a path leads to, or nil.
func (c *Cloud) regionAt(path string) *Cloud {
	below, isRegion := strings.CutPrefix(path, regionsPrefix)
	if !isRegion {
		return nil
	}
	name, _, _ := strings.Cut(below, "/")
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.regions[name]
}

// regionEndpoints returns a service's endpoints in the further regions, given its URL in this one.
func (c *Cloud) regionEndpoints(base, url string) (endpoints []object) {
	for _, name := range slices.Sorted(maps.Keys(c.regions)) {
		endpoints = append(endpoints, object{"interface": "public", "region": name, "region_id": name, "url": strings.Replace(url, base, base+regionsPrefix+name, 1)})
	}
	return endpoints
}

// projectOf returns the project that a token opens, or "".
func (c *Cloud) projectOf(token string) string {
	if c.tokens[token] != "" || c.parent == nil {
		return c.tokens[token]
	}
	c.parent.mu.Lock()
	defer c.parent.mu.Unlock()
	return c.parent.tokens[token]
}
