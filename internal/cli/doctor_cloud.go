package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// askTimeout is how long each question to the cloud may take. It is short, since someone is waiting.
const askTimeout = 20 * time.Second

// checkFile loads the cloud config and lists its problems. It returns nil if the file does not load.
func (d *doctor) checkFile() *config.Config {
	list := func(s status, problems []config.Problem) {
		for _, p := range problems {
			d.checks.add(s, "file", remedyForFile(p), "%s", p)
		}
	}
	cfg, err := d.load()
	if broken, ok := errors.AsType[*config.Error](err); ok {
		list(failed, broken.Problems)
		list(warning, broken.Warnings)
		return nil
	}
	d.checks.pass("file", "%s loads", d.cloudConfig)
	list(warning, cfg.Warnings)
	return cfg
}

// ask shows a stage in the progress line, and puts a question to the cloud with a timeout.
func (d *doctor) ask(ctx context.Context, stage string, question func(context.Context) error) error {
	d.progress.set("%s", stage)
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return question(ctx)
}

// checkClouds checks all the clouds at once, and returns a client for each. It returns nil if none of them works.
func (d *doctor) checkClouds(ctx context.Context, cfg *config.Config) (clients []*openstack.Client) {
	if cfg == nil {
		d.checks.add(skipped, "login", "", "the cloud cannot be checked without the file")
		return nil
	}
	type outcome struct {
		client *openstack.Client
		checks checks
	}
	all := cfg.All()
	outcomes := forEach(d.session, "clouds", all, func(own *config.Config) outcome {
		one := &doctor{session: d.session}
		client := one.checkCloud(ctx, own)
		return outcome{client: client, checks: one.checks}
	})
	doesAnyWork := false
	for i, o := range outcomes {
		for _, c := range o.checks {
			c.Object = objectOf(all[i])
			d.checks = append(d.checks, c)
		}
		doesAnyWork = doesAnyWork || o.client != nil
		clients = append(clients, cmp.Or(o.client, newFailedCloud(all[i])))
	}
	if !doesAnyWork {
		return nil
	}
	return clients
}

// checkSpread says how many Nodes each of several clouds has.
func (d *doctor) checkSpread(clouds *cloud.Set, previews []*preview.Node) {
	if !clouds.HasSeveral() {
		return
	}
	var nodes []*v1.Node
	for _, node := range previews {
		nodes = append(nodes, node.After)
	}
	for i, scope := range clouds.All() {
		result := check{Name: "cloud", Object: scope.Name, Status: passed, Message: "it has " + count(len(clouds.NodesOf(scope, nodes)), "Node")}
		if same := slices.IndexFunc(clouds.All(), scope.IsSameCloud); same < i {
			result.Status = warning
			result.Message = fmt.Sprintf("it is the same project and region as the cloud %q, whose settings apply to their Nodes", clouds.All()[same].Name)
			result.Remedy = "Remove one of the two from --cloud-name or from regions"
		}
		d.checks = append(d.checks, result)
	}
}

// checkCloud returns nil unless one cloud works well enough to look Nodes up.
func (d *doctor) checkCloud(ctx context.Context, cfg *config.Config) *openstack.Client {
	keystone, _ := url.Parse(cfg.Cloud.AuthURL) // Loading the file has checked it.
	client := newCloud(cfg)
	if !d.checkDNS(ctx, keystone) {
		return nil
	}
	if !d.checkLogin(ctx, cfg, keystone, client) {
		return nil
	}
	if err := d.ask(ctx, "Asking Nova and Neutron", client.Check); err != nil {
		d.checks.report(failed, "catalog", "", match.Explain(err))
		return nil
	}
	d.checks.pass("catalog", "Nova and Neutron answer at their %s endpoints", cfg.Cloud.EndpointType)
	if cfg.LoadBalancer.Enabled {
		d.checkOctavia(ctx, client)
	}
	if cfg.Route.RouterID != "" {
		d.checkRouter(ctx, client, cfg.Route.RouterID)
	}
	return client
}

