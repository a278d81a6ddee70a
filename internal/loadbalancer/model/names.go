package model

import (
	"regexp"
	"strings"
)

// This file reads what owner.go writes. Each function returns "" for a text of another shape.

var (
	// Neither a namespace nor a Service has a "_" in its name, and a cluster may.
	loadBalancerName      = regexp.MustCompile(`^` + NamePrefix + `(.+)_[^_]+_[^_]+$`)
	floatingIPDescription = regexp.MustCompile(`^` + FloatingIPDescriptionPrefix + `\S+ from cluster (.+)$`)
	groupDescription      = regexp.MustCompile(`^Security Group for \S+ Service LoadBalancer in cluster (.+)$`)
	groupName             = regexp.MustCompile(`^lb-sg-([0-9a-f-]{36})-`)
)

// ClusterInName returns the name of the cluster in a LoadBalancerName.
func ClusterInName(name string) string { return firstGroup(loadBalancerName, name) }

// ClusterInDescription returns the name of the cluster in a FloatingIPDescription or a GroupDescription.
func ClusterInDescription(description string) string {
	if strings.HasPrefix(description, FloatingIPDescriptionPrefix) {
		return firstGroup(floatingIPDescription, description)
	}
	return firstGroup(groupDescription, description)
}

// UIDInGroupName returns the UID of the Service in a GroupName.
func UIDInGroupName(name string) string { return firstGroup(groupName, name) }

func firstGroup(pattern *regexp.Regexp, text string) string {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return match[1]
}
