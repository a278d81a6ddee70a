package routes

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// restTime is how long a write that Neutron refused is not sent again. A limit
// would otherwise cost a write for every Node in every period.
const restTime = 45 * time.Second

// tagRestTime is longer, as a policy seldom changes and nothing waits for a tag.
const tagRestTime = time.Hour

type refusal struct {
	err   error
	until time.Time
}

// unlessResting runs a write, or returns the error that it recently got.
func (m *Manager) unlessResting(key string, write func() error) error {
	if err := m.recentRefusal(key); err != nil {
		return err
	}
	return m.rest(key, write())
}

func (m *Manager) recentRefusal(key string) error {
	stored, _ := m.refusals.Load(key)
	if r, ok := stored.(refusal); ok && time.Now().Before(r.until) {
		return r.err
	}
	m.refusals.Delete(key)
	return nil
}

func (m *Manager) rest(key string, err error) error {
	if openstack.Is(err, openstack.Rejected) || openstack.Is(err, openstack.Refused) {
		m.refusals.Store(key, refusal{err, time.Now().Add(restTime)})
	}
	return err
}

// apply marks a port before anything is made for it, and unmarks it only once
// that is gone, so that whatever a crash leaves is still known to be ours. It
// puts each Node's failure in its claim, and returns a failure to clean up.
func (m *Manager) apply(ctx context.Context, o *observed, p *plan) error {
	for _, change := range p.changes() {
		klog.V(2).InfoS("Changing routes", "step", change.What)
	}
	failures := forEach(p.edits, func(e *portEdit) error { return m.open(ctx, e) })
	for _, c := range p.claims {
		if err := failures[c.port]; err != nil && c.err == nil {
			c.err = err
		}
	}

	// A stale route must not stay beside its successor, nor lose its pair's marks first.
	removalErr := m.writeRoutes(ctx, o, nil, p.stale)
	var missing []*claim
	for _, c := range p.claims {
		isReplacement := slices.ContainsFunc(p.stale, func(r routers.Route) bool { return routeOf(r).destination == c.destination })
		switch {
		case !c.isMissing():
		case removalErr != nil && isReplacement:
			c.err = removalErr
		default:
			if c.err = m.recentRefusal(c.String()); c.err == nil {
				missing = append(missing, c)
			}
		}
	}
	if removalErr != nil {
		m.addRoutes(ctx, o, missing, len(o.routes))
		return removalErr
	}
	m.addRoutes(ctx, o, missing, len(o.routes)-len(p.stale))

	errs := []error{}
	for _, err := range forEach(p.edits, func(e *portEdit) error {
		if err := failures[e.port]; err != nil {
			return err
		}
		return m.retag(ctx, e.port, nil, e.removeTags)
	}) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func forEach(edits []*portEdit, do func(*portEdit) error) map[*openstack.PortSettings]error {
	var group errgroup.Group
	group.SetLimit(8)
	errs := make([]error, len(edits))
	for i, e := range edits {
		group.Go(func() error { errs[i] = do(e); return nil })
	}
	_ = group.Wait()
	failures := map[*openstack.PortSettings]error{}
	for i, err := range errs {
		if err != nil {
			failures[edits[i].port] = err
		}
	}
	return failures
}

// retag does without marks where the cloud's policy forbids them.
func (m *Manager) retag(ctx context.Context, port *openstack.PortSettings, add, remove []string) error {
	if len(add)+len(remove) == 0 {
		return nil
	}
	err := m.cloud.Retag(ctx, openstack.PortTags, port.ID, add, remove)
	if openstack.Is(err, openstack.Rejected) || openstack.Is(err, openstack.Refused) {
		klog.ErrorS(err, "Cannot tag a Node's port, and will do without", "port", port.ID)
		m.refusals.Store("tags "+port.ID, refusal{err, time.Now().Add(tagRestTime)})
		return nil
	}
	return err
}

func (m *Manager) open(ctx context.Context, e *portEdit) error {
	if err := m.retag(ctx, e.port, e.addTags, nil); err != nil || len(e.addPairs)+len(e.removePairs) == 0 {
		return err
	}
	return m.unlessResting(fmt.Sprint("pairs ", e.port.ID, e.addPairs, e.removePairs), func() error {
		return m.cloud.EditPort(ctx, e.port.ID, func(port openstack.PortSettings) *ports.UpdateOpts {
			pairs := slices.DeleteFunc(append([]ports.AddressPair{}, port.AddressPairs...), func(pair ports.AddressPair) bool {
				return slices.Contains(e.removePairs, prefixOf(pair.IPAddress))
			})
			for _, destination := range e.addPairs {
				if !hasPair(pairs, destination) {
					pairs = append(pairs, ports.AddressPair{IPAddress: destination.String()})
				}
			}
			if slices.Equal(pairs, port.AddressPairs) {
				return nil
			}
			return &ports.UpdateOpts{AllowedAddressPairs: &pairs}
		})
	})
}

func (m *Manager) writeRoutes(ctx context.Context, o *observed, add, remove []routers.Route) error {
	switch id := m.cluster.RouterID; {
	case len(add)+len(remove) == 0:
		return nil
	case !o.isAtomic:
		return m.cloud.EditRoutes(ctx, id, add, remove)
	case len(add) > 0:
		return m.cloud.AddRoutes(ctx, id, add)
	default:
		return m.cloud.RemoveRoutes(ctx, id, remove)
	}
}

var maximum = regexp.MustCompile(`exceeds the maximum (\d+)`)

// addRoutes adds them in one write. Neutron refuses all for one, so it then adds
// as many as fit, or halves them to find the bad one. It returns the new count.
func (m *Manager) addRoutes(ctx context.Context, o *observed, claims []*claim, count int) int {
	var routes []routers.Route
	for _, c := range claims {
		routes = append(routes, c.spelt())
	}
	err := m.writeRoutes(ctx, o, routes, nil)
	cause, _ := errors.AsType[*openstack.Error](err)
	switch {
	case err == nil:
		for _, c := range claims {
			c.isPresent = true
		}
		return count + len(claims)
	case cause != nil && cause.Type == routeLimit:
		if match := maximum.FindStringSubmatch(cause.Message); match != nil {
			limit, _ := strconv.Atoi(match[1])
			room := min(max(limit-count, 0), len(claims)-1)
			count, claims = m.addRoutes(ctx, o, claims[:room], count), claims[room:]
		}
	case cause != nil && cause.Kind == openstack.Rejected && len(claims) > 1:
		half := len(claims) / 2
		return m.addRoutes(ctx, o, claims[half:], m.addRoutes(ctx, o, claims[:half], count))
	}
	for _, c := range claims {
		c.err = m.rest(c.String(), err)
	}
	return count
}
