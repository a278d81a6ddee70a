package match

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The reasons why a Node cannot be matched to a server.
const (
	ReasonServerNotFound    report.Reason = "ServerNotFound"
	ReasonServerAmbiguous   report.Reason = "ServerAmbiguous"
	ReasonServerNotReady    report.Reason = "ServerNotReady"
	ReasonNodeIPMismatch    report.Reason = "NodeIPMismatch"
	ReasonInvalidProviderID report.Reason = "InvalidProviderID"
	ReasonUnmanaged         report.Reason = "NodeUnmanaged"
	ReasonProviderIDStale   report.Reason = "ProviderIDStale"
	ReasonDuplicateNode     report.Reason = "DuplicateNode"
)

// ReasonNoInternalIP is that of a Node whose every InternalIP the configuration drops. It is initialized all the same.
const ReasonNoInternalIP report.Reason = "NoInternalIP"

const (
	remedyForProviderID = "A provider ID cannot be changed: check the project and region of the credentials, or delete the Node and register it again with the right ID"
	remedyForInvalidID  = "If this is an OpenStack server, correct the kubelet's --provider-id, delete the Node and register it again"
	remedyForName       = "Check the project and region of the credentials, give the Node its server's name, or start the kubelet with --provider-id=openstack:///<server ID>"
)

// IsForeign reports whether an error says that the Node is not this controller's:
// it is unmanaged, or has another provider's or another region's provider ID.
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

func display(s openstack.Server) string { return fmt.Sprintf("%s (%.64q)", s.ID, s.Name) }

// display names the cloud too, if there are several.
func (r Result) display() string {
	if r.Scope.Config.Cloud.IsOneOfSeveral {
		return fmt.Sprintf("%s in cloud %q", display(r.Server), r.Scope.Name)
	}
	return display(r.Server)
}

func joinIPs(ips []netip.Addr) string {
	texts := make([]string, len(ips))
	for i, ip := range ips {
		texts[i] = ip.String()
	}
	return report.JoinAtMost(texts, 12)
}
