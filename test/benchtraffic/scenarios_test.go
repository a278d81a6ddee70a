//go:build lab && linux

package benchtraffic

import (
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
)

// linger is how long a pod serves once it is terminating.
const linger = 5 * time.Second

var (
	localTCP = []cluster.ServiceOption{dataplane.Local}
	localUDP = []cluster.ServiceOption{cluster.Ports("53/UDP"), dataplane.Local}
	// Not every controller gives a Local Service a monitor unasked.
	monitored = []cluster.ServiceOption{dataplane.Local, cluster.With("enable-health-monitor", "true")}
)

// Where it can, each scenario starts with the pods where the one before leaves them.
var services = []service{
	{"Local", dataplane.Amphora, monitored, []scenario{nodeJoins, podMoves, podMovesAbruptly, podMovesUnwatched, podMovesInTwoSteps, rollingUpdate, drain, rollback}},
	{"Cluster", dataplane.Amphora, nil, []scenario{serverStops}},
	{"Local", dataplane.OVN, localTCP, []scenario{nothingChanges, podMoves, podMovesAbruptly, podMovesInTwoSteps, rollingUpdate, drain}},
	{"Local, UDP", dataplane.OVN, localUDP, []scenario{nothingChanges, podMoves}},
	{"Cluster", dataplane.OVN, nil, []scenario{serverStops}},
}

var nothingChanges = scenario{name: "nothing changes", pods: []int{0}, duration: 10 * time.Second}

var nodeJoins = scenario{
	name: "a Node with no pod joins", pods: []int{0}, duration: 25 * time.Second,
	prepare: func(r *run) { r.Exclude(r.Nodes[2]) },
	change:  func(r *run) { r.Include(r.Nodes[2]) },
}

var podMoves = scenario{
	name: "the only pod moves, and the old one serves 5 s more", pods: []int{0}, duration: 28 * time.Second,
	change: func(r *run) { r.move(r.Nodes[1], linger) },
}

// move replaces the only pod with one on a Node, and lets the old one serve for a while.
func (r *run) move(to *dataplane.Node, linger time.Duration) {
	old := r.app.Pods[0]
	r.Replace(r.app, old, to)
	time.Sleep(linger)
	r.StopPod(r.app, old)
}

// A Deployment terminates the old pod only once it has seen the new one ready, so the EndpointSlice changes twice.
var podMovesInTwoSteps = scenario{
	name: "the only pod moves in two steps, 0.1 s apart, and the old one serves 5 s more", pods: []int{1}, duration: 28 * time.Second,
	change: func(r *run) {
		old := r.app.Pods[0]
		r.AddPod(r.app, r.Nodes[0])
		time.Sleep(100 * time.Millisecond)
		r.Terminate(r.app, old)
		time.Sleep(linger)
		r.StopPod(r.app, old)
	},
}

var podMovesAbruptly = scenario{
	name: "the only pod moves, and the old one stops at once", pods: []int{1}, duration: 25 * time.Second,
	change: func(r *run) { r.move(r.Nodes[0], 0) },
	// The target is one update of Octavia's, and a second.
	most: func(r result) time.Duration {
		if len(r.actives) == 0 {
			return time.Second
		}
		return r.actives[0] + time.Second
	},
}

var podMovesUnwatched = scenario{
	name: "the controller is down, the pod moves, and the old one serves 25 s more", pods: []int{0}, duration: 33 * time.Second,
	change: func(r *run) {
		r.StopController()
		r.move(r.Nodes[1], 25*time.Second)
	},
	restore: func(r *run) {
		r.StartController(r.controller)
		r.AwaitPass(r.app)
	},
}

// The peer finds our backup members, and the pod goes to one of them.
var rollback = scenario{
	name: "the peer takes over, the pod moves, and the old one serves 25 s more", pods: []int{0}, duration: 50 * time.Second,
	isHandover: true,
	change: func(r *run) {
		r.StartController(dataplane.Controller{Peer: *peer, Provider: r.controller.Provider})
		r.AwaitPass(r.app)
		r.move(r.Nodes[1], 25*time.Second)
	},
	restore: func(r *run) {
		r.StartController(r.controller)
		r.AwaitPass(r.app)
	},
}

// A pod is replaced every 2.5 s. The order leaves the first Node without a ready pod for a while, as a scheduler may.
var rollingUpdate = scenario{
	name: "a rolling update of ten pods, each serving 5 s more", pods: []int{0, 0, 0, 0, 1, 1, 1, 2, 2, 2}, duration: 40 * time.Second,
	change: func(r *run) {
		const stepsOfLinger = 2
		destinations := []int{1, 2, 1, 2, 1, 2, 0, 0, 0, 0}
		old := slices.SortedStableFunc(slices.Values(r.app.Pods), func(a, b *dataplane.Pod) int {
			return slices.Index(r.Nodes, a.Node) - slices.Index(r.Nodes, b.Node)
		})
		for step := range len(old) + stepsOfLinger {
			if step >= stepsOfLinger {
				r.StopPod(r.app, old[step-stepsOfLinger])
			}
			if step < len(old) {
				r.AddPod(r.app, r.Nodes[destinations[step]])
				r.Terminate(r.app, old[step])
			}
			time.Sleep(linger / stepsOfLinger)
		}
	},
}

// An eviction terminates the pod before its replacement is ready. The Node is excluded once it is empty.
var drain = scenario{
	name: "a Node is drained, and its pod serves 5 s more", pods: []int{0, 1, 2}, duration: 25 * time.Second,
	change: func(r *run) {
		node := r.Nodes[2]
		evicted := r.app.Pods[slices.IndexFunc(r.app.Pods, func(p *dataplane.Pod) bool { return p.Node == node })]
		r.Cordon(node)
		r.Terminate(r.app, evicted)
		time.Sleep(linger)
		r.StopPod(r.app, evicted)
		r.AddPod(r.app, r.Nodes[0])
		r.Exclude(node)
	},
	restore: func(r *run) { r.Include(r.Nodes[2]) },
}

var serverStops = scenario{
	name: "a server stops, and its Node still says Ready", pods: []int{0, 1}, duration: 50 * time.Second,
	change:  func(r *run) { r.PowerOff(r.Nodes[2]) },
	restore: func(r *run) { r.PowerOn(r.Nodes[2]) },
	most:    func(result) time.Duration { return 15 * time.Second },
}
