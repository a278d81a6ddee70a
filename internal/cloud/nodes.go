package cloud

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// ForNode returns the clouds to ask about a Node. That is its own once that is known,
// and none if that has been removed from the configuration. It calls nothing.
func (s *Set) ForNode(node *v1.Node) []*Scope {
	own, candidates := s.place(node)
	if own != nil {
		return []*Scope{own}
	}
	return candidates
}

// OfNode returns a Node's own cloud, or nil if that is not known yet or has been removed.
// A Node that may be in none of them, such as an unmanaged one, counts as the default cloud's.
func (s *Set) OfNode(node *v1.Node) *Scope {
	if node.Spec.ProviderID == "" && !nodeinfo.IsUninitialized(node) {
		return s.Default() // It can be anyone's machine, so no search may ever place it.
	}
	own, _ := s.place(node)
	return own
}

// NodesOf returns those of some Nodes that are known to be a cloud's.
func (s *Set) NodesOf(scope *Scope, nodes []*v1.Node) []*v1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *v1.Node) bool { return !scope.IsSameCloud(s.OfNode(node)) })
}

// place returns a Node's own cloud, or else those that it may be in. It goes by the first of these that applies:
//
//  1. The default cloud, if that is the only one, or the provider ID is not OpenStack's.
//  2. The cloud that has shown its server. Labels can have come from the kubelet, and are corrected from this.
//  3. The cloud with the project and the region in its labels, which outlast a change of the cloud's name.
//  4. The cloud that its label names, unless that name has passed to another. This one needs no login.
//  5. None, if its label names a cloud that has been removed.
//  6. The only cloud in the region that its provider ID names.
//  7. The default cloud, if that region is not served or the Node is unmanaged. It is left alone there.
//  8. Not known yet. It may be in any cloud that its labels and its provider ID do not rule out.
func (s *Set) place(node *v1.Node) (own *Scope, candidates []*Scope) {
	all := s.All()
	// Until then, no label is one that we have written.
	hasOurLabels := node.Spec.ProviderID != "" && !nodeinfo.IsUninitialized(node)
	hasCloudLabel := hasOurLabels && node.Labels[nodeinfo.CloudLabel] != ""
	if len(all) == 1 && !hasCloudLabel {
		return all[0], nil
	}
	id, isValid := nodeinfo.ParseProviderID(node.Spec.ProviderID)
	if node.Spec.ProviderID != "" && !isValid {
		return all[0], nil
	}
	candidates = where(withoutRepeats(all), func(scope *Scope) bool { return id.Region == "" || scope.region() == "" || scope.region() == id.Region })
	isNamed := func(scope *Scope) bool {
		return hasCloudLabel && nodeinfo.LabelValue(scope.Name) == node.Labels[nodeinfo.CloudLabel]
	}
	named := s.StillNamed(first(candidates, isNamed), node.Labels[nodeinfo.ProjectLabel], node.Labels[nodeinfo.RegionLabel])

	if own := prefer(named, candidates, func(scope *Scope) bool { return scope.Inventory.HasShown(id.ServerID) }); own != nil {
		return own, nil
	}
	if own := prefer(named, candidates, func(scope *Scope) bool { return hasOurLabels && scope.matchesLabelsOf(node) }); own != nil {
		return own, nil
	}
	if named != nil {
		return named, nil
	}
	notLoggedIn := where(candidates, func(scope *Scope) bool { return hasOurLabels && scope.mayBeIn(node.Labels[nodeinfo.RegionLabel]) })
	switch {
	case hasCloudLabel:
		return nil, notLoggedIn // Its cloud has been removed, unless one of these turns out to be that under another name.
	case len(candidates) == 1:
		return candidates[0], nil
	case len(candidates) == 0, all[0].IsUnmanaged(node):
		return all[0], nil
	case len(notLoggedIn) > 0:
		return nil, notLoggedIn
	}
	return nil, candidates
}

// prefer returns the favourite, which may be nil, if that is wanted, and otherwise the first Scope that is.
func prefer(favourite *Scope, scopes []*Scope, isWanted func(*Scope) bool) *Scope {
	if favourite != nil && isWanted(favourite) {
		return favourite
	}
	return first(scopes, isWanted)
}

// matchesLabelsOf reports whether a Node's labels name this cloud's project and region.
func (s *Scope) matchesLabelsOf(node *v1.Node) bool {
	location, isKnown := s.Client.KnownLocation()
	return isKnown && nodeinfo.WasSeenIn(node, location.ProjectID, location.Region)
}

// mayBeIn reports whether the first login could yet show that this cloud is a project in a region, which is given as a label value.
func (s *Scope) mayBeIn(region string) bool {
	return region != "" && !s.Client.HasLoggedIn() && (s.region() == "" || nodeinfo.LabelValue(s.region()) == region)
}

// withoutRepeats leaves out the second name of one cloud, so that all its Nodes have the settings of the first.
func withoutRepeats(scopes []*Scope) (distinct []*Scope) {
	for _, scope := range scopes {
		if !slices.ContainsFunc(distinct, scope.IsSameCloud) {
			distinct = append(distinct, scope)
		}
	}
	return distinct
}
