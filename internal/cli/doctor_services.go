package cli

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/service"
	"github.com/openstack-ccm/openstack-ccm/internal/servicepath"
)

// examiner examines Services of one snapshot. It is safe for concurrent use.
type examiner struct {
	previewer *service.Previewer
	nodes     servicepath.NodesByAddress
	// slices are by the namespace/name of their Service. The map is nil if they may not be listed.
	slices map[string][]*discoveryv1.EndpointSlice
}

// examination is what doctor makes of one Service.
type examination struct {
	path *servicepath.Hop
	// changes are what the controller would do to it now.
	changes []report.Change
	checks  checks
}

// readSlices keeps those of some Services. It looks in one namespace, or with "" in all.
func (e *examiner) readSlices(ctx context.Context, s *session, snap *snapshot, namespace string, of []*v1.Service) error {
	if len(of) == 0 {
		return nil
	}
	e.slices = map[string][]*discoveryv1.EndpointSlice{}
	for _, one := range of {
		e.slices[nameOfService(one)] = nil
	}
	err := listEach(ctx, s, "EndpointSlices", snap.client.DiscoveryV1().EndpointSlices(namespace).List, func(slice *discoveryv1.EndpointSlice) {
		name := slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
		if others, isWanted := e.slices[name]; isWanted {
			e.slices[name] = append(others, slice)
		}
	})
	if apierrors.IsForbidden(err) {
		e.slices = nil
		return nil
	}
	return err
}

func newExaminer(ctx context.Context, snap *snapshot, clusterName string, remaining corelisters.NodeLister) *examiner {
	return &examiner{
		previewer: service.NewPreviewer(ctx, snap.clouds, clusterName, snap.withNodes(remaining)),
		nodes:     servicepath.IndexNodes(snap.nodes),
	}
}

func hasAddress(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

// examine is for a Service that the controller serves.
func (e *examiner) examine(ctx context.Context, one *v1.Service) examination {
	name := nameOfService(one)
	var x examination
	// One Problem can be found on the path, by the planner, and as the pass's error.
	add := func(s status, problem *report.Problem) {
		isSaid := problem == nil || slices.ContainsFunc(x.checks, func(c check) bool {
			return c.Message == problem.Cause || c.Reason != "" && c.Reason == problem.Reason && c.Status == failed
		})
		if !isSaid {
			x.checks.report(s, "service", name, problem)
		}
	}

	result, err := e.previewer.Inspect(ctx, one)
	x.changes = result.Changes
	x.path = servicepath.Trace(one, result, servicepath.Cluster{Nodes: e.nodes, Slices: e.slices[name], AreSlicesHidden: e.slices == nil})
	held := e.previewer.Hold(one)
	if broken := x.path.FirstBroken(); broken != nil && hasAddress(one) {
		add(failed, broken.Problem)
	}
	if err != nil {
		add(failed, loadbalancer.Explain(err))
	}
	add(warning, held)
	if !hasAddress(one) {
		if err == nil && held == nil {
			add(warning, stillWaiting(result.Changes))
		}
		return x
	}

	add(warning, e.previewer.CloudProblem(one))
	add(warning, model.Find(result.Notices, func(p *report.Problem) bool { return p.Reason == model.ReasonPending }))
	for _, problem := range service.Degradations(result) {
		add(warning, problem)
	}
	if x.checks.hasFailed() {
		return x
	}
	if faulty := x.path.FirstProblem(); faulty != nil {
		add(warning, faulty.Problem)
	}
	add(warning, drift(result.Changes))
	return x
}

func stillWaiting(changes []report.Change) *report.Problem {
	next := "wait for Octavia, and publish its address"
	if len(changes) > 0 {
		next = changes[0].What
	}
	return &report.Problem{Cause: "it has no address yet, and the next step is to " + next, Remedy: "If that lasts, its Events say what the cloud answers: kubectl describe service"}
}

// drift returns nil if there are no changes.
func drift(changes []report.Change) *report.Problem {
	if len(changes) == 0 {
		return nil
	}
	var steps []string
	for _, c := range changes {
		steps = append(steps, c.What)
	}
	return &report.Problem{
		Cause:  "the cloud differs from what the Service asks for, and the controller would " + report.JoinAtMost(steps, 3),
		Remedy: "A running controller does so within 5 minutes, unless the Service is paused. doctor service has the old and the new values",
	}
}

func (d *doctor) checkServices(ctx context.Context, snap *snapshot, remaining corelisters.NodeLister) error {
	e := newExaminer(ctx, snap, d.clusterName, remaining)
	served := slices.DeleteFunc(slices.Clone(snap.services), func(s *v1.Service) bool { return !e.previewer.Serves(s) })
	published := slices.DeleteFunc(slices.Clone(served), func(s *v1.Service) bool { return !hasAddress(s) })
	if !snap.config.HasLoadBalancers() {
		d.checks.add(skipped, "service", "", "load balancers are off in the cloud config; Services of that type with no address: %d", len(served)-len(published))
		return nil
	}
	for _, one := range snap.services {
		if held := e.previewer.Hold(one); held != nil && !e.previewer.Serves(one) {
			d.checks.report(warning, "service", nameOfService(one), held)
		}
	}
	if err := e.readSlices(ctx, d.session, snap, "", published); err != nil {
		return err
	}
	if e.slices == nil && len(published) > 0 {
		d.checks.add(skipped, "endpoints", "", "you may not list EndpointSlices, so a Service without ready pods is not noticed")
	}

	inOrder := 0
	for _, found := range forEach(d.session, "Services", served, func(one *v1.Service) checks { return e.examine(ctx, one).checks }) {
		d.checks = append(d.checks, found...)
		if len(found) == 0 {
			inOrder++
		}
	}
	d.checks.pass("service", "%d of %s of type LoadBalancer published, and %d in order", len(published), count(len(served), "Service"), inOrder)
	return nil
}
