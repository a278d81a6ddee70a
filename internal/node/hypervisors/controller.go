// Package hypervisors warns of a hypervisor that holds the control plane's quorum, and of
// one that has probably failed. It writes only Events, and makes no call to the cloud.
// The rules are in internal/topology.
package hypervisors

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	scanInterval = 2 * time.Second
	// settleTime is how long a suspicion must last before it is reported. In a wider fault the
	// Nodes fall silent, and return, over some 15 s, and the first or last hypervisor's look alone.
	settleTime = 20 * time.Second
)

// controller looks at all the Nodes at once, in one goroutine.
type controller struct {
	clouds           *cloud.Set
	nodes            corelisters.NodeLister
	quorum, suspects warnings

	silences map[types.UID]silence
	// suspectedSince is by host ID.
	suspectedSince map[string]time.Time
}

// silence is what is remembered of a Node while it does not report.
type silence struct {
	hostID string
	// isExplained stays set, so that a server which was stopped or evacuated casts no suspicion while it boots.
	isExplained bool
}

// Start runs the controller until ctx ends.
func Start(ctx context.Context, clouds *cloud.Set, nodes coreinformers.NodeInformer, client kubernetes.Interface) {
	registerMetrics()
	recorder := report.NewRecorder(ctx, client, report.Component)
	c := &controller{
		clouds:   clouds,
		nodes:    nodes.Lister(),
		quorum:   warnings{reporter: report.NewReporter(client, recorder, nodesHoldingQuorum)},
		suspects: warnings{reporter: report.NewReporter(client, recorder, nodesOnSuspects)},
	}
	hasSynced := nodes.Informer().HasSynced
	go func() {
		// Part of a control plane can look as if it were all on one hypervisor.
		cache.WaitForCacheSync(ctx.Done(), hasSynced)
		wait.NonSlidingUntil(c.scan, scanInterval, ctx.Done())
	}()
}

func (c *controller) scan() {
	nodes := reconcile.AllNodes(c.nodes)
	c.followSilences(nodes)
	diagnosis := newSnapshot(c.clouds, nodes).diagnose(func(node *v1.Node) bool { return c.silences[node.UID].isExplained })
	c.quorum.set(diagnosis.QuorumRisks)
	c.suspects.set(c.settled(diagnosis.Suspects))
}

func (c *controller) followSilences(nodes []*v1.Node) {
	silences := map[types.UID]silence{}
	for _, node := range nodes {
		if !nodeinfo.IsSilent(node) {
			continue
		}
		hostID := node.Labels[nodeinfo.HostIDLabel]
		before := c.silences[node.UID]
		hasMoved := before.hostID != "" && before.hostID != hostID
		silences[node.UID] = silence{hostID: hostID, isExplained: before.isExplained || hasMoved || isExplained(c.clouds, node)}
	}
	c.silences = silences
}

// settled returns the suspicions that have lasted for settleTime.
func (c *controller) settled(findings []Finding) (settled []Finding) {
	suspectedSince := map[string]time.Time{}
	for _, finding := range findings {
		since, isKnown := c.suspectedSince[finding.HostID]
		if !isKnown {
			since = time.Now()
		}
		suspectedSince[finding.HostID] = since
		if time.Since(since) >= settleTime {
			settled = append(settled, finding)
		}
	}
	c.suspectedSince = suspectedSince
	return settled
}

// warnings are those of one reason.
type warnings struct {
	reporter *report.Reporter
	warned   sets.Set[types.UID]
}

// set gives the Nodes of some findings their Warnings, and ends those of all others.
func (w *warnings) set(findings []Finding) {
	warned := sets.New[types.UID]()
	for _, finding := range findings {
		warning := report.Warning{Reason: string(finding.Problem.Reason), Message: finding.Problem.Error(), Cause: finding.HostID}
		for _, node := range finding.Nodes {
			w.reporter.Warn(node, warning)
			warned.Insert(node.UID)
		}
	}
	for uid := range w.warned.Difference(warned) {
		w.reporter.Forget(uid)
	}
	w.warned = warned
}
