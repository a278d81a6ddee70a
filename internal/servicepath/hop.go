// Package servicepath follows a Service's traffic from its address to its pods, and finds where that breaks.
// It is pure: the load balancer engine has read the cloud, and the caller the cluster.
package servicepath

import (
	"fmt"
	"iter"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Kind is what a Hop is. The values are a public interface.
type Kind string

// The kinds, from the outside in.
const (
	KindService      Kind = "Service"
	KindAddress      Kind = "address"
	KindFloatingIP   Kind = "floating IP"
	KindLoadBalancer Kind = "load balancer"
	KindListener     Kind = "listener"
	KindPool         Kind = "pool"
	KindMonitor      Kind = "health monitor"
	KindMember       Kind = "member"
	KindNode         Kind = "Node"
	KindEndpoints    Kind = "endpoints"
	KindEndpoint     Kind = "endpoint"
)

// Hop is one thing that traffic passes, and all that comes after it.
type Hop struct {
	Kind Kind
	// ID is OpenStack's, or a name in Kubernetes. It is empty if the thing is missing.
	ID      string
	Summary string
	// Problem is nil if nothing is wrong here.
	Problem *report.Problem
	// IsBroken is set if the Problem loses requests. Otherwise it is a warning.
	IsBroken bool
	Next     []*Hop
}

func newHop(kind Kind, id, format string, args ...any) *Hop {
	return &Hop{Kind: kind, ID: id, Summary: fmt.Sprintf(format, args...)}
}

func (h *Hop) then(next ...*Hop) *Hop {
	h.Next = append(h.Next, next...)
	return h
}

// breakWith notes why requests are lost here, unless that is known already. The problem may be nil.
func (h *Hop) breakWith(problem *report.Problem) *Hop {
	if problem != nil && !h.IsBroken {
		h.Problem = problem
		h.IsBroken = true
	}
	return h
}

// warnOf notes a problem that loses no requests, unless there is another. The problem may be nil.
func (h *Hop) warnOf(problem *report.Problem) *Hop {
	if h.Problem == nil {
		h.Problem = problem
	}
	return h
}

// All yields the Hop, and then each of those after it with all that follows that.
func (h *Hop) All() iter.Seq[*Hop] {
	return func(yield func(*Hop) bool) { h.walk(yield) }
}

func (h *Hop) walk(yield func(*Hop) bool) bool {
	if !yield(h) {
		return false
	}
	for _, next := range h.Next {
		if !next.walk(yield) {
			return false
		}
	}
	return true
}

// FirstBroken returns nil if no requests are lost.
func (h *Hop) FirstBroken() *Hop { return h.first(func(hop *Hop) bool { return hop.IsBroken }) }

// FirstProblem returns nil if nothing is wrong at all.
func (h *Hop) FirstProblem() *Hop { return h.first(func(hop *Hop) bool { return hop.Problem != nil }) }

func (h *Hop) first(isWanted func(*Hop) bool) *Hop {
	for hop := range h.All() {
		if isWanted(hop) {
			return hop
		}
	}
	return nil
}
