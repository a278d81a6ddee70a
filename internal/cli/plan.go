package cli

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// The JSON of these is a public interface.
type (
	plan struct {
		Changes []change `json:"changes"`
		Checks  checks   `json:"checks"`
		Orphans []orphan `json:"orphans"`
	}
	change struct {
		Kind   string  `json:"kind"`
		Object string  `json:"object"`
		What   string  `json:"what"`
		Values []value `json:"values"`
		// IsDisruptive is also set if OpensAccess is.
		IsDisruptive bool `json:"disruptive"`
		OpensAccess  bool `json:"opensAccess"`
	}
	value struct {
		Name string `json:"name"`
		Old  string `json:"old"`
		New  string `json:"new"`
	}
	orphan struct {
		Kind     string `json:"kind"`
		ID       string `json:"id"`
		Name     string `json:"name"`
		IsMarked bool   `json:"marked"`
		// Cloud is set if there are several.
		Cloud string `json:"cloud,omitempty"`
	}
)

func planCommand(controller Controller) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "List what the controller would change, and what Services have left behind.",
		Long: `Run it beside the provider that you have, before you switch. It takes all of the controller's flags, so paste
the pod's arguments, and set OS_CCM_REGIONAL as the pod has it. A later --cloud-config replaces an earlier one.`,
		Args: noArgumentButTheProgram,
		Example: `  # See what a switch would do
  $0 plan --cloud-config cloud.conf --cluster-name prod
  # With routes, for a script
  $0 plan --cloud-config cloud.conf --cluster-cidr 10.244.0.0/16 -o json`,
	}
	var (
		flags cloudFlags
		cidrs string
	)
	flags.addTo(cmd.Flags())
	cmd.Flags().StringVar(&cidrs, "cluster-cidr", "", "the pod `CIDRs` that the controller is given, if it manages routes")
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		running, err := controller.running()
		if err != nil {
			return nil, err
		}
		return s.plan(ctx, flags, cidrs, running)
	})
	controller.lendFlagsTo(cmd)
	return cmd
}

func (s *session) plan(ctx context.Context, flags cloudFlags, cidrList string, running Running) (*plan, error) {
	cidrs, err := parseOptionalCIDRs(cidrList)
	if err != nil {
		return nil, err
	}
	snap, failedLogins, err := s.open(ctx, flags)
	if err != nil {
		return nil, err
	}
	cfg := snap.config

	p := &plan{Changes: []change{}, Checks: checks{}, Orphans: []orphan{}}
	for _, problem := range cfg.Warnings {
		p.Checks.add(warning, "file", "", "%s", problem)
	}
	p.Checks = append(p.Checks, failedLogins...)
	previews, err := s.previewNodes(ctx, snap, running.Controllers)
	if err != nil {
		return nil, err
	}
	for _, node := range previews {
		p.addNode(node)
	}
	nodes := preview.Remaining(previews)
	if cfg.HasLoadBalancers() && running.Services {
		p.addServices(ctx, s, snap, flags.clusterName, nodes)
	}
	if !running.Routes {
		return p, nil
	}
	routers := routes.RoutersIn(cfg)
	if len(routers) > 0 && cidrs == nil {
		p.Checks.add(warning, "routes", "Give --cluster-cidr", "router-id is set, and routes are not planned")
		return p, nil
	}
	s.progress.set("Checking routes")
	cluster := routes.Cluster{Name: flags.clusterName, CIDRs: cidrs, Nodes: nodes, Services: snap.serviceLister}
	for _, router := range routers {
		leaving := snap.clouds.NodesOf(snap.clouds.Named(router.CloudName), preview.Deleted(previews))
		p.addRoutes(ctx, router.ID, routes.New(ctx, snap.clouds, router, cluster), leaving)
	}
	return p, nil
}

func parseOptionalCIDRs(list string) ([]netip.Prefix, error) {
	if list == "" {
		return nil, nil
	}
	return routes.ParseCIDRs(list)
}

func (p *plan) addChanges(kind, object string, changes []report.Change) {
	p.Changes = append(p.Changes, changesOf(kind, object, changes)...)
}

func changesOf(kind, object string, changes []report.Change) []change {
	all := []change{}
	for _, c := range changes {
		values := []value{}
		for _, v := range c.Values {
			values = append(values, value(v))
		}
		all = append(all, change{Kind: kind, Object: object, What: c.What, Values: values, IsDisruptive: c.IsDisruptive || c.OpensAccess, OpensAccess: c.OpensAccess})
	}
	return all
}

func (p *plan) addNode(node *preview.Node) {
	name := node.Before.Name
	for _, finding := range node.Findings() {
		p.Checks.reportFinding("node", name, finding)
	}
	p.addChanges("Node", name, node.Changes())
}

func (p *plan) addRoutes(ctx context.Context, routerID string, controller *routes.Controller, leaving []*v1.Node) {
	planned, err := controller.Preview(ctx, leaving...)
	if err != nil {
		p.Checks.report(failed, "routes", "", routes.Explain(err))
	}
	p.addChanges("Router", routerID, planned.Changes)
	for _, r := range planned.Foreign {
		p.Checks.add(warning, "routes", "If another cluster is on this router, give it another range", "the route to %s is in --cluster-cidr and is not shown to be ours, so it stays", r)
	}
	for _, name := range slices.Sorted(maps.Keys(planned.Failures)) {
		p.Checks.report(failed, "routes", name, planned.Failures[name])
	}
}

func (p *plan) hasFailed() bool { return p.Checks.hasFailed() }

func (c change) print(out *printer) {
	switch {
	case c.OpensAccess:
		out.tagged(red, "  ! ", "%s, which opens access", c.What)
	case c.IsDisruptive:
		out.tagged(red, "  ! ", "%s", c.What)
	default:
		out.tagged(green, "  + ", "%s", c.What)
	}
	if c.Kind == "Node" {
		return // Those have their values in their words.
	}
	for _, v := range c.Values {
		out.line("      %s: %s -> %s", v.Name, cmp.Or(v.Old, "(none)"), cmp.Or(v.New, "(none)"))
	}
}

func (p *plan) print(out *printer) {
	var (
		heading    string
		disruptive int
	)
	for _, c := range p.Changes {
		if next := c.Kind + " " + c.Object; next != heading {
			heading = next
			out.line("%s", heading)
		}
		if c.IsDisruptive {
			disruptive++
		}
		c.print(out)
	}
	if len(p.Changes) > 0 {
		out.line("")
	}
	if len(p.Orphans) > 0 {
		out.line("Orphans, whose Service is gone. The controller leaves them; if they are not needed, see cleanup --orphans:")
		for _, o := range p.Orphans {
			caveat := ""
			if !o.IsMarked {
				caveat = " (by name only, so it may be another cluster's)"
			}
			if o.Cloud != "" {
				caveat = " in the cloud " + o.Cloud + caveat
			}
			out.line("  %s %s %s%s", o.Kind, o.ID, o.Name, caveat)
		}
		out.line("")
	}
	if len(p.Checks) > 0 {
		p.Checks.print(out)
		out.line("")
	}
	if len(p.Changes) == 0 {
		out.line("No changes. %s.", p.Checks.summary())
	} else {
		out.line("%s, %d disruptive (!). %s.", count(len(p.Changes), "change"), disruptive, p.Checks.summary())
	}
}
