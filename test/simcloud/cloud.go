// Package simcloud is a simulated OpenStack: the parts of Keystone, Nova,
// Neutron, Octavia and Barbican that the controller uses, with latency and faults on demand. The
// tests in test/contract hold it to the behaviour of a real one.
package simcloud

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// The accounts. Each user has a project of the same name, in the default domain.
const (
	Region = "RegionOne"
	// EmptyRegion shares Keystone with Region, and has no servers.
	EmptyRegion = "RegionTwo"

	User           = "demo"
	UserID         = "d0000000000000000000000000000001"
	ProjectID      = "d0000000000000000000000000000002"
	OtherUser      = "other"
	OtherProjectID = "e0000000000000000000000000000002"
	// Password is every user's password, and the application credential's secret.
	Password = "s1m-Secret-pw" //nolint:gosec // It opens only the simulator.

	AppCredID   = "a0000000000000000000000000000001"
	AppCredName = "demo-appcred" //nolint:gosec // Not a secret.
	// TrustID delegates the demo project to TrusteeID.
	TrustID   = "f0000000000000000000000000000001"
	TrusteeID = "f0000000000000000000000000000002"
)

// Server is a Nova server and its ports.
type Server struct {
	ID, Name, ProjectID string
	Status              string
	TaskState           string
	// PowerState is the one that goes with Status, unless it is set.
	PowerState *int
	Host, Zone string
	// Flavor stays in the server even if the flavor itself is removed.
	Flavor                 Flavor
	AccessIPv4, AccessIPv6 string
	Metadata               map[string]string
	Ports                  []Port
	// Cell is the database that holds the server; see Settings.DownCell.
	Cell    string
	Updated time.Time
	// Launched is when it was last created on a host. It is a day before it was booted, unless it is set.
	Launched time.Time
}

// Flavor is a Nova flavor.
type Flavor struct {
	ID, Name string
	// ExtraSpecs are key=value, separated by spaces.
	ExtraSpecs string
}

// The flavors that exist from the start.
var (
	Small = Flavor{ID: "1", Name: "m1.small"}
	Large = Flavor{ID: "2", Name: "m1.large"}
	// Metal is Ironic's.
	Metal = Flavor{ID: "3", Name: "bm.gold", ExtraSpecs: "resources:CUSTOM_GOLD=1 resources:VCPU=0 resources:MEMORY_MB=0 resources:DISK_GB=0"}
)

// Port is a Neutron port.
type Port struct {
	ID         string
	Network    string
	IPs        []string
	FloatingIP string
	IsDown     bool
	Subports   []Port
	// IsUnfiltered turns port security off.
	IsUnfiltered bool
}

// HostID is the hostId that Nova shows for the server.
func (s Server) HostID() string {
	if s.Host == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum224([]byte(s.ProjectID+s.Host)))
}

// IP is the server's first address.
func (s Server) IP() string { return s.Ports[0].IPs[0] }

// Settings are the ways in which clouds differ, or break.
type Settings struct {
	// An answer takes Latency, plus PerRecord for each server or port in it.
	Latency, PerRecord time.Duration
	// Region is the name in the catalog.
	Region string
	// ClockSkew is how far the cloud's clock is ahead of ours.
	ClockSkew time.Duration
	// PageSize caps Nova's lists. NeutronPageSize does the same if it is not 0.
	PageSize, NeutronPageSize int
	// MaxMicroversion is the n of Nova's 2.n.
	MaxMicroversion int
	HidesHostID     bool
	// ForbidsExtraSpecs is a policy that keeps those of flavors from tenants.
	ForbidsExtraSpecs bool
	// FiltersNamesWithLike is a Nova whose database URL starts with mariadb, and not with mysql.
	FiltersNamesWithLike bool
	// DownCell names a cell whose database is unreachable.
	DownCell string
	// Password replaces the constant of that name.
	Password string
	// DefaultProjectID is what a login by User with no scope is scoped to.
	DefaultProjectID string
	// Services are the types in the catalog.
	Services []string
	// ReversesCatalog lists each service's endpoints in the other order.
	ReversesCatalog bool

	// OctaviaVersion is the n of its 2.n. It takes CreateTime to make a load
	// balancer, and ChangeTime for anything else.
	OctaviaVersion         int
	CreateTime, ChangeTime time.Duration
	// These end each create of a load balancer, each write to a listener, a pool or a monitor, and each batch of members, in ERROR.
	BreaksNewLoadBalancers, BreaksListeners, BreaksPools, BreaksMonitors, BreaksMembers bool
	// Providers are Octavia's, the default first. With none, it takes any, and the default is amphora.
	Providers []string
	// DeletesOnlyEmptyPools is an Octavia that is built on Neutron's load balancers, and has their format of errors.
	DeletesOnlyEmptyPools bool
	// LacksExtensions are Neutron's.
	LacksExtensions     []string
	MaxRoutes, MaxPairs int
	// AllowsChosenFloatingIP is a policy that tenants seldom have.
	AllowsChosenFloatingIP bool
	// AllowsPairsOnOthersNetworks is another.
	AllowsPairsOnOthersNetworks bool
	// HasRouteQuota makes MaxRoutes a quota, as it is from Neutron 2026.2.
	HasRouteQuota bool
	// Quotas are the most objects that a project may have in some tables.
	Quotas map[string]int
}

