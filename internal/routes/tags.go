package routes

import (
	"net/netip"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// routeTag returns the tag, on a port, which says that a pod CIDR's route and pair are ours.
func routeTag(destination netip.Prefix) string {
	return ownership.Route.Tag(prefixInTag(destination))
}

// prefixInTag spells a CIDR without the "/", which cannot be in the URL of a tag.
func prefixInTag(cidr netip.Prefix) string { return strings.Replace(cidr.String(), "/", "_", 1) }

// prefixOfTag undoes prefixInTag. It returns the zero Prefix for any other text.
func prefixOfTag(text string) netip.Prefix { return parsePrefix(strings.Replace(text, "_", "/", 1)) }

// taggedDestinations returns the pod CIDRs in a port's route tags.
func taggedDestinations(tags []string) []netip.Prefix {
	var destinations []netip.Prefix
	for _, value := range ownership.Route.In(tags) {
		if prefix := prefixOfTag(value); prefix.IsValid() {
			destinations = append(destinations, prefix)
		}
	}
	return destinations
}

// splitClusterTags separates the tags that name a cluster from the rest.
func splitClusterTags(tags []string) (clusterTags, others []string) {
	for _, tag := range tags {
		if strings.HasPrefix(tag, string(ownership.Cluster)) {
			clusterTags = append(clusterTags, tag)
		} else {
			others = append(others, tag)
		}
	}
	return clusterTags, others
}
