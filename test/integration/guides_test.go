package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/docs/manual"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// guides say, for each page, which sections to follow and what the page promises of each.
var guides = map[string]func(*guideReader){
	"docs/tutorial.md": func(r *guideReader) {
		r.follow("8. Expose an application")
		r.assertServes("web", "80 TCP>TCP [a b c]")
		r.assertIsPublic("web")
		assert.Equal(r, "kube_service_tutorial_tutorial_web", r.loadBalancer("web")["name"])
		assert.Len(r, simcloud.Where(r.cloud, "security-groups", "name", fmt.Sprintf("lb-sg-%s-tutorial-web", r.get("web").UID)), 1)
	},
	"docs/guides/expose-a-service.md": func(r *guideReader) {
		r.follow("Run an application", "On a public address", "On a private address", "To some clients only")
		r.assertServes("public", "80 TCP>TCP [a b c]")
		r.assertIsPublic("public")
		assert.Equal(r, r.loadBalancer("internal")["vip_address"], r.address("internal"))
		assert.Empty(r, simcloud.Where(r.cloud, "floatingips", "port_id", r.loadBalancer("internal")["vip_port_id"]))
		r.assertServes("restricted", "80 TCP>TCP [a b c] from 198.51.100.0/24")
		id := r.only("floatingips", "floating_ip_address", r.address("public"))["id"]
		r.cleanUp()
		assert.Empty(r, simcloud.Where(r.cloud, "floatingips", "id", id))
	},
	"docs/guides/keep-an-address.md": func(r *guideReader) {
		r.follow("Keep the address that a Service was given")
		address := r.variable("address")
		require.Len(r, r.floatingIPs(address), 1)
		assert.Nil(r, r.floatingIPs(address)[0]["port_id"])
		r.follow("Give a Service an address that the project has")
		assert.Equal(r, address, r.address("fixed"))
		r.assertIsPublic("fixed")
		r.cleanUp()
		assert.Len(r, r.floatingIPs(address), 1)
	},
	"docs/guides/client-address.md": func(r *guideReader) {
		r.follow("In an HTTP header")
		r.assertServes("forwarded", "80 HTTP>HTTP [a b c] xff")
		assert.Regexp(r, `Proxy$`, r.follow("With the PROXY protocol"))
		r.assertServes("proxied", "443 TCP>PROXYV2 [a b c]", "80 TCP>PROXYV2 [a b c]")
		r.follow("In the packets, with ovn")
		assert.Equal(r, "ovn", r.loadBalancer("direct")["provider"])
		r.runPodOn("direct", "b")
		r.assertServes("direct", "80 TCP>TCP [b] TCP SOURCE_IP_PORT")
		r.cleanUp()
	},
	"docs/guides/terminate-tls.md": func(r *guideReader) {
		const secrets = "https://barbican.example.com/v1/secrets/"
		r.setVariable("certificate", secrets+r.cloud.Put("secrets", simcloud.Object{}))
		r.follow("Create the Service")
		r.assertServes("secure", "443 TERMINATED_HTTPS>HTTP [a b c] xff", "80 HTTP>HTTP [a b c] xff")
		before := r.listener("secure", 443)
		assert.Equal(r, r.variable("certificate"), before["default_tls_container_ref"])
		assert.Equal(r, "true", before["insert_headers"].(simcloud.Object)["X-Forwarded-Proto"])

		renewed := secrets + r.cloud.Put("secrets", simcloud.Object{})
		r.setVariable("certificate", renewed)
		r.follow("Renew the certificate")
		r.await("the new certificate", func() bool { return r.listener("secure", 443)["default_tls_container_ref"] == renewed })
		assert.Equal(r, before["id"], r.listener("secure", 443)["id"])
		r.cleanUp()
	},
	"docs/guides/share-a-load-balancer.md": func(r *guideReader) {
		r.follow("Create the owner", "Add a sharer")
		address := r.address("first")
		assert.Equal(r, address, r.address("second"))
		r.assertServes("second", "80 TCP>TCP [a b c]", "8080 TCP>TCP [a b c]")
		r.follow("Delete the owner")
		r.assertServes("second", "8080 TCP>TCP [a b c]")
		assert.Equal(r, address, r.address("second"))
		r.assertIsPublic("second")
		id := r.only("floatingips", "floating_ip_address", address)["id"]
		r.cleanUp()
		assert.Empty(r, simcloud.Where(r.cloud, "floatingips", "id", id))
	},
	"docs/guides/health-monitors.md": func(r *guideReader) {
		r.follow("Probe a path")
		monitor := r.only("healthmonitors", "pool_id", r.listener("monitored", 80)["default_pool_id"])
		assert.Equal(r, "HTTP /health 200-299 10", fmt.Sprintf("%v %v %v %v", monitor["type"], monitor["url_path"], monitor["expected_codes"], monitor["delay"]))
		r.cleanUp()
	},
	"docs/guides/configure-one-port.md": func(r *guideReader) {
		r.follow("Give each port its own settings")
		r.assertServes("git", "22 TCP>TCP [a b c]", "80 HTTP>HTTP [a b c] xff")
		for _, timeout := range []string{"timeout_client_data", "timeout_member_data"} {
			assert.EqualValues(r, 3600000, r.listener("git", 22)[timeout])
			assert.EqualValues(r, 50000, r.listener("git", 80)[timeout])
		}
		r.cleanUp()
	},
	"docs/guides/tag-cloud-resources.md": func(r *guideReader) {
		r.follow("Add tags")
		listener := r.listener("tagged", 80)
		assert.Subset(r, r.loadBalancer("tagged")["tags"], []string{"team=shop", "env=prod"})
		assert.Contains(r, listener["tags"], "public")
		assert.Contains(r, r.only("pools", "id", listener["default_pool_id"])["tags"], "web")
		r.cleanUp()
	},
	"docs/guides/replace-a-load-balancer.md": func(r *guideReader) {
		r.follow("Start with a health monitor")
		address := r.address("shop")
		r.expectedWarning = "LoadBalancerReplacing"
		r.follow("Ask for the change")
		r.await("the new load balancer", func() bool { return r.loadBalancer("shop")["flavor_id"] == "FLAVOR-ID" })
		r.assertServes("shop", "80 TCP>TCP [a b c] TCP")
		assert.Equal(r, address, r.address("shop"))
		r.assertIsPublic("shop")
		r.cleanUp()
	},
	"docs/guides/limit-members.md": func(r *guideReader) {
		r.follow("Set a limit")
		assert.Len(r, simcloud.Where(r.cloud, "members", "pool_id", r.listener("limited", 80)["default_pool_id"]), 2)
		r.cleanUp()
	},
	"docs/guides/pause-a-service.md": func(r *guideReader) {
		r.follow("Create a Service to try it on")
		r.expectedWarning = "LoadBalancerPaused"
		r.follow("Pause it")
		r.cloud.Set("listeners", simcloud.Text(r.listener("paused", 80), "id"), simcloud.Object{"connection_limit": 5})
		r.follow("Resume it")
		assert.EqualValues(r, -1, r.listener("paused", 80)["connection_limit"])
		r.cleanUp()
	},
	"docs/guides/restore-a-service.md": func(r *guideReader) {
		// A Service that is paused can lose its finalizer, and go as one does with its cluster.
		r.expectedWarning = "LoadBalancerPaused"
		r.run(`kubectl create service loadbalancer web --tcp=80
			kubectl wait --for=condition=LoadBalancerReady service/web --timeout=1m`)
		old := r.get("web")
		r.run(`kubectl annotate service web loadbalancer.openstack.org/paused=true
			kubectl wait --for=condition=LoadBalancerDegraded service/web --timeout=1m
			kubectl patch service web --type=merge --patch='{"metadata":{"finalizers":null}}'
			kubectl delete service web`)
		r.placeholders = []string{"LOAD-BALANCER-ID", cluster.LoadBalancerID(old), "OLD-UID", string(old.UID)}
		r.follow("Take the load balancer over")
		assert.Equal(r, cluster.Address(old), r.address("web"))
		assert.Equal(r, cluster.LoadBalancerID(old), r.loadBalancer("web")["id"])
		assert.Contains(r, r.loadBalancer("web")["tags"], "openstack-ccm_owner_"+string(r.get("web").UID))
	},
	"docs/classes.md": func(r *guideReader) {
		r.follow("Serve only one class")
		r.assertServes("classed", "80 TCP>TCP [a b c]")
		assert.Equal(r, []string{"loadbalancer.openstack.org/cleanup"}, r.get("classed").Finalizers)
	},
	"docs/rollouts.md": func(r *guideReader) {
		r.follow("What to paste")
		r.runPodOn("web", "b")
		r.assertServes("web", "80 TCP>TCP [a(backup) b c(backup)] HTTP")
	},
}

