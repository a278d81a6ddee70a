package resolve

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Reason is the reason of a Warning Event. The values are a public interface.
type Reason string

// The reasons why a Node cannot be resolved.
const (
	ReasonServerNotFound       Reason = "ServerNotFound"
	ReasonServerAmbiguous      Reason = "ServerAmbiguous"
	ReasonServerNotReady       Reason = "ServerNotReady"
	ReasonNodeIPMismatch       Reason = "NodeIPMismatch"
	ReasonInvalidProviderID    Reason = "InvalidProviderID"
	ReasonUnmanaged            Reason = "NodeUnmanaged"
	ReasonZoneMismatch         Reason = "ZoneMismatch"
	ReasonProviderIDStale      Reason = "ProviderIDStale"
	ReasonCredentialsRefused   Reason = "CloudCredentialsRefused"
	ReasonCertificateUntrusted Reason = "CloudCertificateUntrusted"
	ReasonEndpointMissing      Reason = "CloudEndpointMissing"
	ReasonCloudUnreachable     Reason = "CloudUnreachable"
)

const (
	remedyForProviderID = "A provider ID cannot be changed: check the project and region of the credentials, or delete the Node and register it again with the right ID"
	remedyForName       = "Check the project and region of the credentials, give the Node its server's name, or start the kubelet with --provider-id=openstack:///<server ID>"
)

// Problem is why something is stuck, and what its operator can do about it.
type Problem struct {
	Reason Reason
	Cause  string
	Remedy string
}

func (p *Problem) Error() string { return p.Cause + ". " + p.Remedy + "." }

// Explain turns any error of this package or of the cloud into a Problem.
func Explain(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	switch cause := err.Error(); {
	case openstack.Is(err, openstack.NotFound):
		return &Problem{ReasonServerNotFound, cause, remedyForProviderID}
	case openstack.Is(err, openstack.Refused):
		return &Problem{ReasonCredentialsRefused, cause, "Correct the credentials in the cloud config, or give their user a role in the project"}
	case openstack.Is(err, openstack.Untrusted):
		return &Problem{ReasonCertificateUntrusted, cause, "Set ca-file (cacert in a clouds.yaml) to the issuer's certificate, or correct the endpoint's certificate"}
	case openstack.Is(err, openstack.NoEndpoint):
		return &Problem{ReasonEndpointMissing, cause, "Correct region or os-endpoint-type in the cloud config"}
	case errors.Is(err, context.DeadlineExceeded):
		return &Problem{ReasonCloudUnreachable, "OpenStack has not answered yet", remedyForOutage}
	default:
		return &Problem{ReasonCloudUnreachable, cause, remedyForOutage}
	}
}

const remedyForOutage = "Check the cloud's health, auth-url, and the controller's DNS, proxy and route to the cloud; it keeps retrying"

// listed joins items, cutting a list that would swamp an Event.
func listed(items []string, most int) string {
	if len(items) == 0 {
		return "none"
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// IsTransient reports whether an error lies with the cloud or the API server,
// rather than with the Node, so that trying again soon could help.
func IsTransient(err error) bool {
	_, isProblem := errors.AsType[*Problem](err)
	return err != nil && !isProblem && !openstack.Is(err, openstack.NotFound)
}

// IsForeign reports whether an error says that the Node is someone else's.
func IsForeign(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && (p.Reason == ReasonUnmanaged || p.Reason == ReasonInvalidProviderID)
}
