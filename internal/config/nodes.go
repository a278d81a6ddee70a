package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// OwnLabelPrefix starts the keys of the labels that the controller defines.
const OwnLabelPrefix = "topology.openstack.org/"

// Labels is the [Labels] section.
type Labels struct {
	// HostIDKeys are further keys for the host ID.
	HostIDKeys []string
	Zone       ZonePolicy
	// BareMetalFlavors are names or IDs, for a cloud whose flavors do not show that they are Ironic's.
	BareMetalFlavors []string
}

// ZonePolicy says when a zone label that differs from Nova's is overwritten.
// Volumes can be pinned to the label, so a change is not always harmless.
type ZonePolicy string

// The zone policies.
const (
	// ZoneFollow overwrites it if it is the zone that was last seen in Nova.
	ZoneFollow ZonePolicy = "follow"
	ZoneAlways ZonePolicy = "always"
	// ZoneKeep never does, not even at initialization.
	ZoneKeep ZonePolicy = "keep"
)

func (p *ZonePolicy) set(s statement) error {
	policy := ZonePolicy(strings.ToLower(s.value))
	if !slices.Contains([]ZonePolicy{ZoneFollow, ZoneAlways, ZoneKeep}, policy) {
		return errors.New("must be follow, always or keep")
	}
	*p = policy
	return nil
}

// Nodes is the [Nodes] section.
type Nodes struct {
	// Unmanaged selects the Nodes to leave alone. It is nil for none.
	Unmanaged labels.Selector
	// OutOfService gives the taint of that name to a Node whose server is proven off.
	OutOfService bool
}

// droppedByFramework is the node controller's own test for an additional label.
var droppedByFramework = regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)

func labelKeys(dst *[]string) field {
	return fieldFunc(func(s statement) error {
		name, isOurs := strings.CutPrefix(s.value, OwnLabelPrefix)
		switch {
		case strings.TrimSpace(s.value) == "":
		case len(validation.IsQualifiedName(s.value)) > 0:
			return errors.New("must be one valid label key, such as topology.scs.community/host-id; repeat the line for more")
		case droppedByFramework.MatchString(s.value):
			return errors.New("cannot be under kubernetes.io or k8s.io: the node controller drops such labels")
		case isOurs && name != "host-id":
			return errors.New("cannot be under " + OwnLabelPrefix + ", which holds the controller's own labels")
		}
		return list(dst).set(s)
	})
}

func flavors(dst *[]string) field {
	return fieldFunc(func(s statement) error {
		if strings.Contains(s.value, ",") {
			return errors.New("must be one flavor; repeat the line for more, and give the ID of one whose name has a comma")
		}
		return list(dst).set(s)
	})
}

func selector(dst *labels.Selector) field {
	return fieldFunc(func(s statement) error {
		parsed, err := labels.Parse(s.value)
		if err != nil || s.isBare {
			return errors.New(`must be a label selector, such as "node.example.com/bare-metal" or "pool in (edge, gpu)"`)
		}
		// An empty value must select no Node, but to Kubernetes an empty selector means all.
		if parsed.Empty() {
			parsed = nil
		}
		*dst = parsed
		return nil
	})
}