func (d *doctor) checkRouter(ctx context.Context, client *openstack.Client, id string) {
	var warnings []*report.Problem
	err := d.ask(ctx, "Reading the router", func(ctx context.Context) (err error) {
		warnings, err = routes.CheckRouter(ctx, client, id)
		return err
	})
	if err != nil {
		d.checks.report(failed, "router", "", routes.Explain(err))
		return
	}
	d.checks.pass("router", "%s can be read", id)
	for _, problem := range warnings {
		d.checks.report(warning, "router", "", problem)
	}
}

// checkDNS reports whether Keystone's host name resolves, or is left to a proxy.
func (d *doctor) checkDNS(ctx context.Context, keystone *url.URL) bool {
	host := keystone.Hostname()
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: keystone}); proxy != nil {
		d.checks.add(skipped, "dns", "", "the proxy at %s resolves %s", proxy.Host, host)
		return true
	}
	var addresses []string
	err := d.ask(ctx, "Resolving "+host, func(ctx context.Context) (err error) {
		addresses, err = net.DefaultResolver.LookupHost(ctx, host)
		return err
	})
	if err != nil {
		d.checks.add(failed, "dns", "Correct auth-url. In a pod, use dnsPolicy: Default, since the cluster's DNS waits for this controller", "%s does not resolve: %v", host, err)
		return false
	}
	d.checks.pass("dns", "%s is %s", host, preview.JoinFirstFew(addresses))
	return true
}

// checkLogin checks TLS and the credentials, and reports whether the login worked.
func (d *doctor) checkLogin(ctx context.Context, cfg *config.Config, keystone *url.URL, client *openstack.Client) bool {
	var roles []string
	err := d.ask(ctx, "Logging in", func(ctx context.Context) (err error) {
		roles, err = client.Roles(ctx)
		return err
	})
	cause, isFromCloud := errors.AsType[*openstack.Error](err)
	hasAnswered := err == nil || (isFromCloud && cause.Status != 0)
	switch {
	case openstack.Is(err, openstack.Untrusted):
		d.checks.report(failed, "tls", "", match.Explain(err))
		return false
	case keystone.Scheme != "https":
		d.checks.add(warning, "tls", "Use an https auth-url", "the credentials go to %s unencrypted", keystone.Host)
	case cfg.Cloud.TLS.InsecureSkipVerify:
		d.checks.add(warning, "tls", "Set ca-file in place of tls-insecure", "the certificate of %s is not verified", keystone.Host)
	case hasAnswered:
		d.checks.pass("tls", "the certificate of %s is trusted", keystone.Host)
	}
	if err != nil {
		d.checks.report(failed, "login", "", match.Explain(err))
		return false
	}
	location, _ := client.Location(ctx) // It cannot fail after a login.
	d.checks.pass("login", "the %s opens project %s in region %s", cfg.Cloud.Credentials.Method, location.ProjectID, location.Region)
	if len(roles) > 0 {
		d.checks.pass("roles", "%s", strings.Join(roles, ", "))
	}
	return true
}

// checkOctavia checks that Octavia answers. A cloud without it gets only a warning, since Nodes do not need it.
func (d *doctor) checkOctavia(ctx context.Context, client *openstack.Client) {
	var version int
	err := d.ask(ctx, "Asking Octavia", func(ctx context.Context) (err error) {
		version, err = client.OctaviaVersion(ctx)
		if err != nil {
			return err
		}
		// Anyone may read the version. A list, even an empty one, shows that the user has a role in Octavia.
		_, err = client.Listeners(ctx, "00000000-0000-0000-0000-000000000000")
		return err
	})
	switch {
	case err == nil:
		d.checks.pass("catalog", "Octavia answers, at version 2.%d", version)
	case openstack.Is(err, openstack.NoEndpoint):
		d.checks.report(warning, "catalog", "", loadbalancer.Explain(err))
	case openstack.Is(err, openstack.Refused):
		d.checks.report(failed, "roles", "", loadbalancer.Explain(err))
	default:
		d.checks.report(failed, "catalog", "", loadbalancer.Explain(err))
	}
}
