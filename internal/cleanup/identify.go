package cleanup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// Cluster is the one to clean up after.
type Cluster struct {
	Name string
	// ID is empty if no resource is marked for a cluster of that name.
	ID string
	// IsTraced is false if the ID is on nothing that was surveyed.
	IsTraced bool
}

// trace is what the surveys show of one cluster ID.
type trace struct {
	// names counts the resources that the controller renames with their cluster, and descriptions those that keep the name which it had at the time.
	names, descriptions tally
	// example is one of its resources, to tell it by.
	example string
	count   int
}

// tally counts the resources that have the name that was asked for, and those that have another.
type tally struct{ same, other int }

func (t *tally) add(isSame bool) {
	if isSame {
		t.same++
	} else {
		t.other++
	}
}

func (t *trace) bearsName() bool { return cmp.Or(t.names, t.descriptions).same > 0 }

func (t *trace) bearsOnlyOtherNames() bool {
	return !t.bearsName() && t.names.other+t.descriptions.other > 0
}

// Identify returns the cluster that bears a name. id may be empty, unless several clusters do.
func Identify(surveys []*Survey, name, id string) (Cluster, error) {
	traces := tracesIn(surveys, name)
	if id != "" {
		if t := traces[id]; t != nil && t.bearsOnlyOtherNames() {
			return Cluster{}, fmt.Errorf("the cluster with the ID %s is not named %q: it has %s", id, name, t.example)
		}
		return Cluster{Name: name, ID: id, IsTraced: traces[id] != nil}, nil
	}

	maps.DeleteFunc(traces, func(_ string, t *trace) bool { return !t.bearsName() })
	ids := slices.Sorted(maps.Keys(traces))
	switch len(ids) {
	case 0:
		return Cluster{Name: name}, nil
	case 1:
		return Cluster{Name: name, ID: ids[0], IsTraced: true}, nil
	}
	lines := []string{fmt.Sprintf("%d clusters are named %q, so give --cluster-id. Without --delete, that lists all that each has.", len(ids), name)}
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("  %s is on %d resources, such as %s", id, traces[id].count, traces[id].example))
	}
	lines = append(lines, "A running cluster shows its ID with: kubectl get service kubernetes -n default -o jsonpath='{.metadata.uid}'")
	return Cluster{}, errors.New(strings.Join(lines, "\n"))
}

// tracesIn returns the trace of each cluster ID that is on any resource.
func tracesIn(surveys []*Survey, name string) map[string]*trace {
	traces := map[string]*trace{}
	note := func(id, example string) *trace {
		if traces[id] == nil {
			traces[id] = &trace{example: example}
		}
		traces[id].count++
		return traces[id]
	}
	noteDescribed := func(tags []string, example, description string) {
		for _, id := range ownership.Cluster.In(tags) {
			t := note(id, example)
			if described := model.ClusterInDescription(description); described != "" {
				t.descriptions.add(described == name)
			}
		}
	}

	for _, s := range surveys {
		for _, lb := range s.loadBalancers {
			for _, id := range ownership.Cluster.In(lb.Tags) {
				t := note(id, fmt.Sprintf("load balancer %s (%q)", lb.ID, lb.Name))
				if named := model.ClusterInName(lb.Name); named != "" {
					t.names.add(named == name)
				}
			}
		}
		for _, ip := range s.floatingIPs {
			noteDescribed(ip.Tags, fmt.Sprintf("floating IP %s (%q)", ip.FloatingIP, ip.Description), ip.Description)
		}
		for _, group := range s.groups {
			noteDescribed(group.Tags, fmt.Sprintf("security group %s (%q)", group.ID, group.Description), group.Description)
		}
		for _, router := range s.routers {
			for _, id := range ownership.Cluster.In(router.Tags) {
				t := note(id, "routes on router "+router.ID)
				if hasName, isSame := routes.NameOnRouter(router.Tags, id, name); hasName {
					t.names.add(isSame)
				}
			}
		}
	}
	delete(traces, "")
	return traces
}