// The guides' own commands are run, by bash and the real kubectl, each guide in a namespace of its own.
func TestTheGuidesDoWhatTheyPromise(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var nodeNames []string
	for _, name := range []string{"a", "b", "c"} {
		nodeNames = append(nodeNames, w.boot(name).IP(), name)
		w.Register(name, cluster.Ready)
	}
	// A replacement waits for as long as its monitors can take.
	const quickMonitors = "monitor-delay=1s\nmonitor-timeout=1s\nmonitor-max-retries-down=1\n"
	w.start("[LoadBalancer]\nmanage-security-groups=true\nservice-class=example.com/octavia\n"+quickMonitors, "--cluster-name=tutorial")
	for _, name := range []string{"a", "b", "c"} {
		w.Node(name, cluster.IsInitialized)
	}

	pages := map[string][]manual.Block{}
	for _, block := range manual.Blocks(t, cluster.Root()) {
		pages[block.Page] = append(pages[block.Page], block)
		if strings.HasPrefix(block.Page, "docs/guides/") && block.Page != isolationGuide && isService.MatchString(block.Text) {
			require.Contains(t, guides, block.Page, "no test follows this guide")
		}
	}
	// They mostly wait, so they run all at once, and take one of the slots of -parallel between them.
	var running sync.WaitGroup
	for page, promises := range guides {
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := newGuideReader(t, w, name, pages[page])
				r.nodeNames = strings.NewReplacer(nodeNames...)
				promises(r)
				r.assertNoWarning()
				for _, block := range r.unread {
					assert.False(t, isService.MatchString(block.Text), "the Service at %s is not tested", block)
				}
			})
		})
	}
	running.Wait()
}

