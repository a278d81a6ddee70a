package loadbalancer

import (
	"errors"
	"net/http"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// wasNotCarriedOut reports whether the cloud answered a request with a no. After any other error, it may have acted.
func wasNotCarriedOut(err error) bool {
	for _, kind := range []openstack.Kind{openstack.Rejected, openstack.Refused, openstack.NotFound, openstack.Busy, openstack.NoEndpoint, openstack.OverQuota} {
		if openstack.Is(err, kind) {
			return true
		}
	}
	return false
}

func hasStatus(err error, status int) bool {
	cause, isCloudError := errors.AsType[*openstack.Error](err)
	return isCloudError && cause.Status == status
}

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	if problem, isProblem := errors.AsType[*report.Problem](err); isProblem {
		return problem
	}
	areCredentialsRefused := openstack.Is(err, openstack.Refused)
	switch {
	case openstack.Is(err, openstack.NoEndpoint):
		return report.Problemf(report.ReasonEndpointMissing, "%v", err).
			WithRemedy("If the cloud has no such service, set enabled = false under [LoadBalancer] in the cloud config")
	case areCredentialsRefused && hasStatus(err, http.StatusForbidden):
		return report.Problemf(report.ReasonCredentialsRefused, "%v", err).
			WithRemedy("Check the project of the credentials, and that they have the role load-balancer_member")
	case wasNotCarriedOut(err) && !areCredentialsRefused:
		return report.Problemf(model.ReasonRequestRefused, "%v", err).
			WithRemedy("Check the Service's annotations, [LoadBalancer] in the cloud config, and the project's quotas")
	}
	return report.Explain(err)
}
