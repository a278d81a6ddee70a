package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/cleanup"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The JSON of these is a public interface.
type (
	cleanupReport struct {
		ClusterName string     `json:"clusterName"`
		ClusterID   string     `json:"clusterID"`
		Resources   []resource `json:"resources"`
		Servers     []server   `json:"servers"`
		Checks      checks     `json:"checks"`

		hasRun bool
	}
	resource struct {
		Kind   cleanup.Kind `json:"kind"`
		ID     string       `json:"id"`
		Name   string       `json:"name"`
		Action fate         `json:"action"`
		Reason string       `json:"reason"`
		// Cloud is set if there are several.
		Cloud string `json:"cloud,omitempty"`
	}
	server struct {
		ID      string `json:"id"`
		Address string `json:"address"`
		Cloud   string `json:"cloud,omitempty"`
	}
)

// fate is what cleanup does with a resource.
type fate string

const (
	toDelete fate = "delete"
	deleted  fate = "deleted"
	toLeave  fate = "leave"
)

func (c *cleaner) report(cluster cleanup.Cluster, plans []*cleanup.Plan, isRefused bool) *cleanupReport {
	r := &cleanupReport{ClusterName: cluster.Name, ClusterID: cluster.ID, Resources: []resource{}, Servers: []server{}, Checks: checks{}, hasRun: c.deletes && !isRefused}
	var servers []string
	for _, plan := range plans {
		cloudName := objectOf(plan.Scope.Config)
		for _, one := range plan.Resources {
			r.addResource(one, cloudName)
		}
		for _, s := range plan.Servers {
			r.Servers = append(r.Servers, server{ID: s.ID, Address: s.Address, Cloud: cloudName})
			servers = append(servers, s.ID+" at "+s.Address)
		}
	}

	if !cluster.IsTraced && r.count(toDelete)+r.count(deleted) == 0 && !c.onlyOrphans {
		r.Checks.add(warning, "cluster", "That is as it should be after a cleanup. Otherwise check the project, --cluster-name and --cluster-id",
			"no resource is tagged for the cluster %q", cluster.Name)
	}
	const remedy = "Delete the cluster's servers first. For a cluster that runs, use --orphans. To delete all the same, add --force"
	switch {
	case isRefused:
		r.Checks.add(failed, "servers", remedy, "nothing is deleted, since the cluster still has %s: %s", count(len(servers), "server"), report.JoinAtMost(servers, 5))
	case len(servers) > 0 && !c.deletes:
		r.Checks.add(warning, "servers", remedy, "--delete would be refused, since the cluster still has %s: %s", count(len(servers), "server"), report.JoinAtMost(servers, 5))
	}
	return r
}

func (r *cleanupReport) addResource(one *cleanup.Resource, cloudName string) {
	action := toLeave
	switch {
	case one.IsDeleted:
		action = deleted
	case one.ShouldDelete:
		action = toDelete
	}
	r.Resources = append(r.Resources, resource{Kind: one.Kind, ID: one.ID, Name: one.Name, Action: action, Reason: one.Reason, Cloud: cloudName})
	if one.Err != nil {
		problem := *loadbalancer.Explain(one.Err)
		problem.Remedy = cleanup.Remedy
		r.Checks.report(failed, "delete", string(one.Kind)+" "+one.ID, &problem)
	}
}

func (r *cleanupReport) hasFailed() bool { return r.Checks.hasFailed() }

func (r *cleanupReport) print(p *printer) {
	if r.ClusterID != "" {
		p.line("The cluster %q has the ID %s.", r.ClusterName, r.ClusterID)
		p.line("")
	}
	pending := "To delete"
	if r.hasRun {
		pending = "Still to delete"
	}
	r.printResources(p, deleted, "Deleted")
	r.printResources(p, toDelete, pending)
	r.printResources(p, toLeave, "Left")
	gone, due, left := r.count(deleted), r.count(toDelete), r.count(toLeave)
	if len(r.Checks) > 0 {
		r.Checks.print(p)
		p.line("")
	}
	switch {
	case r.hasRun:
		p.line("%d deleted, %d still to delete, %d left.", gone, due, left)
	case due > 0 && len(r.Servers) == 0:
		p.line("%d to delete, %d left. Nothing has changed; add --delete to go ahead.", due, left)
	default:
		p.line("%d to delete, %d left. Nothing has changed.", due, left)
	}
}

func (r *cleanupReport) count(action fate) int { return len(r.with(action)) }

func (r *cleanupReport) with(action fate) []resource {
	return slices.DeleteFunc(slices.Clone(r.Resources), func(one resource) bool { return one.Action != action })
}

func (r *cleanupReport) printResources(p *printer, action fate, heading string) {
	if r.count(action) == 0 {
		return
	}
	p.line("%s:", heading)
	for _, one := range r.with(action) {
		text := strings.TrimSpace(fmt.Sprintf("%-14s %s %s", one.Kind, one.ID, one.Name))
		if one.Kind == cleanup.Route {
			text = fmt.Sprintf("%-14s %s on router %s", one.Kind, one.Name, one.ID)
		}
		if one.Cloud != "" {
			text += " in the cloud " + one.Cloud
		}
		p.line("  %s", text)
		if action == toLeave {
			p.line("  %14s because %s", "", one.Reason)
		}
	}
	p.line("")
}
