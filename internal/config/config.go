// Package config turns a cloud.conf or a clouds.yaml into one validated value.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"
)

// Config is the loaded configuration of one cloud. Treat it as read-only.
type Config struct {
	Cloud               Cloud
	Networking          Networking
	Labels              Labels
	Nodes               Nodes
	LoadBalancer        LoadBalancer
	LoadBalancerClasses map[string]*LoadBalancerNetworks
	// LoadBalancerNamespaces are by name, or EveryNamespace.
	LoadBalancerNamespaces map[string]*Namespace
	Route                  Route

	// Only the default cloud has the fields below, which are about the whole file.

	// Others are the further regions, and the clouds in --cloud-name.
	Others []*Config
	// Warnings are faults that did not stop the file from loading.
	Warnings []Problem
	// UnknownKeys have Warnings too.
	UnknownKeys []UnknownKey
}

// All returns the default cloud, and then the others.
func (c *Config) All() []*Config { return append([]*Config{c}, c.Others...) }

// Named returns the configuration of a cloud, or nil if there is none with that name.
func (c *Config) Named(name string) *Config {
	for _, cfg := range c.All() {
		if cfg.Cloud.Name == name {
			return cfg
		}
	}
	return nil
}

// HasLoadBalancers reports whether they are enabled in any cloud.
func (c *Config) HasLoadBalancers() bool {
	return slices.ContainsFunc(c.All(), func(cfg *Config) bool { return cfg.LoadBalancer.Enabled })
}

// Cloud says how to reach one project in one region.
type Cloud struct {
	// Name is DefaultName, a value of --cloud-name, or a further region.
	Name string
	// IsOneOfSeveral is false if there is no other, and so no cause to name it in labels, metrics and errors.
	IsOneOfSeveral bool

	AuthURL string
	// Region is empty when the catalog's first compute endpoint decides.
	Region string
	// EndpointType is public, internal or admin.
	EndpointType   string
	RequestTimeout time.Duration
	Credentials    Credentials
	TLS            TLS
}

// Method is a way to log in to Keystone.
type Method string

// The supported login methods.
const (
	Password              Method = "password"
	Token                 Method = "token"
	ApplicationCredential Method = "application credential"
)

// Ref names a Keystone object. At most one of its fields is set.
type Ref struct{ ID, Name string }

// IsZero reports whether the Ref names nothing.
func (r Ref) IsZero() bool { return r == Ref{} }

// Credentials hold what Method needs and nothing else.
type Credentials struct {
	Method Method
	// Secret is the password, the token or the application credential's secret.
	Secret                Secret
	User                  Ref
	UserDomain            Ref
	ApplicationCredential Ref
	Scope                 Scope
	// ScopeIsFallback is set where OCCM sends no scope for this file. Keystone
	// then picks the user's default project, and that meaning has to be kept,
	// so Scope applies only to a user who has none.
	ScopeIsFallback bool
	// Hints are the warnings that could explain a refused login.
	Hints []string
}

// Scope is what a token is valid for: a trust, else a project, else a domain.
// Beside a project name, Domain is that project's domain.
type Scope struct {
	TrustID string
	Project Ref
	Domain  Ref
}

// TLS applies to every connection to the cloud.
type TLS struct {
	// RootCAs is nil for the system's roots.
	RootCAs            *x509.CertPool
	Certificates       []tls.Certificate
	InsecureSkipVerify bool
	// Hints are the warnings that could explain an untrusted certificate.
	Hints []string
}

// Networking decides which addresses a Node gets, and in what order.
type Networking struct {
	IPv6Disabled     bool
	PublicNetworks   []string
	InternalNetworks []string
	SortOrder        []netip.Prefix
}

// LoadBalancerNetworks are the settings that a [LoadBalancerClass] can override.
type LoadBalancerNetworks struct {
	FloatingNetworkID  string
	FloatingSubnetID   string
	FloatingSubnet     string
	FloatingSubnetTags string
	NetworkID          string
	SubnetID           string
	MemberSubnetID     string
}

// LoadBalancer is the [LoadBalancer] section.
type LoadBalancer struct {
	LoadBalancerNetworks

	Enabled  bool
	Provider string
	// IsProviderSet is false if the file leaves lb-provider out, and Provider is its default.
	IsProviderSet bool
	Method        string
	Internal      bool
	// CreateMonitor is nil unless the file sets it.
	CreateMonitor          *bool
	MonitorDelay           time.Duration
	MonitorTimeout         time.Duration
	MonitorMaxRetries      uint
	MonitorMaxRetriesDown  uint
	ManageSecurityGroups   bool
	NodeSelector           string
	CascadeDelete          bool
	FlavorID               string
	AvailabilityZone       string
	EnableIngressHostname  bool
	IngressHostnameSuffix  string
	DefaultTLSContainerRef string
	ContainerStore         string
	MaxShared              int
	SerialAPICalls         bool
	// DynamicMembers is nil unless the file sets it.
	DynamicMembers    *bool
	IsolateNamespaces bool
	// MaxMembers is 0 for any number.
	MaxMembers uint
	// ServiceClass is the spec.loadBalancerClass that is served, if any is.
	ServiceClass string
	// LeavesUnclassed is serve-unclassed=false.
	LeavesUnclassed bool
}

func (lb *LoadBalancer) servesSameClasses(other *LoadBalancer) bool {
	return lb.ServiceClass == other.ServiceClass && lb.LeavesUnclassed == other.LeavesUnclassed
}

// Route is the [Route] section.
type Route struct {
	RouterID string
}

// Secret is text that hides itself when it is formatted or marshalled.
type Secret string

const redacted = "[redacted]"

// Format implements fmt.Formatter, for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
