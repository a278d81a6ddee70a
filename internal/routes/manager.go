// Package routes gives each Node's pod CIDRs a route on a Neutron router and an
// allowed address pair on the Node's port. The two are one unit.
//
// The framework asks for one route at a time. Whatever it asks for joins a
// round, which observes, plans and applies for the whole router.
package routes

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// repairPeriod is the longest between looks, however seldom the framework lists.
const repairPeriod = 20 * time.Second

// Cluster is what a Manager knows of the cluster.
type Cluster struct {
	RouterID string
	CIDRs    []netip.Prefix
	Nodes    corelisters.NodeLister
	Services corelisters.ServiceLister
}

// ParseCIDRs reads --cluster-cidr.
func ParseCIDRs(list string) (cidrs []netip.Prefix, _ error) {
	for text := range strings.SplitSeq(list, ",") {
		cidr := prefixOf(strings.TrimSpace(text))
		if !cidr.IsValid() {
			return nil, fmt.Errorf("--cluster-cidr must be CIDRs such as 10.244.0.0/16, and has %q", text)
		}
		cidrs = append(cidrs, cidr)
	}
	return cidrs, nil
}

// Manager is the framework's Routes.
type Manager struct {
	ctx     context.Context //nolint:containedctx // The lifetime of rounds, which serve many callers.
	clouds  *cloud.Set
	cluster Cluster

	// Start sets these.
	warnings *report.Reporter
	synced   []cache.InformerSynced

	rounds   *coalesce.Batcher[struct{}, *plan]
	refusals sync.Map
	lookedAt atomic.Pointer[time.Time]

	// lock makes one writer, and guards the rest.
	lock         coalesce.Locks
	cloud        *reader
	made         map[route]bool
	warned       map[types.UID]bool
	foreign      []routers.Route
	groups       []groups.SecGroup
	groupsReadAt time.Time
}

var _ cloudprovider.Routes = (*Manager)(nil)

// New returns a Manager that works until ctx ends.
func New(ctx context.Context, clouds *cloud.Set, cluster Cluster) *Manager {
	m := &Manager{ctx: ctx, clouds: clouds, cluster: cluster, made: map[route]bool{}, warned: map[types.UID]bool{}}
	m.rounds = &coalesce.Batcher[struct{}, *plan]{Serve: m.serve, MaxGap: time.Second}
	m.lookedAt.Store(new(time.Now()))
	return m
}

// Start begins repairing. Call it before the framework's route controller starts.
func (m *Manager) Start(client kubernetes.Interface, synced ...cache.InformerSynced) {
	registerMetrics()
	m.warnings, m.synced = report.NewReporter(client, report.NewRecorder(m.ctx, client, report.Component), failingNodes), synced
	go func() {
		for coalesce.Sleep(m.ctx, repairPeriod/4) == nil {
			if time.Since(*m.lookedAt.Load()) >= repairPeriod {
				m.repair()
			}
		}
	}()
}

func (m *Manager) repair() {
	if _, err := m.rounds.Ask(m.ctx, struct{}{}); err != nil && m.ctx.Err() == nil {
		klog.ErrorS(err, "Cannot repair routes")
	}
}

// look takes the lock and plans. Unless it fails, the caller must unlock.
func (m *Manager) look(ctx context.Context) (_ *observed, _ *plan, unlock func(), err error) {
	// With half a cache of Nodes, the other half's routes would look stale.
	if slices.ContainsFunc(m.synced, func(hasSynced cache.InformerSynced) bool { return !hasSynced() }) && !cache.WaitForCacheSync(ctx.Done(), m.synced...) {
		return nil, nil, nil, ctx.Err()
	}
	if unlock, err = m.lock.Lock(ctx, ""); err != nil {
		return nil, nil, nil, err
	}
	m.lookedAt.Store(new(time.Now()))
	o, err := m.observe(ctx)
	if err != nil {
		m.reportOutage(err)
		unlock()
		return nil, nil, nil, Explain(err)
	}
	p := makePlan(o, m.made)
	for _, e := range p.edits {
		if m.recentRefusal("tags "+e.port.ID) != nil {
			e.addTags, e.removeTags = nil, nil
		}
	}
	isThere := map[route]bool{}
	for _, spelt := range o.routes {
		isThere[routeOf(spelt)] = true
	}
	maps.DeleteFunc(m.made, func(r route, _ bool) bool { return !isThere[r] })
	m.remember(p)
	return o, p, unlock, nil
}