// isolationGuide needs a controller with a configuration of its own.
const isolationGuide = "docs/guides/isolate-namespaces.md"

func TestTheGuidesIsolationRefusesOneNamespaceAndAllowsAnother(t *testing.T) {
	t.Parallel()
	blocks := slices.DeleteFunc(manual.Blocks(t, cluster.Root()), func(block manual.Block) bool { return block.Page != isolationGuide })
	find := func(isWanted func(manual.Block) bool) string {
		i := slices.IndexFunc(blocks, isWanted)
		require.NotEqual(t, -1, i)
		return blocks[i].Text
	}
	service := find(func(block manual.Block) bool { return isService.MatchString(block.Text) })
	warning := find(func(block manual.Block) bool { return block.Language == "text" })

	w := newWorld(t)
	w.cloud.Put("floatingips", simcloud.Object{"floating_ip_address": "203.0.113.100", "floating_network_id": simcloud.PublicNetworkID})
	w.Register(w.boot("a").Name, cluster.Ready)
	w.start(find(func(block manual.Block) bool { return block.Language == "ini" }))
	w.Node("a", cluster.IsInitialized)

	w.Kubectl(service, "apply", "--filename=-")
	assert.Equal(t, strings.Fields(warning), strings.Fields(w.Event("isolation-test", "LoadBalancerNotAllowed").Message))
	assert.Empty(t, w.cloud.List("loadbalancers"))
	w.Withdraw("isolation-test")

	r := newGuideReader(t, w, "ingress", nil)
	w.Kubectl(strings.Replace(service, "namespace: default", "namespace: ingress", 1), "apply", "--filename=-")
	r.await("the address", func() bool { return r.address("isolation-test") == "203.0.113.100" })
	r.assertNoWarning()
}

