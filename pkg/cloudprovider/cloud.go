// Package cloudprovider is the framework's cloud provider for OpenStack. It
// builds the parts and hands them to the framework.
package cloudprovider

import (
	"context"
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/transport"
	framework "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
	"github.com/openstack-ccm/openstack-ccm/internal/version"
	"github.com/openstack-ccm/openstack-ccm/pkg/instances"
)

// Name is the value of --cloud-provider.
const Name = "openstack"

// Options configure a Cloud.
type Options struct {
	// ConfigPath is a cloud.conf or a clouds.yaml.
	ConfigPath string
	// UserAgents are put before our own in requests, the last one first.
	UserAgents []string
	// CloudNames are the [Global "name"] sections, or clouds.yaml entries, to serve beside the default cloud.
	CloudNames []string
}

// Cloud is the OpenStack regions and projects that one cluster runs in.
type Cloud struct {
	options Options
	source  *config.Source
	initial *config.Config

	// Start sets these.
	lifetime  context.Context //nolint:containedctx // The framework never ends its controllers' contexts, so this does.
	clouds    *cloud.Set
	matcher   *match.Matcher
	instances *instances.Instances

	// Their controllers set these, if the configuration turns them on.
	loadBalancers framework.LoadBalancer
	routes        *routes.Routers

	// transport replaces the network in tests.
	transport http.RoundTripper
}

var _ framework.Interface = (*Cloud)(nil)

// New loads the configuration. It does not contact the cloud, whose being down
// must not stop the controller from starting and saying so.
func New(options Options) (*Cloud, error) {
	for _, agent := range options.UserAgents {
		if !httpguts.ValidHeaderFieldValue(agent) {
			return nil, fmt.Errorf("the user agent %q holds characters that an HTTP header cannot", agent)
		}
	}
	source := config.NewSource(options.ConfigPath, options.CloudNames...)
	cfg, err := source.Load()
	if err != nil {
		return nil, err
	}
	return &Cloud{options: options, source: source, initial: cfg}, nil
}

// Start builds the parts, which work until ctx ends, as do the Controllers.
// Call it before the informers start, and before the Cloud is given to the framework.
// guardWrites, unless it is nil, wraps the requests that change something in the cloud.
func (c *Cloud) Start(ctx context.Context, factory informers.SharedInformerFactory, guardWrites transport.WrapperFunc) error {
	nodes := factory.Core().V1().Nodes()
	if err := nodes.Informer().SetTransform(trimNode); err != nil {
		return fmt.Errorf("setting up the Node cache: %w", err)
	}
	matcher, err := match.NewMatcher(nodes.Informer().GetIndexer())
	if err != nil {
		return err
	}
	version.RegisterMetric()
	c.lifetime = ctx
	c.clouds = cloud.Watch(ctx, c.source, c.initial, openstack.Options{UserAgents: c.options.UserAgents, Transport: c.transport, GuardWrites: guardWrites})
	c.matcher = matcher
	c.instances = instances.New(c.clouds, matcher, nodes)
	return nil
}

// Initialize does nothing: each controller starts its own part.
func (*Cloud) Initialize(framework.ControllerClientBuilder, <-chan struct{}) {}

// InstancesV2 is supported.
func (c *Cloud) InstancesV2() (framework.InstancesV2, bool) { return c.instances, true }

// LoadBalancer goes by the configuration and not by the cloud, since the
// framework asks once. It is ready when the service controller starts.
func (c *Cloud) LoadBalancer() (framework.LoadBalancer, bool) {
	return c.loadBalancers, c.loadBalancers != nil
}

// Routes is like LoadBalancer, for the route controller.
func (c *Cloud) Routes() (framework.Routes, bool) {
	if c.routes == nil {
		return nil, false
	}
	return c.routes, true
}

// Instances is superseded by InstancesV2.
func (*Cloud) Instances() (framework.Instances, bool) { return nil, false }

// Zones is superseded by InstancesV2.
func (*Cloud) Zones() (framework.Zones, bool) { return nil, false }

// Clusters is not supported.
func (*Cloud) Clusters() (framework.Clusters, bool) { return nil, false }

// ProviderName returns Name.
func (*Cloud) ProviderName() string { return Name }

// HasClusterID is true, as it is in OCCM.
func (*Cloud) HasClusterID() bool { return true }
