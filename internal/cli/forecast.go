package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/nodelabels"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/proof"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// nodeForecast is what the controller would make of a Node.
type nodeForecast struct {
	before, after *v1.Node
	// err is why it cannot be initialized, or kept true.
	err   error
	fate  proof.Fate
	doubt *proof.Doubt
}

// forEach works on all the items at once, so that their reads are shared.
func forEach[T, R any](s *session, what string, items []T, work func(T) R) []R {
	var (
		results = make([]R, len(items))
		group   sync.WaitGroup
		done    atomic.Int64
	)
	s.progress.set("Checking %s", what)
	for i, item := range items {
		group.Go(func() {
			results[i] = work(item)
			s.progress.set("Checking %s: %d of %d", what, done.Add(1), len(items))
		})
	}
	group.Wait()
	return results
}

func (s *session) forecastNodes(ctx context.Context, snap *snapshot) []*nodeForecast {
	r := snap.resolver
	forecasts := forEach(s, "Nodes", snap.nodes, func(node *v1.Node) *nodeForecast {
		f := &nodeForecast{before: node, after: node.DeepCopy()}
		// The controller gives up on a slow cloud and asks again. A few tries do the same.
		for range 6 {
			if f.err = f.resolve(ctx, r, inventory.Freshness{Since: snap.takenAt}); !errors.Is(f.err, context.DeadlineExceeded) {
				break
			}
		}
		return f
	})

	// Only now does the census know which servers are there.
	census := &proof.Census{Resolver: r, Nodes: snap.nodes}
	return forEach(s, "Nodes that are not ready", forecasts, func(f *nodeForecast) *nodeForecast {
		if proof.NeedsExamining(r, f.after) {
			inquiry := proof.Inquiry{Resolver: r, OpenedAt: snap.takenAt.Add(-time.Minute)}
			f.fate, f.doubt = inquiry.Decide(ctx, f.after, census)
		}
		return f
	})
}

func (f *nodeForecast) resolve(ctx context.Context, r *resolve.Resolver, freshness inventory.Freshness) (err error) {
	node := f.after
	if nodeinfo.IsUninitialized(node) {
		d, err := r.Describe(ctx, node, freshness)
		if err != nil {
			return err
		}
		nodelabels.PreviewInitialization(r, node, d.Topology)
		node.Spec.ProviderID = d.ProviderID
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
		if node.Status.Addresses, err = resolve.Published(node, d.Addresses); err != nil {
			return err
		}
	}
	labelErr := nodelabels.Preview(ctx, r, node)
	if resolve.IsForeign(labelErr) {
		return nil
	}
	if node.Spec.ProviderID == "" || report.IsTransient(labelErr) || openstack.Is(labelErr, openstack.NotFound) {
		return labelErr
	}
	addresses, err := r.CurrentAddresses(ctx, node, freshness)
	if err == nil && len(addresses) > 0 {
		if addresses, err = resolve.Published(node, addresses); err == nil {
			node.Status.Addresses = addresses
		}
	}
	if labelErr != nil {
		return labelErr
	}
	return err
}

// labelChanges returns the labels that would be added, and those that would change.
func (f *nodeForecast) labelChanges() (added, changed []string) {
	for _, key := range slices.Sorted(maps.Keys(f.after.Labels)) {
		if from, to := f.before.Labels[key], f.after.Labels[key]; from == "" && to != "" {
			added = append(added, key+"="+to)
		} else if from != to {
			changed = append(changed, fmt.Sprintf("%s from %s to %s", key, from, to))
		}
	}
	return added, changed
}

// report adds why a Node is stuck or is spared, if it is.
func (f *nodeForecast) report(c *checks) {
	name := f.before.Name
	if f.doubt != nil {
		c.report(warning, "node", name, &report.Problem{Reason: proof.ReasonWithheld, Cause: "it is not ready, and is kept: " + strings.TrimSuffix(f.doubt.Message, ".")})
	}
	if f.err == nil || f.fate == proof.Gone || f.doubt != nil && openstack.Is(f.err, openstack.NotFound) {
		return
	}
	// A Node with neither the taint nor a provider ID may be anyone's, and a zone may have been chosen.
	p, s := resolve.Explain(f.err), failed
	if p.Reason == resolve.ReasonZoneMismatch || f.after.Spec.ProviderID == "" && !nodeinfo.IsUninitialized(f.before) && !report.IsTransient(f.err) {
		s = warning
	}
	c.report(s, "node", name, p)
}

// nodesAfter is the cluster that load balancers and routes would come to follow.
func nodesAfter(forecasts []*nodeForecast) corelisters.NodeLister {
	var nodes []*v1.Node
	for _, f := range forecasts {
		if f.fate != proof.Gone {
			nodes = append(nodes, f.after)
		}
	}
	return corelisters.NewNodeLister(indexerOf(nodes))
}
