// Package ownership defines the tags that say whose a cloud resource is. Names
// cannot: two clusters often have the same one. Every later release reads these.
package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// prefix starts all our tags. It differs from kube_service_, because OCCM counts
// those tags. It is short enough that a tag with a UID fits the 60 characters that
// older Neutrons allow.
const prefix = "openstack-ccm_"

// Created is on a load balancer that we made, and did not adopt.
const Created = prefix + "created"

// Releasable is on a floating IP that was allocated for a Service without the annotation keep-floatingip.
// Format version 1 lacks it, so a floating IP with neither this nor Keep may have been kept on purpose.
const Releasable = prefix + "releasable"

// Kind is a tag that has a value.
type Kind string

// The kinds, and their values.
const (
	// Cluster has the ID of the cluster that the resource is for.
	Cluster Kind = prefix + "cluster_"
	// Service has the UID of a Service that the resource is for.
	Service Kind = prefix + "service_"
	// Owner has the UID of the one Service that may rename and delete a load balancer.
	Owner Kind = prefix + "owner_"
	// User has the UID of the Service that uses a floating IP which was not allocated for it. It never permits a release.
	User Kind = prefix + "user_"
	// Release has the ID of a floating IP that an owner left to go with its load balancer.
	Release Kind = prefix + "release_"
	// Keep has the UID of a Service that had a floating IP under the annotation keep-floatingip.
	Keep Kind = prefix + "keep_"
	// IgnoredIP has a loadBalancerIP that was not in effect when a load balancer was adopted.
	IgnoredIP Kind = prefix + "ignored-ip_"
	// FoundIP has the ID of a floating IP that was on the port in port-id before a load balancer was made there.
	FoundIP Kind = prefix + "found-ip_"
	// Former has the UID of the Service that a listener was taken over from.
	Former Kind = prefix + "former_"
	// Replaces has the ID of the load balancer that this one was made to replace, a dot, and a digest of the settings that it was made for.
	Replaces Kind = prefix + "replaces_"
	// UserTags has a digest of each tag that a Service has asked for on the object, with dots between them. See WithUserTags.
	UserTags Kind = prefix + "asked_"
	// Header has the name of a header that a listener inserts because its Service asks for it.
	Header Kind = prefix + "header_"
	// Route has a pod CIDR that we route to a port, with "_" for the "/".
	Route Kind = prefix + "route_"
	// Pods is on a router. It has the start of a cluster's ID, a digest of its name, and a range of its pods, with "_" between them.
	Pods Kind = prefix + "pods_"
)

// Tag returns the tag for a value.
func (k Kind) Tag(value string) string { return string(k) + value }

// In returns the values that some tags hold.
func (k Kind) In(tags []string) (values []string) {
	for _, tag := range tags {
		if value, ok := strings.CutPrefix(tag, string(k)); ok {
			values = append(values, value)
		}
	}
	return values
}

// Set returns a copy of tags in which value is the only one of the kind. An
// empty value removes all tags of the kind.
func (k Kind) Set(tags []string, value string) []string {
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.HasPrefix(tag, string(k)) })
	if value == "" {
		return tags
	}
	return append(tags, k.Tag(value))
}

// IsOurs reports whether a tag is one of this package's.
func IsOurs(tag string) bool { return strings.HasPrefix(tag, prefix) }

// Diff returns the tags to add and to remove to turn have into want, in the order given.
func Diff(have, want []string) (add, remove []string) {
	return without(want, have), without(have, want)
}

func without(tags, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), sets.New(unwanted...).Has)
}

// ClusterID returns the UID of the Service default/kubernetes, or "" while there is
// none. That Service is used because even OCCM's role may list it.
func ClusterID(services corelisters.ServiceLister) string {
	service, err := services.Services(metav1.NamespaceDefault).Get("kubernetes")
	if err != nil {
		return ""
	}
	return string(service.UID)
}
