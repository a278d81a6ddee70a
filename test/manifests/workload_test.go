//go:build chart

package manifests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/permissions"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func path(parts ...string) string {
	return filepath.Join(append([]string{cluster.Root()}, parts...)...)
}

func read(t *testing.T, parts ...string) string {
	t.Helper()
	content, err := os.ReadFile(path(parts...))
	require.NoError(t, err)
	return string(content)
}

func TestTheFlatManifestIsTheCharts(t *testing.T) {
	t.Parallel()
	generated, err := cluster.Output(cluster.Command(path("hack", "manifest")), "")
	require.NoError(t, err)
	assert.Equal(t, generated, read(t, "manifests", "openstack-ccm.yaml"), "run: make generate")
}

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	output, err := cluster.Output(cluster.Command("helm", "lint", "--strict", "--values=-", path("manifests", "chart")), login)
	require.NoError(t, err)
	assert.Contains(t, output, "0 chart(s) failed")
}

func TestThePodCanStartOnTheFirstNodeAndHasNoPowerOverIt(t *testing.T) {
	t.Parallel()
	pod := podOf(t, read(t, "manifests", "openstack-ccm.yaml"))
	container := pod.Containers[0]
	assert.True(t, pod.HostNetwork)
	assert.Equal(t, v1.DNSDefault, pod.DNSPolicy)
	assert.Equal(t, "system-node-critical", pod.PriorityClassName)
	assert.Contains(t, pod.Tolerations, v1.Toleration{Operator: v1.TolerationOpExists})
	assert.Equal(t, []v1.NodeSelectorRequirement{{Key: "node-role.kubernetes.io/control-plane", Operator: v1.NodeSelectorOpExists}},
		pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions)
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		assert.Equal(t, "127.0.0.1", probe.HTTPGet.Host)
	}
	assert.Len(t, container.Resources.Requests, 2)

	assert.True(t, *pod.SecurityContext.RunAsNonRoot)
	assert.Equal(t, &v1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
	}, container.SecurityContext)
	require.Len(t, pod.Volumes, 1)
	assert.Equal(t, "cloud-config", pod.Volumes[0].Secret.SecretName)
}

// A selector cannot change, so an upgrade in place takes the one that is there.
func TestTheSelectorsAreOCCMs(t *testing.T) {
	t.Parallel()
	const name = "openstack-cloud-controller-manager"
	for manifest, want := range map[string]map[string]string{
		read(t, "manifests", "openstack-ccm.yaml"): {"k8s-app": name},
		render(t, login): {"app": name, "component": "controllermanager", "release": "ccm"},
	} {
		set := only[*appsv1.DaemonSet](t, manifest)
		assert.Equal(t, name, set.Name)
		assert.Equal(t, want, set.Spec.Selector.MatchLabels)
	}
}

func TestValuesReachThePod(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, login+"cluster: {name: 'a: $(b)', cidr: '10.244.0.0/16,fd00::/56'}\nenabledControllers: [cloud-node, service]\napiServer: {host: api.example.com}"))
	assert.Subset(t, pod.Containers[0].Args, []string{"--cluster-name=a: $$(b)", "--cluster-cidr=10.244.0.0/16,fd00::/56", "--controllers=cloud-node,service"})
	assert.Equal(t, []v1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: "api.example.com"}, {Name: "KUBERNETES_SERVICE_PORT", Value: "6443"}}, pod.Containers[0].Env)

	hosted := render(t, login+"kubeconfigSecret: {name: prod-kubeconfig}")
	pod = only[*appsv1.Deployment](t, hosted).Spec.Template.Spec
	assert.Contains(t, pod.Containers[0].Args, "--kubeconfig=/etc/kubeconfig/kubeconfig")
	assert.False(t, pod.HostNetwork)
	assert.Nil(t, pod.Affinity)
	assert.Empty(t, all[*rbacv1.ClusterRole](hosted), "it has no business in the cluster that hosts it")
}

func granted(t *testing.T, manifest string) (found []permissions.Permission) {
	t.Helper()
	role := only[*rbacv1.Role](t, manifest)
	for namespace, rules := range map[string][]rbacv1.PolicyRule{"": only[*rbacv1.ClusterRole](t, manifest).Rules, role.Namespace: role.Rules} {
		for _, rule := range rules {
			require.Len(t, rule.APIGroups, 1)
			if rule.ResourceNames == nil {
				rule.ResourceNames = []string{""}
			}
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					for _, verb := range rule.Verbs {
						found = append(found, permissions.Permission{Verb: verb, Group: rule.APIGroups[0], Resource: resource, Namespace: namespace, Name: name})
					}
				}
			}
		}
	}
	return found
}

func TestTheRolesGrantWhatIsNeededAndNoMore(t *testing.T) {
	t.Parallel()
	for values, usesAccounts := range map[string]bool{"": false, "useServiceAccountCredentials: true": true} {
		needed := permissions.Needed(permissions.Setup{
			Leases: []types.NamespacedName{{Namespace: "kube-system", Name: "cloud-controller-manager"}}, UsesServiceAccounts: usesAccounts,
		})
		assert.ElementsMatch(t, append(needed, permissions.Optional()...), slices.DeleteFunc(granted(t, render(t, login+values)), func(p permissions.Permission) bool {
			return p.Name == "extension-apiserver-authentication" // For the port, which is optional.
		}))
	}
}

func TestPodsMayBeListedOnlyForOutOfService(t *testing.T) {
	t.Parallel()
	usual := granted(t, render(t, login))
	withSetting := func(value string) string {
		return strings.Replace(login, "{global:", "{nodes: {out-of-service: "+value+"}, global:", 1)
	}
	for _, values := range []string{login + "outOfServicePermissions: true", withSetting("true"), withSetting(`"Yes"`)} {
		assert.ElementsMatch(t, append(permissions.ForOutOfService(), usual...), granted(t, render(t, values)), values)
	}
	assert.ElementsMatch(t, usual, granted(t, render(t, withSetting(`"false"`))))
}

func TestTheAPIServerAcceptsEverything(t *testing.T) {
	t.Parallel()
	c := withMonitoringCRDs(t)
	accept := func(input string, args ...string) string {
		return c.Kubectl(input, append([]string{"apply", "--dry-run=server", "--validate=strict"}, args...)...)
	}
	assert.Contains(t, accept("", "--kustomize", path("manifests")), "daemonset.apps/")
	assert.Contains(t, accept("", "--filename", path("manifests", "examples", "spread-over-hypervisors.yaml")), "deployment.apps/")
	for values, want := range map[string]string{
		"":                                                           "daemonset.apps/",
		"kind: Deployment":                                           "deployment.apps/",
		"kubeconfigSecret: {name: k}":                                "deployment.apps/",
		"secret: {enabled: false}":                                   "daemonset.apps/",
		"serviceMonitor: {enabled: true}":                            "servicemonitor.",
		"grafanaDashboard: {enabled: true}":                          "configmap/",
		"securityContext: {privileged: true}":                        "daemonset.apps/",
		"resources: {limits: {cpu: 0.05, memory: 100M}}":             "daemonset.apps/",
		"prometheusRule: {enabled: true, labels: {a: b}}":            "prometheusrule.",
		read(t, "test", "manifests", "testdata", "every-value.yaml"): "service/",
	} {
		assert.Contains(t, accept(render(t, login+values), "--filename=-"), want, values)
	}
}
