package resolve

import (
	"errors"
	"fmt"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The reasons why a Node cannot be resolved.
const (
	ReasonServerNotFound    report.Reason = "ServerNotFound"
	ReasonServerAmbiguous   report.Reason = "ServerAmbiguous"
	ReasonServerNotReady    report.Reason = "ServerNotReady"
	ReasonNodeIPMismatch    report.Reason = "NodeIPMismatch"
	ReasonInvalidProviderID report.Reason = "InvalidProviderID"
	ReasonUnmanaged         report.Reason = "NodeUnmanaged"
	ReasonZoneMismatch      report.Reason = "ZoneMismatch"
	ReasonProviderIDStale   report.Reason = "ProviderIDStale"
)

const (
	remedyForProviderID = "A provider ID cannot be changed: check the project and region of the credentials, or delete the Node and register it again with the right ID"
	remedyForName       = "Check the project and region of the credentials, give the Node its server's name, or start the kubelet with --provider-id=openstack:///<server ID>"
)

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

// IsForeign reports whether an error says that the Node is someone else's.
func IsForeign(err error) bool {
	p, ok := errors.AsType[*report.Problem](err)
	return ok && (p.Reason == ReasonUnmanaged || p.Reason == ReasonInvalidProviderID)
}

// Explain turns any error of this package or of the cloud into a Problem.
func Explain(err error) *report.Problem {
	if openstack.Is(err, openstack.NotFound) {
		return &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  err.Error(),
			Remedy: remedyForProviderID,
		}
	}
	return report.Explain(err)
}
