package routes

import (
	"fmt"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// changes returns the plan's steps in words.
func (p *plan) changes() (changes []report.Change) {
	harmless := func(value report.Value, format string, args ...any) {
		changes = append(changes, report.Change{What: fmt.Sprintf(format, args...), Values: []report.Value{value}})
	}
	disruptive := func(value report.Value, format string, args ...any) {
		harmless(value, format, args...)
		changes[len(changes)-1].IsDisruptive = true
	}

	if !p.routerTags.isEmpty() {
		harmless(report.Retagged(p.routerTags.add, p.routerTags.remove), "tag the router")
	}
	for _, stale := range p.stale {
		r := parseRoute(stale)
		disruptive(report.Removed("routes", r.String()), "remove the route to %s", r)
	}
	for _, pr := range p.podRoutes {
		if pr.needsAdding() {
			harmless(report.Added("routes", pr.route.String()), "add the route to %s, for Node %s", pr.route, pr.node.Name)
		}
	}
	for _, edit := range p.portEdits {
		for _, destination := range edit.addPairs {
			harmless(report.Added("allowed_address_pairs", destination.String()), "allow %s on port %s", destination, edit.portID)
		}
		for _, destination := range edit.removePairs {
			disruptive(report.Removed("allowed_address_pairs", destination.String()), "stop allowing %s on port %s", destination, edit.portID)
		}
		if edit.changesTags() {
			harmless(report.Retagged(edit.addTags, edit.removeTags), "retag port %s", edit.portID)
		}
	}
	return changes
}
