package cli

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/service"
)

type servicePreview struct {
	name     string
	changes  []report.Change
	warnings []*report.Problem
	err      error
}

func (s *session) previewServices(ctx context.Context, previewer *service.Previewer, services []*v1.Service) []servicePreview {
	return forEach(s, "Services", services, func(one *v1.Service) servicePreview {
		result, err := previewer.Preview(ctx, one)
		return servicePreview{name: one.Namespace + "/" + one.Name, changes: result.Changes, warnings: result.Notices, err: err}
	})
}

func (p *plan) addServices(ctx context.Context, s *session, snap *snapshot, clusterName string, nodes corelisters.NodeLister) {
	previewer := service.NewPreviewer(ctx, snap.clouds, clusterName, snap.withNodes(nodes))
	ours := slices.DeleteFunc(slices.Clone(snap.services), func(s *v1.Service) bool { return !previewer.GetsPass(s) })
	for _, f := range s.previewServices(ctx, previewer, ours) {
		for _, c := range f.changes {
			p.Changes = append(p.Changes, change{"Service", f.name, c.What, c.IsDisruptive})
		}
		for _, problem := range f.warnings {
			p.Checks.report(warning, "service", f.name, problem)
		}
		if f.err != nil {
			p.Checks.report(failed, "service", f.name, loadbalancer.Explain(f.err))
		}
	}
	s.progress.set("Looking for orphans")
	all := snap.clouds.All()
	for i, scope := range all {
		if isRepeat := slices.ContainsFunc(all[:i], scope.IsSameCloud); scope.Config.LoadBalancer.Enabled && !isRepeat {
			p.addOrphans(ctx, previewer, scope)
		}
	}
}

func (p *plan) addOrphans(ctx context.Context, previewer *service.Previewer, scope *cloud.Scope) {
	orphans, err := previewer.Orphans(ctx, scope)
	if err != nil && !openstack.Is(err, openstack.NoEndpoint) {
		p.Checks.report(warning, "orphans", objectOf(scope.Config), loadbalancer.Explain(err))
	}
	for _, o := range orphans {
		p.Orphans = append(p.Orphans, orphan{Kind: o.Kind, ID: o.ID, Name: o.Name, IsMarked: o.IsMarked, Cloud: objectOf(scope.Config)})
	}
}

func (d *doctor) checkServices(ctx context.Context, snap *snapshot, nodes corelisters.NodeLister) {
	previewer := service.NewPreviewer(ctx, snap.clouds, d.clusterName, snap.withNodes(nodes))
	wanting := slices.DeleteFunc(slices.Clone(snap.services), func(s *v1.Service) bool { return !previewer.Serves(s) })
	waiting := slices.DeleteFunc(slices.Clone(wanting), func(s *v1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 })
	if !snap.clouds.Default().Config.HasLoadBalancers() {
		d.checks.add(skipped, "service", "", "load balancers are off in the cloud config; Services of that type with no address: %d", len(waiting))
		return
	}
	for _, one := range snap.services {
		if held := previewer.Hold(one); held != nil {
			d.checks.report(warning, "service", one.Namespace+"/"+one.Name, held)
		}
	}
	for _, one := range wanting {
		if problem := previewer.CloudProblem(one); problem != nil && !slices.Contains(waiting, one) {
			d.checks.report(warning, "service", one.Namespace+"/"+one.Name, problem)
		}
	}
	toPreview := slices.DeleteFunc(slices.Clone(waiting), func(s *v1.Service) bool { return previewer.Hold(s) != nil })
	for _, f := range d.previewServices(ctx, previewer, toPreview) {
		if f.err != nil {
			d.checks.report(failed, "service", f.name, loadbalancer.Explain(f.err))
			continue
		}
		next := "wait for Octavia, and publish its address"
		if len(f.changes) > 0 {
			next = f.changes[0].What
		}
		d.checks.report(warning, "service", f.name, &report.Problem{
			Cause: "it has no address yet, and the next step is to " + next, Remedy: "If that lasts, its Events say what the cloud answers: kubectl describe service",
		})
	}
	d.checks.pass("service", "%d of %s of type LoadBalancer published", len(wanting)-len(waiting), count(len(wanting), "Service"))
}
