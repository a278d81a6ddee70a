package routes

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// concurrentPorts is how many ports are written at a time.
const concurrentPorts = 8

// Result is how applying a plan went.
type Result struct {
	// podRoutes are the plan's, with isPresent and err as the writes left them.
	podRoutes []podRoute
	// cleanupErr is why a stale route, pair or tag was left behind.
	cleanupErr error
}

// writer makes the writes to one router and to the Nodes' ports.
type writer struct {
	client          *openstack.Client
	routerID        string
	hasAtomicRoutes bool
	refusals        refusals
}

// apply carries out a plan on a router that has routeCount routes:
//
//  1. It tags the router, adds the ports' tags, and writes their pairs.
//  2. It removes the stale routes.
//  3. It adds the missing routes.
//  4. It removes the ports' tags.
//
// The tags come first and go last, so that whatever a crash leaves is still known to be ours.
func (w writer) apply(ctx context.Context, p plan, routeCount int) Result {
	for _, change := range p.changes() {
		klog.V(2).InfoS("Changing routes", "step", change.What)
	}
	podRoutes := slices.Clone(p.podRoutes)

	// No route waits for the router's tags. The next plan has them again if they are missing.
	if err := w.retag(ctx, openstack.RouterTags, w.routerID, p.routerTags.add, p.routerTags.remove); err != nil {
		klog.ErrorS(err, "Cannot tag the router just now", "router", w.routerID)
	}
	portErrs := forEachPort(p.portEdits, func(edit portEdit) error { return w.addTagsAndWritePairs(ctx, edit) })
	for i, pr := range podRoutes {
		if pr.err == nil && pr.port != nil {
			podRoutes[i].err = portErrs[pr.port.ID]
		}
	}

	removalErr := w.removeRoutes(ctx, p.stale)
	if removalErr == nil {
		routeCount -= len(p.stale)
	}

	var missing []*podRoute
	for i := range podRoutes {
		pr := &podRoutes[i]
		if !pr.needsAdding() {
			continue
		}
		// Beside a stale route to the same destination, a new one would get only part of the traffic.
		if removalErr != nil && replacesAny(pr.route, p.stale) {
			pr.err = removalErr
			continue
		}
		pr.err = w.refusals.recent(routeKey(pr.route))
		if pr.err == nil {
			missing = append(missing, pr)
		}
	}
	w.addWhatFits(ctx, missing, routeCount)
	if removalErr != nil {
		return Result{podRoutes: podRoutes, cleanupErr: removalErr}
	}

	cleanupErrs := forEachPort(p.portEdits, func(edit portEdit) error {
		if err := portErrs[edit.portID]; err != nil {
			return err
		}
		return w.retag(ctx, openstack.PortTags, edit.portID, nil, edit.removeTags)
	})
	return Result{podRoutes: podRoutes, cleanupErr: errors.Join(slices.Collect(maps.Values(cleanupErrs))...)}
}

func replacesAny(r route, stale []routers.Route) bool {
	return slices.ContainsFunc(stale, func(s routers.Route) bool { return parseRoute(s).destination == r.destination })
}

