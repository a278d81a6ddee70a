package cli

import (
	"slices"
	"strings"
)

// coverage is the harms that were looked for, each as it ends the sentence "the loss would ...".
type coverage []string

// riskKinds are the kinds of risk that need more than the Nodes.
var riskKinds = []struct {
	check, objects, harm string
	resources            []string
}{
	{"workloads", "workloads", "take all the replicas of a replicated workload", []string{podsResource}},
	{"budgets", "PodDisruptionBudgets", "break a PodDisruptionBudget", []string{podsResource, budgetsResource}},
	{"statefulsets", "the majorities of StatefulSets", "take the majority of a StatefulSet", []string{podsResource, statefulSetsResource}},
	{"services", "load balancers", "take every ready endpoint of a load balancer", []string{servicesResource, endpointSlicesResource}},
}

// coverageOf returns what can be looked for without the forbidden resources, and a skipped check for each kind of risk that cannot.
func coverageOf(hasControlPlane bool, forbidden map[string]bool) (coverage, checks) {
	var covered coverage
	var c checks
	if hasControlPlane {
		covered = append(covered, "take the control plane's quorum")
	}
	for _, kind := range riskKinds {
		lacking := slices.DeleteFunc(slices.Clone(kind.resources), func(resource string) bool { return !forbidden[resource] })
		if len(lacking) == 0 {
			covered = append(covered, kind.harm)
			continue
		}
		resources := strings.Join(lacking, " and ")
		c.add(skipped, kind.check, "Use a kubeconfig that may list "+resources+" in all namespaces", "%s may not be listed, so %s are not checked", resources, kind.objects)
	}
	return covered, c
}

// printNothingFound ends a sentence with the harms that were looked for, and so claims nothing about the others.
func (c coverage) printNothingFound(out *printer, start string) {
	switch last := len(c) - 1; last {
	case -1:
		out.line("Nothing that runs on the Nodes could be checked.")
	case 0:
		out.line("%s %s.", start, c[0])
	default:
		out.line("%s %s, or %s.", start, strings.Join(c[:last], ", "), c[last])
	}
}
