package config

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultRequestTimeout = time.Minute

// setting is a text value that remembers where it was written.
type setting struct {
	value string
	at    Position
}

func (s setting) isSet() bool { return s.value != "" }

// or returns s if it is set, and otherwise the fallback.
func (s setting) or(fallback setting) setting {
	if s.isSet() {
		return s
	}
	return fallback
}

// settings is a file as it was written, before it is resolved into a Config.
type settings struct {
	file string
	// cloudsYAML is the file's text, unless it is a cloud.conf.
	cloudsYAML []byte
	// defaultEntry is the default cloud of a clouds.yaml, if OS_CLOUD chooses one.
	defaultEntry   string
	hasPlainGlobal bool
	named          map[string]*namedSections

	global         global
	networking     Networking
	sortOrder      setting
	labels         Labels
	nodes          Nodes
	loadBalancer   LoadBalancer
	lbVersion      setting
	classes        map[string]*LoadBalancerNetworks
	namespaces     map[string]*Namespace
	route          Route
	searchOrder    setting
	requestTimeout time.Duration
	// authType is that of the clouds.yaml entry, if there is one.
	authType setting
}

type global struct {
	connection
	login
	// project holds the project-* spellings, which OCCM ignores.
	project                             project
	trustID, trusteeID, trusteePassword setting
	caContents, tlsInsecure             setting
	useClouds                           bool
	cloudsFile, cloud                   setting
	secretName                          setting
	regions                             []setting
}

// connection and login are what a clouds.yaml entry can supply too.
type connection struct {
	authURL, region, endpointType setting
	caFile, certFile, keyFile     setting
}

type login struct {
	username, userID, password, token     setting
	tenant                                project
	domainID, domainName                  setting
	userDomainID, userDomainName          setting
	appCredID, appCredName, appCredSecret setting
}

type project struct{ id, name, domainID, domainName setting }

func newSettings(file string) *settings {
	return &settings{
		file:   file,
		named:  map[string]*namedSections{},
		labels: Labels{Zone: ZoneFollow},
		loadBalancer: LoadBalancer{
			Enabled:               true,
			Provider:              "amphora",
			Method:                "ROUND_ROBIN",
			MonitorDelay:          5 * time.Second,
			MonitorTimeout:        3 * time.Second,
			MonitorMaxRetries:     1,
			MonitorMaxRetriesDown: 3,
			CascadeDelete:         true,
			IngressHostnameSuffix: "nip.io",
			ContainerStore:        "barbican",
			MaxShared:             2,
		},
		classes:        map[string]*LoadBalancerNetworks{},
		namespaces:     map[string]*Namespace{},
		requestTimeout: defaultRequestTimeout,
	}
}

// key binds a name in the file to the field that takes its value.
type key struct {
	name string
	// field is nil for a key of an older provider that no longer does anything.
	field    field
	isSecret bool
	// isBundle is set for a key that holds PEM certificates.
	isBundle bool
}

func bind(name string, f field) key      { return key{name: name, field: f} }
func secret(name string, s *setting) key { return key{name: name, field: s, isSecret: true} }
func retired(name string) key            { return key{name: name} }

// section is the keys of one [Name].
type section struct {
	name string
	keys []key
}

const (
	globalSection    = "Global"
	classSection     = "LoadBalancerClass"
	namespaceSection = "LoadBalancerNamespace"
	// The Cinder CSI driver is often given the same file.
	volumeSection = "BlockStorage"
)

const (
	publicNetworkKey   = "public-network-name"
	internalNetworkKey = "internal-network-name"
)

func (s *settings) sections() []section {
	return []section{
		{globalSection, s.global.keys()},
		{"Networking", []key{
			bind("ipv6-support-disabled", boolean(&s.networking.IPv6Disabled)),
			bind(publicNetworkKey, list(&s.networking.PublicNetworks)),
			bind(internalNetworkKey, list(&s.networking.InternalNetworks)),
			bind("address-sort-order", &s.sortOrder),
		}},
		{"Labels", []key{
			bind("host-id-key", labelKeys(&s.labels.HostIDKeys)),
			bind("zone", &s.labels.Zone),
			bind("bare-metal-flavor", flavors(&s.labels.BareMetalFlavors)),
		}},
		{"Nodes", []key{
			bind("unmanaged-selector", selector(&s.nodes.Unmanaged)),
			bind("out-of-service", boolean(&s.nodes.OutOfService)),
		}},
		{"LoadBalancer", append(s.loadBalancer.keys(), bind("lb-version", &s.lbVersion))},
		{classSection, new(LoadBalancerNetworks).keys()},
		{namespaceSection, new(Namespace).keys()},
		{"Route", []key{bind("router-id", text(&s.route.RouterID))}},
		{"Metadata", []key{
			bind("search-order", &s.searchOrder),
			bind("request-timeout", duration(&s.requestTimeout)),
			retired("dhcp-domain"),
		}},
		{volumeSection, nil},
	}
}

