// Package cloud holds the clouds that the controller serves, each with its configuration,
// OpenStack client and inventory, and replaces those when the configuration is reloaded.
package cloud

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Scope is one cloud, which is one project in one region, under one configuration. It never
// changes: a reload makes a new one, so that nothing learnt in one project is taken for a
// fact about another. Hold on to a Scope for one piece of work.
type Scope struct {
	Name string
	// Generation starts at 1. No two Scopes of a Set have the same, and a later one has a higher.
	Generation int64
	Config     *config.Config
	Client     *openstack.Client
	Inventory  *inventory.Inventory
}

// IsUnmanaged reports whether the configuration says to leave a Node alone.
func (s *Scope) IsUnmanaged(node *v1.Node) bool {
	selector := s.Config.Nodes.Unmanaged
	return selector != nil && selector.Matches(labels.Set(node.Labels))
}

// IsSameCloud reports whether another Scope, which may be nil, is of this cloud. Two names
// can lead to one, as when a file for the Cinder CSI driver repeats [Global] under a name.
func (s *Scope) IsSameCloud(other *Scope) bool {
	if other == nil {
		return false
	}
	if s.Name == other.Name {
		return true
	}
	location, isKnown := s.Client.KnownLocation()
	otherLocation, _ := other.Client.KnownLocation()
	return isKnown && location == otherLocation && s.Config.Cloud.AuthURL == other.Config.Cloud.AuthURL
}

// region is empty if none is configured, until the catalog has been read.
func (s *Scope) region() string {
	if location, isKnown := s.Client.KnownLocation(); isKnown {
		return location.Region
	}
	return s.Config.Cloud.Region
}
