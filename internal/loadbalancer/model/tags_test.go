package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

func TestTagsOf(t *testing.T) {
	for _, tc := range []struct {
		name, description string
		tags, want        []string
	}{
		{name: "tags", tags: []string{"a", "b"}, want: []string{"a", "b"}},
		{name: "OCCM's empty tag is left out", tags: []string{"", "a"}, want: []string{"a"}},
		{name: "ours in the description", description: "My shop " + ownership.Created, want: []string{ownership.Created}},
		{name: "one in both places counts once", tags: []string{ownership.Created}, description: ownership.Created, want: []string{ownership.Created}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			lb := &LoadBalancer{Tags: slices.Clone(tc.tags), Description: tc.description}
			tags := TagsOf(lb)
			assert.Equal(t, tc.want, tags)
			clear(tags)
			assert.Equal(t, tc.tags, lb.Tags, "the result must be a copy")
		})
	}
}

func TestDescriptionWithTags(t *testing.T) {
	owner := ownership.Owner.Tag("1")
	for _, tc := range []struct {
		name, description string
		tags              []string
		want              string
	}{
		{"ours are appended", "My shop", []string{owner, ownership.Created}, "My shop " + owner + " " + ownership.Created},
		{"former ones are replaced", "My shop " + ownership.Owner.Tag("0"), []string{owner}, "My shop " + owner},
		{"no tags clears them", "My shop " + owner, nil, "My shop"},
		{"the cluster's and others' are left out", "My shop", []string{ownership.Cluster.Tag("1"), "billing"}, "My shop"},
		{"the text makes room", strings.Repeat("x", 255), []string{owner}, strings.Repeat("x", 254-len(owner)) + " " + owner},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, DescriptionWithTags(tc.description, tc.tags))
		})
	}
}

func TestWithTags(t *testing.T) {
	assert.Equal(t, []string{}, WithTags(nil), "nil would be sent as null")

	backing := []string{"a", "untouched"}
	assert.Equal(t, []string{"a", "b"}, WithTags(backing[:1], "b", "a", "b"))
	assert.Equal(t, []string{"a", "untouched"}, backing)
}
