// Package report is how the controllers speak to the operator and write to
// Kubernetes: Problems with a cause and a remedy, Events that are not repeated,
// the gauges that count them, and the one helper that patches Nodes and Services.
package report

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Reason is the reason of a Warning Event. The values are a public interface.
type Reason string

// The reasons that any object can have. Each controller has more in its events.go,
// and so do loadbalancer/model/problems.go and node/match/problem.go.
const (
	ReasonCredentialsRefused   Reason = "CloudCredentialsRefused"
	ReasonCertificateUntrusted Reason = "CloudCertificateUntrusted"
	ReasonEndpointMissing      Reason = "CloudEndpointMissing"
	ReasonCloudUnreachable     Reason = "CloudUnreachable"
	ReasonCloudRemoved         Reason = "CloudRemoved"
	ReasonQuotaExceeded        Reason = "CloudQuotaExceeded"
	ReasonWriteRefused         Reason = "KubernetesWriteRefused"
)

// RemedyForRoles is for a request that a policy forbids. It names reader too, which an
// application credential does not get from member before Keystone 2024.1.
const RemedyForRoles = "Check the project of the credentials, and that they have the roles member and reader; Octavia before 2025.1 also needs load-balancer_member"

// Problem is why something is stuck, and what its operator can do about it.
type Problem struct {
	Reason Reason
	Cause  string
	Remedy string
}

func (p *Problem) Error() string { return p.Cause + ". " + p.Remedy + "." }

// Problemf returns a Problem with a formatted cause. Give it its remedy with WithRemedy.
func Problemf(reason Reason, format string, args ...any) Problem {
	return Problem{Reason: reason, Cause: fmt.Sprintf(format, args...)}
}

// WithRemedy completes a Problem. Only then is it an error.
func (p Problem) WithRemedy(remedy string) *Problem {
	p.Remedy = remedy
	return &p
}

// UnansweredError is a context.DeadlineExceeded that says which of several clouds was waited for.
type UnansweredError struct{ Cloud string }

func (e UnansweredError) Error() string {
	return fmt.Sprintf("the cloud %q has not answered yet", e.Cloud)
}
func (UnansweredError) Unwrap() error { return context.DeadlineExceeded }

// Explain returns the Problem in an error, or makes one of a failure to reach the cloud.
func Explain(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	const remedyForOutage = "Check the cloud's health, auth-url, and the controller's DNS, proxy and route to the cloud; it keeps retrying"
	_, namesCloud := errors.AsType[UnansweredError](err)
	switch cause := err.Error(); {
	case openstack.IsForbidden(err):
		return &Problem{ReasonCredentialsRefused, cause, RemedyForRoles}
	case openstack.Is(err, openstack.Refused):
		return &Problem{ReasonCredentialsRefused, cause, "Correct the credentials in the cloud config, or give their user a role in the project"}
	case openstack.Is(err, openstack.Untrusted):
		return &Problem{ReasonCertificateUntrusted, cause, "Set ca-file (cacert in a clouds.yaml) to the issuer's certificate, or correct the endpoint's certificate"}
	case openstack.Is(err, openstack.NoEndpoint):
		return &Problem{ReasonEndpointMissing, cause, "Correct region or os-endpoint-type in the cloud config"}
	case openstack.Is(err, openstack.OverQuota):
		return &Problem{ReasonQuotaExceeded, cause, "Delete what the project no longer needs, or ask the cloud's operator to raise that quota; it keeps retrying"}
	case errors.Is(err, context.DeadlineExceeded) && !namesCloud:
		return &Problem{ReasonCloudUnreachable, "OpenStack has not answered yet", remedyForOutage}
	default:
		return &Problem{ReasonCloudUnreachable, cause, remedyForOutage}
	}
}

// IsTransient reports whether trying again soon could help, because the error
// lies with the cloud or the API server and not with the object.
func IsTransient(err error) bool {
	_, isProblem := errors.AsType[*Problem](err)
	return err != nil && !isProblem && !openstack.Is(err, openstack.NotFound)
}

// JoinAtMost joins items, and cuts short a list that would swamp an Event.
func JoinAtMost(items []string, limit int) string {
	if len(items) == 0 {
		return "none"
	}
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}