var (
	isService    = regexp.MustCompile(`(?m)^kind: Service$`)
	fileName     = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)
	memberPorts  = regexp.MustCompile(`:\d+(/\d+)?`)
	shortTimeout = strings.NewReplacer("--timeout=10m", "--timeout=2m")
)

// guideReader does as one page says.
type guideReader struct {
	*testing.T

	world          *world
	cloud          *simcloud.Cloud
	namespace, dir string
	unread         []manual.Block
	// nodeNames replaces the Nodes' addresses with their names.
	nodeNames *strings.Replacer
	// placeholders are pairs of a word that the page says to replace, and its value.
	placeholders    []string
	expectedWarning string
}

func newGuideReader(t *testing.T, w *world, namespace string, blocks []manual.Block) *guideReader {
	t.Helper()
	r := &guideReader{T: t, world: w, cloud: w.cloud, namespace: namespace, dir: t.TempDir(), unread: blocks}
	_, err := w.Client.CoreV1().Namespaces().Create(t.Context(), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	kubeconfig, err := clientcmd.LoadFromFile(w.Kubeconfig)
	require.NoError(t, err)
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = namespace
	require.NoError(t, clientcmd.WriteToFile(*kubeconfig, filepath.Join(r.dir, "kubeconfig")))
	r.save("variables", "")

	// These are the only programs that a guide can run.
	require.NoError(t, os.Mkdir(filepath.Join(r.dir, "bin"), 0o700))
	for _, tool := range []string{"kubectl", "sed", "rm"} {
		require.NoError(t, os.Symlink(cluster.Command(tool).Path, filepath.Join(r.dir, "bin", tool)))
	}
	return r
}

func (r *guideReader) save(name, content string) {
	require.NoError(r, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// run runs a script that has the variables of those before it, and returns its output.
// The openstack client and curl do nothing, since there is nothing for them to reach.
func (r *guideReader) run(script string) string {
	r.Helper()
	const prologue = "set -euo pipefail -a\nopenstack() { :; }\ncurl() { :; }\nsource ./variables\n"
	bash := cluster.Command("bash", "-c", prologue+shortTimeout.Replace(script)+"\nexport -p >variables")
	bash.Dir = r.dir
	bash.Env = []string{"PATH=" + filepath.Join(r.dir, "bin"), "KUBECONFIG=" + filepath.Join(r.dir, "kubeconfig"), "HOME=" + r.dir}
	output, err := cluster.Output(bash, "")
	require.NoError(r, err)
	return output
}

func (r *guideReader) variable(name string) string { return r.run(`printf %s "$` + name + `"`) }

func (r *guideReader) setVariable(name, value string) { r.run(name + "=" + value) }

// follow saves the files and runs the commands of some sections, and returns the output of the last block.
// Each Service must then be ready, and not degraded.
func (r *guideReader) follow(sections ...string) (output string) {
	r.Helper()
	for _, section := range sections {
		isInSection := func(block manual.Block) bool { return block.Section == section }
		require.True(r, slices.ContainsFunc(r.unread, isInSection), "no section %q has a block", section)
		for _, block := range r.unread {
			text := strings.NewReplacer(r.placeholders...).Replace(block.Text)
			switch {
			case !isInSection(block):
			case block.Language == "sh":
				output = r.run(text)
			case block.Language == "yaml":
				require.Regexp(r, fileName, text, "%s names no file", block)
				r.save(fileName.FindStringSubmatch(text)[1], text)
			}
		}
		r.unread = slices.DeleteFunc(r.unread, isInSection)
	}
	for _, service := range r.services() {
		conditions := service.Status.Conditions
		require.True(r, meta.IsStatusConditionTrue(conditions, "LoadBalancerReady"), "%s: %v", service.Name, conditions)
		degraded := meta.FindStatusCondition(conditions, "LoadBalancerDegraded")
		assert.True(r, degraded.Status == metav1.ConditionFalse || degraded.Reason == r.expectedWarning, "%s: %v", service.Name, degraded)
	}
	return output
}

func (r *guideReader) cleanUp() {
	r.Helper()
	r.follow("Clean up")
	assert.Empty(r, r.services())
	for _, lb := range r.cloud.List("loadbalancers") {
		assert.NotContains(r, lb["name"], "_"+r.namespace+"_")
	}
}

func (r *guideReader) assertNoWarning() {
	events, err := r.world.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
	require.NoError(r, err)
	for _, event := range events.Items {
		assert.Equal(r, r.expectedWarning, event.Reason, event.Message)
	}
}

func (r *guideReader) await(what string, condition func() bool) {
	r.Helper()
	require.NoError(r, cluster.Await(r.Context(), func(context.Context) (bool, error) { return condition(), nil }), "waiting for %s", what)
}

func (r *guideReader) services() []v1.Service {
	list, err := r.world.Client.CoreV1().Services(r.namespace).List(r.Context(), metav1.ListOptions{})
	require.NoError(r, err)
	return list.Items
}

func (r *guideReader) get(name string) *v1.Service {
	r.Helper()
	service, err := r.world.Client.CoreV1().Services(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
	require.NoError(r, err)
	return service
}

func (r *guideReader) address(name string) string { return cluster.Address(r.get(name)) }

// runPodOn writes the EndpointSlice that Kubernetes would, and waits until the members have changed.
func (r *guideReader) runPodOn(name, node string) {
	r.Helper()
	before := r.describe(name)
	_, err := r.world.Client.DiscoveryV1().EndpointSlices(r.namespace).Create(r.Context(), cluster.NewEndpointSlice(r.get(name), node), metav1.CreateOptions{})
	require.NoError(r, err)
	r.await("the members to follow the pod", func() bool { return !slices.Equal(before, r.describe(name)) })
}

func (r *guideReader) only(table, field string, value any) simcloud.Object {
	r.Helper()
	objects := simcloud.Where(r.cloud, table, field, value)
	require.Len(r, objects, 1, "%s with %s %v", table, field, value)
	return objects[0]
}

func (r *guideReader) loadBalancer(name string) simcloud.Object {
	r.Helper()
	return r.only("loadbalancers", "id", cluster.LoadBalancerID(r.get(name)))
}

func (r *guideReader) listener(name string, port int) simcloud.Object {
	r.Helper()
	listeners := simcloud.Where(r.cloud, "listeners", "loadbalancer_id", r.loadBalancer(name)["id"])
	i := slices.IndexFunc(listeners, func(l simcloud.Object) bool { return fmt.Sprint(l["protocol_port"]) == fmt.Sprint(port) })
	require.NotEqual(r, -1, i, "%s has no listener on port %d", name, port)
	return listeners[i]
}

func (r *guideReader) floatingIPs(address string) []simcloud.Object {
	return simcloud.Where(r.cloud, "floatingips", "floating_ip_address", address)
}

func (r *guideReader) assertIsPublic(name string) {
	r.Helper()
	assert.Equal(r, r.loadBalancer(name)["vip_port_id"], r.only("floatingips", "floating_ip_address", r.address(name))["port_id"])
}

// describe is simcloud.Describe with each member as the name of its Node, since the API server chooses the node ports.
func (r *guideReader) describe(name string) (lines []string) {
	for _, line := range simcloud.Describe(r.cloud, cluster.LoadBalancerID(r.get(name))) {
		lines = append(lines, memberPorts.ReplaceAllString(r.nodeNames.Replace(line), ""))
	}
	return lines
}

func (r *guideReader) assertServes(name string, lines ...string) {
	r.Helper()
	assert.Equal(r, lines, r.describe(name))
}
