package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARefusalIsBlamedOnTheLikeliestSettings(t *testing.T) {
	origins := Origins{
		{Part: PartLoadBalancer, Setting: "provider", Value: "amphora", IsDefault: true, Words: []string{"provider"}},
		{Part: PartLoadBalancer, Setting: "subnet", Value: "subnet-1234", Words: []string{"subnet"}},
		{Part: PartLoadBalancer, Setting: "zone", Value: "a", Words: []string{"availability zone"}},
		{Part: PartLoadBalancer, Setting: "flavor", Words: []string{"flavor"}},
		{Part: PartMonitor, Setting: "delay", Value: "1", Words: []string{"delay"}},
	}
	for message, want := range map[string]string{
		"The provider has no subnet-1234": `Change subnet (now "subnet-1234")`,
		"Invalid Availability Zone":       `Change zone (now "a")`,
		"The default flavor has a delay":  `Check what the request was made from: subnet (now "subnet-1234"), zone (now "a")`,
	} {
		assert.Equal(t, want, origins.Remedy(PartLoadBalancer, message))
	}
	assert.Empty(t, origins.Remedy(PartPool, "Invalid subnet"))
}
