// Package lab drives the real OpenStack of hack/openstack-lab from tests. The
// lab must be up; hack/with-lab sees to that.
package lab

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// Password is every account's password, and the application credential's secret.
const Password = "openstack-lab"

// Lab acts on the lab for one test, and fails it on any error.
type Lab struct {
	t *testing.T
	// The clients are logged in as the tenant "demo".
	Nova, Neutron, Octavia *gophercloud.ServiceClient
	AuthURL                string
	// variables override the environment's, for a lab other than the one that is up.
	variables map[string]string
}

// Setting returns one of the lab's LAB_* variables.
func Setting(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv("LAB_" + name)
	require.NotEmpty(t, value, "the lab is not up: use make e2e-openstack")
	return value
}

// Connect logs in to the lab.
func Connect(t *testing.T) *Lab {
	t.Helper()
	l := &Lab{t: t}
	l.connect()
	return l
}

// Setting returns one of this lab's LAB_* variables.
func (l *Lab) Setting(name string) string {
	l.t.Helper()
	return cmp.Or(l.variables["LAB_"+name], Setting(l.t, name))
}

func (l *Lab) connect() {
	l.t.Helper()
	_, rest, _ := strings.Cut(l.CloudConf(), "auth-url=")
	l.AuthURL, _, _ = strings.Cut(rest, "\n")
	l.Nova, l.Neutron = l.login("demo")
	var err error
	l.Octavia, err = sdk.NewLoadBalancerV2(l.Neutron.ProviderClient, gophercloud.EndpointOpts{})
	require.NoError(l.t, err)
}

// In returns the same login for a subtest.
func (l *Lab) In(t *testing.T) *Lab {
	sub := *l
	sub.t = t
	return &sub
}

func (l *Lab) login(user string) (nova, neutron *gophercloud.ServiceClient) {
	provider, err := sdk.AuthenticatedClient(l.t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: l.AuthURL, Username: user, Password: Password, TenantName: user, DomainID: "default",
	})
	require.NoError(l.t, err)
	nova, err = sdk.NewComputeV2(provider, gophercloud.EndpointOpts{})
	require.NoError(l.t, err)
	neutron, err = sdk.NewNetworkV2(provider, gophercloud.EndpointOpts{})
	require.NoError(l.t, err)
	return nova, neutron
}

// CloudConf returns the text of the lab's cloud.conf.
func (l *Lab) CloudConf() string {
	content, err := os.ReadFile(l.Setting("CLOUD_CONF"))
	require.NoError(l.t, err)
	return string(content)
}