func (m *Manager) remember(p *plan) {
	for _, c := range p.claims {
		if c.isPresent && c.hop.IsValid() {
			m.made[c.route] = true
		}
	}
}

func (m *Manager) serve(calls []*coalesce.Call[struct{}, *plan]) {
	o, p, unlock, err := m.look(m.ctx)
	if err == nil {
		p.cleanupErr = m.apply(m.ctx, o, p)
		m.remember(p)
		m.report(m.ctx, p)
		unlock()
	}
	for _, c := range calls {
		c.Finish(p, err)
	}
}

// ListRoutes leaves out the routes of others, which the framework would delete.
// It never hides one of ours for want of its pair, which is repaired on the side.
func (m *Manager) ListRoutes(ctx context.Context, _ string) (routes []*cloudprovider.Route, _ error) {
	_, p, unlock, err := m.look(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	isFrameworksTurn := false
	for _, c := range p.claims {
		if c.isPresent {
			routes = append(routes, &cloudprovider.Route{Name: c.cidr, DestinationCIDR: c.cidr, TargetNode: types.NodeName(c.node.Name)})
		}
		isFrameworksTurn = isFrameworksTurn || !c.isPresent
	}
	for _, spelt := range p.stale {
		r := routeOf(spelt)
		routes = append(routes, &cloudprovider.Route{Name: r.String(), DestinationCIDR: r.destination.String(), Blackhole: true})
	}
	switch {
	case isFrameworksTurn:
	case len(p.changes()) > 0:
		go m.repair()
	default:
		m.report(ctx, p)
	}
	return routes, nil
}

// CreateRoute succeeds once the route and its pair are there.
func (m *Manager) CreateRoute(ctx context.Context, _, _ string, r *cloudprovider.Route) error {
	p, err := m.rounds.Ask(ctx, struct{}{})
	if err != nil {
		return err
	}
	for _, c := range p.claims {
		if c.node.Name == string(r.TargetNode) && c.cidr == r.DestinationCIDR && c.err != nil {
			return Explain(c.err)
		}
	}
	return nil
}

// DeleteRoute removes whatever is still stale, by destination and next hop.
func (m *Manager) DeleteRoute(ctx context.Context, _ string, _ *cloudprovider.Route) error {
	p, err := m.rounds.Ask(ctx, struct{}{})
	if err != nil {
		return err
	}
	return p.cleanupErr
}

// Preview is what a round would do.
type Preview struct {
	Changes []Change
	// Foreign are the routes in the cluster's range that would be left alone.
	Foreign []string
	// Failures are by the name of the Node.
	Failures map[string]*report.Problem
}

// Preview plans a round, and writes nothing. The leaving Nodes are gone by
// then, and the controller would have seen them with their routes.
func (m *Manager) Preview(ctx context.Context, leaving ...*v1.Node) (Preview, error) {
	o, err := m.observe(ctx)
	if err != nil {
		return Preview{}, Explain(err)
	}
	made := map[route]bool{}
	for _, node := range leaving {
		for _, cidr := range node.Spec.PodCIDRs {
			for _, hop := range addressesOf(node) {
				made[route{destination: prefixOf(cidr), hop: hop}] = true
			}
		}
	}
	p := makePlan(o, made)
	preview := Preview{Changes: p.changes(), Failures: map[string]*report.Problem{}}
	for _, r := range p.foreign {
		preview.Foreign = append(preview.Foreign, routeOf(r).String())
	}
	for _, c := range p.claims {
		if c.err != nil && !nodeinfo.IsUninitialized(c.node) {
			preview.Failures[c.node.Name] = Explain(c.err)
		}
	}
	return preview, nil
}
