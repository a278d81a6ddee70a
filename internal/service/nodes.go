package service

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// toBeDeletedTaint is put by the cluster autoscaler on a Node that it is about to remove.
const toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"

// isEligible reports whether a Node may get traffic. As in the framework, readiness does not count.
func isEligible(node *v1.Node) bool {
	if value, isSet := node.Labels[v1.LabelNodeExcludeBalancers]; isSet {
		isExcluded, err := strconv.ParseBool(value)
		if isExcluded || err != nil {
			return false
		}
	}
	return node.DeletionTimestamp == nil && !nodeinfo.HasTaint(node, toBeDeletedTaint)
}

// isDraining reports whether a Node has stopped being eligible on its way out, or for repairs.
func isDraining(node *v1.Node) bool {
	return !isEligible(node) && (node.Spec.Unschedulable || node.DeletionTimestamp != nil || nodeinfo.HasTaint(node, toBeDeletedTaint))
}

func nodeOf(node *v1.Node) model.Node {
	result := model.Node{Name: node.Name, ServerID: nodeinfo.ServerID(node)}
	if !nodeinfo.IsUninitialized(node) {
		result.Addresses = slices.Concat(nodeinfo.IPs(node, v1.NodeInternalIP), nodeinfo.IPs(node, v1.NodeExternalIP))
	}
	return result
}

// canChangeMembers reports whether an update of a Node could change the members of any Service.
func canChangeMembers(before, after *v1.Node) bool {
	if isEligible(before) != isEligible(after) || isDraining(before) != isDraining(after) {
		return true
	}
	return !maps.Equal(before.Labels, after.Labels) || !reflect.DeepEqual(nodeOf(before), nodeOf(after))
}

// eligibleNodes is the one list of eligible Nodes, which all Services choose their members from.
type eligibleNodes struct {
	lister corelisters.NodeLister

	mu      sync.Mutex
	isValid bool
	lists   nodeLists
}

// nodeLists are sorted by name.
type nodeLists struct {
	eligible, draining []labelledNode
}

type labelledNode struct {
	node   model.Node
	labels labels.Set
}

// matching returns those that a selector matches, by name.
func (e *eligibleNodes) matching(selector labels.Selector) []model.Node {
	return selectNodes(e.current().eligible, selector)
}

// draining is matching for the Nodes that are being drained.
func (e *eligibleNodes) draining(selector labels.Selector) []model.Node {
	return selectNodes(e.current().draining, selector)
}

func selectNodes(candidates []labelledNode, selector labels.Selector) []model.Node {
	var nodes []model.Node
	for _, candidate := range candidates {
		if selector.Matches(candidate.labels) {
			nodes = append(nodes, candidate.node)
		}
	}
	return nodes
}

func (e *eligibleNodes) current() nodeLists {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isValid {
		return e.lists
	}
	all := reconcile.AllNodes(e.lister)
	slices.SortFunc(all, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	e.lists = nodeLists{}
	for _, node := range all {
		switch {
		case isEligible(node):
			e.lists.eligible = append(e.lists.eligible, labelledNode{nodeOf(node), node.Labels})
		case isDraining(node):
			e.lists.draining = append(e.lists.draining, labelledNode{nodeOf(node), node.Labels})
		}
	}
	e.isValid = true
	return e.lists
}

// invalidate has the next call read the cache again.
func (e *eligibleNodes) invalidate() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isValid = false
}