// forEachPort writes the edits concurrently, and returns the errors by port ID. One failure stops no other write.
func forEachPort(edits []portEdit, write func(portEdit) error) map[string]error {
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	errs := map[string]error{}
	group.SetLimit(concurrentPorts)
	for _, edit := range edits {
		group.Go(func() error {
			if err := write(edit); err != nil {
				mu.Lock()
				defer mu.Unlock()
				errs[edit.portID] = err
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errs
}

func (w writer) addTagsAndWritePairs(ctx context.Context, edit portEdit) error {
	if err := w.retag(ctx, openstack.PortTags, edit.portID, edit.addTags, nil); err != nil {
		return err
	}
	if !edit.changesPairs() {
		return nil
	}
	if err := w.refusals.recent(pairsKey(edit)); err != nil {
		return err
	}
	err := w.client.EditPort(ctx, edit.portID, func(latest openstack.PortSettings) *ports.UpdateOpts {
		pairs := editedPairs(latest.AddressPairs, edit)
		if slices.Equal(pairs, latest.AddressPairs) {
			return nil
		}
		return &ports.UpdateOpts{AllowedAddressPairs: &pairs}
	})
	w.refusals.record(pairsKey(edit), err, writeBackoff)
	return err
}

// editedPairs returns a port's whole list of pairs after an edit. It is never nil, which would be sent as null.
func editedPairs(current []ports.AddressPair, edit portEdit) []ports.AddressPair {
	pairs := []ports.AddressPair{}
	for _, pair := range current {
		if !slices.Contains(edit.removePairs, parsePrefix(pair.IPAddress)) {
			pairs = append(pairs, pair)
		}
	}
	for _, destination := range edit.addPairs {
		if !hasPair(pairs, destination) {
			pairs = append(pairs, ports.AddressPair{IPAddress: destination.String()})
		}
	}
	return pairs
}

// retag changes the tags of a port or of the router. A refusal is no error: routes work without tags, which a cloud's policy may forbid.
func (w writer) retag(ctx context.Context, kind openstack.Taggable, id string, add, remove []string) error {
	err := w.client.Retag(ctx, kind, id, add, remove)
	if isRefusal(err) {
		klog.ErrorS(err, "Cannot tag a Node's port or the router, and will do without", "id", id)
		w.refusals.record(tagsKey(id), err, tagBackoff)
		return nil
	}
	return err
}

func (w writer) removeRoutes(ctx context.Context, routes []routers.Route) error {
	switch {
	case len(routes) == 0:
		return nil
	case w.hasAtomicRoutes:
		return ofRouter(w.routerID, w.client.RemoveRoutes(ctx, w.routerID, routes))
	default:
		_, err := w.client.EditRoutes(ctx, w.routerID, nil, routes)
		return ofRouter(w.routerID, err)
	}
}

// addRoutes returns the routes that the router has afterwards, by Neutron's answer.
func (w writer) addRoutes(ctx context.Context, podRoutes []*podRoute) (after []routers.Route, err error) {
	var routes []routers.Route
	for _, pr := range podRoutes {
		routes = append(routes, pr.route.toNeutron())
	}
	if w.hasAtomicRoutes {
		after, err = w.client.AddRoutes(ctx, w.routerID, routes)
	} else {
		after, err = w.client.EditRoutes(ctx, w.routerID, routes, nil)
	}
	return after, ofRouter(w.routerID, err)
}

// addWhatFits adds routes to a router that has routeCount of them, and returns how
// many it has then. It sets isPresent or err in each.
//
// It tries one write, which Neutron refuses as a whole. If that is for the router's
// limit, it adds as many as fit. If it is for a quota, whose size Neutron does not say, it
// tries each half until one is over it. If it is for a bad route, it tries both halves.
func (w writer) addWhatFits(ctx context.Context, missing []*podRoute, routeCount int) int {
	if len(missing) == 0 {
		return routeCount
	}
	after, err := w.addRoutes(ctx, missing)
	if err == nil {
		w.confirm(missing, after)
		return len(after)
	}

	failed := missing
	half := len(missing) / 2
	cause, isFromNeutron := errors.AsType[*openstack.Error](err)
	switch {
	case isFromNeutron && cause.Type == faultRouteLimit:
		// At least one is left out, so that this ends even if others fill the router meanwhile.
		room := min(roomUnderLimit(cause, routeCount), len(missing)-1)
		routeCount = w.addWhatFits(ctx, missing[:room], routeCount)
		failed = missing[room:]
	case isFromNeutron && cause.Kind == openstack.OverQuota && len(missing) > 1:
		routeCount = w.addWhatFits(ctx, missing[:half], routeCount)
		if !openstack.Is(missing[half-1].err, openstack.OverQuota) {
			return w.addWhatFits(ctx, missing[half:], routeCount)
		}
		failed = missing[half:]
	case isFromNeutron && cause.Kind == openstack.Rejected && len(missing) > 1:
		routeCount = w.addWhatFits(ctx, missing[:half], routeCount)
		return w.addWhatFits(ctx, missing[half:], routeCount)
	}
	for _, pr := range failed {
		pr.err = err
		w.refusals.record(routeKey(pr.route), err, writeBackoff)
	}
	return routeCount
}

// confirm sets isPresent in each added route that the router has after the write, and err in any other.
func (w writer) confirm(added []*podRoute, after []routers.Route) {
	present := routeSet(after)
	for _, pr := range added {
		pr.isPresent = present.Has(pr.route)
		if !pr.isPresent {
			pr.err = routeNotKept(pr.route)
			w.refusals.keep(routeKey(pr.route), pr.err, writeBackoff)
		}
	}
}

var limitPattern = regexp.MustCompile(`exceeds the maximum (\d+)`)

// roomUnderLimit returns how many more routes fit under the limit that a fault names, or 0 if it names none.
func roomUnderLimit(fault *openstack.Error, routeCount int) int {
	match := limitPattern.FindStringSubmatch(fault.Message)
	if match == nil {
		return 0
	}
	limit, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
	return max(limit-routeCount, 0)
}
