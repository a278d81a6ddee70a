package inventory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// concurrentPortReads limits the requests of one batch, since Neutron has few
// workers and all its users share them.
const concurrentPortReads = 8

// Ports is what Neutron knows of a server.
type Ports struct {
	Attached []openstack.Port
	// Trunked are the addresses of the subports of the attached ports.
	Trunked []openstack.Address
}

func (p Ports) clone() Ports {
	c := Ports{Trunked: slices.Clone(p.Trunked)}
	for _, port := range p.Attached {
		c.Attached = append(c.Attached, port.Clone())
	}
	return c
}

type portQuery struct{ serverID string }

type portLookup = coalesce.Call[portQuery, Ports]

// Ports returns a server's ports as they were at some time since the given one.
func (inv *Inventory) Ports(ctx context.Context, serverID string, since time.Time) (Ports, error) {
	inv.mu.Lock()
	r := inv.store.use(serverID)
	ports := r.ports
	isKnown := r.hasPortsSince(since)
	ahead := r.takePortsAhead(since)
	inv.mu.Unlock()
	if isKnown {
		return ports.clone(), nil
	}
	if ahead != nil {
		if ports, err := ahead.Wait(ctx); !errors.Is(err, errWrongGuess) {
			return ports, err
		}
	}
	return inv.portLookups.Ask(ctx, portQuery{serverID})
}

// ReadPortsAhead starts the read for the next call of Ports, so that it overlaps
// others. The ID may be a guess.
func (inv *Inventory) ReadPortsAhead(serverID string, f Freshness) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	r := inv.store.use(serverID)
	batcher := inv.guessedPortLookups
	if r.hasPortsSince(f.Since) || r.portsAhead != nil && !r.portsAheadAt.Before(f.Since) {
		return
	}
	if _, isKnown, _ := inv.answerLocked(serverQuery{Freshness: f, id: serverID}); isKnown {
		batcher = inv.portLookups
	}
	r.portsAheadAt = time.Now()
	r.portsAhead = batcher.Start(portQuery{serverID})
}

func (r *record) hasPortsSince(since time.Time) bool {
	return !r.portsReadAt.IsZero() && !r.portsReadAt.Before(since)
}

// takePortsAhead returns the read that ReadPortsAhead started, if it is recent enough.
// Only one caller gets it, so that a read which hangs is not waited for twice.
func (r *record) takePortsAhead(since time.Time) (ahead *portLookup) {
	if !r.portsAheadAt.Before(since) {
		ahead = r.portsAhead
	}
	r.portsAhead = nil
	return ahead
}

func (inv *Inventory) servePorts(lookups []*portLookup) {
	byServer := map[string][]*portLookup{}
	for _, l := range lookups {
		byServer[l.Query.serverID] = append(byServer[l.Query.serverID], l)
	}
	var group errgroup.Group
	group.SetLimit(concurrentPortReads)
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(byServer)), openstack.MaxIDsPerQuery) {
		group.Go(func() error {
			inv.readPorts(ids, byServer)
			return nil
		})
	}
	_ = group.Wait() // Each error has gone to its lookups.
}

func (inv *Inventory) readPorts(serverIDs []string, lookups map[string][]*portLookup) {
	started := time.Now()
	finish := func(id string, ports Ports, err error) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		r := inv.store.use(id)
		if err == nil && !started.Before(r.portsReadAt) {
			r.ports = ports
			r.portsReadAt = started
		}
		for _, l := range lookups[id] {
			l.Finish(ports.clone(), err)
		}
	}

	found, err := inv.cloud.PortsOfServers(inv.ctx, serverIDs)
	attached := map[string][]openstack.Port{}
	subportIDs := map[string][]string{}
	for _, port := range found {
		attached[port.DeviceID] = append(attached[port.DeviceID], port)
		subportIDs[port.DeviceID] = append(subportIDs[port.DeviceID], port.SubportIDs...)
	}

	// Servers with no trunk neither wait for the subports nor fail with them.
	var trunked, wanted []string
	for _, id := range serverIDs {
		if err != nil || len(subportIDs[id]) == 0 {
			finish(id, Ports{Attached: attached[id]}, err)
			continue
		}
		trunked = append(trunked, id)
		wanted = append(wanted, subportIDs[id]...)
	}
	addresses, err := inv.readSubports(wanted)
	for _, id := range trunked {
		ports := Ports{Attached: attached[id]}
		for _, subportID := range slices.Sorted(slices.Values(subportIDs[id])) {
			ports.Trunked = append(ports.Trunked, addresses[subportID]...)
		}
		finish(id, ports, err)
	}
}

// readSubports returns the addresses of each subport. One that is gone is left
// out, but a failed read is an error: it must not take addresses off a Node.
func (inv *Inventory) readSubports(ids []string) (map[string][]openstack.Address, error) {
	var subports []openstack.Port
	networkIDs := sets.New[string]()
	for chunk := range slices.Chunk(ids, openstack.MaxIDsPerQuery) {
		found, err := inv.cloud.Ports(inv.ctx, chunk)
		if err != nil {
			return nil, err
		}
		for _, port := range found {
			subports = append(subports, port)
			networkIDs.Insert(port.NetworkID)
		}
	}
	names := map[string]string{}
	for chunk := range slices.Chunk(sets.List(networkIDs), openstack.MaxIDsPerQuery) {
		found, err := inv.cloud.NetworkNames(inv.ctx, chunk)
		if err != nil {
			return nil, err
		}
		maps.Copy(names, found)
	}
	addresses := map[string][]openstack.Address{}
	for _, port := range subports {
		for _, ip := range port.IPs {
			addresses[port.ID] = append(addresses[port.ID], openstack.Address{Network: names[port.NetworkID], IP: ip})
		}
	}
	return addresses, nil
}
