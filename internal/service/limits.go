package service

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// The limits of one Service. They are far above real use, and keep its cost from becoming every Service's. docs/security.md lists them.
const (
	maxValueLength    = 1024
	maxSelectorLength = 4096
	maxSelectorLabels = 64
	maxRangesLength   = 100_000
	maxSourceRanges   = 2000
	maxPorts          = 1000
	maxMembers        = 10_000
	maxCertificates   = 32
	// maxTags is for each list. Their digests have to fit in one more tag.
	maxTags = 16
	// maxRules limits ports times source ranges. Each pair is a rule of a security group, ours or Octavia's.
	maxRules = 20_000
)

// checkLength comes before an annotation is parsed.
func checkLength(name, value string) error {
	limit := maxValueLength
	switch name {
	case selectorAnnotation:
		limit = maxSelectorLength
	case v1.AnnotationLoadBalancerSourceRangesKey:
		limit = maxRangesLength
	}
	if len(value) > limit {
		return overLimit(len(value), "characters", limit)
	}
	return nil
}

// overLimit completes a sentence that starts with the name of a setting.
func overLimit(count int, what string, limit int) error {
	return fmt.Errorf("has %d %s, where the limit is %d", count, what, limit)
}

// checkSize records a fault for a Service with too many ports, alone or with its source ranges.
func (s *settings) checkSize(ports int) {
	if ports > maxPorts {
		s.faults = append(s.faults, model.InvalidSetting("spec.ports %v", overLimit(ports, "ports", maxPorts)))
	}
	if rules := ports * len(s.sourceRanges); rules > maxRules {
		s.faults = append(s.faults, model.InvalidSetting("%d ports times %d source ranges make %d rules, where the limit is %d", ports, len(s.sourceRanges), rules, maxRules))
		// They cannot come into effect, and the rules would take long to work out. One stays, so that the Service still counts as restricted.
		s.sourceRanges = s.sourceRanges[:1]
	}
}
