// Package nodeinfo reads what a Node says about itself: its provider ID, taints,
// addresses and labels. It is pure.
package nodeinfo

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
)

const scheme = "openstack://"

// MaxProviderIDLength is in bytes. Keystone allows 255 for a region, and a server's ID takes 36.
const MaxProviderIDLength = 512

// ProviderID is openstack://<region>/<server ID>. The region is most often empty.
type ProviderID struct{ Region, ServerID string }

// String is exactly OCCM's form, since Cluster API compares provider IDs as strings.
func (id ProviderID) String() string { return scheme + id.Region + "/" + id.ServerID }

// ParseProviderID reads a provider ID, with or without the scheme.
func ParseProviderID(text string) (id ProviderID, isValid bool) {
	if len(text) > MaxProviderIDLength {
		return ProviderID{}, false
	}
	region, serverID, hasSlash := strings.Cut(strings.TrimPrefix(text, scheme), "/")
	if !hasSlash || !canBeServerID(serverID) {
		return ProviderID{}, false
	}
	return ProviderID{Region: region, ServerID: canonicalID(serverID)}, true
}

// canBeServerID reports whether /servers/<id> would ask Nova for one server.
// /servers/detail, with or without a suffix for the format, is the list of all.
func canBeServerID(id string) bool {
	base, _, _ := strings.Cut(id, ".")
	return strings.Trim(id, ".") != "" && !strings.Contains(id, "/") && base != "detail"
}

// ServerID returns the server in a Node's provider ID, in whichever region, or "".
func ServerID(node *v1.Node) string {
	id, _ := ParseProviderID(node.Spec.ProviderID)
	return id.ServerID
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// canonicalID puts a UUID in lower case, since firmware often gives it in upper case.
func canonicalID(id string) string {
	if lower := strings.ToLower(id); lower == id || uuidPattern.MatchString(id) {
		return lower
	}
	return id
}

// SystemUUID returns the Node's firmware UUID, or "" if what the kubelet
// reported cannot be a server's ID. Without DMI it reports the machine ID.
func SystemUUID(node *v1.Node) string {
	if id := node.Status.NodeInfo.SystemUUID; uuidPattern.MatchString(id) {
		return strings.ToLower(id)
	}
	return ""
}
