package service

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file has what is said to a Service about its cloud.

func (c *cluster) unknownCloud(service *v1.Service) *report.Problem {
	return report.Problemf(model.ReasonInvalidSetting, "the annotation %s is %.80q, and the clouds are %q", cloudAnnotation, service.Annotations[cloudAnnotation], c.clouds.Names()).
		WithRemedy("Correct the annotation, or add that cloud to the cloud config")
}

func cloudRemoved(recorded whereabouts) *report.Problem {
	where := fmt.Sprintf("the cloud %.80q", recorded.cloudName)
	if recorded.Region != "" {
		where += fmt.Sprintf(" in region %.80q", recorded.Region)
	}
	return report.Problemf(report.ReasonCloudRemoved, "the Service's load balancer is in %s, which is no longer in the cloud config, so both are left as they are", where).
		WithRemedy("Put the cloud back. Or delete the load balancer and its floating IP by hand, and remove the annotations " +
			model.LocationAnnotation + ", " + model.IDAnnotation + " and " + cloudAnnotation)
}

func cloudNotChanged(service *v1.Service, scope *cloud.Scope) *report.Problem {
	asked := "a Service that names no cloud belongs in the default one"
	if name := service.Annotations[cloudAnnotation]; name != "" {
		asked = fmt.Sprintf("the Service asks for %.80q", name)
	}
	return report.Problemf(model.ReasonCloudNotChanged, "the load balancer stays in the cloud %q, though %s, since a move would change its address", scope.Name, asked).
		WithRemedy(fmt.Sprintf("Set the annotation %s to %q. To move, make a second Service in the new cloud and then delete this one, or change the type to ClusterIP and back", cloudAnnotation, scope.Name))
}

// cloudNotices says which of a Service's annotations about clouds have no effect.
func (s *source) cloudNotices() (notices []*report.Problem) {
	if !s.scope.IsSameCloud(s.cluster.askedCloud(s.service)) {
		notices = append(notices, cloudNotChanged(s.service, s.scope))
	}
	for _, name := range s.set.memberClouds {
		if name != everyCloud && s.cluster.clouds.Resolve(name) == nil {
			notices = append(notices, report.Problemf(model.ReasonInvalidSetting, "the annotation %s has %.80q, and the clouds are %q", memberCloudsAnnotation, name, s.cluster.clouds.Names()).
				WithRemedy("Correct the annotation, or add that cloud to the cloud config"))
			break
		}
	}
	return notices
}

// explain returns the Problem of a pass, with what else its remedy needs where there are several clouds.
func (s *source) explain(err error) *report.Problem {
	problem := *loadbalancer.Explain(err)
	if !s.scope.Config.Cloud.IsOneOfSeveral {
		return &problem
	}
	switch {
	case problem.Reason == report.ReasonEndpointMissing:
		problem.Remedy = fmt.Sprintf("If the cloud has no such service, set enabled = false under [LoadBalancer %q] in the cloud config, and name another cloud in the annotation %s", s.scope.Name, cloudAnnotation)
	case problem.Reason == model.ReasonNoMembers:
		problem.Remedy += fmt.Sprintf(". The load balancer is in the cloud %q, and takes the Nodes of no other unless the annotation %s names it; %s chooses the cloud", s.scope.Name, memberCloudsAnnotation, cloudAnnotation)
	case problem.Reason == model.ReasonNodeLeftOut && len(s.set.memberClouds) > 0:
		problem.Remedy += fmt.Sprintf(". Only the Nodes of the cloud %q can be given its security group", s.scope.Name)
	}
	return &problem
}

func (s *source) explainAll(notices []*report.Problem) (explained []*report.Problem) {
	for _, notice := range notices {
		explained = append(explained, s.explain(notice))
	}
	return explained
}
