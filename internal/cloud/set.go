package cloud

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Set is the clouds that the controller serves. It is safe for concurrent use.
type Set struct {
	// current has the default cloud first. Its slice is replaced, and never changed.
	current    atomic.Pointer[[]*Scope]
	generation atomic.Int64

	// changeMu admits one change at a time, and guards stops, which end the inventories by the name of their cloud.
	changeMu sync.Mutex
	stops    map[string]context.CancelFunc

	listenersMu    sync.Mutex
	onReload       []func(*Scope)
	onServerChange []func(id string)
}

// NewSet puts a configuration to use until ctx ends, with a client for each of its clouds. See also Watch.
func NewSet(ctx context.Context, cfg *config.Config, clients ...*openstack.Client) *Set {
	s := &Set{stops: map[string]context.CancelFunc{}}
	s.current.Store(new([]*Scope))
	for i, own := range cfg.All() {
		s.use(ctx, own, clients[i])
	}
	return s
}

// All returns the current Scope of each cloud, the default first. The caller must not change the slice.
func (s *Set) All() []*Scope { return *s.current.Load() }

// Distinct is All without the second name of any cloud.
func (s *Set) Distinct() []*Scope { return withoutRepeats(s.All()) }

// Default returns the current Scope of the default cloud.
func (s *Set) Default() *Scope { return s.All()[0] }

// HasSeveral reports whether there is more than one cloud.
func (s *Set) HasSeveral() bool { return len(s.All()) > 1 }

// Names returns those of all the clouds.
func (s *Set) Names() (names []string) {
	for _, scope := range s.All() {
		names = append(names, scope.Name)
	}
	return names
}

// Named returns the current Scope of a cloud, or nil if there is none with that name.
func (s *Set) Named(name string) *Scope {
	return first(s.All(), func(scope *Scope) bool { return scope.Name == name })
}

// Resolve is Named for a name that a user has written, who may have copied it from a Node's label. The
// default cloud also answers to the empty name, to config.DefaultName, and to the region in its configuration.
func (s *Set) Resolve(name string) *Scope {
	if scope := s.Named(name); scope != nil {
		return scope
	}
	if scope := first(s.All(), func(scope *Scope) bool { return nodeinfo.LabelValue(scope.Name) == name }); scope != nil {
		return scope
	}
	if scope := s.Default(); name == "" || name == config.DefaultName || name == scope.Config.Cloud.Region {
		return scope
	}
	return nil
}

// StillNamed returns the cloud that has the name under which something was seen in a project and a region, both as label values.
// It returns nil if the name has passed to another cloud, as "default" does. With the region the same, that
// counts only while some cloud has yet to log in and may be the one; after that, the credentials are more likely wrong.
func (s *Set) StillNamed(named *Scope, projectID, region string) *Scope {
	if named == nil || region == "" {
		return named
	}
	if named.region() != "" && nodeinfo.LabelValue(named.region()) != region {
		return nil
	}
	location, isKnown := named.Client.KnownLocation()
	if isKnown && nodeinfo.LabelValue(location.ProjectID) != projectID && slices.ContainsFunc(s.All(), func(scope *Scope) bool { return scope.mayBeIn(region) }) {
		return nil
	}
	return named
}

// IsCurrent reports whether a Scope is still the one that its cloud is served under.
func (s *Set) IsCurrent(scope *Scope) bool { return slices.Contains(s.All(), scope) }

// Generation grows whenever a cloud is reloaded, added or removed.
func (s *Set) Generation() int64 { return s.generation.Load() }

// OnReload adds a listener. It gets each new Scope once that is in use, and the last
// Scope of a cloud that has been removed. It must not block, and its calls never overlap.
func (s *Set) OnReload(listener func(*Scope)) {
	s.listenersMu.Lock()
	defer s.listenersMu.Unlock()
	s.onReload = append(s.onReload, listener)
}

// OnServerChange adds a listener, which gets the ID of each server whose state,
// host, zone or flavor has changed. It must not block.
func (s *Set) OnServerChange(listener func(id string)) {
	s.listenersMu.Lock()
	defer s.listenersMu.Unlock()
	s.onServerChange = append(s.onServerChange, listener)
}

// use adds a cloud, or gives it a new Scope.
func (s *Set) use(ctx context.Context, cfg *config.Config, client *openstack.Client) {
	s.changeMu.Lock()
	defer s.changeMu.Unlock()
	ctx, stop := context.WithCancel(ctx) //nolint:gosec // publishLocked calls it, at the next change of this cloud.
	scope := &Scope{Name: cfg.Cloud.Name, Generation: s.Generation() + 1, Config: cfg, Client: client, Inventory: inventory.New(ctx, client)}

	all := slices.Clone(s.All())
	if i := slices.Index(s.Names(), scope.Name); i >= 0 {
		all[i] = scope
	} else {
		all = append(all, scope)
	}
	s.publishLocked(all, scope.Name)
	s.stops[scope.Name] = stop

	go scope.Inventory.Poll()
	go wait.Until(func() { s.announceServerChanges(scope) }, 500*time.Millisecond, ctx.Done())
	s.announceReload(scope)
}

// remove drops a cloud other than the default one.
func (s *Set) remove(scope *Scope) {
	s.changeMu.Lock()
	defer s.changeMu.Unlock()
	s.publishLocked(where(s.All(), func(other *Scope) bool { return other.Name != scope.Name }), scope.Name)
	s.announceReload(scope)
}

// publishLocked makes some Scopes the current ones, and then ends the inventory that a cloud had until now.
func (s *Set) publishLocked(all []*Scope, changedName string) {
	// Whoever sees the new generation must find the new Scopes.
	s.current.Store(&all)
	s.generation.Add(1)
	if stop := s.stops[changedName]; stop != nil {
		stop()
		delete(s.stops, changedName)
	}
}

func (s *Set) announceReload(scope *Scope) {
	s.listenersMu.Lock()
	listeners := slices.Clone(s.onReload)
	s.listenersMu.Unlock()
	for _, listener := range listeners {
		listener(scope)
	}
}

func (s *Set) announceServerChanges(scope *Scope) {
	s.listenersMu.Lock()
	listeners := slices.Clone(s.onServerChange)
	s.listenersMu.Unlock()
	for _, id := range scope.Inventory.TakeChanges() {
		for _, listener := range listeners {
			listener(id)
		}
	}
}

func where(scopes []*Scope, isWanted func(*Scope) bool) []*Scope {
	return slices.DeleteFunc(slices.Clone(scopes), func(scope *Scope) bool { return !isWanted(scope) })
}

// first returns nil if no Scope is wanted.
func first(scopes []*Scope, isWanted func(*Scope) bool) *Scope {
	if i := slices.IndexFunc(scopes, isWanted); i >= 0 {
		return scopes[i]
	}
	return nil
}
