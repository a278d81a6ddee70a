package service

import (
	"crypto/sha256"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// The wait after a pass that failed doubles between these.
const (
	firstRetryDelay = 5 * time.Second
	maxRetryDelay   = 5 * time.Minute
	// maxShiftRetryDelay takes its place while members are out of date because the cloud cannot be reached.
	maxShiftRetryDelay = 15 * time.Second
)

// maxInterruptedChecks is how often in a row a drift check gives way to a shift. Pods may never stop moving.
const maxInterruptedChecks = 10

type digest [sha256.Size]byte

// inputs is what a pass went by. It holds digests, so that it keeps no old Node or Service in memory.
type inputs struct {
	// service covers the spec, and our annotations but for those that we write.
	service digest
	// otherAnnotations mean nothing to us, but to change one is how an operator asks for a pass.
	otherAnnotations digest
	// loadBalancerID is the annotation, which both we and users write.
	loadBalancerID string
	// location is the one in the annotation, which we write, and which an operator removes to move the Service.
	location model.Location
	// generation is the configuration's.
	generation int64
	nodes      digest
}

// state is what the controller remembers of a Service. All of it is lost at a restart,
// which costs one pass. Only the Service's own Reconcile touches it, but for the first five fields.
type state struct {
	isDriftCheckDue atomic.Bool
	// needsShift is set when the Service's endpoints move, or a Node dies or returns.
	needsShift atomic.Bool
	// hasUrgentWork gets a value when the Service's members may have to change. It ends a wait for a slot.
	hasUrgentWork chan struct{}
	// hasSharerChanged is set when another Service changes a shared load balancer in a way that matters to this one.
	hasSharerChanged atomic.Bool
	// lostIPs no longer lead to the Service. They leave its status even while its passes fail.
	lostIPs addressList

	// classes are the Controller's.
	classes classes
	// service is the last version that was seen, and patched the last that we wrote over.
	service, patched *v1.Service
	// isOurs is set once the Service has been seen to want a load balancer of us.
	isOurs bool
	// hasBeenPublished stays set if the status loses its address: the VIP may still carry traffic.
	hasBeenPublished bool

	// cloudName is that of the cloud that the Service has been settled in, or empty.
	cloudName string
	// failedChoice is set while no cloud can be settled on, and backOff is then for that.
	failedChoice cloudChoice

	// inputs are those of the last pass.
	inputs  inputs
	backOff backOff
	// needsPassForMembers is set when a shift takes a pass. It counts as a change of Nodes.
	needsPassForMembers bool
	interruptedChecks   int

	// isEnsured is set once a pass has worked for the Service's last edit.
	isEnsured bool
	// outcome is that of the last pass that worked.
	outcome *outcome
	// location is zero unless the last pass found a load balancer.
	location whereabouts
	// isOutcomeUnwritten and isEnsuredUnannounced last until the outcome is in the Service.
	isOutcomeUnwritten, isEnsuredUnannounced bool

	// assessed is the last assessment, and unwritten is that until it is in the Service's conditions.
	assessed, unwritten   *assessment
	writesConditionsAlone bool
	isPaused              bool
	// isMissing is set if the last lookup that worked found no load balancer.
	isMissing bool

	// release is nil while the Service wants a load balancer.
	release *releaseState
	// isFinished is set when there is nothing more to do for the Service, and the state can go.
	isFinished bool
}

type releaseState struct {
	// hasFoundOurs is set once a pass has removed something.
	hasFoundOurs bool
	// result is that of the pass that left nothing to remove.
	result      *loadbalancer.Result
	isAnnounced bool
}

// addressList is safe for several goroutines.
type addressList struct {
	mu  sync.Mutex
	ips []netip.Addr
}

func (l *addressList) add(ips []netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ips = append(l.ips, ips...)
}

func (l *addressList) has(ip netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.ips, ip)
}

func (l *addressList) remove(ips []netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ips = slices.DeleteFunc(l.ips, func(ip netip.Addr) bool { return slices.Contains(ips, ip) })
}

// backOff is a Service's one back-off. The zero value means that its last pass worked.
type backOff struct {
	delay   time.Duration
	retryAt time.Time
	// followsNodes is set if a change of the Service's Nodes is worth a pass before retryAt.
	followsNodes bool
	// retriesQuickly is set while a shift waits for the cloud to answer.
	retriesQuickly bool
}

func (b *backOff) isWaiting() bool { return !b.retryAt.IsZero() }

func (b *backOff) fail(now time.Time, followsNodes bool) {
	b.delay = min(max(2*b.delay, firstRetryDelay), maxRetryDelay)
	if b.retriesQuickly {
		b.delay = min(b.delay, maxShiftRetryDelay)
	}
	b.retryAt = now.Add(b.delay)
	b.followsNodes = followsNodes
}

// trigger is why a pass is due.
type trigger int

const (
	notDue trigger = iota
	// edited is a Service that is new to us too.
	edited
	reconfigured
	sharerChanged
	retry
	nodesChanged
	driftCheck
)

// triggerOf says why a Service needs a pass now, if it does.
func (s *state) triggerOf(current inputs, now time.Time) trigger {
	haveNodesChanged := current.nodes != s.inputs.nodes || s.needsPassForMembers
	isOurRecord := s.location != whereabouts{} && current.location == s.location.Location
	switch {
	case current.service != s.inputs.service || s.isRepointed(current.loadBalancerID):
		return edited
	case current.location != s.inputs.location && !isOurRecord:
		return edited
	case current.generation != s.inputs.generation:
		return reconfigured
	case s.hasSharerChanged.Load():
		return sharerChanged
	case s.backOff.isWaiting() && !now.Before(s.backOff.retryAt):
		return retry
	case s.backOff.isWaiting() && (!haveNodesChanged || !s.backOff.followsNodes):
		return notDue
	case !s.backOff.isWaiting() && current.otherAnnotations != s.inputs.otherAnnotations:
		return edited
	case haveNodesChanged:
		return nodesChanged
	case s.isDriftCheckDue.Load():
		return driftCheck
	}
	return notDue
}

// slotWaiver returns nil for a Service that has to wait for a slot whatever happens. A published one
// carries traffic, so its members must not wait behind load balancers that take minutes to build.
func (s *state) slotWaiver() <-chan struct{} {
	if !isPublished(s.service) {
		return nil
	}
	return s.hasUrgentWork
}

func (s *state) hasHadPass() bool { return s.inputs != inputs{} }

// isRepointed reports whether the annotation load-balancer-id is neither what the last pass read nor what we write.
func (s *state) isRepointed(id string) bool {
	return id != s.inputs.loadBalancerID && (s.outcome == nil || id != s.outcome.loadBalancerID)
}

// begin notes the start of a pass. What is flagged from here on calls for another.
func (s *state) begin(why trigger) {
	s.isDriftCheckDue.Store(false)
	s.needsPassForMembers = false
	s.hasSharerChanged.Store(false)
	if why == edited {
		s.isEnsured = false
	}
	if why == edited || why == reconfigured {
		s.backOff = backOff{}
	}
}

// startRelease drops all that was for serving the Service, which makes a pass due at once.
func (s *state) startRelease() {
	s.release = &releaseState{}
	s.forgetLoadBalancer()
}

func (s *state) forgetLoadBalancer() {
	s.inputs = inputs{}
	s.outcome = nil
	s.location = whereabouts{}
	s.patched = nil
	s.hasBeenPublished = false
	s.isOutcomeUnwritten = false
	s.isEnsuredUnannounced = false
}