// Run runs a verb of the lab's script. It works in a test's clean-up too.
func (l *Lab) Run(args ...string) string {
	l.t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(context.Background(), filepath.Join(cluster.Root(), "hack", "openstack-lab", "openstack-lab"), args...) //nolint:gosec // Our own script.
	command.Env = os.Environ()
	for name, value := range l.variables {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(l.t, err, "%v: %s", args, &stderr)
	return strings.TrimSpace(string(output))
}

// Name returns a name that earlier runs on the same lab have not used.
func Name(prefix string) string { return prefix + "-" + rand.String(5) }

// Boot starts a server, on the private network unless opts say otherwise, and
// returns it once it is active. With opts.Max set, it starts that many.
func (l *Lab) Boot(opts servers.CreateOpts) []servers.Server {
	l.t.Helper()
	opts.ImageRef = l.Setting("IMAGE_ID")
	opts.Min = opts.Max
	if opts.FlavorRef == "" {
		opts.FlavorRef = "1"
	}
	if opts.Networks == nil {
		opts.Networks = []servers.Network{{UUID: l.Setting("NETWORK_ID")}}
	}
	first, err := servers.Create(l.t.Context(), l.Nova, opts, nil).Extract()
	require.NoError(l.t, err)
	if opts.Max == 0 {
		return []servers.Server{l.Await(first.ID, "ACTIVE")}
	}

	var active []servers.Server
	l.Poll(func(ctx context.Context) (bool, error) {
		time.Sleep(2 * time.Second) // A long list takes time from the builds.
		pages, err := servers.List(l.Nova, servers.ListOpts{Name: "^" + opts.Name, Status: "ACTIVE"}).AllPages(ctx)
		if err == nil {
			active, err = servers.ExtractServers(pages)
		}
		return len(active) == opts.Max, err
	})
	return active
}

// Poll waits for a condition.
func (l *Lab) Poll(condition wait.ConditionWithContextFunc) {
	l.t.Helper()
	require.NoError(l.t, wait.PollUntilContextTimeout(l.t.Context(), 300*time.Millisecond, 10*time.Minute, true, condition))
}

// Await returns a server once it has a status and no task.
func (l *Lab) Await(id, status string) servers.Server {
	l.t.Helper()
	var server *servers.Server
	l.Poll(func(ctx context.Context) (_ bool, err error) {
		server, err = servers.Get(ctx, l.Nova, id).Extract()
		if err != nil {
			return false, err
		}
		if server.Status == "ERROR" {
			return false, fmt.Errorf("server %s failed: %s", id, server.Fault.Message)
		}
		return server.Status == status && server.TaskState == "", nil
	})
	return *server
}

// Stop powers a server off, and waits until it is.
func (l *Lab) Stop(id string) {
	l.t.Helper()
	require.NoError(l.t, servers.Stop(l.t.Context(), l.Nova, id).ExtractErr())
	l.Await(id, "SHUTOFF")
}

// Start powers a server on, and waits until it is.
func (l *Lab) Start(id string) {
	l.t.Helper()
	require.NoError(l.t, servers.Start(l.t.Context(), l.Nova, id).ExtractErr())
	l.Await(id, "ACTIVE")
}

// Shelve takes a server off its host.
func (l *Lab) Shelve(id string) {
	l.t.Helper()
	require.NoError(l.t, servers.Shelve(l.t.Context(), l.Nova, id).ExtractErr())
	// Nova saves the status first, and clears the host in a later write.
	l.Poll(func(context.Context) (bool, error) { return l.Await(id, "SHELVED_OFFLOADED").HostID == "", nil })
}

// Delete deletes a server and waits until it is gone.
func (l *Lab) Delete(id string) {
	l.t.Helper()
	require.NoError(l.t, servers.Delete(l.t.Context(), l.Nova, id).ExtractErr())
	l.Poll(func(ctx context.Context) (bool, error) {
		return gophercloud.ResponseCodeIs(servers.Get(ctx, l.Nova, id).Err, 404), nil
	})
}

// AddFlavor makes a public flavor with some extra specs, and returns its ID.
func (l *Lab) AddFlavor(name string, specs flavors.ExtraSpecsOpts) string {
	l.t.Helper()
	admin, _ := l.login("admin")
	flavor, err := flavors.Create(l.t.Context(), admin, flavors.CreateOpts{Name: name, RAM: 512, VCPUs: 1, Disk: new(1)}).Extract()
	require.NoError(l.t, err)
	require.NoError(l.t, flavors.CreateExtraSpecs(l.t.Context(), admin, flavor.ID, specs).Err)
	return flavor.ID
}

// BootWithDeletedFlavor starts a server with a new flavor, which has the extra spec team=db, and deletes the flavor.
func (l *Lab) BootWithDeletedFlavor(name, flavorName string) servers.Server {
	l.t.Helper()
	id := l.AddFlavor(flavorName, flavors.ExtraSpecsOpts{"team": "db"})
	server := l.Boot(servers.CreateOpts{Name: name, FlavorRef: id})[0]
	admin, _ := l.login("admin")
	require.NoError(l.t, flavors.Delete(l.t.Context(), admin, id).ExtractErr())
	return server
}

// CellDown cuts Nova off from its cell until the test ends or restore is called.
func (l *Lab) CellDown() (restore func()) {
	restore = func() { l.Run("cell", "up") }
	l.t.Cleanup(restore)
	l.Run("cell", "down")
	return restore
}

// create posts a Neutron resource, whose fields are JSON, and returns its ID.
func (l *Lab) create(kind, fields string, args ...any) string {
	l.t.Helper()
	var created map[string]struct{ ID string }
	body := json.RawMessage(fmt.Sprintf(`{%q: {%s}}`, kind, fmt.Sprintf(fields, args...)))
	_, err := l.Neutron.Post(l.t.Context(), l.Neutron.ServiceURL(kind+"s"), body, &created, nil)
	require.NoError(l.t, err)
	return created[kind].ID
}

// Wired is a server with every kind of address.
type Wired struct {
	servers.Server

	// ParentPortID is its first port, on the dual-stack private network.
	ParentPortID string
}

// The addresses of a Wired server on networks of its own.
const (
	SecondIP  = "10.201.0.7"
	SubportIP = "10.202.0.7"
)

// BootWired starts a server with a trunk on its first port, and a second port on
// a network whose name sorts first.
func (l *Lab) BootWired(name string) Wired {
	l.t.Helper()
	port := func(network, ip string) string {
		id := l.create("network", `"name": %q`, network)
		l.create("subnet", `"network_id": %q, "ip_version": 4, "cidr": %q`, id, strings.TrimSuffix(ip, "7")+"0/24")
		return l.create("port", `"network_id": %q, "fixed_ips": [{"ip_address": %q}]`, id, ip)
	}
	parent := l.create("port", `"network_id": %q`, l.Setting("NETWORK_ID"))
	l.create("trunk", `"port_id": %q, "sub_ports": [{"port_id": %q, "segmentation_type": "vlan", "segmentation_id": 5}]`, parent, port("vlan", SubportIP))
	networks := []servers.Network{{Port: parent}, {Port: port("a-net", SecondIP)}}
	return Wired{l.Boot(servers.CreateOpts{Name: name, Networks: networks})[0], parent}
}

// AddFloatingIP gives a Wired server a floating IP, and waits until Nova shows it.
func (l *Lab) AddFloatingIP(server Wired) {
	l.t.Helper()
	l.create("floatingip", `"floating_network_id": %q, "port_id": %q`, l.Setting("PUBLIC_NETWORK_ID"), server.ParentPortID)
	l.Poll(func(context.Context) (bool, error) {
		return strings.Contains(fmt.Sprint(l.Await(server.ID, "ACTIVE").Addresses), "floating"), nil
	})
}
