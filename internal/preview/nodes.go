package preview

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/addresses"
	"github.com/openstack-ccm/openstack-ccm/internal/node/initialize"
	"github.com/openstack-ccm/openstack-ccm/internal/node/labels"
	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/node/outofservice"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	// maxTries is how often a Node is looked up in a slow cloud. The controllers try for ever.
	maxTries = 6
	// assumedNotReadyFor takes a Node past the wait that the lifecycle controller starts with.
	assumedNotReadyFor = time.Minute
)

// Node is what the controllers would make of a Node.
type Node struct {
	Before, After *v1.Node

	planner nodePlanner
	// err is why the Node cannot be initialized, or be kept true.
	err error
	// These are the problems that stop nothing, or nil.
	duplicates, noInternalIP *report.Problem
	decision                 lifecycle.Decision
	outOfService             outofservice.Decision
}

// Controllers says which of those that write to Nodes are to run.
type Controllers struct {
	// Node initializes Nodes and refreshes their addresses.
	Node, Labels, Lifecycle bool
}

// AllControllers is what runs by default.
var AllControllers = Controllers{Node: true, Labels: true, Lifecycle: true}

// Nodes previews all the Nodes of a cluster, which were listed at a time. The client is for
// listing the pods and attachments of those that have the out-of-service taint.
func Nodes(ctx context.Context, clouds *cloud.Set, client kubernetes.Interface, nodes []*v1.Node, listedAt time.Time, runs Controllers, progress Progress) ([]*Node, error) {
	indexer := IndexerOf(nodes)
	matcher, err := match.NewMatcher(indexer)
	if err != nil {
		return nil, err
	}
	planner := nodePlanner{clouds: clouds, matcher: matcher, runs: runs, freshness: inventory.Freshness{Since: listedAt}}
	previews := ForEach(progress, "Nodes", nodes, func(node *v1.Node) *Node { return planner.preview(ctx, node) })
	if !runs.Lifecycle {
		return previews, nil
	}

	// The breakers count servers, so they can be asked only once all have been looked up.
	breakers := lifecycle.NewBreakers(clouds, nodes)
	decider := outofservice.NewDecider(clouds, corelisters.NewNodeLister(indexer), client)
	return ForEach(progress, "Nodes that are not ready", previews, func(n *Node) *Node {
		if scopes := lifecycle.CloudsToAsk(clouds, n.After); len(scopes) > 0 {
			n.decision = lifecycle.NewInquiry(scopes, listedAt.Add(-assumedNotReadyFor)).Decide(ctx, n.After, breakers)
		}
		if scope := outofservice.CloudFor(clouds, n.After); scope != nil && !n.isDeleted() {
			n.outOfService = decider.Decide(ctx, scope, n.After, outofservice.HistoryOf(n.After))
		}
		return n
	}), nil
}

// Remaining returns the Nodes that load balancers and routes would come to follow.
func Remaining(previews []*Node) corelisters.NodeLister {
	var nodes []*v1.Node
	for _, n := range previews {
		if !n.isDeleted() {
			nodes = append(nodes, n.After)
		}
	}
	return corelisters.NewNodeLister(IndexerOf(nodes))
}

// Listed is Remaining, with those that would be deleted too.
func Listed(previews []*Node) corelisters.NodeLister {
	var nodes []*v1.Node
	for _, n := range previews {
		nodes = append(nodes, n.After)
	}
	return corelisters.NewNodeLister(IndexerOf(nodes))
}

// Deleted returns the Nodes that would be deleted.
func Deleted(previews []*Node) (nodes []*v1.Node) {
	for _, n := range previews {
		if n.isDeleted() {
			nodes = append(nodes, n.Before)
		}
	}
	return nodes
}

func (n *Node) isDeleted() bool { return n.decision.Action == lifecycle.Delete }

func (n *Node) losesItsTaint() bool {
	return nodeinfo.IsUninitialized(n.Before) && !nodeinfo.IsUninitialized(n.After)
}

// nodePlanner applies the plans of the Node controllers to Nodes in memory.
type nodePlanner struct {
	clouds    *cloud.Set
	matcher   *match.Matcher
	runs      Controllers
	freshness inventory.Freshness
}

func (p nodePlanner) preview(ctx context.Context, node *v1.Node) *Node {
	n := &Node{Before: node, After: node.DeepCopy(), planner: p}
	for range maxTries {
		n.err = p.applyAll(ctx, n)
		if !errors.Is(n.err, context.DeadlineExceeded) {
			break
		}
	}
	if !nodeinfo.IsUninitialized(n.After) {
		n.duplicates = p.matcher.Holders.Duplicates(p.clouds.Default(), n.After)
	}
	return n
}

// applyAll goes through the controllers in the order in which they get to a Node.
func (p nodePlanner) applyAll(ctx context.Context, n *Node) error {
	node := n.After
	if nodeinfo.IsUninitialized(node) {
		if !p.runs.Node {
			return nil
		}
		if err := p.applyInitialization(ctx, node); err != nil {
			return err
		}
	}

	labelErr := p.applyLabels(ctx, node)
	if match.IsForeign(labelErr) || p.clouds.Default().IsUnmanaged(node) {
		return nil
	}
	hasNoServer := node.Spec.ProviderID == "" || openstack.Is(labelErr, openstack.NotFound)
	if hasNoServer || report.IsTransient(labelErr) {
		return labelErr
	}

	addressErr := p.applyAddresses(ctx, n)
	// A Node that cannot have its --node-ip is worse off than one with a doubtful label.
	if _, isProblem := errors.AsType[*report.Problem](addressErr); isProblem || labelErr == nil {
		return addressErr
	}
	return labelErr
}

func (p nodePlanner) applyInitialization(ctx context.Context, node *v1.Node) error {
	description, err := p.matcher.Describe(ctx, p.clouds.ForNode(node), node, p.freshness)
	if err != nil {
		return err
	}
	return initialize.Apply(node, initialize.Metadata(node, description, p.clouds.Default().Config.Labels))
}

func (p nodePlanner) applyLabels(ctx context.Context, node *v1.Node) error {
	if !p.runs.Labels {
		return nil
	}
	plan, err := labels.NewPlan(ctx, p.clouds, p.matcher, node)
	if err != nil {
		return err
	}
	plan.Apply(node)
	return plan.Unresolved
}

func (p nodePlanner) applyAddresses(ctx context.Context, n *Node) error {
	if !p.runs.Node {
		return nil
	}
	plan, err := addresses.NewPlan(ctx, p.clouds.ForNode(n.After), p.matcher, n.After, p.freshness)
	if plan.Wanted != nil {
		n.After.Status.Addresses = plan.Wanted
	}
	n.noInternalIP = plan.NoInternalIP
	return err
}
