package model

import (
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// TagsOf returns a copy of a load balancer's tags. On an Octavia that has none,
// ours are kept at the end of the description.
func TagsOf(lb *LoadBalancer) []string {
	// OCCM writes an empty tag for none.
	tags := slices.DeleteFunc(slices.Clone(lb.Tags), func(tag string) bool { return tag == "" })
	for word := range strings.FieldsSeq(lb.Description) {
		if ownership.IsOurs(word) {
			tags = WithTags(tags, word)
		}
	}
	return tags
}

// DescriptionWithTags returns a description that ends in those of the tags that
// are ours, in place of any that it had. The cluster's tag is left out, for room.
func DescriptionWithTags(description string, tags []string) string {
	text := strings.Join(slices.DeleteFunc(strings.Fields(description), ownership.IsOurs), " ")
	var suffix string
	for _, tag := range ownership.Cluster.Set(tags, "") {
		if ownership.IsOurs(tag) {
			suffix += " " + tag
		}
	}
	return truncateTo(text, maxTextLength-len(suffix)) + suffix
}

// WithTags returns a copy of some tags, never nil, that has some more.
func WithTags(tags []string, more ...string) []string {
	tags = append([]string{}, tags...)
	for _, tag := range more {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}
