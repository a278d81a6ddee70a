package loadbalancer

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// checkListenersWork fails if one of the Service's listeners is in ERROR. Octavia
// can accept source ranges, and then fail to apply them.
func (r *reader) checkListenersWork(ctx context.Context, request model.Request, c model.Candidate) error {
	listed, err := r.listenersOf(ctx, c.LoadBalancer.ID)
	if err != nil {
		return err
	}
	for _, l := range listed {
		if l.ProvisioningStatus == model.StatusError && plan.OwnsListener(request, c, l) {
			return report.Problemf(model.ReasonInError, "listener %s is in ERROR, so its source ranges may not be in force", l.ID).
				WithRemedy("The controller keeps trying; if that lasts, ask the cloud's operator")
		}
	}
	return nil
}

var certificateRef = regexp.MustCompile(`(?:^|/)(containers|secrets)/([\w-]+)/?$`)

// checkCertificates returns the fault of the first reference that has one.
func (r *reader) checkCertificates(ctx context.Context, refs []string, own []*listeners.Listener) *report.Problem {
	for _, ref := range refs {
		if fault := r.checkCertificate(ctx, ref, own); fault != nil {
			return fault
		}
	}
	return nil
}

// checkCertificate asks Barbican about a reference that no listener has yet. It
// asks the catalog's Barbican: the reference's own host would be sent our token.
// An outage is a fault too, so that the members follow the Nodes meanwhile.
func (r *reader) checkCertificate(ctx context.Context, ref string, own []*listeners.Listener) (fault *report.Problem) {
	isInUse := slices.ContainsFunc(own, func(l *listeners.Listener) bool { return l.DefaultTlsContainerRef == ref })
	if isInUse {
		return nil
	}
	match := certificateRef.FindStringSubmatch(ref)
	if match == nil {
		return model.InvalidSetting("%s is %.80q, and must end in containers/<ID> or secrets/<ID>", model.TLSAnnotation, ref)
	}
	err := r.CheckCertificate(ctx, match[1], match[2])
	switch {
	case err == nil:
		return nil
	case openstack.WasNotCarriedOut(err):
		return model.InvalidSetting("the certificate in %s cannot be read: %v", model.TLSAnnotation, err)
	}
	return Explain(fmt.Errorf("cannot check the certificate in %s: %w", model.TLSAnnotation, err))
}