// Cloud is an http.Handler, and is safe for concurrent use.
type Cloud struct {
	mu       sync.Mutex
	settings Settings
	// servers are oldest first, and include deleted ones.
	servers  []*Server
	byID     map[string]*Server
	flavors  map[string]Flavor
	tokens   map[string]string
	faults   []*Fault
	requests []Request
	serial   uint32

	// tables hold the objects of Neutron, Octavia and Barbican, apart from servers' ports.
	tables map[string][]object
	// portSettings hold what has been written to servers' ports.
	portSettings map[string]object
	pending      []pendingWork

	// regions are those of AddRegion. Each of them has this cloud as its parent, and is served below a prefix.
	regions map[string]*Cloud
	parent  *Cloud
	prefix  string
}

// New returns a cloud with no servers and no latency. Like the lab, it has a
// private network behind a router, and a public one.
func New() *Cloud {
	c := &Cloud{
		settings: Settings{
			Region: Region, PageSize: 1000, MaxMicroversion: 93, Password: Password, Services: []string{"compute", "network", "load-balancer", "key-manager"},
			OctaviaVersion: 26, MaxRoutes: 30, MaxPairs: 10,
		},
		byID:         map[string]*Server{},
		flavors:      map[string]Flavor{Small.ID: Small, Large.ID: Large, Metal.ID: Metal},
		tokens:       map[string]string{},
		tables:       map[string][]object{},
		portSettings: map[string]object{},
		regions:      map[string]*Cloud{},
	}
	c.addNetworks()
	return c
}

// Configure changes the settings.
func (c *Cloud) Configure(change func(*Settings)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.settings)
}

func (c *Cloud) now() time.Time { return time.Now().Add(c.settings.ClockSkew) }

// newID returns UUIDs that are the same in every run, and in no useful order.
func (c *Cloud) newID() string {
	c.serial++
	sum := sha256.Sum256(fmt.Append([]byte(c.prefix), c.serial))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// Boot adds a server, filling in what is left empty, and returns it.
func (c *Cloud) Boot(s Server) Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	s = s.clone()
	if s.ID == "" {
		s.ID = c.newID()
	}
	if s.Status == "" {
		s.Status = "ACTIVE"
		setDefault(&s.Host, "compute1")
		setDefault(&s.Zone, "az1")
	}
	setDefault(&s.ProjectID, ProjectID)
	setDefault(&s.Cell, "cell1")
	setDefault(&s.Flavor, Small)
	setDefault(&s.Updated, c.now())
	setDefault(&s.Launched, c.now().Add(-24*time.Hour))
	if s.Ports == nil {
		n := len(c.servers) + 10
		ip := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) //nolint:gosec // Truncation is the point.
		s.Ports = []Port{{Network: "private", IPs: []string{ip.String()}}}
	}
	c.namePorts(s.Ports)
	c.servers = append(c.servers, &s)
	c.byID[s.ID] = &s
	return s.clone()
}

func setDefault[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func (c *Cloud) namePorts(ports []Port) {
	for i := range ports {
		if ports[i].ID == "" {
			ports[i].ID = c.newID()
		}
		c.namePorts(ports[i].Subports)
	}
}

func (s Server) clone() Server {
	s.Metadata = maps.Clone(s.Metadata)
	s.Ports = clonePorts(s.Ports)
	return s
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].IPs = slices.Clone(ports[i].IPs)
		ports[i].Subports = clonePorts(ports[i].Subports)
	}
	return ports
}

// Update changes a server in a way that Nova's change feed shows.
func (c *Cloud) Update(id string, change func(*Server)) Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[id]
	change(s)
	s.Updated = c.now()
	return s.clone()
}

// Rewire changes a server's ports or floating IPs, which the feed does not show.
func (c *Cloud) Rewire(id string, change func([]Port) []Port) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[id]
	s.Ports = change(s.Ports)
	c.namePorts(s.Ports)
}

// Migrate moves a server, or brings a shelved one back, and returns it.
func (c *Cloud) Migrate(id, host, zone string) Server {
	return c.Update(id, func(s *Server) {
		s.Status = "ACTIVE"
		s.Host = host
		s.Zone = zone
	})
}

// Evacuate rebuilds a server on another host of its zone.
func (c *Cloud) Evacuate(id, host string) {
	c.Update(id, func(s *Server) {
		s.Host = host
		s.Launched = c.now()
	})
}

// Stop powers a server off.
func (c *Cloud) Stop(id string) { c.Update(id, func(s *Server) { s.Status = "SHUTOFF" }) }

// Start powers a server on.
func (c *Cloud) Start(id string) { c.Update(id, func(s *Server) { s.Status = "ACTIVE" }) }

// Shelve takes a server off its host.
func (c *Cloud) Shelve(id string) {
	c.Update(id, func(s *Server) {
		s.Status = "SHELVED_OFFLOADED"
		s.Host = ""
		s.Zone = ""
	})
}

// Delete deletes a server, leaving its record in the change feed.
func (c *Cloud) Delete(id string) {
	c.Update(id, func(s *Server) {
		s.Status = "DELETED"
		s.Ports = nil
	})
}

// Purge removes every trace of a server, as archiving deleted rows does.
func (c *Cloud) Purge(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, id)
	c.servers = slices.DeleteFunc(c.servers, func(s *Server) bool { return s.ID == id })
}

// AddFlavor makes a flavor readable. Servers may also use ones that are not.
func (c *Cloud) AddFlavor(f Flavor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flavors[f.ID] = f
}

// RevokeTokens ends every login.
func (c *Cloud) RevokeTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.tokens)
}
