// Package cloud owns the configuration, the OpenStack client and the inventory,
// and replaces all three when the configuration is reloaded.
package cloud

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Scope is one project in one region, under one configuration. It never changes:
// a reload makes a new one, so that nothing learnt in one project is taken for a
// fact about another. Hold on to a Scope for one piece of work.
type Scope struct {
	// Generation starts at 1, and grows with each reload.
	Generation int64
	Config     *config.Config
	Client     *openstack.Client
	Inventory  *inventory.Inventory
}

// IsUnmanaged reports whether the configuration says to leave a Node alone.
func (s *Scope) IsUnmanaged(node *v1.Node) bool {
	selector := s.Config.Nodes.Unmanaged
	return selector != nil && selector.Matches(labels.Set(node.Labels))
}

// Set is the clouds that the controller serves. There is one.
type Set struct {
	current atomic.Pointer[Scope]
	// stopCurrent ends the current Scope's inventory. Only use touches it.
	stopCurrent context.CancelFunc

	mu             sync.Mutex
	onReload       []func(*Scope)
	onServerChange []func(id string)
}

// NewSet puts a configuration and its client to use until ctx ends. See also Watch.
func NewSet(ctx context.Context, cfg *config.Config, client *openstack.Client) *Set {
	s := &Set{}
	s.use(ctx, cfg, client)
	return s
}

// Default returns the cloud's current Scope.
func (s *Set) Default() *Scope { return s.current.Load() }

// OnReload adds a listener, which gets each new Scope once it is in use. It must not block.
func (s *Set) OnReload(listener func(*Scope)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onReload = append(s.onReload, listener)
}

// OnServerChange adds a listener, which gets the ID of each server whose state,
// host, zone or flavor has changed. It must not block.
func (s *Set) OnServerChange(listener func(id string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onServerChange = append(s.onServerChange, listener)
}

// use makes a new Scope the current one. Calls must not overlap.
func (s *Set) use(ctx context.Context, cfg *config.Config, client *openstack.Client) {
	ctx, stop := context.WithCancel(ctx)
	scope := &Scope{Generation: 1, Config: cfg, Client: client, Inventory: inventory.New(ctx, client)}
	previous := s.Default()
	if previous != nil {
		scope.Generation = previous.Generation + 1
	}
	s.current.Store(scope)
	if previous != nil {
		s.stopCurrent()
	}
	s.stopCurrent = stop

	go scope.Inventory.Poll()
	go wait.Until(func() { s.announceServerChanges(scope) }, 500*time.Millisecond, ctx.Done())

	s.mu.Lock()
	listeners := slices.Clone(s.onReload)
	s.mu.Unlock()
	for _, listener := range listeners {
		listener(scope)
	}
}

func (s *Set) announceServerChanges(scope *Scope) {
	s.mu.Lock()
	listeners := slices.Clone(s.onServerChange)
	s.mu.Unlock()
	for _, id := range scope.Inventory.TakeChanges() {
		for _, listener := range listeners {
			listener(id)
		}
	}
}
