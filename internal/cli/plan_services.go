package cli

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/service"
)

func (p *plan) addServices(ctx context.Context, s *session, snap *snapshot, clusterName string, nodes corelisters.NodeLister) {
	previewer := service.NewPreviewer(ctx, snap.clouds, clusterName, snap.withNodes(nodes))
	ours := slices.DeleteFunc(slices.Clone(snap.services), func(s *v1.Service) bool { return !previewer.GetsPass(s) })
	type outcome struct {
		loadbalancer.Result

		err error
	}
	outcomes := forEach(s, "Services", ours, func(one *v1.Service) (o outcome) {
		o.Result, o.err = previewer.Preview(ctx, one)
		return o
	})
	for i, o := range outcomes {
		name := nameOfService(ours[i])
		p.addChanges("Service", name, o.Changes)
		for _, problem := range o.Notices {
			p.Checks.report(warning, "service", name, problem)
		}
		if o.err != nil {
			p.Checks.report(failed, "service", name, loadbalancer.Explain(o.err))
		}
	}
	s.progress.set("Looking for orphans")
	for _, scope := range snap.clouds.Distinct() {
		if scope.Config.LoadBalancer.Enabled {
			p.addOrphans(ctx, previewer, scope)
		}
	}
}

func nameOfService(service *v1.Service) string { return service.Namespace + "/" + service.Name }

func (p *plan) addOrphans(ctx context.Context, previewer *service.Previewer, scope *cloud.Scope) {
	orphans, err := previewer.Orphans(ctx, scope)
	if err != nil && !openstack.Is(err, openstack.NoEndpoint) {
		p.Checks.report(warning, "orphans", objectOf(scope.Config), loadbalancer.Explain(err))
	}
	for _, o := range orphans {
		p.Orphans = append(p.Orphans, orphan{Kind: o.Kind, ID: o.ID, Name: o.Name, IsMarked: o.IsMarked, Cloud: objectOf(scope.Config)})
	}
}
