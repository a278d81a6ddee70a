//go:build chart

package manifests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	pushedImage = "registry.example.com/openstack-ccm:v1"
	cloudConf   = "[Global]\nauth-url = https://keystone.example.com/v3\n"
)

// blocksIn returns a page's fenced blocks in one language that hold some text. There must be at least one.
func blocksIn(t *testing.T, page, language, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(read(t, "docs", page), -1) {
		if strings.Contains(match[1], text) {
			found = append(found, match[1])
		}
	}
	require.NotEmpty(t, found, "%s has no block with %q", page, text)
	return found
}

// reader has a cluster, and a directory with manifests/ and a cloud.conf to paste commands in.
type reader struct{ release }

func newReader(t *testing.T) reader {
	t.Helper()
	r := reader{release{withMonitoringCRDs(t)}}
	require.NoError(t, os.Symlink(path("manifests"), filepath.Join(r.Dir, "manifests")))
	r.Write("cloud.conf", cloudConf)
	return r
}

// paste runs each of a page's commands that hold some text, and returns what they print.
func (r reader) paste(page, text string) string {
	r.Helper()
	script := `cd "$1"; PATH=$KUBEBUILDER_ASSETS:$PATH` + "\n" + strings.Join(blocksIn(r.T.T, page, "sh", text), "")
	return r.Exec("", "bash", "-euo", "pipefail", "-c", script, "bash", r.Dir)
}

func (r reader) storedFile(namespace, secret, key string) string {
	r.Helper()
	stored, err := r.Client.CoreV1().Secrets(namespace).Get(r.Context(), secret, metav1.GetOptions{})
	require.NoError(r, err)
	return string(stored.Data[key])
}

func (r reader) assertRuns(clusterName string) {
	r.Helper()
	container := r.daemonSet().Spec.Template.Spec.Containers[0]
	assert.Equal(r, pushedImage, container.Image)
	assert.Equal(r, clusterName, flagOf(container, "--cluster-name"))
}

func TestTheManualsValuesEachChangeTheRelease(t *testing.T) {
	t.Parallel()
	usual := render(t, login)
	base := filepath.Join(t.TempDir(), "login.yaml")
	require.NoError(t, os.WriteFile(base, []byte(login), 0o600))
	for _, page := range []string{"install.md", "cluster-api.md", "migration.md", "monitoring.md"} {
		for _, values := range blocksIn(t, page, "yaml", ".yaml, in addition\n") {
			rendered, err := cluster.Output(cluster.Command("helm", "template", "ccm", path("manifests", "chart"), "--namespace=kube-system", "--values="+base, "--values=-"), values)
			require.NoError(t, err, values)
			assert.NotEqual(t, usual, rendered, values)
		}
	}
	assert.Empty(t, configOf(t, blocksIn(t, "install.md", "yaml", "cloudConfig:")[0]).Warnings)
	assert.Empty(t, simcloud.LoadConfig(t, blocksIn(t, "install.md", "ini", "[Global]")[0]).Warnings)
}

func TestTheManualInstallsAndMonitors(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	values := blocksIn(t, "install.md", "yaml", "# values.yaml\n")[0]
	r.Write("values.yaml", values)
	r.Write("ca.pem", "CA")
	r.paste("install.md", "helm ")
	r.assertRuns("prod")
	assert.Equal(t, cloudConf, r.storedFile("kube-system", "cloud-config", "cloud.conf"))
	assert.Equal(t, "CA", r.storedFile("kube-system", "cloud-config", "ca.pem"))

	r.Write("values.yaml", values+blocksIn(t, "monitoring.md", "yaml", "prometheusRule:")[0])
	assert.Contains(t, r.paste("monitoring.md", "helm "), "SUCCESS")
	assert.Len(t, strings.Fields(r.Kubectl("", "get", "servicemonitors,prometheusrules", "--all-namespaces", "--selector=release=kube-prometheus-stack", "--output=name")), 2)
	assert.Contains(t, r.Kubectl("", "get", "configmaps", "--all-namespaces", "--selector=grafana_dashboard=1"), "-dashboard")

	r.helm("", "uninstall", "openstack-ccm")
	r.paste("install.md", "manifests/openstack-ccm.yaml")
	r.assertRuns("prod")
	r.Write("cloud.conf", "rotated")
	r.paste("install.md", "--dry-run=client")
	assert.Equal(t, "rotated", r.storedFile("kube-system", "cloud-config", "cloud.conf"))

	r.Expose("web")
	r.Kubectl("", "patch", "service/web", "--subresource=status", "--type=merge", `--patch={"status": {"conditions": [
		{"type": "LoadBalancerReady", "status": "False", "reason": "One", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"},
		{"type": "LoadBalancerDegraded", "status": "True", "reason": "Two", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
	assert.Regexp(t, `(?s)web +LoadBalancer +False +One.*web +True +Two`, r.paste("troubleshooting.md", "custom-columns"))
}

func TestTheManualMigratesFromOCCMAndBack(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.helm(login+"cluster: {name: old}", "install", "occm", occmChart, "--values=-")
	before := r.daemonSet().Spec.Template

	r.paste("migration.md", "helm upgrade")
	r.assertRuns("old")
	r.paste("migration.md", "helm rollback")
	assert.Equal(t, before, r.daemonSet().Spec.Template)
	r.paste("migration.md", "set image")
	r.assertRuns("old")
}

func TestTheManualInstallsThroughClusterAPI(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Kubectl("", "apply", "--filename=testdata/cluster-api.yaml")
	r.Kubectl("", "wait", "--for=condition=Established", "--filename=testdata/cluster-api.yaml")
	r.Kubectl(`
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: prod}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: other}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackCluster, metadata: {name: prod},
  spec: {managedSecurityGroups: {allNodesSecurityGroupRules: [{name: BGP}]}}}`, "create", "--filename=-")
	r.Write("prod.yaml", blocksIn(t, "cluster-api.md", "yaml", "# prod.yaml\n")[0])

	// The second time is a change of credentials.
	for _, content := range []string{cloudConf, "rotated"} {
		r.Write("cloud.conf", content)
		r.paste("cluster-api.md", "helm ")
		// Do as Cluster API would, with the management cluster as the workload cluster too.
		secret := r.Kubectl("", "get", "clusterresourcesets", `--output=jsonpath={.items[0].spec.resources[?(@.kind=="Secret")].name}`)
		assert.Equal(t, "addons.cluster.x-k8s.io/resource-set", r.Kubectl("", "get", "secret", secret, "--output=jsonpath={.type}"))
		r.Kubectl(r.storedFile("default", secret, "openstack-ccm.yaml"), "apply", "--filename=-")
		r.assertRuns("prod")
		assert.Equal(t, content, r.storedFile("kube-system", "cloud-config", "cloud.conf"))
	}
	selector := r.Kubectl("", "get", "clusterresourcesets", `--template={{range $key, $value := (index .items 0).spec.clusterSelector.matchLabels}}{{$key}}={{$value}}{{end}}`)
	assert.Equal(t, "prod", r.Kubectl("", "get", "clusters", "--selector="+selector, "--output=jsonpath={.items[*].metadata.name}"))
	assert.Equal(t, only[*appsv1.DaemonSet](t, read(t, "manifests", "openstack-ccm.yaml")).Spec.Selector, r.daemonSet().Spec.Selector)

	r.paste("cluster-api.md", "patch openstackcluster")
	assert.Equal(t, "BGP pods", r.Kubectl("", "get", "openstackcluster/prod", "--output=jsonpath={.spec.managedSecurityGroups.allNodesSecurityGroupRules[*].name}"))
}
