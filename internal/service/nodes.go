package service

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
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
	result := model.Node{Name: node.Name, ServerID: nodeinfo.ServerID(node), HostID: node.Labels[nodeinfo.HostIDLabel]}
	if zone := node.Labels[v1.LabelTopologyZone]; zone != "" {
		result.Zone = node.Labels[v1.LabelTopologyRegion] + "/" + zone
	}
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
	clouds *cloud.Set

	mu      sync.Mutex
	isValid bool
	lists   nodeLists
	// expiresAt is set while a Node's cloud is not known, since nothing announces that it has become so.
	expiresAt time.Time
}

// nodeLists are sorted by name.
type nodeLists struct {
	eligible, draining []labelledNode
}

type labelledNode struct {
	node   model.Node
	labels labels.Set
	// cloud is nil if it is not known, or has been removed.
	cloud *cloud.Scope
}

// nodeChoice says which Nodes are a Service's members.
type nodeChoice struct {
	selector labels.Selector
	// own is the load balancer's cloud, and further are those in member-clouds.
	own             *cloud.Scope
	further         []*cloud.Scope
	takesEveryCloud bool
}

// matching returns those that are chosen, by name.
func (e *eligibleNodes) matching(choice nodeChoice) []model.Node {
	return choice.among(e.current().eligible)
}

// draining is matching for the Nodes that are being drained.
func (e *eligibleNodes) draining(choice nodeChoice) []model.Node {
	return choice.among(e.current().draining)
}

// among puts the Nodes of the load balancer's own cloud first. Those of another can have the same addresses, and the first keeps one.
func (c nodeChoice) among(candidates []labelledNode) []model.Node {
	var own, others []model.Node
	for _, candidate := range candidates {
		switch {
		case !c.selector.Matches(candidate.labels):
		case c.own.IsSameCloud(candidate.cloud):
			own = append(own, candidate.node)
		case c.takesEveryCloud, slices.ContainsFunc(c.further, func(scope *cloud.Scope) bool { return scope.IsSameCloud(candidate.cloud) }):
			others = append(others, candidate.node)
		case candidate.cloud == nil:
			// With no addresses it does not become a member, and it stays if it is one.
			others = append(others, model.Node{Name: candidate.node.Name, ServerID: candidate.node.ServerID})
		}
	}
	return append(own, others...)
}

func (e *eligibleNodes) current() nodeLists {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isValid && (e.expiresAt.IsZero() || time.Now().Before(e.expiresAt)) {
		return e.lists
	}
	all := reconcile.AllNodes(e.lister)
	slices.SortFunc(all, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	e.lists = nodeLists{}
	e.expiresAt = time.Time{}
	for _, node := range all {
		labelled := labelledNode{node: nodeOf(node), labels: node.Labels, cloud: e.clouds.OfNode(node)}
		if labelled.cloud == nil {
			e.expiresAt = time.Now().Add(time.Second)
		}
		switch {
		case isEligible(node):
			e.lists.eligible = append(e.lists.eligible, labelled)
		case isDraining(node):
			e.lists.draining = append(e.lists.draining, labelled)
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
