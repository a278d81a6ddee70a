package loadbalancer

import (
	"errors"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func hasStatus(err error, status int) bool {
	cause, isCloudError := errors.AsType[*openstack.Error](err)
	return isCloudError && cause.Status == status
}

// hasFault reports whether the cloud gave an error a name, as Neutron does.
func hasFault(err error, name string) bool {
	cause, isCloudError := errors.AsType[*openstack.Error](err)
	return isCloudError && cause.Type == name
}

// refusedValueError is a refusal of the cloud's, and the remedy that names the setting behind it.
type refusedValueError struct {
	error

	remedy string
}

func (e *refusedValueError) Unwrap() error { return e.error }

// blame ties the cloud's refusal of a request for a part to the settings that the request
// was made from. It returns any other error as it is, and so it does if source is nil.
func blame(err error, source Source, part model.Part) error {
	cause, isCloudError := errors.AsType[*openstack.Error](err)
	if source == nil || !isCloudError || cause.Kind != openstack.Rejected && cause.Kind != openstack.NotFound {
		return err
	}
	remedy := source.Origins().Remedy(part, cause.Said)
	if remedy == "" {
		return err
	}
	return &refusedValueError{error: err, remedy: remedy}
}

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	if problem, isProblem := errors.AsType[*report.Problem](err); isProblem {
		return problem
	}
	if refused, isBlamed := errors.AsType[*refusedValueError](err); isBlamed {
		return report.Problemf(model.ReasonRequestRefused, "%v", err).WithRemedy(refused.remedy)
	}
	switch {
	case openstack.Is(err, openstack.NoEndpoint):
		return report.Problemf(report.ReasonEndpointMissing, "%v", err).
			WithRemedy("If the cloud has no such service, set enabled = false under [LoadBalancer] in the cloud config")
	case openstack.Is(err, openstack.Busy):
		return report.Problemf(model.ReasonRequestRefused, "%v", err).WithRemedy("Something else keeps changing it; the controller keeps trying")
	case openstack.Is(err, openstack.Rejected), openstack.Is(err, openstack.NotFound):
		return report.Problemf(model.ReasonRequestRefused, "%v", err).
			WithRemedy("No setting of the Service's was in that request; the controller keeps trying, and if that lasts, ask the cloud's operator")
	}
	return report.Explain(err)
}
