package outofservice

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Action is what is to be done about a Node's out-of-service taint.
type Action int

const (
	// Leave changes nothing, and needs no Event.
	Leave Action = iota
	// Hold changes nothing, with a Warning that says why the taint is not added, or not lifted.
	Hold
	// Add taints the Node.
	Add
	// Lift removes our taint.
	Lift
)

// Cause names the rule that made a Decision.
type Cause string

// The causes of Hold. They are the metric's label, and a public interface.
const (
	CauseNotProven      Cause = "NotProven"
	CauseCloudError     Cause = "CloudError"
	CauseServerReplaced Cause = "ServerReplaced"
	CauseKubeletAlive   Cause = "KubeletAlive"
	CauseSpared         Cause = "Spared"
	CauseTooManyOff     Cause = "TooManyOff"
	CausePodsRemain     Cause = "PodsRemain"
	CauseVolumesRemain  Cause = "VolumesRemain"
	CauseClusterError   Cause = "ClusterError"
)

// The causes of the other actions.
const (
	causeNotConcerned       Cause = "NotConcerned"
	causeProvenOff          Cause = "ProvenOff"
	causeReadOvertaken      Cause = "ReadOvertaken"
	causeForeignNode        Cause = "ForeignNode"
	causeServerStillOff     Cause = "ServerStillOff"
	causeKubeletNotBack     Cause = "KubeletNotBack"
	causeKubeletNotReadyYet Cause = "KubeletNotReadyYet"
	causeNodeIsBack         Cause = "NodeIsBack"
	causeWaitedLongEnough   Cause = "WaitedLongEnough"
	causeSilentAgain        Cause = "SilentAgain"
	causeSettingDisabled    Cause = "SettingDisabled"
)

// Decision is what to do about a Node's taint, and why.
type Decision struct {
	Action Action
	Cause  Cause
	// Evidence is set for Add and Lift. It completes "because ".
	Evidence string
	// Problem is set for Hold. With Leave, it says for the commands why a Node that is not back keeps our taint.
	Problem *report.Problem
	// needsBackoff is set if deciding again would repeat a request.
	needsBackoff bool
}

func leave(cause Cause) Decision { return Decision{Action: Leave, Cause: cause} }

func keepTaint(cause Cause, problem *report.Problem) Decision {
	return Decision{Action: Leave, Cause: cause, Problem: problem}
}

func hold(cause Cause, problem *report.Problem) Decision {
	return Decision{Action: Hold, Cause: cause, Problem: problem}
}

func (d Decision) withBackoff() Decision {
	d.needsBackoff = true
	return d
}

// CloudFor returns the cloud to decide on a Node in, or nil if it needs no decision.
func CloudFor(clouds *cloud.Set, node *v1.Node) *cloud.Scope {
	if nodeinfo.IsReady(node) && !HasOurTaint(node) {
		return nil
	}
	scope := clouds.OfNode(node)
	if scope == nil && HasOurTaint(node) {
		// Its cloud may have been removed, which must strand no taint. Lifting one needs no word from the cloud.
		return clouds.Default()
	}
	if scope == nil || !NeedsDecision(scope, node) {
		return nil
	}
	return scope
}

// NeedsDecision reports whether a Node has our taint, or could be given it.
func NeedsDecision(scope *cloud.Scope, node *v1.Node) bool {
	if HasOurTaint(node) {
		return true
	}
	if !scope.Config.Nodes.OutOfService || nodeinfo.IsReady(node) || nodeinfo.HasTaint(node, v1.TaintNodeOutOfService) {
		return false
	}
	return node.Spec.ProviderID != "" && !nodeinfo.IsUninitialized(node) && !scope.IsUnmanaged(node)
}

// Decider makes the Decisions for one cluster. It writes nothing, and is safe for concurrent use.
type Decider struct {
	clouds    *cloud.Set
	nodes     corelisters.NodeLister
	leftovers *leftoverReader

	// mu guards the maps, which are by the name of the cloud.
	mu       sync.Mutex
	breakers map[string]breaker
	// readSlots bound the reads by ID, so that none grows old as it waits for the rate limit.
	readSlots map[string]chan struct{}
}

// NewDecider returns a Decider that lists pods and VolumeAttachments with a client, if that is allowed.
func NewDecider(clouds *cloud.Set, nodes corelisters.NodeLister, client kubernetes.Interface) *Decider {
	return &Decider{clouds: clouds, nodes: nodes, leftovers: &leftoverReader{client: client}, breakers: map[string]breaker{}, readSlots: map[string]chan struct{}{}}
}

func (d *Decider) readSlotsOf(scope *cloud.Scope) chan struct{} {
	const maxConcurrentReads = 16
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readSlots[scope.Name] == nil {
		d.readSlots[scope.Name] = make(chan struct{}, maxConcurrentReads)
	}
	return d.readSlots[scope.Name]
}

// Decide returns a Decision that holds only for this version of the Node, and only if it is acted on at once.
func (d *Decider) Decide(ctx context.Context, scope *cloud.Scope, node *v1.Node, history History) Decision {
	if !NeedsDecision(scope, node) {
		return leave(causeNotConcerned)
	}
	if taint, isSet := ourTaint(node); isSet {
		return d.decideToLift(ctx, scope, node, taint, history)
	}
	return d.decideToAdd(ctx, scope, node)
}
