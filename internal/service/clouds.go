package service

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says which cloud a Service is in. The first of these that applies decides:
//
//  1. The cloud in its location record (recordedCloud). If that has been removed, there is none.
//  2. The cloud that this process has settled on before (Controller.cloudOf).
//  3. The cloud in which a search finds its load balancer, unless it is new (findCloud).
//  4. The cloud in its annotation, or else the default one (askedCloud).
//
// So the annotation chooses only where a new load balancer goes. One that exists is served where it
// is, since to follow the annotation would change its address.

// askedCloud returns nil if the annotation names no cloud.
func (c *cluster) askedCloud(service *v1.Service) *cloud.Scope {
	return c.clouds.Resolve(service.Annotations[cloudAnnotation])
}

// isNew reports whether nothing in any cloud can be a Service's yet.
func isNew(service *v1.Service) bool {
	return !servicehelper.HasLBFinalizer(service) && !hasClassFinalizer(service) && !hasAddressToKeep(service)
}

// hasAddressToKeep reports whether a Service has been given an address, or names the load balancer whose address it wants.
func hasAddressToKeep(service *v1.Service) bool {
	return isPublished(service) || service.Annotations[addressAnnotation] != "" || service.Annotations[model.IDAnnotation] != ""
}

// isToMove reports whether a Service asks for another cloud than it is in, and has no address that a move would change.
func (c *cluster) isToMove(service *v1.Service, current, asked *cloud.Scope) bool {
	return c.classes.wants(service) && asked != nil && !current.IsSameCloud(asked) && !hasAddressToKeep(service)
}

// recordedCloud returns the cloud in which a Service's load balancer was last seen, or nil if that is not known. It calls nothing.
func (c *cluster) recordedCloud(service *v1.Service) *cloud.Scope {
	recorded := whereaboutsIn(service)
	if recorded == (whereabouts{}) {
		return nil
	}
	named := c.clouds.StillNamed(c.clouds.Named(recorded.cloudName), nodeinfo.LabelValue(recorded.ProjectID), nodeinfo.LabelValue(recorded.Region))
	// The project and the region outlast a change of the cloud's name.
	for _, scope := range slices.Concat([]*cloud.Scope{named, c.askedCloud(service)}, c.clouds.All()) {
		if scope == nil {
			continue
		}
		if location, isKnown := scope.Client.KnownLocation(); isKnown && location == recorded.Location {
			return scope
		}
	}
	return named
}

// findCloud returns the cloud that has a Service's load balancer or, if it has none, the one that it asks for.
//
// It calls the clouds only for a Service that may have one, and has no record of where: that is how another
// provider leaves it. To go by the annotation alone would make a second load balancer, and leak the first.
func (c *cluster) findCloud(ctx context.Context, engine *loadbalancer.Engine, service *v1.Service) (*cloud.Scope, error) {
	if scope := c.recordedCloud(service); scope != nil {
		return scope, nil
	}
	asked := c.askedCloud(service)
	recordedName := whereaboutsIn(service).cloudName
	hasNowhereElse := !c.clouds.HasSeveral() && recordedName == ""
	if asked != nil && (isNew(service) || hasNowhereElse) {
		return asked, nil
	}
	if isNew(service) {
		return nil, c.unknownCloud(service)
	}

	found, err := c.searchClouds(ctx, engine, service, asked)
	// The search has logged in, which may be all that the record was waiting for.
	if scope := c.recordedCloud(service); scope != nil {
		return scope, nil
	}
	switch {
	case found != nil && whereaboutsIn(service).Location == model.Location{}:
		return found, nil // A record that is only a name is outdated by a change of that name.
	case recordedName != "":
		return nil, cloudRemoved(whereaboutsIn(service)) // Whatever has been found is a leftover, with another address.
	case found != nil:
		return found, nil
	case err != nil:
		return nil, err
	case asked == nil:
		return nil, c.unknownCloud(service)
	}
	return asked, nil
}

// searchClouds returns the cloud that has a load balancer of a Service's, or nil if all say that they have none. The
// one that it asks for, which may be nil, goes first: the controllers of two regions can each have made it one.
func (c *cluster) searchClouds(ctx context.Context, engine *loadbalancer.Engine, service *v1.Service, asked *cloud.Scope) (*cloud.Scope, error) {
	type answer struct {
		found *cloud.Scope
		err   error
	}
	ask := func(ctx context.Context, scope *cloud.Scope) answer {
		// Another controller may serve a cloud in which load balancers are turned off.
		if !servesServices(scope) && !hasAddressToKeep(service) {
			return answer{}
		}
		isFound, err := engine.Finds(ctx, scope, c.sourceOf(service, scope).request)
		if isFound {
			return answer{found: scope}
		}
		if !servesServices(scope) && loadbalancer.IsWithoutOctavia(scope, err) {
			return answer{}
		}
		return answer{err: err}
	}
	if asked != nil {
		if a := ask(ctx, asked); a != (answer{}) {
			return a.found, a.err
		}
	}
	others := slices.DeleteFunc(slices.Clone(c.clouds.All()), func(scope *cloud.Scope) bool { return scope == asked })
	for _, a := range cloud.AskAll(ctx, others, ask, func(a answer) bool { return a.found != nil }) {
		if a.err != nil {
			problem := *loadbalancer.Explain(a.err)
			problem.Cause = "the Service may have a load balancer in another cloud, which cannot be asked: " + problem.Cause
			return nil, &problem
		}
		if a.found != nil {
			return a.found, nil
		}
	}
	return nil, nil
}

// servesServices is false for one of several clouds that has load balancers turned off.
// With only one, the setting has decided whether the controller runs at all.
func servesServices(scope *cloud.Scope) bool {
	return scope.Config.LoadBalancer.Enabled || !scope.Config.Cloud.IsOneOfSeveral
}

// checkServed returns why a Service that is in a cloud gets no pass there, or nil.
func (c *cluster) checkServed(service *v1.Service, scope *cloud.Scope) *report.Problem {
	if c.classes.wants(service) && c.askedCloud(service) == nil && !hasAddressToKeep(service) {
		return c.unknownCloud(service)
	}
	if !servesServices(scope) {
		return report.Problemf(model.ReasonInvalidSetting, "load balancers are turned off in the Service's cloud %q", scope.Name).
			WithRemedy(fmt.Sprintf("Set enabled = true under [LoadBalancer %q] in the cloud config. A Service with no address yet can name another cloud in the annotation %s", scope.Name, cloudAnnotation))
	}
	return nil
}

// isLeftToOthers reports whether a Service is in a default cloud that has load balancers turned off. Something else may serve it.
func isLeftToOthers(service *v1.Service, scope *cloud.Scope) bool {
	return !servesServices(scope) && service.Annotations[cloudAnnotation] == "" && whereaboutsIn(service) == whereabouts{}
}
