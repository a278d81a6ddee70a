package routes

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// A router's tags say which clusters have routes on it, and in which ranges. The controller does not
// go by them. They are for a teardown, which may come after the Nodes' ports, and their tags, have gone.
// There is no tag for each route, since Neutron allows a router only 50.

type tagEdit struct{ add, remove []string }

func (e tagEdit) isEmpty() bool { return len(e.add)+len(e.remove) == 0 }

// podsTagStart returns the start that all of a cluster's tags of the kind Pods have. The whole ID would leave no room for the range.
func podsTagStart(clusterID string) string {
	return ownership.Pods.Tag(fmt.Sprintf("%.8s_", clusterID))
}

// nameDigest stands for a cluster's name, which may be long, and may have characters that a tag cannot.
func nameDigest(clusterName string) string {
	return fmt.Sprintf("%.4x_", sha256.Sum256([]byte(clusterName)))
}

// planRouterTags gives the router the cluster's tag, and one for each of its ranges. Those of other clusters stay.
func planRouterTags(o *observed) tagEdit {
	if !o.hasTags || o.clusterID == "" || o.isRouterUntaggable {
		return tagEdit{}
	}
	wanted := []string{ownership.Cluster.Tag(o.clusterID)}
	for _, cidr := range o.clusterCIDRs {
		wanted = append(wanted, podsTagStart(o.clusterID)+nameDigest(o.clusterName)+prefixInTag(cidr))
	}
	add, remove := ownership.Diff(routerTagsOf(o.clusterID, o.routerTags), wanted)
	return tagEdit{add: add, remove: remove}
}

// routerTagsOf returns those of a router's tags that are one cluster's. The one with its whole ID is last.
func routerTagsOf(clusterID string, tags []string) []string {
	own := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !strings.HasPrefix(tag, podsTagStart(clusterID)) })
	if tag := ownership.Cluster.Tag(clusterID); slices.Contains(tags, tag) {
		own = append(own, tag)
	}
	return own
}

// taggedRanges returns the ranges that a router's tags give for a cluster.
func taggedRanges(clusterID string, tags []string) (ranges []netip.Prefix) {
	for _, tag := range tags {
		rest, isOwn := strings.CutPrefix(tag, podsTagStart(clusterID))
		_, cidr, _ := strings.Cut(rest, "_")
		if prefix := prefixOfTag(cidr); isOwn && prefix.IsValid() {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// NameOnRouter reports whether a router's tags give the cluster with an ID any name, and whether they give it a certain one.
func NameOnRouter(tags []string, clusterID, clusterName string) (hasName, isSame bool) {
	hasStart := func(start string) bool {
		return slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, start) })
	}
	return hasStart(podsTagStart(clusterID)), hasStart(podsTagStart(clusterID) + nameDigest(clusterName))
}
