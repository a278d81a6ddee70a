package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/servicepath"
)

// The JSON of these is a public interface.
type (
	serviceDiagnosis struct {
		Path    hop      `json:"path"`
		Changes []change `json:"changes"`
		Checks  checks   `json:"checks"`

		showsAll bool
	}
	hop struct {
		Kind    servicepath.Kind `json:"kind"`
		ID      string           `json:"id,omitempty"`
		Summary string           `json:"summary"`
		Status  status           `json:"status"`
		// IsFirstBroken is set in one hop at most.
		IsFirstBroken bool          `json:"firstBroken,omitempty"`
		Reason        report.Reason `json:"reason,omitempty"`
		Message       string        `json:"message,omitempty"`
		Remedy        string        `json:"remedy,omitempty"`
		Next          []hop         `json:"next"`

		// hasProblem is set if it or one after it is not ok.
		hasProblem bool
	}
)

func doctorServiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service NAMESPACE/NAME",
		Short: "Draw the path of one Service, and mark where it breaks.",
		Long: `It goes from the address through the load balancer, its listeners, pools and members to the Nodes and the
endpoints, and gives the IDs that the openstack command takes. A name alone is in the namespace default.`,
		Example: `  $0 doctor service shop/web --cloud-config cloud.conf --cluster-name prod`,
		Args:    oneArgument,
	}
	var flags cloudFlags
	flags.addTo(cmd.Flags())
	showsAll := cmd.Flags().Bool("all", false, "draw every member and endpoint, however many there are")
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		d, err := s.diagnoseService(ctx, flags, cmd.Flags().Arg(0))
		d.showsAll = *showsAll
		return d, err
	})
	return cmd
}

func (s *session) diagnoseService(ctx context.Context, flags cloudFlags, argument string) (d serviceDiagnosis, _ error) {
	snap, failedLogins, err := s.open(ctx, flags)
	if err != nil {
		return d, err
	}
	namespace, name, hasNamespace := strings.Cut(argument, "/")
	if !hasNamespace {
		namespace, name = v1.NamespaceDefault, argument
	}
	one, err := snap.serviceLister.Services(namespace).Get(name)
	if err != nil {
		return d, fmt.Errorf("the cluster has no Service %q in the namespace %q", name, namespace)
	}
	nodes, err := s.previewNodes(ctx, snap, preview.AllControllers)
	if err != nil {
		return d, err
	}
	e := newExaminer(ctx, snap, flags.clusterName, preview.Remaining(nodes))
	if !e.previewer.Serves(one) || !snap.config.HasLoadBalancers() {
		return d, fmt.Errorf("the controller gives %s no load balancer: %s", nameOfService(one), whyNotServed(one, snap))
	}
	if err := e.readSlices(ctx, s, snap, namespace, []*v1.Service{one}); err != nil {
		return d, err
	}

	s.progress.set("Following the Service")
	x := e.examine(ctx, one)
	if len(x.checks) == 0 {
		x.checks = checks{{Name: "service", Object: nameOfService(one), Status: passed, Message: "nothing on its path is broken"}}
	}
	x.checks = append(x.checks, failedLogins.asWarnings()...)
	return serviceDiagnosis{Path: hopOf(x.path, x.path.FirstBroken()), Changes: changesOf("Service", nameOfService(one), x.changes), Checks: x.checks}, nil
}

func whyNotServed(service *v1.Service, snap *snapshot) string {
	switch {
	case service.Spec.Type != v1.ServiceTypeLoadBalancer:
		return fmt.Sprintf("its type is %s", service.Spec.Type)
	case service.DeletionTimestamp != nil:
		return "it is being deleted; plan lists what is left to do, and its Events say what holds that up"
	case !snap.config.HasLoadBalancers():
		return "load balancers are off in the cloud config"
	case service.Spec.LoadBalancerClass != nil:
		return fmt.Sprintf("the cloud config does not serve its class %q", *service.Spec.LoadBalancerClass)
	}
	return "the cloud config leaves Services without a class, or those of its cloud, to another controller"
}

func hopOf(h, firstBroken *servicepath.Hop) hop {
	drawn := hop{Kind: h.Kind, ID: h.ID, Summary: h.Summary, Status: passed, IsFirstBroken: h == firstBroken, Next: []hop{}, hasProblem: h.Problem != nil}
	if h.Problem != nil {
		drawn.Status = warning
		drawn.Reason = h.Problem.Reason
		drawn.Message = h.Problem.Cause
		drawn.Remedy = h.Problem.Remedy
	}
	if h.IsBroken {
		drawn.Status = failed
	}
	for _, next := range h.Next {
		drawn.Next = append(drawn.Next, hopOf(next, firstBroken))
		drawn.hasProblem = drawn.hasProblem || drawn.Next[len(drawn.Next)-1].hasProblem
	}
	return drawn
}

func (d serviceDiagnosis) hasFailed() bool { return d.Checks.hasFailed() }

func (d serviceDiagnosis) print(p *printer) {
	d.printHop(p, d.Path, "", "")
	p.line("")
	if len(d.Changes) > 0 {
		p.line("The controller would:")
		for _, c := range d.Changes {
			c.print(p)
		}
		p.line("")
	}
	diagnosis{d.Checks}.print(p)
}

// printHop starts the hop's own line with branch, and the lines below it with stem.
func (d serviceDiagnosis) printHop(p *printer, h hop, branch, stem string) {
	p.line("%s%s: %s", branch, strings.TrimSpace(string(h.Kind)+" "+h.ID), h.Summary)
	next, omitted := d.choose(h.Next)
	if h.Status != passed {
		bar := "   "
		if len(next) > 0 {
			bar = "│  "
		}
		mark := map[status]string{failed: "BROKEN", warning: "warning"}[h.Status]
		if h.IsFirstBroken {
			mark = "FIRST BROKEN HOP"
		}
		p.tagged(statusColours[h.Status], stem+bar+"^ "+mark, ": %s", h.Message)
	}
	for i, one := range next {
		if i == len(next)-1 && omitted == 0 {
			d.printHop(p, one, stem+"└─ ", stem+"   ")
		} else {
			d.printHop(p, one, stem+"├─ ", stem+"│  ")
		}
	}
	if omitted > 0 {
		p.line("%s└─ and %d more, which --all shows", stem, omitted)
	}
}

// choose keeps the first few members or endpoints that are well, the first few that are not, and the first broken hop.
func (d serviceDiagnosis) choose(all []hop) (chosen []hop, omitted int) {
	const most = 5
	var well, unwell int
	for _, h := range all {
		shown := &well
		if h.hasProblem {
			shown = &unwell
		}
		isOneOfMany := h.Kind == servicepath.KindMember || h.Kind == servicepath.KindEndpoint
		if isOneOfMany && *shown >= most && !d.showsAll && !h.leadsToFirstBroken() {
			omitted++
			continue
		}
		if isOneOfMany {
			*shown++
		}
		chosen = append(chosen, h)
	}
	return chosen, omitted
}

func (h hop) leadsToFirstBroken() bool {
	return h.IsFirstBroken || slices.ContainsFunc(h.Next, hop.leadsToFirstBroken)
}
