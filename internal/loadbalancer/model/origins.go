package model

import (
	"fmt"
	"slices"
	"strings"
)

// Part is a kind of object that we ask the cloud for.
type Part int

// The parts. The zero Part is one whose requests carry no setting.
const (
	PartLoadBalancer Part = iota + 1
	PartListener
	PartPool
	PartMembers
	PartMonitor
	PartFloatingIP
	PartSecurityGroup
)

// Origin is a value that we send to the cloud, and where it came from.
type Origin struct {
	// Part is what the requests that carry the value are for.
	Part  Part
	Value string
	// Setting is what to change, such as "flavor-id under [LoadBalancer]".
	Setting string
	// IsDefault is set if nobody chose the value.
	IsDefault bool
	// Words are what the cloud calls the value in its messages, in lower case.
	Words []string
}

// NotSet is the Value of a setting that has none, and is still worth naming.
const NotSet = "not set"

// Origins are those of all the values of one Service.
type Origins []Origin

// minTellingLength is the length from which a value in a message is no coincidence.
const minTellingLength = 6

// Remedy says what to change after the cloud has refused a request for a part with a message,
// or is "" if the request carried no setting. It names the first of these groups that is not empty:
//
//  1. The settings whose value the message quotes.
//  2. Those that it mentions by one of their Words.
//  3. All that someone chose.
func (o Origins) Remedy(part Part, message string) string {
	sent := o.where(func(origin Origin) bool { return origin.Part == part && origin.Value != "" })
	quoted := sent.where(func(origin Origin) bool {
		return len(origin.Value) >= minTellingLength && strings.Contains(message, origin.Value)
	})
	if len(quoted) > 0 {
		return "Change " + quoted.join(" or ")
	}
	lowered := strings.ToLower(message)
	mentioned := sent.where(func(origin Origin) bool {
		return slices.ContainsFunc(origin.Words, func(word string) bool { return strings.Contains(lowered, word) })
	})
	if len(mentioned) > 0 {
		return "Change " + mentioned.join(" or ")
	}
	if chosen := sent.where(func(origin Origin) bool { return !origin.IsDefault }); len(chosen) > 0 {
		return "Check what the request was made from: " + chosen.join(", ")
	}
	return ""
}

func (o Origins) where(isWanted func(Origin) bool) Origins {
	return slices.DeleteFunc(slices.Clone(o), func(origin Origin) bool { return !isWanted(origin) })
}

func (o Origins) join(separator string) string {
	var texts []string
	for _, origin := range o {
		value := fmt.Sprintf("%.80q", origin.Value)
		if origin.Value == NotSet {
			value = NotSet
		}
		texts = append(texts, fmt.Sprintf("%s (now %s)", origin.Setting, value))
	}
	return strings.Join(texts, separator)
}
