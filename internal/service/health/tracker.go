// Package health decides which Nodes are too dead to be given traffic, and when they
// return. It calls nothing: it is given what is known of the Nodes, and the time.
package health

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// settleTime is how long a Node is silent before that counts. Kubernetes marks silent
	// Nodes in rounds of 5 s, and the next round shows whether it is one of many.
	settleTime = 6 * time.Second
	// Nodes went down together if they did so within this time of each other.
	togetherTime = 5 * time.Minute
	// recoveryTime is how long the last of many Nodes get to come back, once most have.
	recoveryTime = 30 * time.Second
	// gracePeriod is the longest that Kubernetes, by default, calls a Node with no kubelet ready.
	gracePeriod = time.Minute

	// A Node that goes down again within flapTime of its return must then be
	// up for firstProbation. That doubles each time, up to maxProbation.
	flapTime       = 10 * time.Minute
	firstProbation = 30 * time.Second
	maxProbation   = 5 * time.Minute
)

// Verdict is what load balancers do with a Node.
type Verdict int

const (
	// Healthy Nodes get traffic.
	Healthy Verdict = iota
	// Suspect Nodes look down, and that is not acted on: it is too new, or true of too many.
	Suspect
	// Unreachable Nodes have stopped reporting. They may only have lost the API server. A Node that has flapped stays so for a while.
	Unreachable
	// Off Nodes have a server that Nova shows as off or deleted.
	Off
)

func (v Verdict) String() string { return [...]string{"Healthy", "Suspect", "Unreachable", "Off"}[v] }

// Node is what is known of one Node now.
type Node struct {
	Name string
	UID  types.UID
	// Ready is the zero condition if the Node has none.
	Ready  v1.NodeCondition
	Server Server
}

// Server is the last word on a Node's server. If SeenAt is zero, there is none.
type Server struct {
	IsOff  bool
	SeenAt time.Time
}

// Report is the Verdicts at one time. It is never changed.
type Report struct {
	// Verdicts has the Nodes that are not Healthy, by name.
	Verdicts map[string]Verdict
	// AreTooManyDown is set while Nodes are Suspect because so many went down together.
	AreTooManyDown bool
}

// ChangesRolesOf reports whether load balancers that go by an earlier Report are out of
// date. They are not for a Node that has only become Suspect, since that keeps its role.
func (r Report) ChangesRolesOf(earlier Report) bool {
	for name, verdict := range earlier.Verdicts {
		if r.Verdicts[name] != verdict {
			return true
		}
	}
	for name, verdict := range r.Verdicts {
		if verdict != Suspect && earlier.Verdicts[name] != verdict {
			return true
		}
	}
	return r.AreTooManyDown != earlier.AreTooManyDown
}

// Tracker remembers the Nodes that are down, or lately were. The zero value is ready for one goroutine.
type Tracker struct {
	records map[string]*record
}

// Update takes all the Nodes that may get traffic. next is when the Report could
// change with no news, or zero.
func (t *Tracker) Update(now time.Time, nodes []Node) (report Report, next time.Time) {
	records := map[string]*record{}
	var downTimes []time.Time
	for _, node := range nodes {
		r := t.records[node.Name]
		if r == nil || r.uid != node.UID {
			r = &record{uid: node.UID}
		}
		r.observe(now, node)
		if r.evidence != Healthy {
			downTimes = append(downTimes, r.downSince)
		}
		if r.isWorthKeeping(now) {
			records[node.Name] = r
		}
	}
	t.records = records
	slices.SortFunc(downTimes, time.Time.Compare)

	report.Verdicts = map[string]Verdict{}
	for name, r := range records {
		isMassOutage := countTogether(downTimes, r.downSince) > len(nodes)-len(downTimes)
		due := r.decide(now, isMassOutage)
		if !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
		if r.verdict != Healthy {
			report.Verdicts[name] = r.verdict
		}
		report.AreTooManyDown = report.AreTooManyDown || r.isInMassOutage
	}
	return report, next
}

// countTogether returns how many of some sorted times are within togetherTime of one.
func countTogether(sorted []time.Time, at time.Time) int {
	first, _ := slices.BinarySearchFunc(sorted, at.Add(-togetherTime), time.Time.Compare)
	end, _ := slices.BinarySearchFunc(sorted, at.Add(togetherTime), time.Time.Compare)
	return end - first
}