func (g *global) keys() []key {
	return []key{
		bind("auth-url", &g.authURL),
		bind("region", &g.region),
		bind("regions", commaList(&g.regions)),
		bind("os-endpoint-type", &g.endpointType),
		bind("username", &g.username),
		bind("user-id", &g.userID),
		secret("password", &g.password),
		bind("tenant-id", &g.tenant.id),
		bind("tenant-name", &g.tenant.name),
		bind("tenant-domain-id", &g.tenant.domainID),
		bind("tenant-domain-name", &g.tenant.domainName),
		bind("project-id", &g.project.id),
		bind("project-name", &g.project.name),
		bind("project-domain-id", &g.project.domainID),
		bind("project-domain-name", &g.project.domainName),
		bind("domain-id", &g.domainID),
		bind("domain-name", &g.domainName),
		bind("user-domain-id", &g.userDomainID),
		bind("user-domain-name", &g.userDomainName),
		bind("trust-id", &g.trustID),
		bind("trustee-id", &g.trusteeID),
		secret("trustee-password", &g.trusteePassword),
		bind("application-credential-id", &g.appCredID),
		bind("application-credential-name", &g.appCredName),
		secret("application-credential-secret", &g.appCredSecret),
		secret("token", &g.token),
		bind("ca-file", &g.caFile),
		{name: "cafilecontents", field: &g.caContents, isBundle: true},
		bind("cert-file", &g.certFile),
		bind("key-file", &g.keyFile),
		bind("tls-insecure", &g.tlsInsecure),
		bind("use-clouds", boolean(&g.useClouds)),
		bind("clouds-file", &g.cloudsFile),
		bind("cloud", &g.cloud),
		bind("secret-name", &g.secretName),
		retired("secret-namespace"),
		retired("kubeconfig-path"),
	}
}

func (lb *LoadBalancer) keys() []key {
	return append(lb.LoadBalancerNetworks.keys(),
		bind("enabled", boolean(&lb.Enabled)),
		bind("lb-provider", fieldFunc(lb.setProvider)),
		bind("lb-method", text(&lb.Method)),
		bind("internal-lb", boolean(&lb.Internal)),
		bind("create-monitor", optionalBoolean(&lb.CreateMonitor)),
		bind("monitor-delay", duration(&lb.MonitorDelay)),
		bind("monitor-timeout", duration(&lb.MonitorTimeout)),
		bind("monitor-max-retries", integer(&lb.MonitorMaxRetries)),
		bind("monitor-max-retries-down", integer(&lb.MonitorMaxRetriesDown)),
		bind("manage-security-groups", boolean(&lb.ManageSecurityGroups)),
		bind("node-selector", text(&lb.NodeSelector)),
		bind("dynamic-members", optionalBoolean(&lb.DynamicMembers)),
		bind("cascade-delete", boolean(&lb.CascadeDelete)),
		bind("flavor-id", text(&lb.FlavorID)),
		bind("availability-zone", text(&lb.AvailabilityZone)),
		bind("enable-ingress-hostname", boolean(&lb.EnableIngressHostname)),
		bind("ingress-hostname-suffix", text(&lb.IngressHostnameSuffix)),
		bind("default-tls-container-ref", text(&lb.DefaultTLSContainerRef)),
		bind("container-store", text(&lb.ContainerStore)),
		bind("max-shared-lb", integer(&lb.MaxShared)),
		bind("provider-requires-serial-api-calls", boolean(&lb.SerialAPICalls)),
		bind("isolate-namespaces", boolean(&lb.IsolateNamespaces)),
		bind("max-members", integer(&lb.MaxMembers)),
		bind("service-class", fieldFunc(lb.setServiceClass)),
		bind("serve-unclassed", fieldFunc(lb.setServeUnclassed)),
		retired("use-octavia"),
		retired("node-security-group"),
	)
}

func (lb *LoadBalancer) setProvider(s statement) error {
	lb.IsProviderSet = true
	return text(&lb.Provider).set(s)
}

func (lb *LoadBalancer) setServeUnclassed(s statement) error {
	serves := true
	err := boolean(&serves).set(s)
	lb.LeavesUnclassed = !serves
	return err
}

// setServiceClass takes only what Kubernetes takes in spec.loadBalancerClass.
func (lb *LoadBalancer) setServiceClass(s statement) error {
	if err := text(&lb.ServiceClass).set(s); err != nil {
		return err
	}
	if lb.ServiceClass != "" && len(validation.IsQualifiedName(lb.ServiceClass)) > 0 {
		return errors.New("must be a name such as example.com/octavia")
	}
	return nil
}

func (n *LoadBalancerNetworks) keys() []key {
	return []key{
		bind("floating-network-id", text(&n.FloatingNetworkID)),
		bind("floating-subnet-id", text(&n.FloatingSubnetID)),
		bind("floating-subnet", text(&n.FloatingSubnet)),
		bind("floating-subnet-tags", text(&n.FloatingSubnetTags)),
		bind("network-id", text(&n.NetworkID)),
		bind("subnet-id", text(&n.SubnetID)),
		bind("member-subnet-id", text(&n.MemberSubnetID)),
	}
}
