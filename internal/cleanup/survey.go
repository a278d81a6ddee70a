// Package cleanup finds what the controller has made in a cloud for one cluster, and deletes it. It needs no cluster.
//
// It surveys each project (survey.go), works out the cluster's ID (identify.go), reads the
// parts that may be the cluster's (details.go), decides on each resource (rules.go, plan.go),
// and deletes in an order that a second run can take up (run.go).
package cleanup

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"golang.org/x/sync/errgroup"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Survey is all that one project has of the kinds that the controller marks.
type Survey struct {
	scope *cloud.Scope

	version       model.APIVersion
	loadBalancers []model.LoadBalancer
	floatingIPs   []model.FloatingIP
	groups        []groups.SecGroup
	routers       []routers.Router
	hasTags       bool
}

// Read surveys a project. It fails on any failed read, since half a picture could hide another cluster's use of a resource.
func Read(ctx context.Context, scope *cloud.Scope) (*Survey, error) {
	extensions, err := scope.Client.Extensions(ctx)
	if err != nil {
		return nil, err
	}
	s := &Survey{scope: scope, hasTags: slices.Contains(extensions, "standard-attr-tag")}
	var reads errgroup.Group
	if scope.Config.LoadBalancer.Enabled {
		reads.Go(func() error { return s.readLoadBalancers(ctx) })
	}
	if slices.Contains(extensions, "router") {
		reads.Go(func() (err error) {
			s.floatingIPs, err = scope.Client.FloatingIPs(ctx)
			return err
		})
		reads.Go(func() error { return s.readRouters(ctx) })
	}
	if slices.Contains(extensions, "security-group") {
		reads.Go(func() (err error) {
			s.groups, err = scope.Client.SecurityGroups(ctx)
			return err
		})
	}
	return s, reads.Wait()
}

func (s *Survey) readLoadBalancers(ctx context.Context) error {
	version, err := s.scope.Client.OctaviaVersion(ctx)
	if openstack.Is(err, openstack.NoEndpoint) {
		return nil
	}
	if err != nil {
		return err
	}
	s.version = model.APIVersion(version)
	all, err := s.scope.Client.LoadBalancers(ctx)
	s.loadBalancers = slices.DeleteFunc(all, func(lb model.LoadBalancer) bool { return lb.ProvisioningStatus == model.StatusDeleted })
	return err
}

// readRouters reads the project's, and the one in the cloud config, which may be another project's or be gone.
func (s *Survey) readRouters(ctx context.Context) (err error) {
	s.routers, err = s.scope.Client.Routers(ctx)
	configured := s.scope.Config.Route.RouterID
	if err != nil || configured == "" || slices.ContainsFunc(s.routers, func(r routers.Router) bool { return r.ID == configured }) {
		return err
	}
	router, err := s.scope.Client.Router(ctx, configured)
	if openstack.Is(err, openstack.NotFound) {
		return nil
	}
	s.routers = append(s.routers, router)
	return err
}
